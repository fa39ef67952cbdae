/* The GIL is known by its address. `threading` builds all its waits on plain locks, so the frames
 * of the standard library say which of those are for work. */
#include "runtime/cpython/waits.h"

#include "runtime/cpython/code.h"

#define THREADING "*/threading.py"

static const struct wait_rule rules[] = {
    {"Condition.wait", WAIT_CONDITION, .file = THREADING},
    {"Thread._wait_for_tstate_lock", WAIT_CONDITION, .file = THREADING},
    {"Thread.join", WAIT_CONDITION, .file = THREADING},
    /* Before 3.11 a method's class is not always known. */
    {"wait", WAIT_CONDITION, .file = THREADING},
    {"_wait_for_tstate_lock", WAIT_CONDITION, .file = THREADING},
    {"get", WAIT_FOR_WORK, .file = "*/python3*/queue.py", .may_be_pool = true},
    {"_shutdown", WAIT_FOR_WORK, .file = THREADING},
    {"*", WAIT_FOR_WORK, .file = "*/_queue.cpython*"},
    {"_queue_SimpleQueue_get*", WAIT_FOR_WORK},
    {"Queue.get", WAIT_FOR_WORK, .may_be_pool = true},
    {"SimpleQueue.get", WAIT_FOR_WORK},
    {"Queue.put", WAIT_STALLED},
    {"_worker", WAIT_FOR_WORK, .file = "*/concurrent/futures/thread.py"},
    {"worker", WAIT_FOR_WORK, .file = "*/multiprocessing/pool.py"},
    {"Pool._handle_*", WAIT_FOR_WORK, .file = "*/multiprocessing/pool.py"},
    {"socket.accept", WAIT_FOR_WORK},
    {"BaseEventLoop._run_once", WAIT_FOR_WORK},
    {"Future.result", WAIT_STALLED, .file = "*/concurrent/futures/_base.py"},
    {"SemLock.__enter__", WAIT_STALLED, REASON_LOCK, "lock", .file = "*/multiprocessing/*"},
    {"*WorkItem.run", WAIT_IN_WORK, .file = "*/concurrent/futures/thread.py"},
    {"Handle._run", WAIT_IN_WORK, .file = "*/asyncio/events.py"},
    {"*.handle_request", WAIT_IN_WORK, .file = "*/gunicorn/*", .has_request = true},
    /* gthread reads a connection's next request in a worker of its pool. */
    {"Parser.__next__", WAIT_FOR_WORK, .file = "*/gunicorn/*"},
    {"*.do_GET", WAIT_IN_WORK},
    {"*.do_POST", WAIT_IN_WORK},
    {"BaseHandler.run", WAIT_IN_WORK, .file = "*/wsgiref/*"},
    {"Flask.wsgi_app", WAIT_IN_WORK, .has_request = true},
    {"WSGIHandler.__call__", WAIT_IN_WORK, .has_request = true},
    {NULL},
};

static void find_lock(void *state, const struct runtime_wait *wait, struct runtime_lock *lock)
{
    cpython_locks_find(cpython_codes_locks(state), wait, lock);
}

const struct runtime_waits cpython_waits = {FRAME_PYTHON, rules, find_lock};
