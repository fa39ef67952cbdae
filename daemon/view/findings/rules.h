/* The rules, by the file that has them. rules.c has their table. */
#pragma once

#include "view/findings/inquiry.h"

/* stuck.c. The second leaves out what the first said. */
finding_rule find_deadlocks;
finding_rule find_stuck_threads;

/* stopped.c */
finding_rule find_stopped_processes;

/* memory_rules.c */
finding_rule find_oom_kills;
finding_rule find_leaks;

/* queue_rules.c */
finding_rule find_throttling;
finding_rule find_stolen_time;
finding_rule find_run_queue;

/* storms.c */
finding_rule find_storms;

/* waits.c */
finding_rule find_locks;
finding_rule find_nameless_lock;
finding_rule find_gil;
finding_rule find_disk;
finding_rule find_downstream;
finding_rule find_loops_peer;
finding_rule find_stalls;

/* task_rules.c */
finding_rule find_task_leaks;
finding_rule find_task_locks;
finding_rule find_held_requests;
finding_rule find_held_loops;

/* cpu_rules.c */
finding_rule find_gc;
finding_rule find_regression;
finding_rule find_busy_thread;
finding_rule find_kernel_time;

/* caveats.c */
finding_rule find_unsupported_runtimes;
finding_rule find_unnamed_code;
finding_rule find_losses;
