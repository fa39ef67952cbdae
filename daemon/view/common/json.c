/* Writes times, shares and threads as JSON. */
#include "view/common/json.h"

#include <math.h>

#include "base/clock.h"

double rounded_seconds(int64_t time_ns)
{
    int64_t time_ms = time_ns / NS_PER_MS;
    return (double)time_ms / 1e3;
}

json_t *json_time(int64_t time_ns)
{
    return json_real(rounded_seconds(time_ns));
}

json_t *json_rounded(double amount)
{
    return json_integer(llround(amount));
}

double rounded_ratio(double part, double whole)
{
    return whole > 0 && part > 0 ? round(part / whole * 1e4) / 1e4 : 0;
}

json_t *json_ratio(double part, double whole)
{
    return json_real(rounded_ratio(part, whole));
}

json_t *json_thread(const struct stored_thread *thread)
{
    const struct stored_process *process = thread->process;
    return json_pack("{sI sI sI ss}", "process", (json_int_t)(process ? process->id : 0), "pid",
                     (json_int_t)(process ? process->about.pid : 0), "tid", (json_int_t)thread->tid,
                     "name", thread->name ? thread->name : "");
}

json_t *json_owned_thread(const struct stored_thread *thread)
{
    const struct stored_process *process = thread->process;
    json_t *json = json_thread(thread);
    json_object_set_new(json, "process_name", json_string(process ? process->about.name : ""));
    json_object_set_new(json, "role", json_string(process ? process->about.role : ""));
    return json;
}

json_t *json_waker(const struct stored_thread *waker, bool is_interrupt)
{
    json_t *json = json_owned_thread(waker);
    bool is_profiled = waker->process && store_process_is_profiled(&waker->process->about);
    if (is_interrupt)
        json_object_set_new(json, "name", json_string("[interrupt]"));
    json_object_set_new(json, "interrupt", json_boolean(is_interrupt));
    json_object_set_new(json, "profiled", json_boolean(is_profiled));
    return json;
}

double json_number_at(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

const char *json_text_at(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}
