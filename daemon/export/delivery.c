/* Runs one target's loop: make the next batch's requests, close the store, send each until it is
 * taken or refused for good, and save the position. */
#include "export/delivery.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "export/position.h"

#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define LONGEST_BACKOFF_NS NS_PER_MINUTE
#define READ_TIMEOUT_NS NS_PER_MINUTE

enum {
    MAX_REPLY_BYTES = 1 << 20,
    MAX_KNOWN = 1 << 18,
    MAX_TRIES_AT_500 = 8,
    MAX_TRIES_AT_429 = 16, /* about seven minutes */
};

struct figures {
    int64_t waiting_since_ns; /* the end of the batch under way, or 0 */
    int64_t pushed_until_ns;
    int64_t skipped_ns;
    uint64_t requests;
    uint64_t failures;
    uint64_t refusals;
    struct error problem;
};

struct delivery {
    const struct target *target;
    const struct push_settings *settings;
    struct endpoint *endpoint;
    struct delivery_io io;
    char *db_path;
    char *position_path;
    struct position position;
    GHashTable *known;
    GHashTable *refusals_logged; /* by status */
    int64_t backoff_ns;
    bool is_barred;
    struct figures figures; /* the thread's own; it publishes copies */
    GThread *thread;
    GMutex lock; /* for the next three */
    GCond wake;
    bool stopping;
    struct figures published;
};

static bool sleep_until_stopped(void *data, int64_t duration_ns)
{
    struct delivery *delivery = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&delivery->lock);
    int64_t until_us = g_get_monotonic_time() + duration_ns / NS_PER_US;

    while (!delivery->stopping && g_cond_wait_until(&delivery->wake, &delivery->lock, until_us))
        continue;
    return !delivery->stopping;
}

static bool post_to_endpoint(void *data, const struct post *post, struct reply *reply)
{
    return endpoint_post(((struct delivery *)data)->endpoint, post, MAX_REPLY_BYTES, reply);
}

static int64_t unix_now_ns(const struct delivery *delivery)
{
    return clock_get_ns(delivery->io.clock, CLOCK_REALTIME);
}

/* Publishes the figures and waits. Returns false if it is time to stop. */
static bool rest(struct delivery *delivery, int64_t duration_ns)
{
    g_mutex_lock(&delivery->lock);
    delivery->published = delivery->figures;
    g_mutex_unlock(&delivery->lock);
    return delivery->io.sleep(delivery->io.data, duration_ns);
}

/* Hosts that fail together would otherwise all retry at the same instant. */
static int64_t jitter(int64_t duration_ns)
{
    return duration_ns * g_random_double_range(0.5, 1);
}

static bool back_off(struct delivery *delivery, const struct error *problem, int64_t at_least_ns)
{
    if (!rest(delivery, 0))
        return false;
    if (!delivery->backoff_ns)
        log_warning("cannot push to %s, and will keep trying: %s", delivery->target->name,
                    problem->message);
    delivery->figures.failures++;
    delivery->figures.problem = *problem;
    delivery->backoff_ns = CLAMP(delivery->backoff_ns * 2, FIRST_BACKOFF_NS, LONGEST_BACKOFF_NS);
    return rest(delivery, at_least_ns + jitter(delivery->backoff_ns));
}

static void note_refusal(struct delivery *delivery, const struct reply *reply)
{
    delivery->figures.refusals++;
    delivery->figures.problem = reply->problem;
    g_hash_table_remove_all(delivery->known);
    if (g_hash_table_add(delivery->refusals_logged, GINT_TO_POINTER(reply->status)))
        log_warning("%s refused data, which is dropped; more such refusals are only counted: %s",
                    delivery->target->name, reply->problem.message);
}

static bool reply_has(const struct reply *reply, const char *words)
{
    return reply->body && reply->body->len &&
           memmem(reply->body->data, reply->body->len, words, strlen(words));
}

/* Statuses such as 401 and 404 can be mended by the operator, so the data is kept. */
static enum push_outcome outcome_of_status(const struct target *target, const struct reply *reply)
{
    long status = reply->status;

    if (status == 400 || status == 409 || status == 413 || status == 422)
        return PUSH_REFUSED;
    /* Pyroscope has taken the request's other series, and would take them again. */
    if (status == 429 && reply_has(reply, "series limit"))
        return PUSH_REFUSED;
    return (status == 429 || status == 500) && !target->is_database ? PUSH_DOUBTED : PUSH_FAILED;
}

