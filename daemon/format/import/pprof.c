/* Reads pprof. Its tables may come after the samples that use them, so one pass notes where each
 * entry lies and a second decodes the samples, one message at a time. */
#include "format/pprof.h"

#include "base/cursor.h"
#include "format/import/names.h"
#include "format/import/parser.h"
#include "pprof.pb-c.h"
#include "profile/classify.h"
#include "profile/frame_text.h"
#include "profile/label_limiter.h"

enum pprof_field {
    FIELD_SAMPLE_TYPE = 1,
    FIELD_SAMPLE,
    FIELD_MAPPING,
    FIELD_LOCATION,
    FIELD_FUNCTION,
    FIELD_STRING,
    FIELD_TIME = 9,
    FIELD_DURATION,
    FIELD_PERIOD_TYPE,
    FIELD_PERIOD,
    FIELD_DEFAULT_TYPE = 14,
    FIELD_LAST_KNOWN = 15,
};

enum {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5
};
enum {
    MAX_SAMPLE_TYPES = 256,
    MAX_MESSAGE_BYTES = 1 << 20
};

struct field_value {
    uint64_t number;
    uint64_t integer; /* the length, if there are bytes */
    const uint8_t *bytes;
};

struct pprof {
    struct import *import;
    GPtrArray *strings;
    GPtrArray *types;                       /* Pprof__ValueType * */
    GHashTable *tables[FIELD_FUNCTION + 1]; /* mappings, locations and functions, by id */
    GHashTable *chains;                     /* GArray of frames, innermost first, by location id */
    struct label_limiter *limiter;
    uint64_t integers[FIELD_LAST_KNOWN + 1];
    size_t weight_column;
    size_t count_column;
    size_t objects_column; /* of a heap profile, whose bytes are in the next; else SIZE_MAX */
    double scale;
};

static bool next_field(struct cursor *cursor, struct field_value *field)
{
    if (cursor_remaining(cursor) == 0)
        return false;
    uint64_t tag = cursor_varint(cursor);
    unsigned wire = tag & 7;
    *field = (struct field_value){.number = tag >> 3};
    if (wire == WIRE_VARINT || wire == WIRE_BYTES)
        field->integer = cursor_varint(cursor);
    else
        cursor_bytes(cursor, wire == WIRE_FIXED64 ? 8 : wire == WIRE_FIXED32 ? 4 : UINT64_MAX);
    if (wire == WIRE_BYTES)
        field->bytes = cursor_bytes(cursor, field->integer);
    return !cursor->failed;
}

/* The format has no magic number. Its fields have low numbers and known wire types, and even the
 * smallest profile has bytes that text has not. */
static bool has_magic(const char *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    struct field_value field;
    int count = 0;
    bool is_binary = false;

    for (; count < 100 && next_field(&cursor, &field); count++) {
        bool has_bytes = field.number <= FIELD_STRING || field.number == FIELD_PERIOD_TYPE;
        if (field.number == 0 || field.number > FIELD_LAST_KNOWN || (has_bytes && !field.bytes))
            return false;
    }
    for (size_t i = 0; i < MIN(size, 64); i++)
        is_binary |= (unsigned char)bytes[i] < '\t';
    return count >= 2 && is_binary;
}

static void free_message(gpointer message)
{
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}

static void *unpack(const ProtobufCMessageDescriptor *descriptor, const struct field_value *field)
{
    return field->bytes && field->integer <= MAX_MESSAGE_BYTES
               ? protobuf_c_message_unpack(descriptor, NULL, field->integer, field->bytes)
               : NULL;
}

static int broken(const struct pprof *pprof, const char *what)
{
    return error_set(pprof->import->error, -EINVAL, "its pprof data is broken: %s", what);
}

static int read_table_entry(struct pprof *pprof, const struct field_value *field)
{
    static const struct {
        const ProtobufCMessageDescriptor *descriptor;
        size_t id_offset;
    } entries[] = {
        [FIELD_SAMPLE_TYPE] = {&pprof__value_type__descriptor},
        [FIELD_MAPPING] = {&pprof__mapping__descriptor, offsetof(Pprof__Mapping, id)},
        [FIELD_LOCATION] = {&pprof__location__descriptor, offsetof(Pprof__Location, id)},
        [FIELD_FUNCTION] = {&pprof__function__descriptor, offsetof(Pprof__Function, id)},
    };
    char *message = unpack(entries[field->number].descriptor, field);
    uint64_t id = 0;

    if (!message)
        return broken(pprof, "an entry of a table cannot be decoded");
    if (field->number == FIELD_SAMPLE_TYPE) {
        g_ptr_array_add(pprof->types, message);
        return pprof->types->len > MAX_SAMPLE_TYPES ? broken(pprof, "too many sample types") : 0;
    }
    memcpy(&id, message + entries[field->number].id_offset, sizeof(id));
    g_hash_table_insert(pprof->tables[field->number], GSIZE_TO_POINTER(id), message);
    return 0;
}

