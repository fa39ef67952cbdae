/* Searches a module for qualified names: breadth first and within bounds, through its functions and
 * classes, their decorators, and the constants of their code, where a nested function's code is
 * followed by its name. One search serves the whole module. */
#include "runtime/cpython/owners.h"

#include "base/clock.h"
#include "runtime/common/peek.h"

enum {
    VISITS_MAX = 8192,
    ITEMS_MAX = 4096,
    WORDS_MAX = 1 << 17, /* of all the tuples and dictionaries in one search */
    ENTRY_BYTES = 32,    /* of a hash table */
    KNOWN_MAX_BYTES = 2 << 20
};
#define SEARCH_AGAIN_NS NS_PER_SECOND

/* Offsets that 3.8, 3.9 and 3.10 share. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_BODY = 16, /* a tuple's length, or what a cell, method wrapper or property holds */
    TUPLE_ITEMS = 24,
    TYPE_FLAGS = 168,
    TYPE_DICT = 264,
    DICT_KEYS = 32,
    KEYS_SLOTS = 8,
    KEYS_ENTRIES = 32,
    KEYS_INDICES = 40,
    CODE_CONSTANTS = 56,
};
#define TYPE_IS_HEAP_TYPE (UINT64_C(1) << 9)
#define TYPE_IS_METACLASS (UINT64_C(1) << 31)

struct function_offsets {
    unsigned code, closure, name;
};

struct cpython_owners {
    const struct process_memory *memory;
    struct function_offsets function;
    uint64_t function_type, code_type, property_type, wrapper_types[3];
    GHashTable *names;    /* code → string */
    GHashTable *searched; /* globals → when */
};

struct name_search {
    struct cpython_owners *owners;
    GArray *queue;
    GHashTable *seen;
    uint64_t words_left;
};

struct cpython_owners *cpython_owners_new(const struct runtime_target *target, unsigned minor)
{
    struct cpython_owners *owners = g_new(struct cpython_owners, 1);

    *owners = (struct cpython_owners){
        .memory = target->memory,
        .function = minor == 10 ? (struct function_offsets){48, 72, 40}
                                : (struct function_offsets){16, 48, 104},
        .function_type = runtime_symbol(target, "PyFunction_Type"),
        .code_type = runtime_symbol(target, "PyCode_Type"),
        .property_type = runtime_symbol(target, "PyProperty_Type"),
        .wrapper_types = {runtime_symbol(target, "PyCell_Type"),
                          runtime_symbol(target, "PyStaticMethod_Type"),
                          runtime_symbol(target, "PyClassMethod_Type")},
        .names = g_hash_table_new(NULL, NULL),
        .searched = g_hash_table_new(NULL, NULL),
    };
    return owners;
}

void cpython_owners_free(struct cpython_owners *owners)
{
    g_hash_table_unref(owners->names);
    g_hash_table_unref(owners->searched);
    g_free(owners);
}

size_t cpython_owners_bytes(const struct cpython_owners *owners)
{
    return (size_t)ENTRY_BYTES *
           (g_hash_table_size(owners->names) + g_hash_table_size(owners->searched));
}

void cpython_owners_forget(struct cpython_owners *owners)
{
    g_hash_table_remove_all(owners->names);
    g_hash_table_remove_all(owners->searched);
}

static void enqueue(struct name_search *search, uint64_t object)
{
    if (object && search->queue->len < VISITS_MAX && g_hash_table_add(search->seen, (void *)object))
        g_array_append_val(search->queue, object);
}

/* Returns up to `*count` words for g_free(), and none if they cannot be read. */
static uint64_t *read_words(struct name_search *search, uint64_t address, uint64_t *count)
{
    *count = MIN(*count, search->words_left);
    search->words_left -= *count;

    uint64_t *words = g_new(uint64_t, *count + 1);

    if (process_memory_read(search->owners->memory, address, words, *count * sizeof(*words)))
        *count = 0;
    return words;
}

