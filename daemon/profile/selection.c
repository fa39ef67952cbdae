/* Parses selection parameters by their table, and checks them against each other. */
#include "profile/selection.h"

#include "base/clock.h"
#include "base/units.h"
#include "profile/label_set.h"

#include <string.h>

#define BASE_PREFIX "base_"
#define DEFAULT_RANGE_NS (5 * NS_PER_MINUTE)
#define MAX_WAIT_NS NS_PER_HOUR

enum {
    MAX_VALUES = 1000,
    DEFAULT_WIDTH = 1200,
    DEFAULT_SLICES = 10
};

static void *field_of(struct selection *selection, const struct parameter *parameter)
{
    return (char *)selection + parameter->offset;
}

struct selection *selection_new(int64_t now_ns)
{
    struct selection *selection = g_new0(struct selection, 1);

    for (size_t i = 0; i < selection_parameter_count; i++) {
        const struct parameter *parameter = &selection_parameters[i];
        void **field = field_of(selection, parameter);
        if (parameter->type == PARAMETER_NUMBERS)
            *field = g_array_new(false, false, sizeof(uint32_t));
        if (parameter->type == PARAMETER_TEXTS || parameter->type == PARAMETER_LABELS)
            *field = g_ptr_array_new_with_free_func(g_free);
        if (parameter->type == PARAMETER_PATTERNS)
            *field = g_ptr_array_new_with_free_func((GDestroyNotify)pattern_free);
    }
    selection->now_ns = now_ns;
    selection->width = DEFAULT_WIDTH;
    selection->slices = DEFAULT_SLICES;
    selection->given = g_ptr_array_new_with_free_func(g_free);
    return selection;
}

static void free_without_base(struct selection *selection)
{
    static const GDestroyNotify destructors[PARAMETER_CHOICES + 1] = {
        [PARAMETER_NUMBERS] = (GDestroyNotify)g_array_unref,
        [PARAMETER_TEXT] = g_free,
        [PARAMETER_TEXTS] = (GDestroyNotify)g_ptr_array_unref,
        [PARAMETER_LABELS] = (GDestroyNotify)g_ptr_array_unref,
        [PARAMETER_PATTERN] = (GDestroyNotify)pattern_free,
        [PARAMETER_PATTERNS] = (GDestroyNotify)g_ptr_array_unref,
    };

    for (size_t i = 0; i < selection_parameter_count; i++) {
        const struct parameter *parameter = &selection_parameters[i];
        if (destructors[parameter->type])
            destructors[parameter->type](*(void **)field_of(selection, parameter));
    }
    g_free(selection->group_label);
    g_ptr_array_unref(selection->given);
    g_free(selection);
}

void selection_free(struct selection *selection)
{
    if (selection && selection->base)
        free_without_base(selection->base);
    if (selection)
        free_without_base(selection);
}

static int parse_choice(const struct parameter *parameter, const char *word, unsigned *value,
                        struct error *error)
{
    g_autoptr(GString) names = g_string_new(NULL);

    for (const struct parameter_choice *choice = parameter->choices; choice->name; choice++) {
        if (g_ascii_strcasecmp(word, choice->name) == 0) {
            *value = choice->value;
            return 0;
        }
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", choice->name);
    }
    return error_set(error, -EINVAL, "\"%.64s\" is not one of %s", word, names->str);
}

static int parse_kind(const char *word, unsigned *kind, struct error *error)
{
    struct parameter_choice choices[KIND_COUNT + 1] = {0};
    size_t count = 0;

    for (unsigned i = 0; i < KIND_COUNT; i++)
        if (sample_kinds[i].is_offered)
            choices[count++] = (struct parameter_choice){sample_kinds[i].name, i};
    return parse_choice(&(struct parameter){.choices = choices}, word, kind, error);
}

