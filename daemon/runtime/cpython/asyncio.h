/* Reads the suspended tasks of asyncio, from CPython 3.11 on, whichever loop runs them. */
#pragma once

#include "runtime/common/tasks.h"

extern const struct task_reader asyncio_reader;
