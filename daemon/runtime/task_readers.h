/* The table of the runtimes whose parked tasks can be read. */
#pragma once

#include "runtime/common/tasks.h"

enum {
    TASK_READERS = 2
};

extern const struct task_reader *const task_readers[TASK_READERS];
