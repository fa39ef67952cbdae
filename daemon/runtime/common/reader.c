/* The cache is emptied when it is full, since a working set is soon read again. */
#include "runtime/common/reader.h"

#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/long_name.h"
#include "profile/classify.h"
#include "profile/language.h"

enum {
    KEPT_MAX_BYTES = 16 << 20,
    MAX_FAILURES_PER_SECOND = 500,
    ENTRY_BYTES = 256, /* what a frame, the table and the allocator take for an entry */
};

static guint hash_key(const void *key)
{
    return XXH3_64bits(key, sizeof(struct function_key));
}

static gboolean are_equal(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct function_key)) == 0;
}

static void free_function(void *function)
{
    g_free(((struct known_function *)function)->frame);
    g_free(function);
}

struct known_function *reader_find(struct reader *reader, struct function_key key)
{
    return reader->functions ? g_hash_table_lookup(reader->functions, &key) : NULL;
}

bool reader_may_read(struct reader *reader, const struct frame_sink *sink)
{
    if (sink->time_ns / NS_PER_SECOND > reader->failure_second) {
        reader->failure_second = sink->time_ns / NS_PER_SECOND;
        reader->failures = 0;
    }
    return reader->failures < MAX_FAILURES_PER_SECOND;
}

struct known_function *reader_add(struct reader *reader, struct function_key key,
                                  struct frame frame, size_t extra_bytes)
{
    struct known_function *function = g_malloc0(sizeof(*function) + extra_bytes);
    g_autofree char *shorter = long_name_shorten(frame.name);

    if (reader->kept_bytes > KEPT_MAX_BYTES)
        reader_forget(reader);
    if (!reader->functions)
        reader->functions = g_hash_table_new_full(hash_key, are_equal, free_function, NULL);
    frame.name = shorter ?: frame.name;
    frame.file = frame.file ?: "";
    frame.kind = reader->language;
    frame.category = frame.category ?: classify_frame(&frame);
    *function = (struct known_function){key, frame_copy(&frame), extra_bytes};
    reader->kept_bytes += ENTRY_BYTES + extra_bytes + strlen(frame.name) + strlen(frame.file);
    g_hash_table_add(reader->functions, function);
    return function;
}

void reader_emit(struct reader *reader, struct known_function *function, uint32_t line,
                 struct frame_sink *sink)
{
    if (!function) {
        struct frame unnamed = {.name = language_of(reader->language)->placeholder,
                                .kind = reader->language,
                                .flags = FRAME_UNNAMED,
                                .category = CATEGORY_APP};

        reader->failures++;
        frame_finish(&unnamed);
        sink->add(sink, &unnamed);
        return;
    }
    if (function->frame->line != line) {
        function->frame->line = line;
        frame_finish(function->frame);
    }
    sink->add(sink, function->frame);
}

char *reader_text(const struct reader *reader, const struct excerpts *excerpts, uint64_t address,
                  uint64_t size_bytes)
{
    if (size_bytes > READER_MAX_TEXT_BYTES)
        return NULL;

    g_autofree char *text = g_malloc0(size_bytes + 1);

    return excerpts_read(excerpts ?: &(struct excerpts){0}, reader->memory, address, text,
                         size_bytes)
               ? g_steal_pointer(&text)
               : NULL;
}

size_t reader_cache_bytes(const void *state)
{
    return ((const struct reader *)state)->kept_bytes;
}

void reader_forget(void *state)
{
    struct reader *reader = state;

    g_clear_pointer(&reader->functions, g_hash_table_unref);
    reader->kept_bytes = 0;
}

void reader_detach(void *state)
{
    reader_forget(state);
    g_free(state);
}

static const char *skip_prefix(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++) {
        if (g_str_has_prefix(text, *prefixes))
            return text + strlen(*prefixes);
    }
    return NULL;
}

/* As `perl`, `php-fpm8.2` and `libruby-3.1.so` are. */
static bool is_interpreters_file(const char *path)
{
    static const char *const files[] = {"libperl", "libphp",  "libruby", "lsphp", "perl",
                                        "php-cgi", "php-fpm", "php",     "ruby",  NULL};
    const char *slash = strrchr(path, '/');
    const char *rest = skip_prefix(slash ? slash + 1 : path, files);

    return rest && !g_ascii_isalpha(rest[*rest == '-' || *rest == '_']);
}

/* In a program that links an interpreter statically, only names tell whose a function is. */
enum frame_category reader_hide_native(void *state, const struct frame *native)
{
    static const char *const prefixes[] = {"Perl_",   "PerlIO",     "perl_", "rb_",   "ruby_",
                                           "vm_exec", "vm_call",    "ZEND_", "zend_", "_zend_",
                                           "php_",    "execute_ex", NULL};

    return is_interpreters_file(native->module) || skip_prefix(native->name, prefixes)
               ? CATEGORY_INTERPRETER
               : native->category;
}
