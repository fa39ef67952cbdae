/* The symbol worker says how a file reaches each variable, and this reads what the loader has made
 * of that. */
#include "collect/inspect/label_places.h"

#include "collect/inspect/files.h"
#include "runtime/common/peek.h"

#define OTEL_SYMBOL TLS_SYMBOL_PREFIX "otel_thread_ctx_v1"
#define CUSTOM_SYMBOL TLS_SYMBOL_PREFIX "custom_labels_current_set"
#define CUSTOM_VERSION_SYMBOL "custom_labels_abi_version"

enum {
    CUSTOM_VERSION = 1,
    MAX_FILES = 512,
    MAX_MODULE = 1 << 16,
};

static const char *const symbols[] = {OTEL_SYMBOL, CUSTOM_SYMBOL, CUSTOM_VERSION_SYMBOL, NULL};

struct place_search {
    struct address_space *space;
    const struct process_memory *memory;
    struct label_source *source;
};

/* `address` is that of a module's number and an offset in its block. */
static struct tls_place place_in_vector(const struct place_search *search, uint64_t address)
{
    uint64_t module = peek_word(search->memory, address);
    bool is_musl = files_matching(search->space, "*/ld-musl-*") ||
                   files_matching(search->space, "*musl*/libc.so");

    if (!module || module > MAX_MODULE)
        return (struct tls_place){0};
    return (struct tls_place){(int64_t)peek_word(search->memory, address + 8), module,
                              is_musl ? TLS_MUSL_VECTOR : TLS_GLIBC_VECTOR};
}

/* A descriptor is a function and its argument. That is an offset from the thread pointer if the
 * block is static. Otherwise it is a pointer into the heap, and so far larger. */
static struct tls_place place_of_descriptor(const struct place_search *search, uint64_t address)
{
    int64_t argument = (int64_t)peek_word(search->memory, address + 8);

    if (argument >= 1 << 22)
        return place_in_vector(search, argument);
    return (struct tls_place){argument, 0, argument ? TLS_STATIC : TLS_NONE};
}

static struct tls_place place_of(const struct place_search *search, const struct elf_symbol *symbol,
                                 uint64_t bias, bool is_program)
{
    int64_t offset = 0;

    switch (symbol->size_bytes) {
    case TLS_GLOBAL_DYNAMIC:
        return place_in_vector(search, symbol->address + bias);
    case TLS_DESCRIPTOR:
        return place_of_descriptor(search, symbol->address + bias);
    case TLS_INITIAL_EXEC:
        offset = (int64_t)peek_word(search->memory, symbol->address + bias);
        break;
    default:
        offset = is_program ? (int64_t)symbol->address : 0;
    }
    return (struct tls_place){offset, 0, offset ? TLS_STATIC : TLS_NONE};
}

static bool search_file(const struct place_search *search, const struct mapping *mapping,
                        bool is_program)
{
    struct label_source *source = search->source;
    struct runtime_target file;

    if (!files_search(search->space, mapping, symbols, &file))
        return false;

    uint64_t version = runtime_symbol(&file, CUSTOM_VERSION_SYMBOL);

    for (size_t i = 0; i < file.symbol_count; i++) {
        const struct elf_symbol *symbol = &file.symbols[i];

        if (source->otel.model == TLS_NONE && g_str_equal(symbol->name, OTEL_SYMBOL))
            source->otel = place_of(search, symbol, file.bias, is_program);
        if (source->custom.model == TLS_NONE && g_str_equal(symbol->name, CUSTOM_SYMBOL) &&
            version && peek_int(search->memory, version) == CUSTOM_VERSION)
            source->custom = place_of(search, symbol, file.bias, is_program);
    }
    return true;
}

bool label_places_find(struct address_space *space, const struct process_memory *memory,
                       bool in_any_library, struct label_source *source)
{
    const struct place_search search = {space, memory, source};
    const GArray *mappings = space->image->mappings;
    bool is_done = search_file(&search, files_program(space), true);
    unsigned files = 0;

    is_done &= search_file(&search, files_matching(space, "*/libcustomlabels*.so*"), false);
    for (guint i = 0; in_any_library && source->otel.model == TLS_NONE && i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

        if (mapping->file && ++files <= MAX_FILES)
            is_done &= search_file(&search, mapping, false);
    }
    return is_done;
}
