/* Decides which findings explain which. */
#include "view/findings/causes.h"

#include <string.h>

#include "view/findings/finding.h"

enum {
    MAX_FINDINGS = 200, /* that are compared with each other */
    MAX_EFFECTS = 3,
};

/* A cause accounts for at least this much of its effect's time, unless a chain links the two. */
#define MIN_EXPLAINED_SHARE 0.4

typedef bool finding_relation(const struct finding *cause, const struct finding *effect);

static bool is_one_of(const struct finding *finding, const char *types)
{
    size_t length = strlen(finding->type);

    for (const char *at = types; (at = strstr(at, finding->type)); at += length)
        if ((at == types || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

static bool is_about(const struct finding *finding, const struct stored_process *process)
{
    return finding->process && process &&
           g_str_equal(finding->process->about.name, process->about.name);
}

static bool is_in(const struct finding *finding, const struct frame *function)
{
    return finding->frame && function && g_str_equal(finding->frame->name, function->name);
}

static bool share_program(const struct finding *cause, const struct finding *effect)
{
    return is_about(cause, effect->process);
}

static bool share_function(const struct finding *cause, const struct finding *effect)
{
    return share_program(cause, effect) && is_in(cause, effect->frame);
}

static bool share_object(const struct finding *cause, const struct finding *effect)
{
    return cause->waited_on && cause->waited_on == effect->waited_on;
}

static bool share_cgroup(const struct finding *cause, const struct finding *effect)
{
    return g_str_equal(cause->process->about.cgroup, effect->process->about.cgroup);
}

static bool takes_its_time(const struct finding *cause, const struct finding *effect)
{
    return share_program(cause, effect) && cause->severity != FINDING_REMARK &&
           cause->stake_ns >= MIN_EXPLAINED_SHARE * effect->stake_ns;
}

/* The program's own work is why it queues behind itself. */
static bool fills_its_cpus(const struct finding *cause, const struct finding *effect)
{
    return share_program(cause, effect) && cause->severity != FINDING_REMARK &&
           cause->share >= MIN_EXPLAINED_SHARE && effect->is_own_queue;
}

/* Short processes that share a long-lived one's work, as PostgreSQL's parallel workers do. */
static bool has_helpers(const struct finding *cause, const struct finding *effect)
{
    return share_program(cause, effect) && cause->function && cause->process != effect->parent &&
           !store_process_is_short(&cause->process->about);
}

/* A loop's waits name the peer, and its tasks say what the program does about it. */
static bool knows_its_loop(const struct finding *cause, const struct finding *effect)
{
    return effect->is_loops_wait && share_program(cause, effect) &&
           cause->severity != FINDING_REMARK;
}

static bool is_in_storm(const struct finding *cause, const struct finding *effect)
{
    if (effect->waited_on && effect->waited_on->object->type != OBJECT_PROCESS)
        return false;
    return share_program(cause, effect) || is_about(effect, cause->parent) ||
           (store_process_is_short(&effect->process->about) && share_cgroup(cause, effect));
}

static bool is_step(const struct finding *finding, const struct chain_step *step)
{
    if (step->object && step->object->type == OBJECT_FILE && is_one_of(finding, "disk"))
        return g_str_equal(finding->waited_on->object->detail, step->object->detail);
    if (step->object)
        return finding->waited_on && finding->waited_on->object == step->object;
    if (!is_about(finding, step->process) || finding->severity == FINDING_REMARK)
        return false;
    if (step->reason == REASON_PREEMPTED || step->reason == REASON_QUOTA)
        return is_one_of(finding, "throttled neighbour saturated");
    if (step->reason == REASON_NONE || step->reason == REASON_GC)
        return is_one_of(finding, "busy regression gc event_loop throttled saturated");
    return is_in(finding, step->function);
}

/* Whether those whom `waiter` waited for were themselves in `other`. */
static bool leads_to(const struct finding *waiter, const struct finding *other)
{
    for (size_t i = 0; waiter->waited_on && i < waiter->waited_on->chain_length; i++)
        if (is_step(other, &waiter->waited_on->chain[i]))
            return true;
    return false;
}

static bool ends_chain(const struct finding *cause, const struct finding *effect)
{
    return leads_to(effect, cause);
}

static bool is_stopped_for(const struct finding *cause, const struct finding *effect)
{
    return cause->process == effect->process;
}

static bool is_slow_end(const struct finding *cause, const struct finding *effect)
{
    return cause->is_slow_disk && leads_to(effect, cause);
}

/* The rows apply in this order. Types are separated by spaces. */
static const struct {
    const char *causes;
    const char *effects;
    finding_relation *holds;
} relations[] = {
    {"storm", "storm", share_program},
    {"busy", "storm", has_helpers},
    {"lock downstream stall event_loop", "downstream", knows_its_loop},
    {"throttled", "throttled", share_cgroup},
    {"disk downstream lock", "disk downstream lock", share_object},
    {"stopped", "blocked lock downstream", is_stopped_for},
    {"deadlock blocked", "task_leak downstream event_loop stall", share_function},
    {"event_loop", "downstream disk stall lock busy regression kernel", share_function},
    {"disk", "lock", is_slow_end},
    /* To hold a lock through a call is the fault, and the lock's finding tells of the call. */
    {"lock", "downstream disk stall busy", leads_to},
    {"lock", "downstream stall task_leak", share_function},
    {"downstream", "stall", leads_to},
    {"disk downstream lock gil gc busy regression event_loop throttled neighbour saturated",
     "downstream", ends_chain},
    {"throttled", "lock gil", ends_chain},
    {"downstream stall", "task_leak", share_function},
    {"task_leak", "leak", share_program},
    {"oom_kill", "leak gc", share_program},
    {"storm", "saturated neighbour kernel busy downstream stall", is_in_storm},
    {"gc regression gil", "saturated", fills_its_cpus},
    {"throttled neighbour saturated gil gc regression event_loop", "busy", takes_its_time},
    {"busy regression", "kernel event_loop", share_function},
};

/* Workers of one server often have the same finding. */
static bool is_twin(const struct finding *first, const struct finding *second)
{
    return g_str_equal(first->type, second->type) && first->process != second->process &&
           share_program(first, second) && !is_one_of(first, "storm unsupported") &&
           (g_strcmp0(first->function, second->function) == 0 ||
            (is_one_of(first, "leak") && !(first->function && second->function))) &&
           g_strcmp0(first->object, second->object) == 0;
}

static void add_effect(struct finding *cause, char *sentence)
{
    cause->effects = cause->effects ?: g_ptr_array_new_with_free_func(g_free);
    if (cause->effects->len < MAX_EFFECTS && !strstr(cause->text, sentence))
        g_ptr_array_add(cause->effects, sentence);
    else
        g_free(sentence);
}

/* A cause is as grave, and has as much at stake, as the worst of its effects. */
static void absorb(struct finding *cause, const struct finding *effect)
{
    if (effect->severity != FINDING_REMARK && !is_one_of(effect, "busy") &&
        !(is_one_of(cause, "storm") && is_one_of(effect, "storm")))
        add_effect(cause, finding_first_sentence(effect));
    for (guint i = 0; effect->effects && i < effect->effects->len; i++)
        add_effect(cause, g_strdup(effect->effects->pdata[i]));
    cause->severity = MIN(cause->severity, effect->severity);
    cause->stake_ns = MAX(cause->stake_ns, effect->stake_ns);
    cause->stake_bytes = MAX(cause->stake_bytes, effect->stake_bytes);
}

static struct finding *finding_at(const GArray *found, guint index)
{
    return &g_array_index(found, struct finding, index);
}

static void swap(struct finding *first, struct finding *second)
{
    struct finding kept = *first;

    *first = *second;
    *second = kept;
}

static void join_twins(GArray *found)
{
    for (guint kept = 0; kept < found->len; kept++) {
        struct finding *first = finding_at(found, kept);
        unsigned twins = 0;

        for (guint i = found->len; i-- > kept + 1;) {
            if (!is_twin(first, finding_at(found, i)))
                continue;
            /* The worker whose function is known speaks for all. */
            if (!first->function && finding_at(found, i)->function)
                swap(first, finding_at(found, i));
            first->severity = MIN(first->severity, finding_at(found, i)->severity);
            first->stake_ns += finding_at(found, i)->stake_ns;
            first->stake_bytes += finding_at(found, i)->stake_bytes;
            g_array_remove_index(found, i);
            twins++;
        }
        if (twins)
            finding_add_sentence(first,
                                 g_strdup_printf("The same goes for %u more of that name.", twins));
    }
}

/* From the least effect, so that of two that explain each other the worse one stays. */
static void join_related(GArray *found, size_t row)
{
    for (guint effect = found->len; effect-- > 0;) {
        if (!is_one_of(finding_at(found, effect), relations[row].effects))
            continue;
        for (guint cause = 0; cause < found->len; cause++) {
            if (cause == effect || !is_one_of(finding_at(found, cause), relations[row].causes) ||
                !relations[row].holds(finding_at(found, cause), finding_at(found, effect)))
                continue;
            absorb(finding_at(found, cause), finding_at(found, effect));
            g_array_remove_index(found, effect);
            break;
        }
    }
}

#define MORE_FIRST(left, right) (((left) < (right)) - ((left) > (right)))

/* The sort is stable, so findings that tie keep the order of the rules. */
static int worse_first(const void *left, const void *right)
{
    const struct finding *first = left;
    const struct finding *second = right;

    if (first->severity != second->severity)
        return (int)first->severity - (int)second->severity;
    if (is_one_of(first, "oom_kill") != is_one_of(second, "oom_kill"))
        return is_one_of(first, "oom_kill") ? -1 : 1;
    if (first->severity == FINDING_GROWTH && first->stake_bytes != second->stake_bytes)
        return MORE_FIRST(first->stake_bytes, second->stake_bytes);
    return MORE_FIRST(first->stake_ns, second->stake_ns)
               ?: MORE_FIRST(first->stake_bytes, second->stake_bytes);
}

void causes_rank(GArray *found)
{
    g_array_sort(found, worse_first);
}

void causes_join_and_rank(GArray *found)
{
    causes_rank(found);
    g_array_set_size(found, MIN(found->len, MAX_FINDINGS));
    join_twins(found);
    for (size_t row = 0; row < G_N_ELEMENTS(relations); row++)
        join_related(found, row);
    causes_rank(found);
}