static int read_tables(struct pprof *pprof, struct cursor cursor)
{
    struct field_value field;
    size_t entries = 0;
    int result = 0;

    while (result == 0 && next_field(&cursor, &field)) {
        if (field.number == FIELD_SAMPLE || field.number == 0 || field.number > FIELD_LAST_KNOWN)
            continue;
        if (++entries > 4 * (size_t)IMPORT_MAX_FRAMES)
            return error_set(pprof->import->error, -E2BIG,
                             "its tables have more than the limit of %d entries",
                             4 * IMPORT_MAX_FRAMES);
        if (field.number < FIELD_STRING)
            result = read_table_entry(pprof, &field);
        else if (field.number == FIELD_STRING && field.bytes)
            g_ptr_array_add(pprof->strings, g_strndup((const char *)field.bytes, field.integer));
        else
            pprof->integers[field.number] = field.integer;
    }
    if (result == 0 && cursor.failed)
        return broken(pprof, "it is cut short");
    return result == 0 && pprof->types->len == 0 ? broken(pprof, "it has no sample type") : result;
}

static const char *string_at(const struct pprof *pprof, int64_t index)
{
    return index >= 0 && index < pprof->strings->len ? pprof->strings->pdata[index] : "";
}

static const char *type_name(const struct pprof *pprof, size_t column)
{
    return string_at(pprof, ((Pprof__ValueType *)pprof->types->pdata[column])->type);
}

/* Marks the columns that are not all zeros. Stops once the `usual` one is known to be such. */
static void find_used_columns(const struct pprof *pprof, struct cursor cursor, size_t usual,
                              bool *is_used)
{
    struct field_value field;

    while (!is_used[usual] && next_field(&cursor, &field)) {
        Pprof__Sample *sample =
            field.number == FIELD_SAMPLE ? unpack(&pprof__sample__descriptor, &field) : NULL;
        for (size_t i = 0; sample && i < MIN(sample->n_value, pprof->types->len); i++)
            is_used[i] |= sample->value[i] != 0;
        free_message(sample);
    }
}

/* Like pprof itself, takes the declared default type, or else the last. If that is all zeros, takes
 * the last that is not. */
static size_t default_column(const struct pprof *pprof, struct cursor cursor)
{
    bool is_used[MAX_SAMPLE_TYPES] = {0};
    const char *declared = string_at(pprof, (int64_t)pprof->integers[FIELD_DEFAULT_TYPE]);
    size_t column = pprof->types->len - 1;

    for (size_t i = 0; i < pprof->types->len; i++)
        if (*declared && strcmp(type_name(pprof, i), declared) == 0)
            column = i;
    find_used_columns(pprof, cursor, column, is_used);
    for (size_t i = pprof->types->len; !is_used[column] && i-- > 0;) {
        if (!is_used[i])
            continue;
        /* Small fractions round to 0, and are then read from the exact column. */
        if (strcmp(type_name(pprof, i), PPROF_EXACT_TYPE) == 0)
            break;
        import_note(pprof->import, "its %.64s is 0 in every sample", type_name(pprof, column));
        return i;
    }
    return column;
}

/* A heap profile has pairs such as `inuse_objects` and `inuse_space`, and a period in bytes. */
static size_t find_objects(const struct pprof *pprof, size_t column)
{
    size_t objects = column - (column > 0 && g_str_has_suffix(type_name(pprof, column), "space"));

    return objects + 1 < pprof->types->len &&
                   g_str_has_suffix(type_name(pprof, objects), "objects") &&
                   g_str_has_suffix(type_name(pprof, objects + 1), "space")
               ? objects
               : SIZE_MAX;
}

static void choose_columns(struct pprof *pprof, struct cursor cursor)
{
    struct import *import = pprof->import;
    size_t column = import->options->event ? pprof->types->len - 1 : default_column(pprof, cursor);

    if (!import->options->event)
        import_wants_event(import, type_name(pprof, column));
    for (size_t i = 0; i < pprof->types->len; i++)
        if (strcmp(type_name(pprof, i), PPROF_EXACT_TYPE) != 0 &&
            import_wants_event(import, type_name(pprof, i)) && import->options->event)
            column = i;
    const char *before = column > 0 ? type_name(pprof, column - 1) : "";
    bool has_exact = strcmp(before, PPROF_EXACT_TYPE) == 0;
    bool has_counts = strcmp(before, "samples") == 0 || g_str_has_suffix(before, "objects");
    pprof->weight_column = column - has_exact;
    pprof->count_column = column - (has_exact || has_counts);
    pprof->objects_column = find_objects(pprof, column);
    pprof->scale = has_exact ? PPROF_EXACT_SCALE : 1;
    profile_set_event(import->profile, type_name(pprof, column));
    profile_set_unit(import->profile,
                     string_at(pprof, ((Pprof__ValueType *)pprof->types->pdata[column])->unit));
}