static void visit_dict(struct name_search *search, uint64_t dict)
{
    const struct process_memory *memory = search->owners->memory;
    uint64_t keys = peek_word(memory, dict + DICT_KEYS);
    uint64_t slots = peek_word(memory, keys + KEYS_SLOTS);
    uint64_t entry_count = peek_word(memory, keys + KEYS_ENTRIES);
    uint64_t index_bytes = slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4;
    uint64_t count = 3 * MIN(entry_count, ITEMS_MAX);
    g_autofree uint64_t *entries =
        read_words(search, keys + KEYS_INDICES + slots * index_bytes, &count);

    /* An entry is a hash, a key and a value. */
    for (uint64_t i = 2; i < count; i += 3)
        enqueue(search, entries[i]);
}

static void visit_tuple(struct name_search *search, uint64_t tuple, bool of_constants)
{
    struct cpython_owners *owners = search->owners;
    uint64_t length = tuple ? peek_word(owners->memory, tuple + OBJECT_BODY) : 0;
    uint64_t count = MIN(length, ITEMS_MAX);
    g_autofree uint64_t *items = read_words(search, tuple + TUPLE_ITEMS, &count);

    for (uint64_t i = 0; i + of_constants < count; i++) {
        if (of_constants && peek_word(owners->memory, items[i] + OBJECT_TYPE) != owners->code_type)
            continue;
        if (of_constants)
            g_hash_table_insert(owners->names, (void *)items[i], (void *)items[i + 1]);
        enqueue(search, items[i]);
    }
}

static void visit(struct name_search *search, uint64_t object)
{
    struct cpython_owners *owners = search->owners;
    const struct process_memory *memory = owners->memory;
    uint64_t type = peek_word(memory, object + OBJECT_TYPE);

    if (type == owners->function_type) {
        uint64_t code = peek_word(memory, object + owners->function.code);

        g_hash_table_insert(owners->names, (void *)code,
                            (void *)peek_word(memory, object + owners->function.name));
        enqueue(search, code);
        visit_tuple(search, peek_word(memory, object + owners->function.closure), false);
    } else if (type == owners->code_type) {
        visit_tuple(search, peek_word(memory, object + CODE_CONSTANTS), true);
    } else if (type == owners->property_type) {
        enqueue(search, peek_word(memory, object + OBJECT_BODY));
        enqueue(search, peek_word(memory, object + OBJECT_BODY + sizeof(uint64_t)));
    } else if (type == owners->wrapper_types[0] || type == owners->wrapper_types[1] ||
               type == owners->wrapper_types[2]) {
        enqueue(search, peek_word(memory, object + OBJECT_BODY));
    } else if (peek_word(memory, type + TYPE_FLAGS) & TYPE_IS_METACLASS &&
               peek_word(memory, object + TYPE_FLAGS) & TYPE_IS_HEAP_TYPE) {
        visit_dict(search, peek_word(memory, object + TYPE_DICT));
    }
}

static void search_module(struct cpython_owners *owners, uint64_t globals)
{
    g_autoptr(GArray) queue = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct name_search search = {owners, queue, seen, WORDS_MAX};

    if (cpython_owners_bytes(owners) > KNOWN_MAX_BYTES)
        cpython_owners_forget(owners);
    g_hash_table_insert(owners->searched, (void *)globals, (void *)clock_monotonic_ns());
    visit_dict(&search, globals);
    for (guint i = 0; i < queue->len; i++)
        visit(&search, g_array_index(queue, uint64_t, i));
}

uint64_t cpython_owners_find(struct cpython_owners *owners, uint64_t code, uint64_t globals)
{
    int64_t searched_ns = (int64_t)g_hash_table_lookup(owners->searched, (void *)globals);

    if (!g_hash_table_contains(owners->names, (void *)code) &&
        clock_monotonic_ns() - searched_ns > SEARCH_AGAIN_NS)
        search_module(owners, globals);
    return (uint64_t)g_hash_table_lookup(owners->names, (void *)code);
}