static int parse_group(struct selection *selection, const struct parameter *parameter,
                       const char *word, struct error *error)
{
    g_clear_pointer(&selection->group_label, g_free);
    selection->group_object = g_ascii_strcasecmp(word, "object") == 0;
    if (selection->group_object) {
        selection->group = GROUP_PROCESS;
        return 0;
    }
    if (g_str_has_prefix(word, LABEL_PREFIX) && word[strlen(LABEL_PREFIX)]) {
        selection->group = GROUP_PROCESS;
        selection->group_label = g_strdup(word + strlen(LABEL_PREFIX));
        return 0;
    }
    struct error cause;
    if (parse_choice(parameter, word, &selection->group, &cause))
        return error_set(error, -EINVAL, "%s, object, " LABEL_PREFIX "KEY", cause.message);
    return 0;
}

static int parse_label(const char *text, GPtrArray *conditions, struct error *error)
{
    if (*text == '=' || !strchr(text, '='))
        return error_set(error, -EINVAL, "\"%.64s\" is not KEY=VALUE, such as route=/cart", text);
    g_ptr_array_add(conditions, g_strdup(text));
    return 0;
}

static int parse_number(const struct parameter *parameter, const char *word, uint32_t *value,
                        struct error *error)
{
    int64_t number = 0;
    int result = units_parse_integer(word, parameter->minimum, parameter->maximum, &number, error);

    *value = (uint32_t)number;
    return result;
}

static int parse_list(const struct parameter *parameter, const char *text, void *field,
                      struct error *error)
{
    g_auto(GStrv) words = g_strsplit(text, ",", MAX_VALUES);
    int result = 0;

    for (char **word = words; *word && result == 0; word++) {
        uint32_t value = 0;
        if (parameter->type == PARAMETER_CHOICES) {
            result = parse_choice(parameter, g_strstrip(*word), &value, error);
            *(unsigned *)field |= value;
        } else {
            result = parse_number(parameter, *word, &value, error);
            g_array_append_val(*(GArray **)field, value);
        }
    }
    return result;
}

static int parse_seconds(const char *text, int64_t *wait_ns, struct error *error)
{
    int result = units_parse_duration(text, wait_ns, error);

    if (result == 0 && (*wait_ns <= 0 || *wait_ns > MAX_WAIT_NS))
        return error_set(error, -EINVAL, "must be above 0, and an hour at most");
    return result;
}

static int parse_value(struct selection *selection, const struct parameter *parameter,
                       const char *text, struct error *error)
{
    void *field = field_of(selection, parameter);
    struct pattern *pattern = NULL;
    int result = 0;

    switch (parameter->type) {
    case PARAMETER_TIME:
        return units_parse_time(text, selection->now_ns, field, error);
    case PARAMETER_SECONDS:
        return parse_seconds(text, field, error);
    case PARAMETER_DURATION:
        return units_parse_duration(text, field, error);
    case PARAMETER_SWITCH:
        result = units_parse_boolean(text, error);
        *(bool *)field = result > 0;
        return MIN(result, 0);
    case PARAMETER_NUMBER:
        return parse_number(parameter, text, field, error);
    case PARAMETER_KIND:
        return parse_kind(text, field, error);
    case PARAMETER_GROUP:
        return parse_group(selection, parameter, text, error);
    case PARAMETER_LABELS:
        return parse_label(text, *(GPtrArray **)field, error);
    case PARAMETER_CHOICE:
        return parse_choice(parameter, text, field, error);
    case PARAMETER_NUMBERS:
    case PARAMETER_CHOICES:
        return parse_list(parameter, text, field, error);
    case PARAMETER_TEXT:
        g_free(*(char **)field);
        *(char **)field = g_strdup(text);
        return 0;
    case PARAMETER_TEXTS:
        g_ptr_array_add(*(GPtrArray **)field, g_strdup(text));
        return 0;
    case PARAMETER_PATTERN:
        g_clear_pointer((struct pattern **)field, pattern_free);
        return pattern_compile(text, field, error);
    case PARAMETER_PATTERNS:
        result = pattern_compile(text, &pattern, error);
        if (result == 0)
            g_ptr_array_add(*(GPtrArray **)field, pattern);
        return result;
    }
    g_assert_not_reached();
}

static const struct parameter *find_parameter(const char *name)
{
    for (size_t i = 0; i < selection_parameter_count; i++)
        if (strcmp(name, selection_parameters[i].name) == 0)
            return &selection_parameters[i];
    return NULL;
}

static void note_given(struct selection *selection, const char *name, const char *value)
{
    g_ptr_array_add(selection->given, g_strdup(name));
    g_ptr_array_add(selection->given, g_strdup(value));
}

