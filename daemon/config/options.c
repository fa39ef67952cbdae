/* Turns option tables into an argp parser, and values into fields. */
#include "config/options.h"

#include <argp.h>
#include <string.h>

#include "base/log.h"
#include "base/units.h"

enum {
    FIRST_LONG_KEY = 256
};

struct binding {
    const struct option_spec *option;
    void *base;
    int key;
};

struct option_parser {
    const struct option_syntax *syntax;
    GArray *bindings;
    GArray *argp_options;
    struct arguments arguments;
};

static int check_range(const struct option_spec *option, int64_t value, struct error *error)
{
    bool low = value < option->min;
    int64_t limit = low ? option->min : option->max;

    if (!low && (!option->max || value <= option->max))
        return 0;

    g_autofree char *words = option->type == OPTION_SIZE
                                 ? g_format_size_full(limit, G_FORMAT_SIZE_IEC_UNITS)
                                 : g_strdup_printf("%gs", limit / 1e9);
    return error_set(error, -ERANGE, "must be at %s %s", low ? "least" : "most", words);
}

int options_apply(struct arguments *arguments, const struct option_spec *option, void *base,
                  const char *value, struct error *error)
{
    void *field = (char *)base + option->offset;
    char *kept = value ? g_string_chunk_insert(arguments->strings, value) : NULL;
    int64_t number = 0;
    int result = 0;

    switch (option->type) {
    case OPTION_SWITCH:
        result = value ? units_parse_boolean(value, error) : 1;
        *(bool *)field = result > 0;
        return MIN(result, 0);
    case OPTION_TEXT:
        *(const char **)field = kept ? kept : "";
        return 0;
    case OPTION_LIST:
        g_ptr_array_add(*(GPtrArray **)field, kept);
        return option->max ? units_parse_integer(value, option->min, option->max, &number, error)
                           : 0;
    case OPTION_INTEGER:
        return units_parse_integer(value, option->min, option->max, field, error);
    case OPTION_DURATION:
        result = units_parse_duration(value, field, error);
        return result ? result : check_range(option, *(int64_t *)field, error);
    case OPTION_SIZE:
        result = units_parse_size(value, field, error);
        return result ? result : check_range(option, *(int64_t *)field, error);
    case OPTION_PERCENT:
        return units_parse_percent(value, field, error);
    case OPTION_CUSTOM:
        return option->parse(field, option->name, kept, error);
    }
    g_assert_not_reached();
}

static const struct binding *find_binding(const struct option_parser *parser, int key,
                                          const char *name)
{
    for (guint i = 0; i < parser->bindings->len; i++) {
        const struct binding *binding = &g_array_index(parser->bindings, struct binding, i);

        if (name ? !strcmp(binding->option->name, name) : binding->key == key)
            return binding;
    }
    return NULL;
}

static void set_default(struct arguments *arguments, const struct option_spec *option, void *base)
{
    if (option->type == OPTION_LIST) {
        GPtrArray *list = g_ptr_array_new_null_terminated(1, NULL, TRUE);

        g_ptr_array_add(arguments->lists, list);
        *(GPtrArray **)((char *)base + option->offset) = list;
    }
    if (option->initial && options_apply(arguments, option, base, option->initial, NULL))
        g_assert_not_reached();
}

static void bind_option(struct option_parser *parser, const struct option_spec *option, void *base)
{
    if (find_binding(parser, 0, option->name))
        return;

    GStringChunk *strings = parser->arguments.strings;
    bool has_letter = option->letter && !find_binding(parser, option->letter, NULL);
    bool optional = option->placeholder && g_str_has_prefix(option->placeholder, "[=");
    g_autofree char *help = option->initial
                                ? g_strdup_printf("%s (default %s)", option->help, option->initial)
                                : g_strdup(option->help);
    struct binding binding = {
        option, base, has_letter ? option->letter : FIRST_LONG_KEY + (int)parser->bindings->len};
    struct argp_option entry = {
        .name = option->name,
        .key = binding.key,
        .arg = optional ? g_string_chunk_insert_len(strings, option->placeholder + 2,
                                                    strlen(option->placeholder) - 3)
                        : option->placeholder,
        .flags = optional ? OPTION_ARG_OPTIONAL : 0,
        .doc = g_string_chunk_insert(strings, help),
    };

    g_array_append_val(parser->bindings, binding);
    g_array_append_val(parser->argp_options, entry);
    /* A flag that is also a URL parameter is spelled with underscores. Accept dashes too. */
    if (strchr(option->name, '_')) {
        char *dashed = g_strdelimit(g_string_chunk_insert(strings, option->name), "_", '-');
        struct argp_option alias = {dashed, .flags = OPTION_ALIAS | OPTION_HIDDEN};

        g_array_append_val(parser->argp_options, alias);
    }
}

static error_t on_argument(int key, char *value, struct argp_state *state)
{
    struct option_parser *parser = state->input;
    const struct binding *binding = find_binding(parser, key, NULL);
    struct error error;

    if (key == ARGP_KEY_ARGS && parser->syntax->operands) {
        parser->arguments.operands = state->argv + state->next;
        parser->arguments.operand_count = state->argc - state->next;
        return 0;
    }
    if (!binding)
        return ARGP_ERR_UNKNOWN;
    if (options_apply(&parser->arguments, binding->option, binding->base, value, &error)) {
        g_autofree char *message = log_printable(error.message);

        argp_error(state, "--%s: %s", binding->option->name, message);
    }
    g_hash_table_add(parser->arguments.given, (void *)binding->option->name);
    return 0;
}

struct arguments options_parse(const struct option_syntax *syntax, const char *summary, int argc,
                               char **argv, void *settings)
{
    g_autoptr(GArray) bindings = g_array_new(FALSE, FALSE, sizeof(struct binding));
    g_autoptr(GArray) argp_options = g_array_new(TRUE, TRUE, sizeof(struct argp_option));
    struct option_parser parser = {syntax, bindings, argp_options};

    parser.arguments = (struct arguments){
        .argv = argv,
        .operands = argv + argc,
        .given = g_hash_table_new(g_str_hash, g_str_equal),
        .lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
        .strings = g_string_chunk_new(1024),
    };
    for (const struct option_group *group = syntax->groups; group && group->options; group++) {
        struct argp_option heading = {.doc = group->title};
        void *base = (char *)settings + group->offset;

        if (group->title)
            g_array_append_val(argp_options, heading);
        for (const struct option_spec *option = group->options; option->name; option++) {
            set_default(&parser.arguments, option, base);
            bind_option(&parser, option, base);
        }
    }

    struct argp argp = {(struct argp_option *)argp_options->data, on_argument, syntax->operands,
                        summary};
    char *command = argv[0];
    g_autofree char *full_name = g_strconcat("pilotlight ", command, NULL);

    argv[0] = full_name;
    argp_err_exit_status = 2;
    argp_parse(&argp, argc, argv, syntax->stops_at_operand ? ARGP_IN_ORDER : 0, NULL, &parser);
    argv[0] = command;
    return parser.arguments;
}

void arguments_clear(struct arguments *arguments)
{
    g_clear_pointer(&arguments->given, g_hash_table_unref);
    g_clear_pointer(&arguments->lists, g_ptr_array_unref);
    g_clear_pointer(&arguments->strings, g_string_chunk_free);
}
