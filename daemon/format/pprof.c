/* Writes gzipped pprof. Ids run from 1 without gaps and string 0 is empty, as Parca demands, and
 * every mapping says that it has its names, so that no consumer looks for the binary. */
#include "format/pprof.h"

#include "format/figures.h"
#include "format/writers.h"
#include "pprof.pb-c.h"
#include "profile/frame_text.h"
#include "profile/language.h"

#include <math.h>
#include <string.h>
#include <zlib.h>

static const char *const mapping_names[FRAME_KIND_COUNT] = {
    [FRAME_KERNEL] = "[kernel.kallsyms]",
    [FRAME_JIT] = "[jit]",
    [FRAME_TYPE] = "[type]",
    [FRAME_MARKER] = "[marker]",
    [FRAME_PROCESS] = "[process]",
    [FRAME_THREAD] = "[thread]",
    [FRAME_LABEL] = "[label]",
};

const char *pprof_mapping_name(enum frame_kind kind)
{
    return language_of(kind) ? language_of(kind)->placeholder : mapping_names[kind];
}

enum {
    MAX_COLUMNS = 3
};

struct value_column {
    const char *type;
    const char *unit;
    double factor; /* on the weight; 0 for the count */
    double carry;  /* of rounding, so that the total stays */
};

struct pprof_encoder {
    const struct profile *profile;
    GPtrArray *memory; /* owns every message */
    GPtrArray *samples, *mappings, *locations, *functions;
    GArray *strings; /* ProtobufCBinaryData */
    GHashTable *string_ids, *mapping_ids, *location_ids, *function_ids;
    struct value_column columns[MAX_COLUMNS];
    size_t column_count;
};

static void *allocate(struct pprof_encoder *encoder, size_t size)
{
    void *block = g_malloc0(size);

    g_ptr_array_add(encoder->memory, block);
    return block;
}

static int64_t string_id(struct pprof_encoder *encoder, const char *text)
{
    gpointer known = NULL;

    if (g_hash_table_lookup_extended(encoder->string_ids, text, NULL, &known))
        return GPOINTER_TO_UINT(known);
    char *copy = g_strdup(text);
    ProtobufCBinaryData entry = {strlen(copy), (uint8_t *)copy};
    g_hash_table_insert(encoder->string_ids, copy, GUINT_TO_POINTER(encoder->strings->len));
    g_array_append_val(encoder->strings, entry);
    return encoder->strings->len - 1;
}

/* Returns the message that `key`, which it takes, stands for. A new one is zeroed. */
static void *intern(struct pprof_encoder *encoder, GHashTable *table, char *key, GPtrArray *list,
                    size_t size)
{
    void *message = g_hash_table_lookup(table, key);

    if (!message) {
        message = allocate(encoder, size);
        g_ptr_array_add(list, message);
    }
    g_hash_table_insert(table, key, message);
    return message;
}

static uint64_t mapping_id(struct pprof_encoder *encoder, const struct frame *frame)
{
    const char *name = pprof_mapping_name(frame->kind) ?: frame->module;
    Pprof__Mapping *mapping =
        intern(encoder, encoder->mapping_ids, g_strdup(name), encoder->mappings, sizeof(*mapping));

    if (mapping->id == 0) {
        pprof__mapping__init(mapping);
        mapping->id = encoder->mappings->len;
        mapping->filename = string_id(encoder, name);
        mapping->has_functions = mapping->has_filenames = true;
        mapping->has_line_numbers = mapping->has_inline_frames = true;
    }
    return mapping->id;
}

static Pprof__Line *make_line(struct pprof_encoder *encoder, const struct frame *frame)
{
    g_autofree char *text = frame_function_name(frame);
    int64_t name = string_id(encoder, text);
    int64_t file = string_id(encoder, frame->file);
    char *key =
        g_strdup_printf("%ld %ld %u %u", name, file, frame->first_line, frame_column(frame));
    Pprof__Function *function =
        intern(encoder, encoder->function_ids, key, encoder->functions, sizeof(*function));
    Pprof__Line *line = allocate(encoder, sizeof(*line));

    if (function->id == 0) {
        pprof__function__init(function);
        function->id = encoder->functions->len;
        function->name = name;
        function->filename = file;
        function->start_line = frame->first_line;
    }
    pprof__line__init(line);
    line->function_id = function->id;
    line->line = frame->line;
    if (!frame->line || frame->line == frame->first_line)
        line->column = frame_column(frame);
    return line;
}

