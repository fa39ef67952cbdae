/* Parses config files. GKeyFile would not do: it gives no line numbers, and allows no repeated
 * key. */
#include "config/config.h"

#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"

enum {
    KEY_MAX_BYTES = 64
};

struct config {
    const struct option_group *groups;
    void *settings;
    struct arguments *arguments;
    GHashTable *values; /* of the keys that may appear only once */
};

static size_t edit_distance(const char *typed, const char *known)
{
    size_t length = MIN(strlen(typed), KEY_MAX_BYTES);
    size_t row[KEY_MAX_BYTES + 1];

    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *known; known++) {
        size_t diagonal = row[0]++;

        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (typed[i - 1] != *known);
            size_t shifted = 1 + MIN(row[i], row[i - 1]);

            diagonal = row[i];
            row[i] = MIN(replaced, shifted);
        }
    }
    return row[length];
}

static const struct option_spec *nearest_option(const struct config *config, const char *key,
                                                void **base)
{
    const struct option_spec *nearest = config->groups->options;
    size_t least = SIZE_MAX;

    for (const struct option_group *group = config->groups; group->options; group++) {
        for (const struct option_spec *option = group->options; option->name; option++) {
            size_t distance = edit_distance(key, option->name);

            if (distance < least) {
                least = distance;
                nearest = option;
                *base = (char *)config->settings + group->offset;
            }
        }
    }
    return nearest;
}

/* Takes off the quotes, or else a comment at the end. Returns NULL if a quote is left open. */
static char *bare_value(char *value)
{
    if (*value == '"' || *value == '\'') {
        char *end = strchr(value + 1, *value);
        const char *rest = end ? end + 1 + strspn(end + 1, " \t") : NULL;

        if (!rest || (*rest && *rest != '#'))
            return NULL;
        *end = '\0';
        return value + 1;
    }
    for (char *next = value; *next; next++) {
        if (*next == '#' && (next == value || g_ascii_isspace(next[-1])))
            next[0] = '\0';
        if (!*next)
            break;
    }
    return g_strchomp(value);
}

static int apply_key(struct config *config, const char *key, const char *value, struct error *error)
{
    void *base = NULL;
    const struct option_spec *option = nearest_option(config, key, &base);
    const char *earlier = g_hash_table_lookup(config->values, key);

    if (strcmp(option->name, key))
        return error_set(error, -EINVAL,
                         "\"%.64s\" is not a key; did you mean \"%s\"? (Comments start with #.)",
                         key, option->name);
    if (!value)
        return error_set(error, -EINVAL, "%s: the quotes must enclose the whole value", key);
    if (!*value && option->placeholder)
        return error_set(error, -EINVAL, "%s needs a value: %s = %s", key, key,
                         option->placeholder);
    if (earlier && strcmp(earlier, value))
        return error_set(error, -EINVAL, "%s is already set to \"%.64s\"; keep one of the two", key,
                         earlier);
    if (option->type != OPTION_LIST && option->type != OPTION_CUSTOM)
        g_hash_table_insert(config->values, (void *)option->name, (void *)value);
    if (g_hash_table_contains(config->arguments->given, key))
        return 0;
    if (options_apply(config->arguments, option, base, *value ? value : NULL, error))
        return error_set(error, -EINVAL, "%s: %s", key, error->message);
    return 0;
}

static int apply_line(struct config *config, char *line, struct error *error)
{
    if (!*line || strchr("#;[", *line))
        return 0;
    line += strspn(line, "-");

    size_t key_length = strcspn(line, " \t=:");
    g_autofree char *key = g_strdelimit(g_ascii_strdown(line, key_length), "_", '-');
    char *value = line + key_length + strspn(line + key_length, " \t");

    if (*value == '=' || (*value == ':' && (value == line + key_length || value[1] == ' ')))
        value++;
    return apply_key(config, key, bare_value(g_strchug(value)), error);
}

int config_parse(const char *bytes, size_t size, const struct option_group *groups, void *settings,
                 struct arguments *arguments, struct error *error)
{
    g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
    struct config config = {groups, settings, arguments, values};
    g_autofree char *text = g_strndup(bytes, size);
    char *next = g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text;

    if (strlen(text) != size)
        return error_set(error, -EINVAL, "1: the file is UTF-16 or not text; save it as UTF-8");
    for (unsigned number = 1; *next; number++) {
        char *line = next;
        char *end = line + strcspn(line, "\r\n");

        next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
        *end = '\0';
        if (apply_line(&config, g_strstrip(line), error))
            return error_set(error, -EINVAL, "%u: %s", number, error->message);
    }
    return 0;
}

int config_read(const char *path, const struct option_group *groups, void *settings,
                struct arguments *arguments, struct error *error)
{
    g_autoptr(FILE) file = fopen(path, "re");
    g_autofree char *bytes = g_malloc(CONFIG_MAX_BYTES + 1);
    size_t size = file ? fread(bytes, 1, CONFIG_MAX_BYTES + 1, file) : 0;

    if (!file || ferror(file))
        return error_set(error, error_from_errno(), "cannot read %s: %m", path);
    if (size > CONFIG_MAX_BYTES)
        return error_set(error, -EFBIG, "%s is larger than a config file's limit of 1 MiB", path);
    if (config_parse(bytes, size, groups, settings, arguments, error))
        return error_set(error, -EINVAL, "%s:%s", path, error->message);
    arguments->config_text = g_string_chunk_insert_len(arguments->strings, bytes, size);
    return 0;
}
