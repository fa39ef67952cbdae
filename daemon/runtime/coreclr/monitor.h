/* Up to .NET 9, `lock` calls straight into the runtime's stripped library, as Monitor.Wait does
 * once it is inlined. Only the function that is called tells the two apart. */
#pragma once

#include "runtime/common/runtime.h"

#define CORECLR_MONITOR_ENTER "ReliableEnter"

/* Returns the address of that method of Monitor's, or 0. */
uint64_t coreclr_find_monitor_enter(const struct runtime_target *target);

/* Whether the instruction before `return_address` calls the function, directly or through stubs. */
bool coreclr_calls(const struct process_memory *memory, uint64_t return_address, uint64_t function);
