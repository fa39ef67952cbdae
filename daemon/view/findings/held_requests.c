/* Finds the parked tasks that have a request in hand. A server's threads are idle meanwhile, so
 * their waits show nothing of it. */
#include "profile/own_code.h"
#include "view/findings/task_symptoms.h"

/* The frames of servers under which a handler runs. */
static const char *const handlers[] = {
    "net/http.serverHandler.ServeHTTP",
    "google.golang.org/grpc.(*Server).processUnaryRPC",
    "RequestHandler._handle_request",
    "RequestResponseCycle.run_asgi",
    NULL,
};

/* The first row that matches a frame under the program's own says what the task waits for. */
static const struct awaited_thing {
    const char *frame;
    const char *text; /* NULL if the wait is for the client's next message, or has its own rule */
    bool is_peer;
} things[] = {
    {"*ebsocket*"},
    {"WebSocket*"},
    {"sync.(*Mutex).Lock"},
    {"sync.(*RWMutex).*Lock"},
    {"Lock.acquire"},
    {"database/sql.(*DB).conn", "a connection of their pool"},
    {"net/http.(*Transport).getConn", "a connection", true},
    {"BaseConnector.connect", "a connection", true},
    {"net/http.(*persistConn).roundTrip", "an answer over HTTP", true},
    {"ClientResponse.start", "an answer over HTTP", true},
    {"Semaphore.acquire", "a semaphore"},
};

static const struct awaited_thing by_reason[REASON_COUNT] = {
    [REASON_NETWORK] = {.text = "the network", .is_peer = true},
    [REASON_CHILD] = {.text = "a child process", .is_peer = true},
    [REASON_SLEEP] = {.text = "a sleep"},
    [REASON_CHANNEL] = {.text = "a channel or a queue"},
    [REASON_LOCK] = {.text = "other tasks"},
    [REASON_OTHER] = {.text = "a future"},
};

struct request_stack {
    const struct frame *function; /* NULL if it is in no request */
    const struct awaited_thing *thing;
};

struct request_reading {
    struct task_symptoms *symptoms;
    struct store_reader *reader;
    GHashTable *stacks; /* struct request_stack, by ID */
    GPtrArray *frames;
};

static const struct awaited_thing *find_thing(const GPtrArray *frames, guint from)
{
    for (size_t row = 0; row < G_N_ELEMENTS(things); row++)
        for (guint i = from; i < frames->len; i++)
            if (g_pattern_match_simple(things[row].frame,
                                       ((const struct frame *)frames->pdata[i])->name))
                return &things[row];
    return NULL;
}

static const struct request_stack *classify(const struct request_reading *reading, uint64_t id)
{
    struct request_stack *stack = g_hash_table_lookup(reading->stacks, (void *)id);
    const GPtrArray *frames = reading->frames;
    bool is_in_handler = false;
    guint own = 0;

    if (stack)
        return stack;
    stack = g_new0(struct request_stack, 1);
    g_hash_table_insert(reading->stacks, (void *)id, stack);
    store_stack_frames(reading->reader, id, reading->frames, NULL);
    for (guint i = 0; i < frames->len; i++) {
        const struct frame *frame = frames->pdata[i];

        own = is_in_handler && frame_is_own(frame) ? i : own;
        is_in_handler |= g_strv_contains(handlers, frame->name);
    }
    if (own)
        *stack = (struct request_stack){frames->pdata[own], find_thing(frames, own + 1)};
    return stack;
}

static void add_task(void *context, const struct stored_sample *sample)
{
    const struct request_reading *reading = context;
    const struct request_stack *stack = classify(reading, sample->stack);
    const struct awaited_thing *thing = stack->thing ?: &by_reason[sample->reason];

    if (!stack->function || !thing->text)
        return;

    struct task_symptom *row =
        task_symptoms_row(reading->symptoms->requests, sample->thread.process, stack->function);

    /* A weighted majority vote. */
    row->lead_ns += (row->awaited == thing->text ? 1.0 : -1.0) * (double)sample->amount;
    if (!row->awaited || row->lead_ns < 0) {
        row->awaited = thing->text;
        row->is_for_peer = thing->is_peer;
        row->function = stack->function;
        row->lead_ns = -row->lead_ns;
    }
    row->ranked.weight += (double)sample->amount;
    row->count += sample->count;
}

int task_symptoms_read_requests(struct task_symptoms *symptoms, struct store_reader *reader,
                                struct error *error)
{
    g_autoptr(GHashTable) stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    struct request_reading reading = {symptoms, reader, stacks, frames};

    return store_read_samples(reader, &(struct store_query){symptoms->answer.selection}, add_task,
                              &reading, error);
}