/* One location holds a frame and those inlined into it: `count` frames, outermost first. */
static uint64_t location_id(struct pprof_encoder *encoder, const uint32_t *frames, size_t count)
{
    char *key = g_base64_encode((const guchar *)frames, count * sizeof(*frames));
    Pprof__Location *location =
        intern(encoder, encoder->location_ids, key, encoder->locations, sizeof(*location));

    if (location->id == 0) {
        pprof__location__init(location);
        location->id = encoder->locations->len;
        location->mapping_id = mapping_id(encoder, profile_frame(encoder->profile, frames[0]));
        location->n_line = count;
        location->line = allocate(encoder, count * sizeof(*location->line));
        for (size_t i = 0; i < count; i++)
            location->line[count - 1 - i] =
                make_line(encoder, profile_frame(encoder->profile, frames[i]));
    }
    return location->id;
}

static void add_labels(struct pprof_encoder *encoder, Pprof__Sample *sample,
                       const struct label_set *set)
{
    sample->n_label = set->count;
    sample->label = allocate(encoder, set->count * sizeof(*sample->label));
    for (uint32_t i = 0; i < set->count; i++) {
        const struct label *label = &set->labels[i];
        Pprof__Label *message = sample->label[i] = allocate(encoder, sizeof(*message));

        pprof__label__init(message);
        message->key = string_id(encoder, label->key);
        if (label->unit) {
            message->num = g_ascii_strtoll(label->value, NULL, 10);
            message->num_unit = string_id(encoder, label->unit);
        } else {
            message->str = string_id(encoder, label->value);
        }
    }
}

static void add_sample(struct pprof_encoder *encoder, const GArray *path,
                       struct labelled_measure part)
{
    const uint32_t *frames = (const uint32_t *)path->data;
    Pprof__Sample *sample = allocate(encoder, sizeof(*sample));
    size_t end = path->len;

    pprof__sample__init(sample);
    sample->location_id = allocate(encoder, path->len * sizeof(*sample->location_id));
    for (size_t start = end; start-- > 0;) {
        if (start > 0 && profile_frame(encoder->profile, frames[start])->flags & FRAME_INLINED)
            continue;
        sample->location_id[sample->n_location_id++] =
            location_id(encoder, frames + start, end - start);
        end = start;
    }
    sample->n_value = encoder->column_count;
    sample->value = allocate(encoder, sample->n_value * sizeof(*sample->value));
    for (size_t i = 0; i < sample->n_value; i++) {
        struct value_column *column = &encoder->columns[i];
        double value = column->factor > 0 ? part.self.weight * column->factor : part.self.count;
        sample->value[i] = (int64_t)fmin(round_with_carry(value, &column->carry), 0x1p62);
    }
    if (part.labels != NO_LABELS)
        add_labels(encoder, sample, profile_labels(encoder->profile, part.labels));
    g_ptr_array_add(encoder->samples, sample);
}

static bool has_fractions(const struct profile *profile)
{
    for (uint32_t i = 0; i < profile_part_count(profile); i++) {
        double weight = profile_part(profile, i).self.weight;
        if (weight != floor(weight))
            return true;
    }
    return false;
}

/* The last column is the one that consumers show. */
static size_t choose_columns(const struct profile *profile, struct value_column *columns)
{
    const struct profile_info *info = &profile->info;
    bool is_time = info->ns_per_weight > 0;
    size_t count = 0;

    if (info->kind != KIND_COUNT) {
        columns[count++] = (struct value_column){sample_kinds[info->kind].count_type, UNIT_COUNT};
        if (info->amount_per_weight > 0)
            columns[count++] =
                (struct value_column){sample_kinds[info->kind].amount_type,
                                      sample_kinds[info->kind].unit, info->amount_per_weight};
        return count;
    }
    const char *type = *info->event ? info->event : is_time ? "time" : "samples";
    if (strstr(type, "-clock") && is_time)
        type = sample_kinds[KIND_CPU].amount_type;
    if (is_time && strcmp(type, "samples") != 0)
        columns[count++] = (struct value_column){"samples", UNIT_COUNT};
    if (has_fractions(profile) && is_time) {
        columns[count++] = (struct value_column){type, UNIT_NANOSECONDS, info->ns_per_weight};
        return count;
    }
    if (has_fractions(profile))
        columns[count++] = (struct value_column){PPROF_EXACT_TYPE, UNIT_COUNT, PPROF_EXACT_SCALE};
    columns[count++] =
        (struct value_column){type, strcmp(info->unit, UNIT_SAMPLES) ? info->unit : UNIT_COUNT, 1};
    return count;
}

