/* Masks versions, content hashes and the numbers of lambdas. */
#include "profile/stable_name.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ALPHANUMERICS DIGITS CAPITALS "abcdefghijklmnopqrstuvwxyz"

enum {
    MIN_HASH_LENGTH = 6,
    BUNDLE_HASH_LENGTH = 8
};

/* Rollup and Vite write `index-Bx_K-QzT.js`, which need not have a digit. */
static bool is_bundle_hash(const char *text)
{
    size_t length = 0;
    size_t capitals = 0;

    for (; length < BUNDLE_HASH_LENGTH && text[length]; length++) {
        if (!strchr(ALPHANUMERICS "_-", text[length]))
            return false;
        capitals += g_ascii_isupper(text[length]) || g_ascii_isdigit(text[length]);
    }
    return capitals >= 2 && (!strcmp(text + length, ".js") || !strcmp(text + length, ".mjs"));
}

static bool is_hash(const char *word, size_t length)
{
    size_t digits = 0;
    size_t hex_digits = 0;

    for (size_t i = 0; i < length; i++) {
        digits += g_ascii_isdigit(word[i]);
        hex_digits += g_ascii_isxdigit(word[i]);
    }
    return length >= MIN_HASH_LENGTH && (hex_digits == length || digits >= 3);
}

/* `1.2.3` becomes one mask, as `1.2` does. */
static void append_mask(GString *text)
{
    if (text->len >= 2 && strcmp(text->str + text->len - 2, "#.") == 0)
        g_string_truncate(text, text->len - 1);
    else if (text->len == 0 || text->str[text->len - 1] != '#')
        g_string_append_c(text, '#');
}

char *stable_path(const char *path)
{
    GString *text = g_string_new(NULL);

    for (const char *at = path; *at;) {
        size_t length = strspn(at, ALPHANUMERICS);
        bool is_bundle = at > path && strchr("-.", at[-1]) && is_bundle_hash(at);
        if (is_bundle || is_hash(at, length)) {
            append_mask(text);
            at += is_bundle ? BUNDLE_HASH_LENGTH : length;
            continue;
        }
        for (const char *end = at + MAX(length, 1); at < end; at++) {
            if (g_ascii_isdigit(*at))
                append_mask(text);
            else
                g_string_append_c(text, *at);
        }
    }
    return g_string_free(text, false);
}

/* Returns the length of the generated number that starts at `at`, after `before`. */
static size_t number_length(const GString *before, const char *at)
{
    static const struct {
        const char *mark;
        const char *digits;
    } numbers[] = {
        {"$", DIGITS},           {"#", DIGITS},       {"$_", DIGITS},         {".func", DIGITS},
        {".gowrap", DIGITS},     {"-range", DIGITS},  {".deferwrap", DIGITS}, {"$Proxy", DIGITS},
        {"Accessor", DIGITS},    {"/0x", HEX_DIGITS}, {".0x", HEX_DIGITS},    {"$$Lambda/", DIGITS},
        {"CGLIB$$", HEX_DIGITS},
    };

    for (size_t i = 0; g_ascii_isxdigit(*at) && i < G_N_ELEMENTS(numbers); i++) {
        size_t length = strlen(numbers[i].mark);
        if (before->len >= length && !strcmp(before->str + before->len - length, numbers[i].mark))
            return strspn(at, numbers[i].digits);
    }
    return 0;
}

char *stable_function_name(const char *name, uint32_t *number)
{
    GString *text = g_string_new(NULL);

    *number = 0;
    for (const char *at = name; *at;) {
        size_t length = number_length(text, at);
        if (length > 0)
            *number = (uint32_t)strtoul(at, NULL, 10);
        else
            g_string_append_c(text, *at);
        at += MAX(length, 1);
    }
    return g_string_free(text, false);
}

bool function_encloses(const char *outer, const char *inner)
{
    const char *method = strrchr(outer, '.');
    g_autofree char *python = g_strconcat(outer, ".<locals>.<", NULL);
    g_autofree char *go = g_strconcat(outer, ".func", NULL);
    g_autofree char *java =
        method ? g_strdup_printf("%.*s.lambda$%s$", (int)(method - outer), outer, method + 1)
               : NULL;

    return g_str_has_prefix(inner, python) || (java && g_str_has_prefix(inner, java)) ||
           (g_str_has_prefix(inner, go) && g_ascii_isdigit(inner[strlen(go)]));
}
