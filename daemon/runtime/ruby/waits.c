/* A thread sleeps and waits for the global lock on the same condition variable. But only a C
 * method sleeps, so a wait in Ruby code is for the lock. One in a C method is only where the
 * interpreter takes the lock back. */
#include "runtime/ruby/waits.h"

#include <stddef.h>

static const struct wait_rule rules[] = {
    {"Kernel?sleep", WAIT_SLEEP},
    {"Thread::Mutex#sleep", WAIT_CONDITION},
    {"Thread::ConditionVariable#wait", WAIT_CONDITION},
    {"Monitor#wait_for_cond", WAIT_CONDITION},
    {"Thread#join", WAIT_CONDITION},
    {"Thread#value", WAIT_CONDITION},
    {"Thread.stop", WAIT_CONDITION},
    {"Thread::*Queue#pop", WAIT_CONDITION},
    {"Ractor*", WAIT_CONDITION, .is_innermost = true},
    {"Process*.wait*", WAIT_CONDITION},
    {"Thread::SizedQueue#push", WAIT_STALLED},
    {"Thread::Mutex#lock", WAIT_STALLED, REASON_LOCK, "Mutex", LOCK_BY_CALLER},
    {"Thread::Mutex#synchronize", WAIT_STALLED, REASON_LOCK, "Mutex", LOCK_BY_CALLER,
     .is_innermost = true},
    {"Monitor#*enter", WAIT_STALLED, REASON_LOCK, "Monitor", LOCK_BY_CALLER},
    {"Monitor#*synchronize", WAIT_STALLED, REASON_LOCK, "Monitor", LOCK_BY_CALLER,
     .is_innermost = true},
    {"ActiveRecord::ConnectionAdapters::ConnectionPool#checkout", WAIT_STALLED, REASON_LOCK,
     "ActiveRecord's pool", LOCK_BY_KIND},
    {"Net::BufferedIO#*", WAIT_STALLED, REASON_NETWORK},
    {"Puma::*#handle_request", WAIT_IN_WORK},
    {"Unicorn::HttpServer#process_client", WAIT_IN_WORK},
    {"Sidekiq::Processor#execute_job", WAIT_IN_WORK},
    {"Sidekiq::*#retrieve_work", WAIT_FOR_WORK},
    {NULL},
};

static const struct wait_rule global_lock = {NULL,  WAIT_STALLED, REASON_GIL,
                                             "GIL", LOCK_BY_KIND, "*ruby*"};

/* A stripped build exports these. */
static const char *const lock_takers[] = {
    "rb_nogvl",
    "rb_thread_call_with*_gvl*",
    "rb_thread_io_blocking_*",
    "rb_thread_wait_for_single_fd",
    "rb_thread_check_ints",
    "rb_thread_schedule",
    NULL,
};

const struct runtime_waits ruby_waits = {FRAME_RUBY, rules, .own_wait = &global_lock,
                                         .own_wait_callers = lock_takers};