static enum push_outcome try_post(struct delivery *delivery, const struct post *post,
                                  struct reply *reply)
{
    const struct target *target = delivery->target;
    enum push_outcome outcome = delivery->io.post(delivery->io.data, post, reply)
                                    ? PUSH_TAKEN
                                    : outcome_of_status(target, reply);

    /* Parca answers any unknown path so, as do logins in front of a server. */
    if (outcome == PUSH_TAKEN && reply_first_byte(reply) == '<') {
        error_format(&reply->problem, "the answer is a web page; check the path in --%s%s",
                     target->name, target->advice ?: "");
        return PUSH_FAILED;
    }
    return target->judge ? target->judge(reply, outcome) : outcome;
}

/* Returns false if it is time to stop. */
static bool wait_while_barred(struct delivery *delivery)
{
    g_autoptr(GBytes) nothing = g_bytes_new_static("", 0);
    struct post probe = delivery->target->probe;
    g_auto(Reply) reply = {0};

    probe.body = nothing;
    while (delivery->is_barred) {
        enum push_outcome outcome = try_post(delivery, &probe, &reply);

        delivery->is_barred = outcome == PUSH_BARRED || outcome == PUSH_FAILED;
        if (delivery->is_barred && !back_off(delivery, &reply.problem, reply.retry_after_ns))
            return false;
    }
    return true;
}

/* Returns false if it is time to stop. */
static bool send_post(struct delivery *delivery, const struct post *post)
{
    g_auto(Reply) reply = {0};
    enum push_outcome outcome;
    unsigned doubts = 0;

    if (!wait_while_barred(delivery))
        return false;
    while ((outcome = try_post(delivery, post, &reply)) == PUSH_FAILED || outcome == PUSH_DOUBTED) {
        doubts += outcome == PUSH_DOUBTED;
        if (doubts >= (reply.status == 429 ? MAX_TRIES_AT_429 : MAX_TRIES_AT_500) &&
            outcome == PUSH_DOUBTED)
            break;
        if (!back_off(delivery, &reply.problem, reply.retry_after_ns))
            return false;
    }
    if (outcome == PUSH_TAKEN) {
        if (delivery->backoff_ns)
            log_info("pushing to %s works again", delivery->target->name);
        delivery->figures.requests++;
        delivery->figures.problem.message[0] = '\0';
    } else {
        note_refusal(delivery, &reply);
    }
    delivery->is_barred = outcome == PUSH_BARRED;
    delivery->backoff_ns = 0;
    return true;
}

/* Returns 1 with the requests of a batch, which may be none, or 0 if no batch is due. */
static int prepare(struct delivery *delivery, GArray *posts, struct error *error)
{
    struct position *position = &delivery->position;
    const struct push_settings *settings = delivery->settings;
    int64_t max_age_ns = delivery->target->max_age_ns;
    g_auto(Batch) batch = {.labels = settings->labels};
    struct store_info info;
    int result = store_reader_open(delivery->db_path, READ_TIMEOUT_NS, &batch.reader, error);

    result = result ?: store_read_info(batch.reader, &info, error);
    if (result)
        return result;
    if (!g_str_equal(position->store_id, info.id)) {
        *position = (struct position){0};
        g_strlcpy(position->store_id, info.id, sizeof(position->store_id));
    }
    if (position->last <= position->after) {
        result = position_advance(position, batch.reader, settings->interval_ns,
                                  unix_now_ns(delivery), &delivery->figures.skipped_ns, error);
        if (result <= 0)
            return result;
    }
    delivery->figures.waiting_since_ns = position->to_ns;
    if (max_age_ns && position->from_ns < unix_now_ns(delivery) - max_age_ns) {
        delivery->figures.skipped_ns += position->to_ns - position->from_ns;
        return 1;
    }
    batch.store_id = info.id;
    batch.host = settings->host ? settings->host : info.host;
    batch.id = position->last;
    batch.from_ns = position->from_ns;
    batch.to_ns = position->to_ns;
    batch.after = position->after;
    batch.rows_a_second = settings->clickhouse_rows;
    result = delivery->target->reads_itself ? 0 : batch_read(&batch, error);
    result = result ?: delivery->target->encode(&batch, delivery->known, posts, error);
    return result < 0 ? result : 1;
}

static bool save(struct delivery *delivery)
{
    struct error error;

    while (position_save(&delivery->position, delivery->position_path, &error) < 0)
        if (!back_off(delivery, &error, 0))
            return false;
    return rest(delivery, 0);
}

