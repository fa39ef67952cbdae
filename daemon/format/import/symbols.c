/* Cleans up the symbols that perf and tracers print, so that they match pilotlight's own names. */
#include "format/import/names.h"
#include "profile/runtime_name.h"
#include "symbols/worker/demangle.h"

#include <string.h>

enum {
    CACHE_MAX_ENTRIES = 200000,
    MAX_CHAIN = 1000
};

struct symbol_cache {
    struct profile *profile;
    GHashTable *chains; /* GArray of frame ids, by hints and symbol */
    GString *key;
};

static const struct {
    const char *escape;
    const char *text;
} rust_escapes[] = {
    {"::_$", "::$"}, {"`_$", "`$"},  {"..", "::"},   {"$LT$", "<"},  {"$GT$", ">"},
    {"$RF$", "&"},   {"$BP$", "*"},  {"$LP$", "("},  {"$RP$", ")"},  {"$C$", ","},
    {"$SP$", "@"},   {"$u20$", " "}, {"$u27$", "'"}, {"$u2b$", "+"}, {"$u3b$", ";"},
    {"$u5b$", "["},  {"$u5d$", "]"}, {"$u7b$", "{"}, {"$u7d$", "}"}, {"$u7e$", "~"},
};

struct symbol_cache *symbol_cache_new(struct profile *profile)
{
    struct symbol_cache *cache = g_new0(struct symbol_cache, 1);

    cache->profile = profile;
    cache->chains =
        g_hash_table_new_full(names_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    cache->key = g_string_new(NULL);
    return cache;
}

void symbol_cache_free(struct symbol_cache *cache)
{
    g_hash_table_unref(cache->chains);
    g_string_free(cache->key, true);
    g_free(cache);
}

/* The length of a symbol without its `+0x1f` or `+31`. */
static size_t length_without_offset(const char *symbol)
{
    const char *plus = strrchr(symbol, '+');

    if (!plus || plus == symbol || !g_ascii_isdigit(plus[1]) ||
        plus[1 + strspn(plus + 1, "0123456789abcdefx")])
        return strlen(symbol);
    return plus - symbol;
}

static void cut_at(GString *name, const char *marker)
{
    const char *found = strstr(name->str, marker);

    if (found && found != name->str)
        g_string_truncate(name, found - name->str);
}

/* Older tools undo only the C++ layer of Rust's names, and leave its hash and escapes. */
static void finish_rust(GString *name)
{
    const char *hash = g_strrstr(name->str, "::h");

    if (hash && strlen(hash + 3) == 16 && strspn(hash + 3, "0123456789abcdef") == 16)
        g_string_truncate(name, hash - name->str);
    if ((!strstr(name->str, "$LT$") && !strstr(name->str, "$u7b$")) || name->len > 4096)
        return;
    if (g_str_has_prefix(name->str, "_$"))
        g_string_erase(name, 0, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(rust_escapes); i++)
        g_string_replace(name, rust_escapes[i].escape, rust_escapes[i].text, 0);
}

/* Only the last list goes: `f(int)::{lambda()#1}::operator()` and Go's `(*T).f` need the others. */
static void cut_parameters(GString *name)
{
    const char *closing = strrchr(name->str, ')');
    int depth = 0;

    if (!closing || (closing[1] && closing[1] != ' ') || strpbrk(closing, ":>"))
        return;
    for (const char *at = closing; at > name->str; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth > 0)
            continue;
        size_t length = at - name->str;
        bool is_operator = length >= 8 && memcmp(at - 8, "operator", 8) == 0;
        if (!is_operator && at[-1] != ' ')
            g_string_truncate(name, length);
        return;
    }
}

static uint32_t intern_native(struct profile *profile, const char *symbol, struct frame frame)
{
    bool is_mangled = g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R");
    g_autofree char *demangled = is_mangled ? demangle(symbol) : NULL;
    g_autoptr(GString) name = g_string_new(demangled ?: symbol);

    if (strcmp(symbol, "[unknown]") == 0 && *frame.module && *frame.module != '[') {
        g_autofree char *base = g_path_get_basename(frame.module);
        g_string_printf(name, "[%s]", base);
        frame.flags |= FRAME_UNNAMED;
    } else if (!g_str_has_prefix(symbol, "RegExp")) {
        cut_at(name, " (.llvm.");
        cut_at(name, " [clone ");
        cut_parameters(name);
        finish_rust(name);
    }
    frame.name = name->str;
    return names_intern_function(profile, frame);
}

/* perf-map-agent writes `Ljava/io/Writer;::flush->Ljava/io/Stream;::write`, outermost first. */
static void intern_java_chain(struct profile *profile, const char *symbol, struct frame frame,
                              GArray *frames)
{
    g_auto(GStrv) methods = g_strsplit(symbol, "->", MAX_CHAIN);

    frame.kind = FRAME_JAVA;
    for (guint i = g_strv_length(methods); i-- > 0;) {
        g_autofree char *signature = g_strdup(strchrnul(methods[i], '('));
        char *class_end = strchr(methods[i], ';');
        *strchrnul(methods[i], '(') = '\0';
        g_autofree char *name = NULL;
        if (*methods[i] == 'L' && class_end && class_end < methods[i] + strlen(methods[i]))
            name = g_strdup_printf("%.*s.%s", (int)(class_end - methods[i] - 1), methods[i] + 1,
                                   class_end + strspn(class_end, ";:."));
        frame.name = g_strdelimit(name ?: methods[i], "/", '.');
        frame.signature = signature;
        frame.flags = i > 0 ? FRAME_INLINED : 0;
        uint32_t id = names_intern_function(profile, frame);
        g_array_append_val(frames, id);
    }
}

static GArray *intern_symbol(struct profile *profile, const char *symbol, struct frame hints)
{
    GArray *frames = g_array_new(false, false, sizeof(uint32_t));
    g_autofree char *pieces = g_strdup(symbol);
    struct frame script = hints;

    if (*symbol == 'L' && (strstr(symbol, ";::") || strstr(symbol, ";."))) {
        intern_java_chain(profile, symbol, hints, frames);
        return frames;
    }
    uint32_t id = runtime_name_parse(pieces, &script) ? names_intern_function(profile, script)
                                                      : intern_native(profile, symbol, hints);
    return g_array_append_val(frames, id);
}

void symbol_cache_append(struct symbol_cache *cache, const char *symbol, struct frame hints,
                         GArray *frames)
{
    GString *key = g_string_truncate(cache->key, 0);

    hints.module = hints.module ?: "";
    g_string_append_c(key, 'A' + hints.kind);
    g_string_append_c(key, 'A' + hints.flags);
    g_string_append(key, hints.module);
    g_string_append_c(key, '\n');
    size_t start = key->len;
    g_string_append_len(key, symbol, (gssize)length_without_offset(symbol));

    GArray *chain = g_hash_table_lookup(cache->chains, key->str);
    if (!chain) {
        if (g_hash_table_size(cache->chains) >= CACHE_MAX_ENTRIES)
            g_hash_table_remove_all(cache->chains);
        chain = intern_symbol(cache->profile, key->str + start, hints);
        g_hash_table_insert(cache->chains, g_strdup(key->str), chain);
    }
    g_array_append_vals(frames, chain->data, chain->len);
}
