/* The names by which locks, garbage collectors and servers show in stacks. */
#include "view/findings/patterns.h"

/* Idle pools wait on futexes too, so a lock counts only when the stack is acquiring one. */
#define ACQUIRING                                                                                  \
    "(?i)mutex_?(timed|clock)?lock|lll_lock_wait|rwlock_\\w*lock|lock_(contended|slow)|lockSlow|"  \
    "Mutex\\)?(::|\\.)lock|ObjectMonitor::enter|ReentrantLock\\.lock|(Read|Write)Lock\\.lock|"     \
    "take_gil|lock_PyThread_acquire_lock"
#define IDLING                                                                                     \
    "(?i)cond_(timed|clock)?wait|Object\\.wait|\\.await|Queue\\.(take|poll)|"                      \
    "Condition\\.wait"
/* Threads of HotSpot's collectors, and the entry points of V8's, CPython's, Ruby's and Go's. */
#define COLLECTING                                                                                 \
    "^(GC Thread|G1 |ZWorker|ZDirector|ZDriver|Shenandoah)|VM_(G1|Gen|Parallel|Serial)\\w*::doit|" \
    "Heap::(Collect|PerformGarbage)|Scavenger|ConcurrentMarking|Sweeper::|^_?gc_collect|"          \
    "^\\(garbage collector\\)|^_PyGC_Collect|^runtime\\.(gcBgMarkWorker|gcAssistAlloc|bgsweep)"
/* A server at its limit never waits for the network, so it is known by its loop or its calls. */
#define HANDLING                                                                                   \
    "^(aeMain|ngx_process_events_and_timers|PostgresMain|inet_csk_accept|unix_accept|"             \
    "parserOnIncoming|onParserExecute|resOnFinish|(ServerResponse\\.)?writeHead|"                  \
    "net/http\\.\\(\\*conn\\)\\.serve|\\w*Worker\\.handle_request|"                                \
    ".*\\.(doFilter|HttpServlet\\.service))$"
#define SERVING                                                                                    \
    HANDLING "|^(event_base_loop|do_epoll_wait|(tcp|udp|unix_stream)_(send|recv)msg|"              \
             "BaseEventLoop\\._run_once)$"

static char *join_frames(const struct stack_text *stack)
{
    GString *text = g_string_new("");
    for (guint i = 0; i < stack->frames->len; i++)
        g_string_append_printf(text, "%s;", (const char *)stack->frames->pdata[i]);
    return g_string_free(text, false);
}

const char *patterns_lock_taker(const struct stack_text *stack)
{
    g_autofree char *text = join_frames(stack);
    if (!g_regex_match_simple(ACQUIRING, text, 0, 0) ||
        (g_regex_match_simple(IDLING, text, 0, 0) && !strstr(text, "take_gil")))
        return NULL;

    g_autoptr(GRegex) acquiring = g_regex_new(ACQUIRING, 0, 0, NULL);
    const char *caller = "unnamed code";
    for (guint i = 0; i < stack->frames->len; i++) {
        const char *frame = (const char *)stack->frames->pdata[i];
        if (g_regex_match(acquiring, frame, 0, NULL))
            break;
        caller = frame;
    }
    return caller;
}

bool patterns_hides_inlining(const struct stack_text *stack)
{
    g_autofree char *text = stack ? join_frames(stack) : NULL;
    return text && (strstr(text, ";monitorexit") || strstr(text, "complete_monitor_unlocking"));
}

static bool *find_stacks(const struct profile *profile, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_OPTIMIZE, 0, NULL);
    g_autofree bool *frames = g_new0(bool, profile->frames->len + 1);
    bool *stacks = g_new0(bool, profile->stacks->len);
    for (uint32_t id = 0; id < profile->frames->len; id++)
        frames[id] = g_regex_match(regex, profile_frame(profile, id)->name, 0, NULL);
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct stack *stack = profile_stack(profile, id);
        stacks[id] = stacks[stack->parent] || frames[stack->frame];
    }
    return stacks;
}

bool *patterns_collecting_stacks(const struct profile *profile)
{
    return find_stacks(profile, COLLECTING);
}

bool *patterns_serving_stacks(const struct profile *profile)
{
    return find_stacks(profile, SERVING);
}

bool *patterns_handling_stacks(const struct profile *profile)
{
    return find_stacks(profile, HANDLING);
}
