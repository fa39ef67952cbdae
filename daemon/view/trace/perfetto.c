/* Writes a trace for Perfetto: a track for each thread, a slice with a call stack for each span,
 * and a flow from each waker. Perfetto sorts packets by time, and keeps the order of equals. */
#include "format/figures.h"
#include "perfetto.pb-c.h"
#include "view/common/json.h"
#include "view/trace/trace.h"

enum {
    SEQUENCE_ID = 1,
    SEQUENCE_CLEARED = 1, /* these two are `sequence_flags` */
    SEQUENCE_USES_INTERNED = 2,
    CLOCK_ID_REALTIME = 1,
    CLOCK_ID_BOOTTIME = 6, /* that of packets' times */
    MAX_ANNOTATIONS = 6,
};

/* What an ID is of. One counter gives them all. */
enum id_space {
    ID_TRACK,
    ID_FRAME,
    ID_STACK
};

struct perfetto_id {
    struct ranked ranked;
    uint64_t id;
};

struct perfetto_writer {
    FILE *out;
    struct ranking *ids;
    uint64_t last_id;
};

struct perfetto_event {
    Perfetto__TrackEvent event;
    Perfetto__DebugAnnotation annotations[MAX_ANNOTATIONS];
    Perfetto__DebugAnnotation *pointers[MAX_ANNOTATIONS];
};

static void write_packet(struct perfetto_writer *writer, Perfetto__TracePacket packet)
{
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;
    packet.has_trusted_packet_sequence_id = packet.has_sequence_flags = true;
    packet.trusted_packet_sequence_id = SEQUENCE_ID;
    packet.sequence_flags = packet.sequence_flags ?: SEQUENCE_USES_INTERNED;
    trace.n_packet = 1;
    trace.packet = (Perfetto__TracePacket *[]){&packet};
    g_autofree uint8_t *bytes = g_malloc(perfetto__trace__get_packed_size(&trace));
    fwrite(bytes, 1, perfetto__trace__pack(&trace, bytes), writer->out);
}

/* Our times are Unix times. Saying that the two clocks agree lets Perfetto show them as such. */
static void write_clocks(struct perfetto_writer *writer, int64_t time_ns)
{
    Perfetto__ClockSnapshot__Clock real = PERFETTO__CLOCK_SNAPSHOT__CLOCK__INIT;
    real.has_clock_id = real.has_timestamp = true;
    real.timestamp = (uint64_t)time_ns;
    Perfetto__ClockSnapshot__Clock boot = real;
    real.clock_id = CLOCK_ID_REALTIME;
    boot.clock_id = CLOCK_ID_BOOTTIME;
    Perfetto__ClockSnapshot snapshot = PERFETTO__CLOCK_SNAPSHOT__INIT;
    snapshot.n_clocks = 2;
    snapshot.clocks = (Perfetto__ClockSnapshot__Clock *[]){&real, &boot};
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.clock_snapshot = &snapshot;
    packet.sequence_flags = SEQUENCE_CLEARED;
    write_packet(writer, packet);
}

/* Returns whether the ID is new. */
static bool find_id(struct perfetto_writer *writer, enum id_space space, struct row_key key,
                    uint64_t *id)
{
    key.numbers[ROW_KEY_NUMBERS - 1] = space;
    struct perfetto_id *known = ranking_row(writer->ids, key);
    bool is_new = !known->id;
    *id = known->id = known->id ?: ++writer->last_id;
    return is_new;
}

static void write_track(struct perfetto_writer *writer, Perfetto__TrackDescriptor *track)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    track->has_uuid = true;
    packet.track_descriptor = track;
    write_packet(writer, packet);
}

