/* A monitor is known by the thread's state, and all else by Java's frames. A monitor's owner is a
 * thread, an address on a thread's stack or, from JDK 24, a thread's ID. An owner that does not yet
 * know that its lock has a monitor has the object on its lock stack. */
#include "runtime/hotspot/waits.h"

#include "runtime/hotspot/hotspot.h"
#include "runtime/hotspot/names.h"
#include "runtime/hotspot/objects.h"
#include "runtime/hotspot/threads.h"

#define CONCURRENT "java.util.concurrent."
#define LOCKS CONCURRENT "locks."

enum {
    ANONYMOUS_OWNER = 1,
    LOCK_STACK_SLOTS = 8,
    MAX_SUPERCLASSES = 8,
    BLOCKER_TAG = 1, /* as in bpf/runtime/hotspot/locks.h */
};

static const struct wait_rule rules[] = {
    {"SafepointSynchronize::block", WAIT_STALLED, REASON_GC},
    {"SafepointMechanism::*", WAIT_STALLED, REASON_GC},
    {"SafepointBlob", WAIT_STALLED, REASON_GC},
    {"VMThread::execute", WAIT_STALLED, REASON_GC},
    {"VMThread::wait_until_executed", WAIT_STALLED, REASON_GC},
    {"*Heap::attempt_allocation*", WAIT_STALLED, REASON_GC},
    {"*Heap::mem_allocate*", WAIT_STALLED, REASON_GC},
    {"*PageAllocator::alloc_page_stall", WAIT_STALLED, REASON_GC},
    {"GCLocker::stall_until_clear", WAIT_STALLED, REASON_GC},
    {"java.lang.Runtime.gc", WAIT_STALLED, REASON_GC},
    {"ObjectMonitor::enter*", WAIT_STALLED, REASON_LOCK, "monitor", LOCK_BY_CALLER},
    {LOCKS "ReentrantLock.*ock*", WAIT_STALLED, REASON_LOCK, "ReentrantLock", LOCK_BY_CLASS},
    {LOCKS "ReentrantReadWriteLock$*Lock.*ock*", WAIT_STALLED, REASON_LOCK,
     "ReentrantReadWriteLock", LOCK_BY_CLASS},
    {LOCKS "StampedLock.acquire*", WAIT_STALLED, REASON_LOCK, "StampedLock", LOCK_BY_CLASS},
    {"java.lang.Thread.sleep*", WAIT_SLEEP, REASON_SLEEP},
    {"java.lang.Object.wait*", WAIT_CONDITION},
    {"*.Unsafe.park", WAIT_CONDITION},
    {CONCURRENT "FutureTask.get", WAIT_STALLED},
    {CONCURRENT "CompletableFuture.waitingGet", WAIT_IN_WORK},
    {CONCURRENT "CompletableFuture.timedGet", WAIT_STALLED},
    {CONCURRENT "*Queue.put", WAIT_STALLED},
    {"com.zaxxer.hikari.pool.HikariPool.getConnection", WAIT_STALLED, REASON_LOCK,
     "HikariCP's pool", LOCK_BY_KIND},
    {"*Queue.take", WAIT_FOR_WORK},
    {"*Deque.take*", WAIT_FOR_WORK},
    {"*ThreadPoolExecutor.getTask", WAIT_FOR_WORK},
    {"java.lang.ref.ReferenceQueue.remove*", WAIT_FOR_WORK},
    {"java.lang.ProcessHandleImpl.waitForProcessExit0", WAIT_FOR_WORK},
    {"java.util.TimerThread.mainLoop", WAIT_FOR_WORK},
    {"*Socket*.accept", WAIT_FOR_WORK},
    {"*Selector*.select", WAIT_FOR_WORK},
    {"io.netty.util.concurrent.*.takeTask", WAIT_FOR_WORK},
    {"io.netty.util.HashedWheelTimer$Worker.run", WAIT_FOR_WORK},
    {"org.eclipse.jetty.*.idleJobPoll", WAIT_FOR_WORK},
    {"org.eclipse.jetty.*.reservedWait", WAIT_FOR_WORK},
    {"*ThreadPoolExecutor.runWorker", WAIT_IN_WORK},
    {CONCURRENT "ForkJoinTask.doExec", WAIT_IN_WORK},
    {"com.sun.net.httpserver.Filter$Chain.doFilter", WAIT_IN_WORK},
    {"*.servlet.http.HttpServlet.service", WAIT_IN_WORK},
    {NULL},
};

static bool has_handles(const struct jvm *jvm)
{
    return jvm->at.first_thread == JVM_ABSENT;
}

static uint64_t thread_field(const struct jvm *jvm, const char *name)
{
    return java_field_offset(jvm, jvm_pointer(jvm, jvm->at.thread_klass, 0), name);
}

struct hotspot_locks hotspot_describe_locks(const struct jvm *jvm)
{
    const struct jvm_fields *at = &jvm->at;
    uint64_t blocker = thread_field(jvm, "parkBlocker");

