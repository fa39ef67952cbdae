/* Puts the evidence on a wait together, and names locks. */
#include "collect/threads/wait_judge.h"

#include <linux/futex.h>
#include <xxhash.h>

#include "collect/threads/reasons.h"
#include "collect/threads/thread_accounting.h"
#include "collect/threads/wait_rules.h"
#include "process/procfs.h"
#include "profile/own_code.h"

enum {
    MAX_LOCK_NAMES = 4096,
    MUTEX_CONTENDED = 2, /* in glibc, Go and most other futex locks */
    /* Of a target's `head`, in glibc. */
    FUTEX_WORD = 1,
    MUTEX_OWNER_WORD = 2,
    RWLOCK_WRITER_WORD = 3,
};

struct wait_judge {
    struct resolver *resolver;
    struct wait_rules *rules;
    GHashTable *lock_names; /* by a hash of the process, the lock and its kind */
    bool names_objects;
    /* The file of the last shared write, and the parent of the process that made it. */
    struct wait_object *shared_file;
    uint32_t shared_parent;
};

struct wait_case {
    const struct resolved_stack *resolved;
    const struct wait_record *record;
    struct store_stack stack;
    struct wait_ruling ruling;
    bool is_waiting;
};

struct wait_judge *wait_judge_new(struct resolver *resolver, bool names_objects)
{
    struct wait_judge *judge = g_new(struct wait_judge, 1);

    *judge = (struct wait_judge){resolver, wait_rules_new(),
                                 g_hash_table_new_full(NULL, NULL, NULL, g_free), names_objects};
    return judge;
}

void wait_judge_free(struct wait_judge *judge)
{
    g_free(judge->rules);
    g_hash_table_unref(judge->lock_names);
    g_free(judge->shared_file);
    g_free(judge);
}

uint64_t wait_judge_variable(const void *header)
{
    const struct wait_record *record = header;
    uint32_t type = record->sample.header.type;

    return (type == RECORD_WAIT || type == RECORD_WAITING) && record->target.type == TARGET_FUTEX
               ? record->target.futex
               : 0;
}

static bool inherits_priority(const struct wait_target *target)
{
    return target->futex_command == FUTEX_LOCK_PI || target->futex_command == FUTEX_LOCK_PI2;
}

/* For code without names. musl's condition variables wait as its mutexes do, but on the stack. */
static bool looks_like_mutex(const struct wait_case *wait)
{
    const struct wait_target *target = &wait->record->target;

    return inherits_priority(target) ||
           (target->futex_command == FUTEX_WAIT && target->argument == MUTEX_CONTENDED &&
            !(target->flags & TARGET_ON_STACK) && !wait->ruling.is_condition);
}

static bool looks_like_semaphore(const struct wait_case *wait)
{
    const struct wait_target *target = &wait->record->target;
    const struct wait_rule *rule = wait->ruling.rule;

    return target->futex_command == FUTEX_WAIT_BITSET && !target->argument &&
           !(target->flags & TARGET_SHARED) && !wait->ruling.is_condition &&
           (!rule || rule->meaning == WAIT_IN_WORK);
}

static pid_t native_holder(const struct wait_case *wait, const char *kind)
{
    const struct wait_target *target = &wait->record->target;

    if (inherits_priority(target))
        return (pid_t)(target->head[FUTEX_WORD] & FUTEX_TID_MASK);
    if (g_str_equal(kind, "rwlock"))
        return (pid_t)target->head[RWLOCK_WRITER_WORD];
    return g_str_equal(kind, "mutex") ? (pid_t)target->head[MUTEX_OWNER_WORD] : 0;
}

/* `Shop$Cart.add` gives `Shop`. */
static size_t class_name_length(const char *method)
{
    const char *dot = strrchr(method, '.');

    return MIN(dot ? (size_t)(dot - method) : strlen(method), strcspn(method, "$"));
}

static char *name_by_place(const struct wait_case *wait, const struct runtime_lock *lock)
{
    const struct wait_rule *rule = wait->ruling.rule;
    const struct frame *own = frames_innermost_own(
        wait->stack.frames, rule && rule->lock ? wait->ruling.depth : wait->stack.depth);

    if (!own)
        return g_strdup(lock->kind);
    return g_strdup_printf(
        "%s in %.*s", lock->kind,
        (int)(lock->naming == LOCK_BY_CLASS ? class_name_length(own->name) : strlen(own->name)),
        own->name);
}

