/* What the collector does for each of the server's requests. */
#include "collect/collector.h"
#include "control/control.h"
#include "service/service.h"
#include "service/supervisor.h"
#include "symbols/symbolizer.h"

/* Each handler answers on `answer_fd`, now or later. */
typedef void handler_fn(struct service *service, const struct control_request *request,
                        int answer_fd);

/* A failed write is not an error here: the store can still be read, and `status` reports the
 * failure. */
static void on_flushed(void *context, int result)
{
    control_answer(GPOINTER_TO_INT(context), NULL);
}

static void flush(struct service *service, const struct control_request *request, int answer_fd)
{
    collector_flush(service->collector, on_flushed, GINT_TO_POINTER(answer_fd));
}

static json_t *describe_symbols(const struct symbolizer *symbolizer)
{
    json_t *counters = json_object();
    struct symbolizer_counter counter;

    for (size_t i = 0; symbolizer_counter(symbolizer, i, &counter); i++)
        json_object_set_new(counters, counter.name, json_integer(counter.value));
    return counters;
}

static void status(struct service *service, const struct control_request *request, int answer_fd)
{
    json_t *answer = collector_status(service->collector);

    json_object_set_new(json_object_get(answer, "counters"), "server_restarts",
                        json_integer(supervisor_restarts(service->supervisor)));
    json_object_set_new(answer, "symbols", describe_symbols(service->symbolizer));
    control_answer(answer_fd, answer);
}

static void pause_all(struct service *service, const struct control_request *request, int answer_fd)
{
    collector_pause(service->collector);
    control_answer(answer_fd, NULL);
}

static void resume(struct service *service, const struct control_request *request, int answer_fd)
{
    struct error error;
    int result = collector_resume(service->collector, &error);

    if (result)
        control_refuse(answer_fd, result, &error);
    else
        control_answer(answer_fd, NULL);
}

static void on_armed(void *context, int result, json_t *answer, const struct error *error)
{
    if (result)
        control_refuse(GPOINTER_TO_INT(context), result, error);
    else
        control_answer(GPOINTER_TO_INT(context), answer);
}

static void arm_alloc(struct service *service, const struct control_request *request, int answer_fd)
{
    g_autofree char *source = g_strndup(request->source, sizeof(request->source));
    struct alloc_request wanted = {request->pid, MAX(request->duration_ns, 0), source};
    struct error error;
    int result = collector_arm_alloc(service->collector, &wanted, on_armed,
                                     GINT_TO_POINTER(answer_fd), &error);

    if (result)
        control_refuse(answer_fd, result, &error);
}

static int on_request(sd_event_source *source, int fd, uint32_t events, void *data)
{
    static handler_fn *const handlers[CONTROL_VERB_COUNT] = {
        [CONTROL_FLUSH] = flush,   [CONTROL_STATUS] = status,   [CONTROL_PAUSE] = pause_all,
        [CONTROL_RESUME] = resume, [CONTROL_ALLOC] = arm_alloc,
    };
    struct control_request request;
    int answer_fd = control_receive(fd, &request);

    if (answer_fd >= 0)
        handlers[request.verb](data, &request, answer_fd);
    return 0;
}

int service_answer_requests(struct service *service, sd_event *event)
{
    return sd_event_add_io(event, &service->requests, service->control_fds[0], EPOLLIN, on_request,
                           service);
}
