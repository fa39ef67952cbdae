/* The table of task readers. */
#include "runtime/task_readers.h"

#include "runtime/cpython/asyncio.h"
#include "runtime/go/goroutines.h"

const struct task_reader *const task_readers[TASK_READERS] = {&goroutine_reader, &asyncio_reader};
