/* Encodes a batch as OTLP profiles for HTTP. A request has one resource for each labelled profile,
 * and one dictionary for all of them, which is interned in a profile of its own. */
#include <inttypes.h>

#include "export/series.h"
#include "export/target.h"
#include "format/figures.h"
#include "otlp.pb-c.h"
#include "profile/filter.h"
#include "profile/frame_text.h"

#define PATH "/v1development/profiles"
#define CONTENT_TYPE "application/x-protobuf"

enum {
    TRACE_ID_BYTES = 16,
    SPAN_ID_BYTES = 8
};

/* The conventions name a workload by its kind, which we do not know. It is the service. */
static const struct label_names label_names = {
    .host = "host.name",
    .service = "service.name",
    .unit = "systemd.unit",
    .container = "container.id",
    .container_name = "container.name",
    .container_in_pod = "k8s.container.name",
    .pod = "k8s.pod.name",
    .pod_namespace = "k8s.namespace.name",
};

struct encoder {
    GPtrArray *memory;     /* owns every message and string */
    struct profile *known; /* frame i is location i + 1 */
    GPtrArray *strings, *functions, *locations, *stacks, *attributes, *resources;
    GHashTable *string_ids, *function_ids, *stack_ids, *attribute_ids;
};

static void *keep(struct encoder *encoder, void *block)
{
    g_ptr_array_add(encoder->memory, block);
    return block;
}

#define KEEP_COPY(encoder, value) keep(encoder, g_memdup2(&(value), sizeof(value)))

/* Returns the index of `key` in `table`, or -1 after noting that it is the next in `list`. */
static int find(GHashTable *table, void *key, const GPtrArray *list)
{
    void *index;

    if (g_hash_table_lookup_extended(table, key, NULL, &index))
        return GPOINTER_TO_INT(index);
    g_hash_table_insert(table, key, GUINT_TO_POINTER(list->len));
    return -1;
}

static int append(GPtrArray *list, void *item)
{
    g_ptr_array_add(list, item);
    return list->len - 1;
}

static int string_index(struct encoder *encoder, const char *text)
{
    char *copy = keep(encoder, g_strdup(text));
    int index = find(encoder->string_ids, copy, encoder->strings);

    return index < 0 ? append(encoder->strings, copy) : index;
}

static int function_index(struct encoder *encoder, const struct frame *frame)
{
    g_autofree char *name = frame_function_name(frame);
    Otlp__Function function = OTLP__FUNCTION__INIT;

    function.name = string_index(encoder, name);
    function.filename = string_index(encoder, frame->file);
    function.start_line = frame->first_line;
    char *key = g_strdup_printf("%d %d %u", function.name, function.filename, frame->first_line);
    int index = find(encoder->function_ids, keep(encoder, key), encoder->functions);

    return index < 0 ? append(encoder->functions, KEEP_COPY(encoder, function)) : index;
}

static uint32_t intern_frame(struct encoder *encoder, const struct frame *frame)
{
    uint32_t id = profile_intern(encoder->known, frame);
    Otlp__Location location = OTLP__LOCATION__INIT;
    Otlp__Line line = OTLP__LINE__INIT;

    if (id + 1 < encoder->locations->len)
        return id;
    line.function = function_index(encoder, frame);
    line.line = frame->line;
    Otlp__Line *only = KEEP_COPY(encoder, line);

    location.n_lines = 1;
    location.lines = KEEP_COPY(encoder, only);
    append(encoder->locations, KEEP_COPY(encoder, location));
    return id;
}

static int stack_index(struct encoder *encoder, uint32_t known)
{
    int index = find(encoder->stack_ids, GUINT_TO_POINTER(known), encoder->stacks);
    Otlp__Stack stack = OTLP__STACK__INIT;

    if (index >= 0)
        return index;
    stack.locations = keep(encoder, g_new(int32_t, profile_stack(encoder->known, known)->depth));
    for (; known != STACK_ROOT; known = profile_stack(encoder->known, known)->parent)
        stack.locations[stack.n_locations++] = profile_stack(encoder->known, known)->frame + 1;
    return append(encoder->stacks, KEEP_COPY(encoder, stack));
}

static int attribute_index(struct encoder *encoder, const struct label *label)
{
    Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;
    Otlp__KeyValue__Value value = OTLP__KEY_VALUE__VALUE__INIT;

    attribute.key = string_index(encoder, label->key);
    char *key = keep(encoder, g_strdup_printf("%d %s", attribute.key, label->value));
    int index = find(encoder->attribute_ids, key, encoder->attributes);

    if (index >= 0)
        return index;
    value.text = strchr(key, ' ') + 1;
    attribute.value = KEEP_COPY(encoder, value);
    return append(encoder->attributes, KEEP_COPY(encoder, attribute));
}

static void set_attributes(struct encoder *encoder, Otlp__Sample *sample,
                           const struct label_set *labels)
{
    sample->n_attributes = labels->count;
    sample->attributes = keep(encoder, g_new(int32_t, labels->count));
    for (uint32_t i = 0; i < labels->count; i++)
        sample->attributes[i] = attribute_index(encoder, &labels->labels[i]);
}

