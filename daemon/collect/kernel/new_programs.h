/* A thread that opens each new program as soon as BPF reports its exec. The loop may be too late
 * for that: it drains at a limited rate, and may be busy. */
#pragma once

#include "base/error.h"
#include "collect/kernel/programs.h"
#include "process/kept_programs.h"

struct new_programs;

/* `bpf` is loaded. */
int new_programs_start(struct collector_bpf *bpf, struct kept_programs *kept,
                       struct new_programs **out, struct error *error);
void new_programs_stop(struct new_programs *programs);

/* Call it before each drain. It also calls kept_programs_mark(). */
void new_programs_begin_round(struct new_programs *programs);
