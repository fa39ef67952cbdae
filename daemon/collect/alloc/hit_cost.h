/* Measures what one hit of a uprobe costs here, which differs tenfold between machines. */
#pragma once

#include <bpf/libbpf.h>
#include <stdbool.h>
#include <stdint.h>

/* Probes a function of our own with `program`. The kernel skips a USDT's `nop`, but has to step
 * over a function's first instruction. It blocks for a tenth of a second, and returns 0 on failure.
 */
uint64_t hit_cost_measure_ns(const struct bpf_program *program, uint64_t cookie, bool is_nop);