    if ((at->thread_os_thread | at->thread_pending_monitor | at->thread_object | at->os_thread_id |
         at->monitor_object | blocker) > UINT16_MAX)
        return (struct hotspot_locks){0};
    return (struct hotspot_locks){
        .os_thread = at->thread_os_thread,
        .pending_monitor = at->thread_pending_monitor,
        .thread_object = at->thread_object,
        .thread_id = at->os_thread_id,
        .monitor_object = at->monitor_object,
        .blocker = blocker,
        .has_handles = has_handles(jvm),
        .is_narrow = jvm->flags.compressed_oops,
        .has_colours = jvm->flags.z_collector && jvm->flags.z_generational,
    };
}

struct thread_search {
    const struct jvm *jvm;
    uint64_t owner;
    uint64_t object;
    uint64_t found;
};

static bool has_on_lock_stack(const struct jvm *jvm, uint64_t thread, uint64_t object)
{
    const struct jvm_fields *at = &jvm->at;

    if (at->thread_lock_stack == JVM_ABSENT || at->lock_stack_base == JVM_ABSENT)
        return false;
    /* The top is an offset into the thread. */
    uint64_t top = jvm_read(jvm, thread + at->thread_lock_stack, at->lock_stack_top, 4);
    uint64_t slot = at->thread_lock_stack + at->lock_stack_base;

    for (int i = 0; i < LOCK_STACK_SLOTS && slot < top; i++, slot += sizeof(uint64_t))
        if (jvm_pointer(jvm, thread, slot) == object)
            return true;
    return false;
}

static bool is_owner(const struct thread_search *search, uint64_t thread)
{
    const struct jvm *jvm = search->jvm;
    const struct jvm_fields *at = &jvm->at;

    if (search->owner == ANONYMOUS_OWNER)
        return has_on_lock_stack(jvm, thread, search->object);
    if (at->thread_owner_id != JVM_ABSENT)
        return jvm_pointer(jvm, thread, at->thread_owner_id) == search->owner;
    return thread == search->owner ||
           jvm_pointer(jvm, thread, at->thread_stack_base) - search->owner <
               jvm_pointer(jvm, thread, at->thread_stack_bytes);
}

static void check_owner(uint64_t thread, void *data)
{
    struct thread_search *search = data;

    if (!search->found && is_owner(search, thread))
        search->found = thread;
}

static void name_monitor(const struct jvm *jvm, uint64_t klass, struct runtime_lock *lock)
{
    g_autofree char *internal = jvm_symbol(jvm, jvm_pointer(jvm, klass, jvm->at.klass_name));
    g_autofree char *name = internal ? java_type_name(internal) : g_strdup("monitor");

    lock->reason = REASON_LOCK;
    /* Programs lock many objects of the JDK's classes, which only their users tell apart. */
    lock->naming = !internal || g_str_has_prefix(name, "java.") ? LOCK_BY_CLASS : LOCK_BY_KIND;
    java_class_drop_address(name);
    g_strlcpy(lock->kind, name, sizeof(lock->kind));
}

static void read_monitor(const struct jvm *jvm, uint64_t monitor, struct runtime_lock *lock)
{
    struct thread_search search = {jvm, jvm_pointer(jvm, monitor, jvm->at.monitor_owner),
                                   java_held_object(jvm, monitor, jvm->at.monitor_object)};

    name_monitor(jvm, java_klass(jvm, search.object), lock);
    if (search.owner)
        java_threads_visit(jvm, check_owner, &search);
    lock->identity = monitor;
    lock->holder = java_thread_id(jvm, search.found);
}

static void read_blocker(const struct jvm *jvm, uint64_t thread, struct runtime_lock *lock)
{
    uint64_t object = java_held_object(jvm, thread, jvm->at.thread_object);
    uint64_t field = jvm->layout.locks.blocker;
    uint64_t blocker = java_reference(jvm, object, field);
    uint64_t klass = java_klass(jvm, blocker);
    uint64_t owner_field = JVM_ABSENT;

    if (!blocker)
        return;
    lock->identity =
        (jvm->flags.compressed_oops ? jvm_read(jvm, object, field, 4) : blocker) << 1 | BLOCKER_TAG;
    for (int i = 0; klass && owner_field == JVM_ABSENT && i < MAX_SUPERCLASSES; i++) {
        owner_field = java_field_offset(jvm, klass, "exclusiveOwnerThread");
        klass = jvm_pointer(jvm, klass, jvm->at.klass_super);
    }
    uint64_t owner = java_reference(jvm, blocker, owner_field);

    if (owner)
        lock->holder = java_thread_id(jvm, jvm_pointer(jvm, owner, thread_field(jvm, "eetop")));
}

static void find_lock(void *state, const struct runtime_wait *wait, struct runtime_lock *lock)
{
    const struct jvm *jvm = hotspot_jvm(state);

    if (wait->object_head)
        name_monitor(jvm, java_klass_of_header(jvm, wait->object_head), lock);
    if (!wait->is_waiting || !jvm->layout.locks.pending_monitor)
        return;
    uint64_t thread = hotspot_thread(state, wait->namespace_tid);
    uint64_t monitor = jvm_pointer(jvm, thread, jvm->at.thread_pending_monitor);

    if (monitor)
        read_monitor(jvm, monitor, lock);
    else if (thread && wait->is_stalled)
        read_blocker(jvm, thread, lock);
}

const struct runtime_waits hotspot_waits = {FRAME_JAVA, rules, find_lock};