/* A lock keeps the name of its first waiter's place, so that it is one object wherever it is taken.
 */
static const char *find_name(struct wait_judge *judge, const struct wait_case *wait,
                             const struct runtime_lock *lock)
{
    const struct process_key *process = &wait->resolved->process->key;
    const uint64_t parts[] = {process->pid, process->start_ns, process->exec_count, lock->identity,
                              g_str_hash(lock->kind)};
    void *key = (void *)XXH3_64bits(parts, sizeof(parts));

    if (lock->naming == LOCK_BY_KIND)
        return lock->kind;
    if (lock->naming == LOCK_BY_ADDRESS && wait->resolved->variable)
        return wait->resolved->variable;
    char *name =
        lock->naming == LOCK_BY_CALLER ? NULL : g_hash_table_lookup(judge->lock_names, key);

    if (name)
        return name;
    if (g_hash_table_size(judge->lock_names) >= MAX_LOCK_NAMES)
        g_hash_table_remove_all(judge->lock_names);
    name = name_by_place(wait, lock);
    g_hash_table_insert(judge->lock_names, key, name);
    return name;
}

static void set_lock(struct wait_judge *judge, const struct wait_case *wait,
                     struct runtime_lock *lock, struct wait_verdict *verdict)
{
    struct named_object *named = &verdict->named;

    lock->identity = lock->identity ?: wait->record->target.lock;
    g_strlcpy(named->name, find_name(judge, wait, lock), sizeof(named->name));
    named->object = (struct wait_object){OBJECT_LOCK, named->name, ""};
    verdict->reason = lock->reason;
    verdict->purpose = PURPOSE_STALLED;
    verdict->lock = lock->identity ?: 1;
}

/* The holder of a shared futex may be in another process. */
static uint32_t find_holder(const struct wait_case *wait, pid_t namespace_tid)
{
    pid_t pid = (pid_t)wait->resolved->process->key.pid;
    struct procfs_status own, other;

    if (!wait->is_waiting || namespace_tid <= 0)
        return 0;
    if (wait->record->target.flags & TARGET_SHARED && procfs_status(pid, &own) &&
        own.namespace_pid == pid && procfs_status(namespace_tid, &other))
        return namespace_tid;
    return procfs_find_thread(pid, namespace_tid);
}

/* Returns whether the wait is for a lock, or the runtime knows that it is for work. */
static bool judge_lock(struct wait_judge *judge, const struct wait_case *wait,
                       struct wait_verdict *verdict)
{
    const struct wait_target *target = &wait->record->target;
    const struct wait_rule *rule = wait->ruling.rule;
    bool is_futex = target->call == CALL_FUTEX;
    const char *kind = rule && rule->lock ? rule->lock : NULL;
    struct runtime_lock lock = {0};

    if (is_futex)
        resolver_find_lock(
            judge->resolver, wait->resolved->process, wait->record->sample.header.thread.tid,
            (struct runtime_wait){
                .futex = target->futex,
                .before_futex = target->head[0],
                .object_head =
                    target->type == TARGET_MONITOR ? (const uint64_t *)target->head : NULL,
                .is_on_stack = target->flags & TARGET_ON_STACK,
                .is_waiting = wait->is_waiting,
                .is_stalled = kind,
                .is_semaphore = looks_like_semaphore(wait),
            },
            &lock);
    if (lock.is_for_work) {
        verdict->purpose = PURPOSE_IDLE;
        return true;
    }
    bool is_guess = !lock.reason && !kind;

    if (is_guess && !(is_futex && looks_like_mutex(wait)))
        return false;
    if (!lock.reason) {
        lock.reason = kind && rule->reason ? rule->reason : REASON_LOCK;
        lock.naming = kind ? rule->naming : LOCK_BY_ADDRESS;
        g_strlcpy(lock.kind, kind ?: "mutex", sizeof(lock.kind));
        lock.holder = lock.holder ?: native_holder(wait, lock.kind);
    }
    verdict->holder = find_holder(wait, lock.holder);
    /* A counter that happens to be 2 looks the same, and a thread may wait on that for ever. */
    if (is_guess && wait->is_waiting && !verdict->holder)
        return false;
    set_lock(judge, wait, &lock, verdict);
    return true;
}

