/* Infers unwind rules from x86-64 code that has no call frame information. musl is built without
 * that and without frame pointers, and so is much hand-written assembly. */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/walk/rows.h"

/* Appends struct unwind_row for the code at an ELF address, in rising order and ending with
 * UNWIND_NONE, which is also the rule wherever the code does not add up. The code ends below 4 GiB,
 * and is shorter than 2 GiB. */
void x86_infer_rules(const uint8_t *code, size_t size_bytes, uint32_t address, GArray *rows);