static Otlp__ValueType *value_type(struct encoder *encoder, const char *type, const char *unit)
{
    Otlp__ValueType value = OTLP__VALUE_TYPE__INIT;

    value.type = string_index(encoder, type);
    value.unit = string_index(encoder, unit);
    return KEEP_COPY(encoder, value);
}

/* Pyroscope recognises CPU and off-CPU profiles by exactly these types. It names any other profile
 * after its period's type, and refuses one that has none. */
static void set_types(struct encoder *encoder, Otlp__Profile *message,
                      const struct profile_info *info)
{
    const struct kind_info *kind = &sample_kinds[info->kind];

    if (kind->is_periodic) {
        message->sample_type = value_type(encoder, kind->count_type, UNIT_COUNT);
        message->period_type = value_type(encoder, kind->amount_type, kind->unit);
        message->period = info->amount_per_weight;
        return;
    }
    message->sample_type = value_type(encoder, kind->amount_type, kind->unit);
    if (info->kind != KIND_OFFCPU) {
        message->period_type = value_type(encoder, kind->push_name, kind->unit);
        message->period = 1;
    }
}

static Otlp__Profile *make_profile(struct encoder *encoder, const struct profile *profile,
                                   const struct labelled_profile *item)
{
    const struct profile_info *info = &profile->info;
    g_autofree uint32_t *known = g_new0(uint32_t, profile->stacks->len);
    Otlp__Profile message = OTLP__PROFILE__INIT;
    double factor = sample_kinds[info->kind].is_periodic ? 1 : info->amount_per_weight;
    double carry = 0;

    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++)
        known[id] = profile_push(encoder->known, known[profile_stack(profile, id)->parent],
                                 intern_frame(encoder, profile_leaf(profile, id)));
    message.samples = keep(encoder, g_new(Otlp__Sample *, profile_part_count(profile)));
    for (uint32_t i = 0; i < profile_part_count(profile); i++) {
        struct labelled_measure part = profile_part(profile, i);
        int64_t value = round_with_carry(part.self.weight * factor, &carry);
        Otlp__Sample sample = OTLP__SAMPLE__INIT;

        if (!value)
            continue;
        if (part.labels != NO_LABELS)
            set_attributes(encoder, &sample, profile_labels(profile, part.labels));
        sample.stack = stack_index(encoder, known[part.stack]);
        sample.n_values = 1;
        sample.values = KEEP_COPY(encoder, value);
        message.samples[message.n_samples++] = KEEP_COPY(encoder, sample);
    }
    set_types(encoder, &message, info);
    message.time_unix_nano = info->from_ns;
    message.duration_nano = info->to_ns - info->from_ns;
    message.profile_id = (ProtobufCBinaryData){sizeof(item->id), (uint8_t *)item->id};
    return KEEP_COPY(encoder, message);
}

static void add_resource(struct encoder *encoder, const GPtrArray *labels, Otlp__Profile *profile)
{
    Otlp__Resource resource = OTLP__RESOURCE__INIT;
    Otlp__ScopeProfiles__Scope scope = OTLP__SCOPE_PROFILES__SCOPE__INIT;
    Otlp__ScopeProfiles scoped = OTLP__SCOPE_PROFILES__INIT;
    Otlp__ResourceProfiles message = OTLP__RESOURCE_PROFILES__INIT;

    resource.attributes = keep(encoder, g_new(Otlp__KeyValue *, labels->len));
    for (guint i = 0; i < labels->len; i += 2) {
        Otlp__KeyValue attribute = OTLP__KEY_VALUE__INIT;
        Otlp__KeyValue__Value value = OTLP__KEY_VALUE__VALUE__INIT;

        value.text = keep(encoder, g_strdup(labels->pdata[i + 1]));
        attribute.key = keep(encoder, g_strdup(labels->pdata[i]));
        attribute.value = KEEP_COPY(encoder, value);
        resource.attributes[resource.n_attributes++] = KEEP_COPY(encoder, attribute);
    }
    scope.name = "pilotlight";
    scope.version = PILOTLIGHT_VERSION;
    scoped.scope = KEEP_COPY(encoder, scope);
    scoped.n_profiles = message.n_scope_profiles = 1;
    scoped.profiles = KEEP_COPY(encoder, profile);
    Otlp__ScopeProfiles *only = KEEP_COPY(encoder, scoped);

    message.resource = KEEP_COPY(encoder, resource);
    message.scope_profiles = KEEP_COPY(encoder, only);
    append(encoder->resources, KEEP_COPY(encoder, message));
}

