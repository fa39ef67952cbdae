/* Reads CPython's code objects and caches them by address. A cookie detects when a later object has
 * reused the address. */
#include "runtime/cpython/code.h"

#include <string.h>

#include "base/long_name.h"
#include "profile/classify.h"
#include "runtime/cpython/lines.h"
#include "runtime/cpython/owners.h"

enum {
    KEPT_MAX_BYTES = 16 << 20,
    ENTRY_BYTES = 256, /* what a frame, the table and the allocator take for an entry */
    STRING_MAX_CHARS = 1 << 16,
    LINES_MAX_BYTES = 256 * 1024
};

struct code {
    uint32_t cookie;
    uint32_t position; /* the bytecode position that `frame->line` belongs to */
    struct frame *frame;
    size_t lines_bytes;
    uint8_t lines[];
};

struct cpython_codes {
    const struct process_memory *memory;
    struct cpython_layout layout;  /* its `minor` is 0 if the process ended before we saw it */
    struct cpython_owners *owners; /* up to 3.10 */
    struct cpython_locks *locks;
    GHashTable *by_address;
    size_t kept_bytes;
};

/* Where one frame is read from. */
struct code_source {
    const struct cpython_layout *layout;
    const struct process_memory *memory;
    const struct excerpts *excerpts;
};

static void code_free(void *data)
{
    struct code *code = data;

    g_free(code->frame);
    g_free(code);
}

struct cpython_codes *cpython_codes_new(const struct runtime_target *target,
                                        const struct cpython_layout *layout)
{
    struct cpython_codes *codes = g_new(struct cpython_codes, 1);

    *codes = (struct cpython_codes){
        .memory = target->memory,
        .layout = *layout,
        .owners =
            layout->minor && layout->minor <= 10 ? cpython_owners_new(target, layout->minor) : NULL,
        .by_address = g_hash_table_new_full(NULL, NULL, NULL, code_free),
    };
    codes->locks = cpython_locks_new(target, &codes->layout);
    return codes;
}

void cpython_codes_free(struct cpython_codes *codes)
{
    g_clear_pointer(&codes->owners, cpython_owners_free);
    g_hash_table_unref(codes->by_address);
    g_free(codes->locks);
    g_free(codes);
}

struct cpython_locks *cpython_codes_locks(const struct cpython_codes *codes)
{
    return codes->locks;
}

size_t cpython_codes_bytes(const struct cpython_codes *codes)
{
    return codes->kept_bytes + (codes->owners ? cpython_owners_bytes(codes->owners) : 0);
}

void cpython_codes_forget(struct cpython_codes *codes)
{
    g_hash_table_remove_all(codes->by_address);
    codes->kept_bytes = 0;
    if (codes->owners)
        cpython_owners_forget(codes->owners);
}

static bool read_bytes(const struct code_source *source, uint64_t address, void *out,
                       size_t size_bytes)
{
    return excerpts_read(source->excerpts, source->memory, address, out, size_bytes);
}

/* A failed read gives 0. */
static uint64_t read_number(const struct code_source *source, uint64_t address, size_t size_bytes)
{
    uint64_t value = 0;

    return read_bytes(source, address, &value, size_bytes) ? value : 0;
}

/* Returns UTF-8 for g_free(), or NULL. */
static char *read_string(const struct code_source *source, uint64_t string)
{
    const struct cpython_layout *layout = source->layout;
    uint64_t body = string + layout->object_header;
    uint64_t state = read_number(source, body + CPYTHON_STRING_STATE, sizeof(uint32_t)) >>
                     layout->string_kind_shift;
    uint64_t length = read_number(source, body + CPYTHON_LENGTH, sizeof(uint64_t));
    unsigned char_bytes = state & CPYTHON_STRING_KIND_MASK;
    uint64_t data =
        string + (state & CPYTHON_STRING_IS_ASCII ? layout->ascii_data : layout->wide_data);
    size_t size_bytes = MIN(length, STRING_MAX_CHARS) * char_bytes;
    g_autofree uint8_t *bytes = g_malloc(size_bytes + 1);
    struct cursor chars = cursor_over(bytes, size_bytes);

    if (!(state & CPYTHON_STRING_IS_COMPACT) || !char_bytes || char_bytes > sizeof(gunichar) ||
        !read_bytes(source, data, bytes, chars.size))
        return NULL;

    g_autoptr(GString) text = g_string_new(NULL);

    while (cursor_remaining(&chars))
        g_string_append_unichar(text, cursor_unsigned(&chars, char_bytes));
    return long_name_shorten(text->str) ?: g_strdup(text->str);
}

/* Up to 3.10 the qualified name comes from a search (owners.h). A decorator may have given a
 * wrapper the name of what it wraps, so the result is used only if it ends in the code's own
 * name. */
static char *read_qualified_name(struct cpython_codes *codes, const struct code_source *source,
                                 const struct walk_frame *raw, uint64_t name_address)
{
    g_autofree char *name = read_string(source, name_address);

    if (!name || !codes->owners)
        return g_steal_pointer(&name);

    uint64_t globals = (raw->detail >> CPYTHON_POSITION_BITS) * 16;
    g_autofree char *ending = g_strconcat(".", name, NULL);
    g_autofree char *full =
        read_string(source, cpython_owners_find(codes->owners, raw->object, globals));

    return full && g_str_has_suffix(full, ending) ? g_steal_pointer(&full) : g_steal_pointer(&name);
}