int selection_set(struct selection *selection, const char *name, const char *value,
                  struct error *error)
{
    bool for_base = g_str_has_prefix(name, BASE_PREFIX);
    const struct parameter *parameter = find_parameter(name + (for_base ? strlen(BASE_PREFIX) : 0));
    struct error cause;

    if (!parameter ||
        (for_base && (parameter->stage != STAGE_SAMPLES || parameter->type == PARAMETER_SECONDS)))
        return error_set(error, -ENOENT, "%.64s: there is no such parameter", name);
    if (!value && parameter->type == PARAMETER_SWITCH)
        value = "1";
    if (!value || !*value)
        return 0;
    if (!g_utf8_validate(value, -1, NULL))
        return error_set(error, -EINVAL, "%s: the value is not UTF-8", name);
    if (selection->given->len >= 2 * MAX_VALUES)
        return error_set(error, -EINVAL, "%s: a selection has %d values at most", name, MAX_VALUES);
    if (for_base && !selection->base)
        selection->base = selection_new(selection->now_ns);
    if (parse_value(for_base ? selection->base : selection, parameter, value, &cause))
        return error_set(error, -EINVAL, "%s: %s", name, cause.message);
    note_given(selection, name, value);
    if (for_base)
        note_given(selection->base, parameter->name, value);
    return 0;
}

bool selection_has(const struct selection *selection, const char *name)
{
    for (guint i = 0; i < selection->given->len; i += 2)
        if (strcmp(selection->given->pdata[i], name) == 0)
            return true;
    return false;
}

bool selection_needs_buckets(const struct selection *selection)
{
    for (guint i = 0; i < selection->labels->len; i++) {
        const char *condition = selection->labels->pdata[i];
        g_autofree char *key = g_strndup(condition, strcspn(condition, "="));
        if (label_key_is_per_request(key))
            return true;
    }
    return selection->group_label && label_key_is_per_request(selection->group_label);
}

/* Fills in the end that was not given. */
static int finish_range(struct selection *selection, int64_t default_to_ns, int64_t length_ns,
                        const char *prefix, struct error *error)
{
    if (!selection_has(selection, "to"))
        selection->to_ns = default_to_ns;
    if (!selection_has(selection, "from"))
        selection->from_ns = MAX(selection->to_ns, length_ns) - length_ns;
    if (selection->from_ns >= selection->to_ns)
        return error_set(error, -EINVAL, "%sfrom: it must be before `%sto`", prefix, prefix);
    return 0;
}

static bool names_processes(const struct parameter *parameter)
{
    return parameter->offset >= offsetof(struct selection, pids) &&
           parameter->offset <= offsetof(struct selection, process);
}

/* Whether a baseline's parameter says only where the same programs ran, as a canary's peers do. */
static bool names_other_place(const struct selection *selection, const char *name,
                              const char *value)
{
    if (g_str_equal(name, "host"))
        return !selection->pids->len && !selection->process && !selection->pods->len;
    return g_str_equal(name, "pod") && selection_is_exclusion(value) && !selection->hosts->len;
}

/* A baseline that names processes of its own inherits none: `pid=1&base_comm=x` compares two. */
static int finish_base(struct selection *selection, struct error *error)
{
    struct selection *base = selection->base;
    int64_t length_ns = selection->to_ns - selection->from_ns;
    int64_t to_ns = selection->to_ns;
    bool has_processes = false;

    for (guint i = 0; i < base->given->len; i += 2)
        has_processes |=
            names_processes(find_parameter(base->given->pdata[i])) &&
            !names_other_place(selection, base->given->pdata[i], base->given->pdata[i + 1]);
    for (guint i = 0; i < selection->given->len; i += 2) {
        const struct parameter *parameter = find_parameter(selection->given->pdata[i]);
        if (parameter && parameter->stage == STAGE_SAMPLES && parameter->type != PARAMETER_TIME &&
            parameter->type != PARAMETER_SECONDS && !selection_has(base, parameter->name) &&
            !(has_processes && names_processes(parameter)))
            parse_value(base, parameter, selection->given->pdata[i + 1], NULL);
    }
    if (selection_has(base, "from") && __builtin_add_overflow(base->from_ns, length_ns, &to_ns))
        to_ns = INT64_MAX;
    return finish_range(base, to_ns, length_ns, BASE_PREFIX, error);
}

