/* Reads speedscope's format, sampled and evented. Several profiles of one unit are threads, and
 * each gets a root with its name; those of another unit count as another event type. */
#include "format/import/names.h"
#include "format/import/parser.h"
#include "profile/classify.h"

#include <math.h>
#include <string.h>

struct speedscope {
    struct import *import;
    GArray *frames; /* uint32_t: the profile's id for each of the file's frames */
    uint32_t root;  /* of the profile being read */
};

static bool owns_document(const struct json_value *document)
{
    return value_member(document, "profiles") &&
           value_member(value_member(document, "shared"), "frames");
}

static uint32_t intern_frame(struct profile *profile, const struct json_value *value)
{
    double line = value_number(value_member(value, "line"), 0);
    struct frame frame = {
        .name = value_text(value_member(value, "name")),
        .file = value_text(value_member(value, "file")),
        .first_line = (uint32_t)CLAMP(line, 0, INT32_MAX),
    };

    /* A name that pilotlight wrote already holds the file and the suffix. */
    if (!*frame.file || g_str_has_suffix(frame.name, "]"))
        return names_intern_text(profile, frame.name);
    frame.kind = classify_file(frame.file, false);
    /* Python's profilers give the line being executed. */
    if (frame.kind == FRAME_PYTHON) {
        frame.line = frame.first_line;
        frame.first_line = 0;
    }
    return names_intern_function(profile, frame);
}

static int find_frame(const struct speedscope *parser, const struct json_value *value,
                      uint32_t *frame)
{
    int64_t index = value_index(value, parser->frames->len);

    if (index < 0)
        return error_set(parser->import->error, -EINVAL, "it refers to frame %.0f, which it lacks",
                         value_number(value, NAN));
    *frame = g_array_index(parser->frames, uint32_t, index);
    return 0;
}

/* Without a unit of time, a position still gives the order. */
static int add_sample(const struct speedscope *parser, uint32_t stack, double weight,
                      double position)
{
    double time_ns = position * (parser->import->profile->info.ns_per_weight ?: 1000);
    struct import_record record = {
        .measure = {.weight = weight, .count = 1},
        .time_ns = fabs(time_ns) < 0x1p61 ? (int64_t)time_ns : TIME_UNKNOWN,
    };

    return import_add(parser->import, stack, record);
}

static int read_sampled(const struct speedscope *parser, const struct json_value *profile)
{
    const struct json_value *weights = value_member(profile, "weights");
    const struct json_value *weight = value_first(weights);
    double position = value_number(value_member(profile, "startValue"), 0);

    FOR_EACH_ITEM (sample, value_member(profile, "samples")) {
        uint32_t stack = parser->root;
        uint32_t frame = 0;
        int result = 0;
        if (!weight || weight->type != JSON_VALUE_NUMBER)
            return error_set(parser->import->error, -EINVAL, "a sample has no number in `weights`");
        FOR_EACH_ITEM (index, sample)
            result = result ?: find_frame(parser, index, &frame) ?: import_push(parser->import, &stack, frame);
        result = result ?: add_sample(parser, stack, weight->number, position);
        if (result)
            return result;
        position += weight->number;
        weight = value_next(weights, weight);
    }
    return 0;
}

static int read_evented(const struct speedscope *parser, const struct json_value *profile)
{
    struct import *import = parser->import;
    uint32_t stack = parser->root;
    double position = -INFINITY;

    FOR_EACH_ITEM (event, value_member(profile, "events")) {
        double at = value_number(value_member(event, "at"), NAN);
        uint32_t frame = 0;
        int result = find_frame(parser, value_member(event, "frame"), &frame);
        if (isnan(at))
            return error_set(import->error, -EINVAL, "an event has no number as its `at`");
        if (at < position)
            return error_set(import->error, -EINVAL,
                             "its events are not in the order of their times");
        if (result == 0 && stack != parser->root && at > position)
            result = add_sample(parser, stack, at - position, position);
        position = at;
        if (result)
            return result;
        if (strcmp(value_text(value_member(event, "type")), "O") == 0)
            result = import_push(import, &stack, frame);
        else if (stack != parser->root && profile_stack(import->profile, stack)->frame == frame)
            stack = profile_stack(import->profile, stack)->parent;
        else
            result = error_set(import->error, -EINVAL, "frame \"%.100s\" is closed out of order",
                               profile_frame(import->profile, frame)->name);
        if (result)
            return result;
    }
    if (stack != parser->root)
        return error_set(import->error, -EINVAL, "frame \"%.100s\" is opened and never closed",
                         profile_leaf(import->profile, stack)->name);
    return 0;
}

static int read_profile(struct speedscope *parser, const struct json_value *profile, bool is_thread)
{
    struct import *import = parser->import;
    const char *unit = value_text(value_member(profile, "unit"));
    const char *name = value_text(value_member(profile, "name"));
    bool is_evented = value_first(value_member(profile, "events")) != NULL;

    if (!value_first(value_member(profile, is_evented ? "events" : "samples")) ||
        !import_wants_event(import, unit))
        return 0;
    profile_set_unit(import->profile, *unit && strcmp(unit, "none") != 0 ? unit : UNIT_COUNT);
    parser->root = STACK_ROOT;
    int result = is_thread ? import_push(import, &parser->root,
                                         profile_intern_name(import->profile, FRAME_THREAD, name))
                           : 0;
    return result ?: (is_evented ? read_evented : read_sampled)(parser, profile);
}

static int read_speedscope(struct import *import)
{
    const struct json_value *profiles = value_member(import->document, "profiles");
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
    struct speedscope parser = {import, frames};
    bool has_several = value_next(profiles, value_first(profiles)) != NULL;
    int result = 0;

    if (!owns_document(import->document))
        return error_set(import->error, -EINVAL,
                         "it lacks speedscope's profiles and shared frames");
    FOR_EACH_ITEM (frame, value_member(value_member(import->document, "shared"), "frames")) {
        uint32_t id = intern_frame(import->profile, frame);
        g_array_append_val(frames, id);
        if (import_check_depth(import, 0))
            return -E2BIG;
    }
    FOR_EACH_ITEM (profile, profiles)
        result = result ?: read_profile(&parser, profile, has_several);
    return result;
}

const struct parser speedscope_parser = {"speedscope", .owns_document = owns_document,
                                         .read = read_speedscope};