static GBytes *pack(const struct encoder *encoder)
{
    Otlp__Dictionary__Empty empty = OTLP__DICTIONARY__EMPTY__INIT;
    Otlp__Dictionary__Empty *unused[] = {&empty};
    Otlp__Dictionary__Link link = OTLP__DICTIONARY__LINK__INIT;
    Otlp__Dictionary__Link *no_links[] = {&link};
    uint8_t zeros[TRACE_ID_BYTES] = {0};
    Otlp__Dictionary dictionary = OTLP__DICTIONARY__INIT;
    Otlp__Request request = OTLP__REQUEST__INIT;

    dictionary.n_mappings = dictionary.n_links = 1;
    dictionary.mappings = unused;
    link.trace_id = (ProtobufCBinaryData){TRACE_ID_BYTES, zeros};
    link.span_id = (ProtobufCBinaryData){SPAN_ID_BYTES, zeros};
    dictionary.links = no_links;
    dictionary.n_attributes = encoder->attributes->len;
    dictionary.attributes = (void *)encoder->attributes->pdata;
    dictionary.n_strings = encoder->strings->len;
    dictionary.strings = (void *)encoder->strings->pdata;
    dictionary.n_functions = encoder->functions->len;
    dictionary.functions = (void *)encoder->functions->pdata;
    dictionary.n_locations = encoder->locations->len;
    dictionary.locations = (void *)encoder->locations->pdata;
    dictionary.n_stacks = encoder->stacks->len;
    dictionary.stacks = (void *)encoder->stacks->pdata;
    request.dictionary = &dictionary;
    request.n_resource_profiles = encoder->resources->len;
    request.resource_profiles = (void *)encoder->resources->pdata;
    uint8_t *bytes = g_malloc(otlp__request__get_packed_size(&request));

    return g_bytes_new_take(bytes, otlp__request__pack(&request, bytes));
}

static int add_post(const struct batch *batch, const GArray *profiles, void *posts,
                    struct error *error)
{
    g_autoptr(GPtrArray) memory = g_ptr_array_new_with_free_func(g_free),
                         strings = g_ptr_array_new(), functions = g_ptr_array_new(),
                         locations = g_ptr_array_new(), stacks = g_ptr_array_new(),
                         attributes = g_ptr_array_new(), resources = g_ptr_array_new();
    g_autoptr(GHashTable) string_ids = g_hash_table_new(g_str_hash, g_str_equal),
                          function_ids = g_hash_table_new(g_str_hash, g_str_equal),
                          stack_ids = g_hash_table_new(NULL, NULL),
                          attribute_ids = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(Profile) known = profile_new();
    g_autoptr(Selection) selection = selection_new(0);
    struct encoder encoder = {memory,     known,        strings,    functions,
                              locations,  stacks,       attributes, resources,
                              string_ids, function_ids, stack_ids,  attribute_ids};
    Otlp__Attribute no_attribute = OTLP__ATTRIBUTE__INIT;
    Otlp__Function no_function = OTLP__FUNCTION__INIT;
    Otlp__Location no_location = OTLP__LOCATION__INIT;

    string_index(&encoder, "");
    append(functions, &no_function);
    append(locations, &no_location);
    append(attributes, &no_attribute);
    stack_index(&encoder, STACK_ROOT);
    for (guint i = 0; i < profiles->len; i++) {
        const struct labelled_profile *item = &g_array_index(profiles, struct labelled_profile, i);
        g_autoptr(GPtrArray) labels = batch_labels(batch, item->process, &label_names);
        g_autoptr(Profile) shown =
            profile_filter(item->profile, selection, KEEP_SOURCE | KEEP_LABELS, error);

        if (!shown)
            return -E2BIG;
        add_resource(&encoder, labels, make_profile(&encoder, shown, item));
    }
    struct post post = {PATH, NULL, CONTENT_TYPE, pack(&encoder), true};

    g_array_append_val(posts, post);
    return 0;
}

static int encode(const struct batch *batch, GHashTable *known, GArray *posts, struct error *error)
{
    return batch_split(batch, NULL, add_post, posts, error);
}

static bool reports_refusal(struct reply *reply)
{
    Otlp__Response *response = otlp__response__unpack(NULL, reply->body->len, reply->body->data);
    const Otlp__Response__PartialSuccess *partial = response ? response->partial_success : NULL;
    bool refused = partial && partial->rejected_profiles > 0;

    if (refused)
        error_format(&reply->problem, "%" PRId64 " profiles: %s", partial->rejected_profiles,
                     partial->error_message);
    otlp__response__free_unpacked(response, NULL);
    return refused;
}

/* The specification allows a retry after four statuses only. */
static enum push_outcome judge(struct reply *reply, enum push_outcome usual)
{
    long status = reply->status;

    if (usual == PUSH_TAKEN)
        return reports_refusal(reply) ? PUSH_REFUSED : PUSH_TAKEN;
    if (status < 400 || status == 429 || (status >= 502 && status <= 504))
        return usual;
    if (status == 400 || status == 500) {
        const struct error said = reply->problem;

        error_format(&reply->problem,
                     "%.300s; the server must be Collector 0.148, Pyroscope 1.20 or later",
                     said.message);
    }
    return usual == PUSH_FAILED ? PUSH_BARRED : PUSH_REFUSED;
}

const struct target otlp_target = {"otlp", .encode = encode, .judge = judge,
                                   .probe = {PATH, NULL, CONTENT_TYPE}};