/* Perfetto knows a thread by its IDs, so the programs that one PID has run share its tracks. */
static uint64_t thread_track(struct perfetto_writer *writer, const struct stored_thread *thread)
{
    uint32_t pid = thread->process->about.pid;
    Perfetto__ProcessDescriptor about_process = PERFETTO__PROCESS_DESCRIPTOR__INIT;
    Perfetto__ThreadDescriptor about_thread = PERFETTO__THREAD_DESCRIPTOR__INIT;
    Perfetto__TrackDescriptor track = PERFETTO__TRACK_DESCRIPTOR__INIT;
    about_process.has_pid = about_thread.has_pid = about_thread.has_tid = true;
    about_process.pid = about_thread.pid = (int32_t)pid;
    about_process.process_name = (char *)stored_process_title(thread->process);
    about_thread.tid = thread->tid;
    about_thread.thread_name = (char *)thread->name;

    track.process = &about_process;
    if (find_id(writer, ID_TRACK, (struct row_key){{pid}}, &track.uuid))
        write_track(writer, &track);
    track.process = NULL;
    track.thread = &about_thread;
    if (find_id(writer, ID_TRACK, (struct row_key){{pid, thread->tid}}, &track.uuid))
        write_track(writer, &track);
    return track.uuid;
}

static void write_interned(struct perfetto_writer *writer, Perfetto__InternedData *data)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.interned_data = data;
    write_packet(writer, packet);
}

static uint64_t intern_frame(struct perfetto_writer *writer, char *text)
{
    Perfetto__InternedString name = PERFETTO__INTERNED_STRING__INIT;
    Perfetto__Frame frame = PERFETTO__FRAME__INIT;
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    if (!find_id(writer, ID_FRAME, (struct row_key){.text = text}, &frame.iid))
        return frame.iid;
    name.has_iid = name.has_str = frame.has_iid = frame.has_function_name_id = true;
    name.iid = frame.function_name_id = frame.iid;
    name.str = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    data.n_function_names = data.n_frames = 1;
    data.function_names = (Perfetto__InternedString *[]){&name};
    data.frames = (Perfetto__Frame *[]){&frame};
    write_interned(writer, &data);
    return frame.iid;
}

static uint64_t intern_stack(struct perfetto_writer *writer, const struct stack_text *text)
{
    Perfetto__Callstack stack = PERFETTO__CALLSTACK__INIT;
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    if (!find_id(writer, ID_STACK, (struct row_key){{text->hash}}, &stack.iid))
        return stack.iid;
    g_autofree uint64_t *frames = g_new(uint64_t, text->frames->len);
    for (guint i = 0; i < text->frames->len; i++)
        frames[i] = intern_frame(writer, text->frames->pdata[i]);
    stack.has_iid = true;
    stack.n_frame_ids = text->frames->len;
    stack.frame_ids = frames;
    data.n_callstacks = 1;
    data.callstacks = (Perfetto__Callstack *[]){&stack};
    write_interned(writer, &data);
    return stack.iid;
}

static void begin_event(struct perfetto_event *built, Perfetto__TrackEvent__Type type,
                        uint64_t track, const char *name)
{
    perfetto__track_event__init(&built->event);
    built->event.has_type = built->event.has_track_uuid = true;
    built->event.type = type;
    built->event.track_uuid = track;
    built->event.name = (char *)name;
    built->event.debug_annotations = built->pointers;
}

/* Does nothing for a value that is NULL or empty. */
static void annotate(struct perfetto_event *built, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    size_t index = built->event.n_debug_annotations++;
    Perfetto__DebugAnnotation *annotation = built->pointers[index] = &built->annotations[index];
    perfetto__debug_annotation__init(annotation);
    annotation->name = (char *)name;
    annotation->string_value = (char *)value;
}

static void write_event(struct perfetto_writer *writer, struct perfetto_event *built,
                        int64_t time_ns, const struct stack_text *stack)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    built->event.has_callstack_iid = stack && stack->frames->len > 0;
    if (built->event.has_callstack_iid)
        built->event.callstack_iid = intern_stack(writer, stack);
    packet.has_timestamp = true;
    packet.timestamp = (uint64_t)time_ns;
    packet.track_event = &built->event;
    write_packet(writer, packet);
}

static void write_wakeup(struct perfetto_writer *writer, const struct timed_wait *wait,
                         uint64_t track, int64_t time_ns)
{
    struct perfetto_event built;
    uint64_t flow = ++writer->last_id;
    begin_event(&built, PERFETTO__TRACK_EVENT__TYPE__TYPE_INSTANT,
                thread_track(writer, &wait->waker), "wakes");
    annotate(&built, "thread", wait->wait.thread.name);
    built.event.n_flow_ids = 1;
    built.event.flow_ids = &flow;
    write_event(writer, &built, time_ns, wait->waker_stack);

    begin_event(&built, PERFETTO__TRACK_EVENT__TYPE__TYPE_INSTANT, track, "woken");
    built.event.n_terminating_flow_ids = 1;
    built.event.terminating_flow_ids = &flow;
    write_event(writer, &built, time_ns, NULL);
}

