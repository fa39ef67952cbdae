/* A MethodDesc has a token and a type, and the type a module, whose metadata has the names. The
 * cache has an entry for each module, each method and each address. */
#include "runtime/coreclr/names.h"

#include <string.h>

#include "bpf/runtime/coreclr/walker.h"
#include "runtime/common/peek.h"
#include "runtime/coreclr/code.h"
#include "runtime/coreclr/metadata.h"
#include "runtime/coreclr/monitor.h"

enum {
    TOKEN_BITS = 12,
    KIND_MASK = 7,
    KIND_ARRAY = 4,
    KIND_DYNAMIC = 7,
    TYPE_IS_INSTANCE = 3,      /* in the low bits of `canonical` */
    TYPE_HAS_MODULE_SLOT = 16, /* in .NET 8 */
    TYPE_FIRST_SLOT = 48,
    TYPE_BYTES = 64,
    ASSEMBLY_IMAGE = 8,
    LAYOUT_BASE = 8,
    KEY_MODULE = 16, /* past the types of frame */
    KEY_METHOD,
    KEY_MONITOR,
};

struct method_desc {
    uint16_t token; /* its low bits */
    uint8_t chunk_index;
    uint8_t unused[3];
    uint16_t flags;
};

struct method_chunk {
    uint64_t type;
    uint64_t next;
    uint16_t sizes;
    uint16_t token; /* its high bits */
};

struct method_table {
    uint64_t sizes;
    uint32_t flags; /* and its token */
    uint16_t virtual_count;
    uint16_t interface_count;
    uint64_t parent;
    uint64_t module;
    uint64_t unused;
    uint64_t canonical;
};

/* `<Main>b__0_0` is a lambda in Main, `<Main>g__Add|0_0` a local function, `<Main>d__1` a state
 * machine, and `<Main>$` the top-level statements. They nest, as in `<<Main>b__0_0>d`. */
static void append_written(GString *out, const char *name)
{
    size_t depth = strspn(name, "<");
    const char *at = name + depth;

    g_string_append_len(out, at, (gssize)(depth ? strcspn(at, ">") : strlen(at)));
    for (; depth && (at = strchr(at, '>')); depth--) {
        if (*++at == 'b')
            g_string_append(out, ".lambda");
        else if (g_str_has_prefix(at, "g__"))
            g_string_append_printf(out, ".%.*s", (int)strcspn(at + 3, "|"), at + 3);
    }
}

static bool is_state_machine(const char *type)
{
    return type[0] == '<' && type[1] != '>' && strstr(type, ">d");
}

char *coreclr_readable_name(char **parts)
{
    GString *name = g_string_new(NULL);

    for (char **part = parts; *part; part++) {
        bool is_closure = g_str_has_prefix(*part, "<>c") && part[1];
        bool resumes = part > parts && is_state_machine(part[-1]) && g_str_equal(*part, "MoveNext");

        if (is_closure || resumes)
            continue;
        if (name->len)
            g_string_append_c(name, '.');
        if (g_str_has_prefix(*part, "<>"))
            g_string_append(name, *part);
        else
            append_written(name, *part);
    }
    return g_string_free(name, FALSE);
}

/* In .NET 8 `module` is where the type was loaded. If that is not where it is defined, the last of
 * its optional slots says where. Two of those lie in the type, and the rest after its virtuals. */
static uint64_t defining_module(const struct coreclr_reader *clr, uint64_t address,
                                const struct method_table *type)
{
    unsigned before = type->flags % TYPE_HAS_MODULE_SLOT;
    uint64_t slot = before == 2 ? 0 : __builtin_popcount(before);

    if (clr->layout->major > 8 || !(type->flags & TYPE_HAS_MODULE_SLOT))
        return type->module;
    if (TYPE_FIRST_SLOT + 8 * slot >= TYPE_BYTES)
        slot += (type->virtual_count + 7) / 8;
    return peek_word(clr->reader.memory, address + TYPE_FIRST_SLOT + 8 * slot);
}

static const struct metadata *find_metadata(struct coreclr_reader *clr, uint64_t module,
                                            uint64_t *image)
{
    const struct process_memory *memory = clr->reader.memory;
    uint64_t assembly = peek_word(memory, module + clr->layout->module_assembly);
    uint64_t file = peek_word(memory, assembly + ASSEMBLY_IMAGE);
    uint64_t loaded = peek_word(memory, file + clr->layout->image_layout);

    *image = peek_word(memory, loaded + LAYOUT_BASE);

    /* An assembly may be unloaded, and another put in its place. */
    struct function_key key = {{*image, module ^ loaded << 16, KEY_MODULE}};
    struct known_function *known = reader_find(&clr->reader, key);
    struct metadata metadata;

    if (!known && metadata_open(memory, *image, &metadata)) {
        known = reader_add(&clr->reader, key, (struct frame){.name = ""}, sizeof(metadata));
        memcpy(known->extra, &metadata, sizeof(metadata));
    }
    return known ? (const struct metadata *)known->extra : NULL;
}

