/* A JVM's Java threads, by the IDs that they have in the JVM's own PID namespace. */
#pragma once

#include "runtime/hotspot/jvm.h"

/* Calls `visit` with the address of each JavaThread. */
void java_threads_visit(const struct jvm *jvm, void (*visit)(uint64_t thread, void *data),
                        void *data);

/* Returns 0 if the thread has gone. */
pid_t java_thread_id(const struct jvm *jvm, uint64_t thread);

struct thread_names;

struct thread_names *thread_names_new(const struct jvm *jvm);
void thread_names_free(struct thread_names *names);

/* Valid until the next call. NULL for a thread that runs no Java, such as a GC thread. */
const char *thread_names_find(struct thread_names *names, pid_t tid, int64_t now_ns);

/* The address of a JavaThread, or 0. */
uint64_t thread_names_address(struct thread_names *names, pid_t tid, int64_t now_ns);