static bool send_batch(struct delivery *delivery, const GArray *posts)
{
    struct position *position = &delivery->position;

    /* Which frames a database still lacks depends on what this process has sent, so after a restart
     * the requests may differ. It ignores duplicates, so all are sent again. */
    if (delivery->target->is_database)
        position->posts_done = 0;
    for (; position->posts_done < posts->len; position->posts_done++)
        if (!save(delivery) ||
            !send_post(delivery, &g_array_index(posts, struct post, position->posts_done)))
            return false;
    position->after = position->last;
    delivery->figures.pushed_until_ns = position->to_ns;
    return save(delivery);
}

static void post_clear(void *post)
{
    g_bytes_unref(((struct post *)post)->body);
}

static bool take_turn(struct delivery *delivery)
{
    g_autoptr(GArray) posts = g_array_new(FALSE, FALSE, sizeof(struct post));
    struct error error;

    g_array_set_clear_func(posts, post_clear);
    int result = prepare(delivery, posts, &error);

    if (result < 0 || g_hash_table_size(delivery->known) > MAX_KNOWN)
        g_hash_table_remove_all(delivery->known);
    if (result < 0)
        return back_off(delivery, &error, 0);
    if (result > 0)
        return send_batch(delivery, posts);
    delivery->figures.waiting_since_ns = 0;
    return rest(delivery, jitter(delivery->settings->interval_ns / 2));
}

static void *run(void *context)
{
    while (take_turn(context))
        continue;
    return NULL;
}

struct delivery *delivery_new(const struct target *target, struct endpoint *endpoint,
                              const struct push_settings *settings)
{
    struct delivery *delivery = g_new0(struct delivery, 1);

    delivery->target = target;
    delivery->settings = settings;
    delivery->endpoint = endpoint;
    delivery->io = (struct delivery_io){NULL, sleep_until_stopped, post_to_endpoint, delivery};
    delivery->known = g_hash_table_new(NULL, NULL);
    delivery->refusals_logged = g_hash_table_new(NULL, NULL);
    g_mutex_init(&delivery->lock);
    g_cond_init(&delivery->wake);
    return delivery;
}

static void load_position(struct delivery *delivery, const char *db_path,
                          const char *state_directory)
{
    delivery->db_path = g_strdup(db_path);
    delivery->position_path =
        g_strdup_printf("%s/%s.cursor", state_directory, delivery->target->name);
    delivery->position = position_load(delivery->position_path);
    if (delivery->position.last == delivery->position.after)
        delivery->figures.pushed_until_ns = delivery->position.to_ns;
}

void delivery_start(struct delivery *delivery, const char *db_path, const char *state_directory)
{
    load_position(delivery, db_path, state_directory);
    delivery->thread = g_thread_new("pilotlight-push", run, delivery);
}

void delivery_run(struct delivery *delivery, const char *db_path, const char *state_directory,
                  const struct delivery_io *io)
{
    delivery->io = *io;
    load_position(delivery, db_path, state_directory);
    run(delivery);
}

void delivery_free(struct delivery *delivery)
{
    g_mutex_lock(&delivery->lock);
    delivery->stopping = true;
    g_cond_signal(&delivery->wake);
    g_mutex_unlock(&delivery->lock);
    endpoint_cancel(delivery->endpoint);
    if (delivery->thread)
        g_thread_join(delivery->thread);
    endpoint_free(delivery->endpoint);
    g_hash_table_unref(delivery->known);
    g_hash_table_unref(delivery->refusals_logged);
    g_mutex_clear(&delivery->lock);
    g_cond_clear(&delivery->wake);
    g_free(delivery->db_path);
    g_free(delivery->position_path);
    g_free(delivery);
}

json_t *delivery_status(struct delivery *delivery)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&delivery->lock);
    const struct figures *figures = &delivery->published;
    int64_t lag_ns =
        figures->waiting_since_ns ? unix_now_ns(delivery) - figures->waiting_since_ns : 0;
    g_autofree char *problem = g_utf8_make_valid(figures->problem.message, -1);

    return json_pack("{sf sf sI sI sI sI ss}", "lag_seconds", MAX(lag_ns, 0) / 1e9,
                     "until_timestamp_seconds", figures->pushed_until_ns / 1e9, "skipped_ns",
                     (json_int_t)figures->skipped_ns, "requests", (json_int_t)figures->requests,
                     "failures", (json_int_t)figures->failures, "refusals",
                     (json_int_t)figures->refusals, "problem", problem);
}
