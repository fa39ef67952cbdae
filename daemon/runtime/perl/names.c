/* The cache has an entry for each statement, since that is what knows the file and the line. */
#include "runtime/perl/names.h"

#include <string.h>

#include "runtime/common/peek.h"

enum {
    VALUE_FLAGS = 12,
    VALUE_ARRAY = 16,
    TYPE_MASK = 0xff,
    TYPE_GLOB = 9,
    TYPE_HASH = 12,
    HASH_HAS_EXTRAS = 0x2000000,
    HASH_LAST_BUCKET = 24,
    HASH_EXTRAS = 32,
    EXTRAS_NAME_COUNT = 28,
    KEY_LENGTH = 4,
    KEY_TEXT = 8,
    KEY_IS_UTF8 = 1,
    FIRST_VERSION_WITH_EXTRAS_IN_BODY = 36,
};

/* A HEK's text is followed by a 0 and its flags. Returns UTF-8 unless `is_bytes`, or NULL. */
static char *read_key(const struct reader *reader, uint64_t key, bool is_bytes)
{
    uint64_t size_bytes = (uint32_t)peek_int(reader->memory, key + KEY_LENGTH);
    g_autofree char *text = reader_text(reader, NULL, key + KEY_TEXT, size_bytes + 2);

    if (!text || !size_bytes || text[size_bytes])
        return NULL;
    if (is_bytes || text[size_bytes + 1] & KEY_IS_UTF8)
        return g_steal_pointer(&text);

    GString *wide = g_string_new(NULL);

    for (const char *c = text; *c; c++)
        g_string_append_unichar(wide, (uint8_t)*c);
    return g_string_free(wide, FALSE);
}

static struct perl_name read_glob(const struct process_memory *memory, uint64_t glob)
{
    struct perl_name name;

    if ((peek_int(memory, glob + VALUE_FLAGS) & TYPE_MASK) != TYPE_GLOB ||
        process_memory_read(memory, peek_word(memory, glob) + PERL_GLOB_NAME, &name, sizeof(name)))
        return (struct perl_name){0};
    return name;
}

static struct perl_name read_sub_name(const struct process_memory *memory,
                                      const struct walk_frame *raw)
{
    struct perl_sub sub;

    if (raw->type == PERL_FRAME_GLOB_SUB)
        return read_glob(memory, raw->detail);
    if (raw->type != PERL_FRAME_NAMED_SUB ||
        process_memory_read(memory, peek_word(memory, raw->detail), &sub, sizeof(sub)))
        return (struct perl_name){0};
    return (struct perl_name){sub.glob, sub.package};
}

static char *read_package(const struct perl_reader *perl, uint64_t hash)
{
    const struct process_memory *memory = perl->reader.memory;
    uint64_t body = peek_word(memory, hash);
    uint64_t extras = body + HASH_EXTRAS;

    if ((peek_int(memory, hash + VALUE_FLAGS) & (TYPE_MASK | HASH_HAS_EXTRAS)) !=
        (TYPE_HASH | HASH_HAS_EXTRAS))
        return NULL;
    if (perl->version < FIRST_VERSION_WITH_EXTRAS_IN_BODY)
        extras = peek_word(memory, hash + VALUE_ARRAY) +
                 sizeof(uint64_t) * (peek_word(memory, body + HASH_LAST_BUCKET) + 1);

    uint64_t name = peek_word(memory, extras);

    /* A package with aliases has an array of names. */
    if (peek_int(memory, extras + EXTRAS_NAME_COUNT))
        name = peek_word(memory, name);
    return read_key(&perl->reader, name, false);
}

static char *read_file(const struct perl_reader *perl, const struct excerpts *excerpts,
                       uint64_t file)
{
    const struct process_memory *memory = perl->reader.memory;
    char text[READER_MAX_TEXT_BYTES];

    if (!perl->layout.interpreter_slot) {
        g_autofree char *name = read_key(&perl->reader, read_glob(memory, file).name, true);

        return name && g_str_has_prefix(name, "_<") ? g_strdup(name + strlen("_<")) : NULL;
    }
    if (excerpts_read(excerpts, NULL, file, text, PERL_FILE_EXCERPT_BYTES) &&
        memchr(text, 0, PERL_FILE_EXCERPT_BYTES))
        return g_strdup(text);
    return process_memory_read_string(memory, file, text, sizeof(text)) ? NULL : g_strdup(text);
}

static char *function_name(const struct perl_reader *perl, const struct walk_frame *raw,
                           struct perl_name name, bool is_compiling)
{
    if (raw->type > PERL_FRAME_NAMED_SUB && is_compiling)
        return g_strdup("(compiling)");
    if (raw->type > PERL_FRAME_NAMED_SUB)
        return g_strdup(raw->type == PERL_FRAME_MAIN   ? "(main)"
                        : raw->type == PERL_FRAME_FILE ? "(require)"
                                                       : "(eval)");

    g_autofree char *sub = read_key(&perl->reader, name.name, false);
    g_autofree char *package = read_package(perl, name.package);

    return sub && package ? g_strconcat(package, "::", sub, NULL) : g_steal_pointer(&sub);
}

static struct known_function *read_function(struct perl_reader *perl, const struct walk_frame *raw,
                                            struct function_key key,
                                            const struct excerpts *excerpts)
{
    const struct process_memory *memory = perl->reader.memory;
    struct perl_name name = read_sub_name(memory, raw);
    struct perl_statement statement;

    if (!excerpts_read(excerpts, memory, walk_packed_address(raw->object), &statement,
                       sizeof(statement)) ||
        perl_cookie(&statement, peek_int(memory, name.name), name.package) != raw->cookie)
        return NULL;

    g_autofree char *text = function_name(perl, raw, name, !statement.function);
    g_autofree char *file = statement.function ? read_file(perl, excerpts, statement.file) : NULL;
    struct frame frame = {
        .name = text,
        /* Each string that is evaluated gets a new number. */
        .file = file && g_str_has_prefix(file, "(eval ") ? "(eval)" : file,
        .line = file ? statement.line : 0,
        .first_line = raw->object & WALK_PACKED_MAX,
    };

    return text ? reader_add(&perl->reader, key, frame, 0) : NULL;
}

void perl_name_frame(void *state, const struct walk_frame *raw, struct frame_sink *sink)
{
    struct perl_reader *perl = state;
    struct function_key key = {{raw->object, raw->cookie, raw->type}};

    if (raw->type == PERL_FRAME_BLOCK)
        return;

    struct known_function *function = reader_find(&perl->reader, key);

    if (!function && reader_may_read(&perl->reader, sink))
        function = read_function(perl, raw, key, &sink->excerpts);
    reader_emit(&perl->reader, function, function ? function->frame->line : 0, sink);
}