static void describe(struct pprof_encoder *encoder, Pprof__Profile *message)
{
    const struct profile_info *info = &encoder->profile->info;
    const struct kind_info *kind = info->kind == KIND_COUNT ? NULL : &sample_kinds[info->kind];
    g_autofree char *quality = figure_quality(encoder->profile);

    message->n_sample_type = encoder->column_count;
    message->sample_type = allocate(encoder, MAX_COLUMNS * sizeof(*message->sample_type));
    for (size_t i = 0; i < encoder->column_count; i++) {
        Pprof__ValueType *type = message->sample_type[i] = allocate(encoder, sizeof(*type));
        pprof__value_type__init(type);
        type->type = string_id(encoder, encoder->columns[i].type);
        type->unit = string_id(encoder, encoder->columns[i].unit);
        message->period_type = type;
    }
    if (kind && kind->period_type) {
        message->period_type = allocate(encoder, sizeof(*message->period_type));
        pprof__value_type__init(message->period_type);
        message->period_type->type = string_id(encoder, kind->period_type);
        message->period_type->unit = string_id(encoder, kind->unit);
    }
    message->period = kind && kind->is_periodic ? (int64_t)fmax(info->amount_per_weight, 1) : 1;
    message->time_nanos = info->from_ns;
    message->duration_nanos = info->to_ns - info->from_ns;
    message->n_comment = *quality ? 1 : 0;
    message->comment = allocate(encoder, sizeof(*message->comment));
    message->comment[0] = string_id(encoder, quality);
}

static int write_gzipped(const Pprof__Profile *message, FILE *out, struct error *error)
{
    size_t size = pprof__profile__get_packed_size(message);
    uint8_t chunk[16384];

    if (size > UINT_MAX)
        return error_set(error, -EINVAL, "format: the profile is too large for pprof; select less");
    g_autofree uint8_t *packed = g_malloc(size);
    z_stream stream = {.next_in = packed, .avail_in = (uInt)pprof__profile__pack(message, packed)};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return error_set(error, -ENOMEM, "there is not enough memory to compress the profile");
    do {
        stream.next_out = chunk;
        stream.avail_out = sizeof(chunk);
        deflate(&stream, Z_FINISH);
        fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out);
    } while (stream.avail_out == 0);
    deflateEnd(&stream);
    return 0;
}

static GHashTable *table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

int write_pprof(const struct profile *profile, const struct selection *selection, FILE *out,
                struct error *error)
{
    g_autoptr(GPtrArray) memory = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) samples = g_ptr_array_new(), mappings = g_ptr_array_new(),
                         locations = g_ptr_array_new(), functions = g_ptr_array_new();
    g_autoptr(GArray) strings = g_array_new(false, false, sizeof(ProtobufCBinaryData));
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GHashTable) string_ids = table_new(), mapping_ids = table_new(),
                          location_ids = table_new(), function_ids = table_new();
    struct pprof_encoder encoder = {profile,     memory,       samples,     mappings,
                                    locations,   functions,    strings,     string_ids,
                                    mapping_ids, location_ids, function_ids};
    Pprof__Profile message = PPROF__PROFILE__INIT;

    string_id(&encoder, "");
    encoder.column_count = choose_columns(profile, encoder.columns);
    describe(&encoder, &message);
    for (uint32_t i = 0; i < profile_part_count(profile); i++) {
        struct labelled_measure part = profile_part(profile, i);
        if (part.self.weight == 0)
            continue;
        profile_path(profile, part.stack, path);
        add_sample(&encoder, path, part);
    }
    message.n_sample = samples->len;
    message.sample = (Pprof__Sample **)samples->pdata;
    message.n_mapping = mappings->len;
    message.mapping = (Pprof__Mapping **)mappings->pdata;
    message.n_location = locations->len;
    message.location = (Pprof__Location **)locations->pdata;
    message.n_function = functions->len;
    message.function = (Pprof__Function **)functions->pdata;
    message.n_string_table = strings->len;
    message.string_table = (ProtobufCBinaryData *)strings->data;
    return write_gzipped(&message, out, error);
}