static void *entry_at(const struct pprof *pprof, enum pprof_field table, uint64_t id)
{
    return g_hash_table_lookup(pprof->tables[table], GSIZE_TO_POINTER(id));
}

static struct frame frame_in(const struct pprof *pprof, const Pprof__Mapping *mapping)
{
    struct frame frame = {.module = mapping ? string_at(pprof, mapping->filename) : "", .file = ""};

    for (size_t kind = 0; kind < FRAME_KIND_COUNT; kind++)
        if (pprof_mapping_name(kind) && g_str_has_prefix(frame.module, pprof_mapping_name(kind)))
            return (struct frame){.kind = kind, .module = "", .file = ""};
    return frame;
}

static GArray *intern_location(const struct pprof *pprof, const Pprof__Location *location)
{
    const Pprof__Mapping *mapping = entry_at(pprof, FIELD_MAPPING, location->mapping_id);
    GArray *chain = g_array_new(false, false, sizeof(uint32_t));

    for (size_t i = 0; i < MAX(location->n_line, 1); i++) {
        const Pprof__Function *function =
            location->n_line ? entry_at(pprof, FIELD_FUNCTION, location->line[i]->function_id)
                             : NULL;
        struct frame frame = frame_in(pprof, mapping);
        g_autofree char *place = NULL;
        if (function) {
            frame.name = string_at(pprof, function->name ?: function->system_name);
            frame.file = string_at(pprof, function->filename);
            frame.first_line = (uint32_t)CLAMP(function->start_line, 0, INT32_MAX);
            frame.line = (uint32_t)CLAMP(location->line[i]->line, 0, INT32_MAX);
            frame.flags = i + 1 < location->n_line ? FRAME_INLINED : 0;
        } else {
            uint64_t base =
                mapping && *frame.module ? mapping->memory_start - mapping->file_offset : 0;
            frame.name = place = names_unnamed(frame.module, location->address - base);
        }
        if (frame.kind == FRAME_NATIVE || frame.flags & FRAME_INLINED)
            frame.kind = classify_file(frame.file, frame.kind == FRAME_JAVASCRIPT);
        if (function && frame.kind == FRAME_JAVASCRIPT && frame.first_line &&
            (!frame.line || frame.line == frame.first_line))
            frame.offset = CLAMP(location->line[i]->column, 0, INT32_MAX);
        uint32_t id = names_intern_function(pprof->import->profile, frame);
        g_array_append_val(chain, id);
    }
    return chain;
}

/* Pushes the frame of `group=label:KEY`, unless `*name` is NULL, and clears `*name`. */
static int push_group(struct pprof *pprof, uint32_t *stack, char **name)
{
    g_autofree char *taken = g_steal_pointer(name);

    return taken ? import_push(pprof->import, stack,
                               profile_intern_name(pprof->import->profile, FRAME_LABEL, taken))
                 : 0;
}

/* A label's group goes before the first frame of code, and so after a process's frame. */
static int push_location(struct pprof *pprof, uint32_t *stack, uint64_t id, char **group)
{
    GArray *chain = g_hash_table_lookup(pprof->chains, GSIZE_TO_POINTER(id));

    if (!chain) {
        const Pprof__Location *location = entry_at(pprof, FIELD_LOCATION, id);
        if (!location)
            return broken(pprof, "a sample refers to a location that is missing");
        chain = intern_location(pprof, location);
        g_hash_table_insert(pprof->chains, GSIZE_TO_POINTER(id), chain);
    }
    uint32_t outermost = g_array_index(chain, uint32_t, chain->len - 1);
    int result = *group && !frame_is_group(profile_frame(pprof->import->profile, outermost))
                     ? push_group(pprof, stack, group)
                     : 0;
    return result ?: import_push_reversed(pprof->import, stack, chain);
}

/* As in pprof itself, a label with no text, number or unit is no label. `label=` is applied before
 * the limits, so that it finds any value in a file of any size. */