/* "lock: /run/orders.lock", "running: parse" or "poll (sampled)", for g_free(). */
static char *name_span(const struct trace_span *span)
{
    const struct stored_wait *wait = &span->timed.wait;
    const char *detail = wait->object ? wait->object->name : stack_text_function(span->timed.stack);
    return g_strconcat(wait->state ? wait_reason_names[wait->reason] : "running",
                       *detail ? ": " : "", detail,
                       stored_wait_is_sampled(wait) ? " (sampled)" : "", NULL);
}

/* A slice is cut to the range, so that one idle thread does not stretch the trace over a week. */
static void write_span(struct perfetto_writer *writer, const struct trace *trace,
                       const struct trace_lane *lane, guint index, uint64_t track)
{
    const struct selection *selection = trace->answer.selection;
    const struct trace_span *span = trace_span_at(trace, lane->first_span + index);
    const struct stored_wait *wait = &span->timed.wait;
    int64_t end_ns =
        wait->length_ns ? wait->from_ns + wait->length_ns : trace_span_end_ns(trace, lane, index);
    g_autofree char *name = name_span(span);
    g_autofree char *length = figure_nanoseconds((double)wait->length_ns);
    g_autofree char *weight = figure_nanoseconds((double)wait->weight_ns);
    g_autofree char *waker = timed_wait_waker_text(&span->timed);
    char *category = (char *)(wait->state ? wait_state_names[wait->state] : "running");
    struct perfetto_event built;

    begin_event(&built, PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN, track, name);
    built.event.n_categories = 1;
    built.event.categories = &category;
    annotate(&built, "function", stack_text_function(span->timed.stack));
    annotate(&built, wait->is_longer ? "at_least" : "length", wait->length_ns ? length : NULL);
    annotate(&built, "stands_for", stored_wait_is_sampled(wait) ? weight : NULL);
    annotate(&built, "idle", wait->purpose == PURPOSE_IDLE ? "yes" : NULL);
    annotate(&built, "woken_by", span->timed.waker_stack ? waker : NULL);
    write_event(writer, &built, CLAMP(wait->from_ns, selection->from_ns, selection->to_ns),
                span->timed.stack);
    begin_event(&built, PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_END, track, NULL);
    write_event(writer, &built, CLAMP(end_ns, selection->from_ns, selection->to_ns), NULL);
    if (span->timed.waker.process && span->timed.waker.tid && end_ns < selection->to_ns)
        write_wakeup(writer, &span->timed, track, end_ns);
}

/* A track of its own has the range as one slice, with the answer's quality. */
static void write_quality(struct perfetto_writer *writer, const struct answer *answer)
{
    json_auto_t *json = quality_to_json(&answer->quality);
    g_autofree char *quality = json_dumps(json, ANSWER_JSON_FLAGS);
    Perfetto__TrackDescriptor track = PERFETTO__TRACK_DESCRIPTOR__INIT;
    struct perfetto_event built;
    track.uuid = ++writer->last_id;
    track.name = "pilotlight";
    write_track(writer, &track);
    begin_event(&built, PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN, track.uuid, "range");
    annotate(&built, "quality", quality);
    write_event(writer, &built, answer->selection->from_ns, NULL);
    begin_event(&built, PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_END, track.uuid, NULL);
    write_event(writer, &built, answer->selection->to_ns, NULL);
}

void trace_write_perfetto(const void *answer, FILE *out)
{
    const struct trace *trace = answer;
    g_autoptr(Ranking) ids = ranking_new(sizeof(struct perfetto_id), NULL);
    struct perfetto_writer writer = {out, ids};

    write_clocks(&writer, trace->answer.selection->from_ns);
    write_quality(&writer, answer);
    for (guint i = 0; i < trace->shown->len; i++) {
        const struct trace_lane *lane = trace->shown->pdata[i];
        uint64_t track = thread_track(&writer, &lane->thread);
        for (guint span = 0; span < lane->span_count; span++)
            write_span(&writer, trace, lane, span, track);
    }
}
