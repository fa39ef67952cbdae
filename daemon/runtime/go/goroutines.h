/* Reads the parked goroutines of a Go program, from Go 1.18 on. */
#pragma once

#include "runtime/common/tasks.h"

extern const struct task_reader goroutine_reader;

/* The reader's `describe`. */
bool goroutine_describe(struct task_stack *stack);