static struct label_set *read_labels(const struct pprof *pprof, const Pprof__Sample *sample,
                                     bool *is_selected)
{
    g_autofree struct label *labels = g_new(struct label, sample->n_label);
    g_autoptr(GPtrArray) numbers = g_ptr_array_new_with_free_func(g_free);
    const struct selection *selection = pprof->import->options->selection;
    size_t count = 0;

    for (size_t i = 0; i < sample->n_label; i++) {
        const Pprof__Label *label = sample->label[i];
        const char *key = string_at(pprof, label->key);
        if (label->str) {
            labels[count++] = (struct label){key, string_at(pprof, label->str)};
        } else if (label->num || label->num_unit) {
            g_ptr_array_add(numbers, g_strdup_printf("%" G_GINT64_FORMAT, label->num));
            labels[count++] = (struct label){key, numbers->pdata[numbers->len - 1],
                                             string_at(pprof, label->num_unit)};
        }
    }
    *is_selected = !selection || labels_match(labels, count, selection->labels);
    bool capped = false;
    struct label_set *set =
        *is_selected ? label_limiter_apply(pprof->limiter, labels, count, &capped) : NULL;
    pprof->import->capped_labels += capped;
    return set;
}

/* `pprof -diff_base` and delta profiles give the baseline negative weights. */
static int add_sample(struct pprof *pprof, const Pprof__Sample *sample)
{
    const struct selection *selection = pprof->import->options->selection;
    struct import_record record = {.time_ns = TIME_UNKNOWN};
    bool is_selected = true;
    uint32_t stack = STACK_ROOT;
    int result = 0;

    if (!sample || sample->n_value != pprof->types->len)
        return broken(pprof, "a sample lacks one value for each sample type");
    g_autofree struct label_set *labels = read_labels(pprof, sample, &is_selected);
    if (!is_selected) {
        pprof->import->records++;
        pprof->import->unselected++;
        return 0;
    }
    g_autofree char *group = selection && selection->group_label
                                 ? label_set_group_name(labels, selection->group_label)
                                 : NULL;
    for (size_t i = sample->n_location_id; i-- > 0 && result == 0;)
        result = push_location(pprof, &stack, sample->location_id[i], &group);
    result = result ?: push_group(pprof, &stack, &group);
    record.labels = labels;
    double weight = (double)sample->value[pprof->weight_column] / pprof->scale;
    record.measure = (struct measure){
        .weight = MAX(weight, 0),
        .count = (double)MAX(sample->value[pprof->count_column], 0) / pprof->scale,
        .base = weight < 0 ? -weight : 0,
    };
    if (pprof->objects_column != SIZE_MAX)
        record.missed_per_seen = import_missed_per_seen(
            (double)sample->value[pprof->objects_column + 1],
            (double)sample->value[pprof->objects_column], (double)pprof->integers[FIELD_PERIOD]);
    pprof->import->profile->info.is_diff |= weight < 0;
    return result ?: import_add(pprof->import, stack, record);
}

static int read_samples(struct pprof *pprof, struct cursor cursor)
{
    struct profile_info *info = &pprof->import->profile->info;
    struct field_value field;
    int result = 0;

    choose_columns(pprof, cursor);
    info->from_ns = (int64_t)MIN(pprof->integers[FIELD_TIME], INT64_MAX / 2);
    info->to_ns = info->from_ns + (int64_t)MIN(pprof->integers[FIELD_DURATION], INT64_MAX / 2);
    while (result == 0 && next_field(&cursor, &field)) {
        if (field.number != FIELD_SAMPLE)
            continue;
        Pprof__Sample *sample = unpack(&pprof__sample__descriptor, &field);
        result = add_sample(pprof, sample);
        free_message(sample);
    }
    return result;
}

static int read_pprof(struct import *import)
{
    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free),
                         types = g_ptr_array_new_with_free_func(free_message);
    g_autoptr(GHashTable)
        mappings = g_hash_table_new_full(NULL, NULL, NULL, free_message),
        locations = g_hash_table_new_full(NULL, NULL, NULL, free_message),
        functions = g_hash_table_new_full(NULL, NULL, NULL, free_message),
        chains = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(LabelLimiter) limiter =
        label_limiter_new((struct label_limits){IMPORT_MAX_LABEL_KEYS, IMPORT_MAX_LABEL_VALUES,
                                                IMPORT_MAX_LABEL_SETS, IMPORT_MAX_LABEL_BYTES});
    struct pprof pprof = {
        import,
        strings,
        types,
        {[FIELD_MAPPING] = mappings, [FIELD_LOCATION] = locations, [FIELD_FUNCTION] = functions},
        chains,
        limiter};
    const char *bytes = NULL;
    size_t size = 0;
    int result = import_whole(import, &bytes, &size);

    result = result ?: read_tables(&pprof, cursor_over(bytes, size));
    return result ?: read_samples(&pprof, cursor_over(bytes, size));
}

const struct parser pprof_parser = {"pprof", .has_magic = has_magic, .read = read_pprof,
                                    .has_labels = true};