/* Their numbers change from run to run, as in `lambda_method12`. */
static char *dynamic_name(const struct coreclr_reader *clr, uint64_t method)
{
    const struct process_memory *memory = clr->reader.memory;
    char name[256];

    if (process_memory_read_string(memory,
                                   peek_word(memory, method + clr->layout->dynamic_method_name),
                                   name, sizeof(name)))
        return NULL;
    return g_strdup(g_str_has_prefix(name, "lambda_method") ? "lambda_method" : name);
}

static char *method_name(struct coreclr_reader *clr, uint64_t address)
{
    const struct process_memory *memory = clr->reader.memory;
    struct method_desc method;
    struct method_chunk chunk;
    struct method_table type;
    uint64_t image;

    if (process_memory_read(memory, address, &method, sizeof(method)) ||
        (method.flags & KIND_MASK) == KIND_ARRAY)
        return NULL;
    if ((method.flags & KIND_MASK) == KIND_DYNAMIC)
        return dynamic_name(clr, address);
    if (process_memory_read(memory, address - 8ULL * method.chunk_index - sizeof(chunk), &chunk,
                            sizeof(chunk)) ||
        process_memory_read(memory, chunk.type, &type, sizeof(type)))
        return NULL;
    if (type.canonical & TYPE_IS_INSTANCE) {
        chunk.type = type.canonical & ~(uint64_t)TYPE_IS_INSTANCE;
        if (process_memory_read(memory, chunk.type, &type, sizeof(type)))
            return NULL;
    }

    const uint32_t low = (1 << TOKEN_BITS) - 1;
    uint32_t row = (chunk.token & low) << TOKEN_BITS | (method.token & low);
    uint32_t type_row = type.flags >> (clr->layout->major > 8 ? 8 : 16);
    const struct metadata *metadata =
        find_metadata(clr, defining_module(clr, chunk.type, &type), &image);
    struct function_key key = {
        {image ^ (uint64_t)type_row << 48, address ^ (uint64_t)row << 40, KEY_METHOD}};
    const struct known_function *known = reader_find(&clr->reader, key);

    if (known || !metadata)
        return known ? g_strdup(known->frame->name) : NULL;

    g_auto(GStrv) parts = metadata_method_name(memory, metadata, type_row, row);
    char *name = parts ? coreclr_readable_name(parts) : NULL;

    if (name)
        reader_add(&clr->reader, key, (struct frame){.name = name}, 0);
    return name;
}

/* `extra` has coreclr_frame_words(), and whether the call there enters a monitor. A stub has no
 * name, and a method that has none is cached. */
static struct known_function *read_address(struct coreclr_reader *clr, const struct walk_frame *raw,
                                           struct function_key key)
{
    const struct process_memory *memory = clr->reader.memory;
    struct coreclr_code code = coreclr_find_code(clr, raw->object);
    bool is_interrupted = raw->type == CORECLR_FRAME_INTERRUPTED;
    g_autofree char *name = code.kind == CORECLR_CODE_METHOD ? method_name(clr, code.method) : NULL;

    if (code.kind == CORECLR_CODE_UNKNOWN ||
        (uint32_t)walk_mix(0, peek_word(memory, raw->object - 7)) != raw->cookie)
        return NULL;

    struct frame frame = {.name = code.kind == CORECLR_CODE_STUB ? "" : name};

    if (!frame.name)
        frame = (struct frame){.name = "[dotnet]", .flags = FRAME_UNNAMED};

    struct known_function *known = reader_add(&clr->reader, key, frame, 2 * sizeof(uint64_t));

    /* A stub that is interrupted has mostly pushed nothing, and one that calls has a record. */
    known->extra[0] = code.kind == CORECLR_CODE_STUB
                          ? is_interrupted
                          : coreclr_frame_words(memory, code.start, raw->object + !is_interrupted);
    known->extra[1] = clr->monitor_enter && !is_interrupted &&
                      coreclr_calls(memory, raw->object + 1, clr->monitor_enter);
    return known;
}

static void emit_monitor_enter(struct reader *reader, struct frame_sink *sink)
{
    struct function_key key = {{0, 0, KEY_MONITOR}};
    struct frame frame = {.name = "System.Threading.Monitor." CORECLR_MONITOR_ENTER};

    reader_emit(reader, reader_find(reader, key) ?: reader_add(reader, key, frame, 0), 0, sink);
}

void coreclr_name_frame(void *state, const struct walk_frame *raw, struct frame_sink *sink)
{
    struct coreclr_reader *clr = state;

    if (raw->type == CORECLR_FRAME_CANDIDATE && raw->detail != clr->caller_place)
        return;

    struct function_key key = {{raw->object, raw->cookie, raw->type == CORECLR_FRAME_INTERRUPTED}};
    struct known_function *known = reader_find(&clr->reader, key);

    if (!known && reader_may_read(&clr->reader, sink))
        known = read_address(clr, raw, key);
    clr->caller_place = known && known->extra[0] ? raw->detail + known->extra[0] : 0;
    /* The walker does not reach the caller of a large frame without a record. */
    if (known && known->extra[0] > CORECLR_SMALL_FRAME_WORDS)
        reader_emit(&clr->reader, NULL, 0, sink);
    if (!known || *known->frame->name)
        reader_emit(&clr->reader, known, 0, sink);
    if (known && known->extra[1])
        emit_monitor_enter(&clr->reader, sink);
}