/* A sample carries only the start of a long table. The rest is taken from the process if the start
 * is still the same there. Returns how much of the table `out` has. */
static size_t read_lines(const struct code_source *source, uint64_t address, uint8_t *out,
                         size_t size_bytes)
{
    uint8_t start[CPYTHON_LINES_EXCERPT_BYTES];
    size_t start_bytes = MIN(size_bytes, sizeof(start));

    if (!read_bytes(source, address, start, start_bytes))
        return 0;
    if (size_bytes > start_bytes && read_bytes(source, address, out, size_bytes) &&
        !memcmp(out, start, start_bytes))
        return size_bytes;
    memcpy(out, start, start_bytes);
    return start_bytes;
}

static struct code *read_code(struct cpython_codes *codes, const struct code_source *source,
                              const struct walk_frame *raw)
{
    const struct cpython_layout *layout = source->layout;
    struct cpython_names names;

    if (!read_bytes(source, raw->object + cpython_names_offset(layout), &names, sizeof(names)) ||
        cpython_cookie(&names,
                       read_number(source, names.name + layout->object_header + CPYTHON_STRING_HASH,
                                   sizeof(uint64_t))) != raw->cookie)
        return NULL;

    g_autofree char *name = read_qualified_name(codes, source, raw, names.name);
    g_autofree char *file =
        read_string(source, read_number(source, raw->object + layout->code_file, sizeof(uint64_t)));
    uint64_t lines = names.lines + layout->object_header;
    uint64_t lines_bytes = read_number(source, lines + CPYTHON_LENGTH, sizeof(uint64_t));
    struct frame frame = {
        .name = name,
        .file = file,
        .kind = FRAME_PYTHON,
        .first_line = read_number(source, raw->object + layout->code_first_line, sizeof(uint32_t)),
    };

    if (!name || !file)
        return NULL;
    frame.category = classify_frame(&frame);
    lines_bytes = MIN(lines_bytes, LINES_MAX_BYTES);

    struct code *code = g_malloc(sizeof(*code) + lines_bytes);

    *code = (struct code){raw->cookie, UINT32_MAX, frame_copy(&frame)};
    code->lines_bytes = read_lines(source, lines + CPYTHON_BYTES_DATA, code->lines, lines_bytes);
    return g_realloc(code, sizeof(*code) + code->lines_bytes);
}

static size_t code_bytes(const struct code *code)
{
    return ENTRY_BYTES + code->lines_bytes + strlen(code->frame->name) + strlen(code->frame->file);
}

static struct code *find_code(struct cpython_codes *codes, const struct code_source *source,
                              const struct walk_frame *raw)
{
    struct code *code = g_hash_table_lookup(codes->by_address, (void *)raw->object);

    if (code && code->cookie == raw->cookie)
        return code;
    code = read_code(codes, source, raw);
    if (!code)
        return NULL;
    if (codes->kept_bytes > KEPT_MAX_BYTES)
        cpython_codes_forget(codes);
    codes->kept_bytes += code_bytes(code);
    g_hash_table_insert(codes->by_address, (void *)raw->object, code);
    return code;
}

/* Sets the frame's line. Callers stay at one position for many samples, so the last one is
 * cached. */
static void move_to(struct code *code, unsigned minor, uint32_t position)
{
    struct frame *frame = code->frame;

    if (position == code->position)
        return;
    code->position = position;
    frame->line = position == CPYTHON_POSITION_MASK
                      ? 0
                      : cpython_line_at(minor, cursor_over(code->lines, code->lines_bytes),
                                        frame->first_line, minor == 10 ? 2 * position : position);
    frame_finish(frame);
}

/* The layout by which BPF read a frame, or NULL if it guessed wrong. */
static const struct cpython_layout *layout_of(const struct cpython_codes *codes,
                                              const struct walk_frame *raw)
{
    unsigned number = raw->type >> CPYTHON_RELEASE_SHIFT;
    const struct cpython_layout *release =
        number && number <= CPYTHON_RELEASES ? &cpython_releases[number - 1] : NULL;

    if (!codes->layout.minor)
        return release;
    return !release || cpython_layout_agrees(&codes->layout, release) ? &codes->layout : NULL;
}

void cpython_codes_name(struct cpython_codes *codes, const struct walk_frame *raw,
                        struct frame_sink *sink)
{
    if (raw->type == CPYTHON_FRAME_SHIM)
        return;

    struct code_source source = {layout_of(codes, raw), codes->memory, &sink->excerpts};
    struct code *code = source.layout ? find_code(codes, &source, raw) : NULL;

    if (!code) {
        struct frame unnamed = {.name = "[python]",
                                .kind = FRAME_PYTHON,
                                .flags = FRAME_UNNAMED,
                                .category = CATEGORY_APP};

        frame_finish(&unnamed);
        sink->add(sink, &unnamed);
        return;
    }
    /* From 3.13, a constructor returns through an internal frame that has no source. Hide it. */
    if (!strcmp(code->frame->file, "__init__"))
        return;
    move_to(code, source.layout->minor, raw->detail & CPYTHON_POSITION_MASK);
    sink->add(sink, code->frame);
}