/* The name of a parameter that was given and applies only to waits, or NULL. */
static const char *parameter_of_waits(const struct selection *selection)
{
    if (selection->states)
        return "state";
    if (selection->reasons)
        return "reason";
    if (selection->object)
        return "object";
    return selection->group_object ? "group=object" : NULL;
}

int selection_finish(struct selection *selection, struct error *error)
{
    bool has_waits = sample_kinds[selection->kind].has_waits;
    const char *of_waits = parameter_of_waits(selection);

    if (selection->seconds_ns &&
        (selection_has(selection, "from") || selection_has(selection, "to")))
        return error_set(error, -EINVAL, "seconds: give either it, or `from` and `to`");
    if (of_waits && !has_waits && selection_has(selection, "kind"))
        return error_set(error, -EINVAL,
                         "%s: it selects waits, so it needs kind=offcpu, wall or tasks", of_waits);
    if (selection->min_wait_ns && selection->kind != KIND_OFFCPU &&
        selection_has(selection, "kind"))
        return error_set(error, -EINVAL, "min_wait: it selects waits, so it needs kind=offcpu");
    if (selection->stripe_ns > NS_PER_SECOND)
        return error_set(error, -EINVAL, "stripe: it is a part of each second, such as 200ms");
    if (selection->stripe_ns && (kind_is_level(selection->kind) || selection->base))
        return error_set(error, -EINVAL, "stripe: it applies to no level and no diff");
    if ((of_waits || selection->min_wait_ns) && !has_waits)
        selection->kind = KIND_OFFCPU;
    if (selection->base && !selection_has(selection->base, "kind"))
        selection->base->kind = selection->kind;

    int result = finish_range(selection, selection->now_ns + selection->seconds_ns,
                              selection->seconds_ns ?: DEFAULT_RANGE_NS, "", error);
    return result || !selection->base ? result : finish_base(selection, error);
}

static int64_t striped_until(const struct selection *selection, int64_t time_ns)
{
    int64_t since_ns = MAX(time_ns, selection->from_ns) - selection->from_ns;

    return since_ns / NS_PER_SECOND * selection->stripe_ns +
           MIN(since_ns % NS_PER_SECOND, selection->stripe_ns);
}

int64_t selection_striped_ns(const struct selection *selection, int64_t from_ns, int64_t to_ns)
{
    return selection->stripe_ns
               ? striped_until(selection, to_ns) - striped_until(selection, from_ns)
               : to_ns - from_ns;
}

char *selection_to_query(const struct selection *selection)
{
    GString *query = g_string_new(NULL);

    for (guint i = 0; i < selection->given->len; i += 2) {
        g_string_append_printf(query, "%s%s=", i ? "&" : "", (char *)selection->given->pdata[i]);
        g_string_append_uri_escaped(query, selection->given->pdata[i + 1], NULL, false);
    }
    return g_string_free(query, false);
}

unsigned selection_hidden(const struct selection *selection)
{
    return (selection->exclude | 1U << CATEGORY_INTERPRETER) & ~selection->include;
}

char *selection_group_name(const struct selection *selection, const char *thread_name)
{
    size_t length = strlen(thread_name);

    while (selection->group == GROUP_POOL && length > 0 && g_ascii_isdigit(thread_name[length - 1]))
        length--;
    return g_strdup_printf("%.*s%s", (int)length, thread_name, thread_name[length] ? "*" : "");
}

char *selection_cgroup_prefix(const char *cgroup)
{
    static const char *const mounts[] = {"/sys/fs/cgroup/unified/", "/sys/fs/cgroup/"};
    g_autofree char *plain = g_canonicalize_filename(cgroup, "/");
    g_autofree char *path = g_strconcat(plain, g_str_has_suffix(plain, "/") ? "" : "/", NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(mounts); i++)
        if (g_str_has_prefix(path, mounts[i]))
            return g_strdup(path + strlen(mounts[i]) - 1);
    return g_steal_pointer(&path);
}