/* Those who queue behind a shared write wait for the same file as the writer. */
static void judge_shared_write(struct wait_judge *judge, const struct wait_case *wait,
                               struct wait_verdict *verdict)
{
    uint32_t parent = wait->resolved->process->parent_pid;

    if (wait->record->target.type == TARGET_FILE) {
        g_free(judge->shared_file);
        judge->shared_file = wait_object_copy(&verdict->named.object);
        judge->shared_parent = parent;
    } else if (judge->shared_file && judge->shared_parent == parent) {
        verdict->named.object = *judge->shared_file;
    }
}

/* The frames have no say on a wait for a device, or to send. */
static bool is_up_to_the_program(const struct wait_case *wait, const struct wait_verdict *verdict)
{
    uint8_t call = wait->record->target.call;

    return wait->record->sample.wait.state == THREAD_SLEEPING && verdict->reason != REASON_DISK &&
           verdict->reason != REASON_PAGE_FAULT && call != CALL_WRITE && call != CALL_CONNECT &&
           call != CALL_FILE && call != CALL_FILE_LOCK;
}

static void judge_by_program(struct wait_judge *judge, const struct wait_case *wait,
                             struct wait_verdict *verdict)
{
    const struct wait_target *target = &wait->record->target;
    const struct wait_rule *rule = wait->ruling.rule;
    bool overrules_locks = rule && rule->reason && !rule->lock;

    verdict->purpose = wait_target_purpose(wait->record);
    if (verdict->purpose == PURPOSE_STALLED && wait_target_is_socket(target)) {
        verdict->reason = REASON_NETWORK;
        return;
    }
    if (!overrules_locks && judge_lock(judge, wait, verdict))
        return;
    if (wait->ruling.is_sleep || target->flags & TARGET_NO_DESCRIPTORS)
        verdict->reason = REASON_SLEEP;
    if (rule && rule->reason) {
        verdict->reason = rule->reason;
        verdict->named.object.name = NULL;
    }
    if (rule && rule->meaning != WAIT_IN_WORK)
        verdict->purpose = rule->meaning == WAIT_FOR_WORK ? PURPOSE_IDLE : PURPOSE_STALLED;
    if (verdict->purpose == PURPOSE_UNKNOWN)
        verdict->purpose = rule ? PURPOSE_STALLED : PURPOSE_IDLE;
}

/* A file lock records a process, and not which of its threads took it. */
static void judge_file_lock(const struct wait_case *wait, struct wait_verdict *verdict)
{
    const struct wait_target *target = &wait->record->target;
    struct procfs_stat holder;

    verdict->lock = target->lock;
    if (!wait->is_waiting || !target->holder || !procfs_stat((pid_t)target->holder, &holder))
        return;
    verdict->holder = target->holder;
    verdict->is_held_by_process = holder.thread_count > 1;
}

void wait_judge_decide(struct wait_judge *judge, const struct resolved_stack *resolved,
                       struct store_stack stack, struct wait_verdict *verdict)
{
    const struct wait_record *record = resolved->header;
    const struct wait_detail *detail = &record->sample.wait;
    const struct wait_case wait = {resolved, record, stack, wait_rules_apply(judge->rules, stack),
                                   record->sample.header.type == RECORD_WAITING};

    verdict->reason =
        reasons_of_wait(stack, thread_accounting_wait_state(detail->state), detail->in_iowait);
    verdict->purpose = PURPOSE_STALLED;
    verdict->lock = verdict->holder = 0;
    verdict->is_held_by_process = false;
    wait_target_name(&record->target, &verdict->named);
    if (is_up_to_the_program(&wait, verdict))
        judge_by_program(judge, &wait, verdict);
    if (record->target.call == CALL_FILE_LOCK)
        judge_file_lock(&wait, verdict);
    if (wait_rule_is_shared_write(wait.ruling.rule))
        judge_shared_write(judge, &wait, verdict);
    if (!judge->names_objects)
        verdict->named.object.name = NULL;
}
