/* The rules on waits. */
#pragma once

#include "view/findings/inquiry.h"

/* From the threads that are still blocked: in stuck.c. The second leaves out what the first said.
 */
finding_rule find_deadlocks;
finding_rule find_stuck_threads;

/* From the objects: in waits.c. The last also puts symptoms after their causes. */
finding_rule find_lock;
finding_rule find_gil;
finding_rule find_disk;
finding_rule find_downstream;
