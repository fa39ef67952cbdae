/* Caches a JVM's methods, nmethods and stub names, with one limit on their total size. */
#include "runtime/hotspot/catalog.h"

#include "runtime/hotspot/slow_path.h"

enum {
    MAX_BYTES = 16 << 20,
    ENTRY_BYTES = 256, /* what a table and the allocator take for an entry */
    MAX_STUB_ROUTINES = 2048,
};

struct identity {
    uint64_t address;
    uint64_t cookie;
};

struct compiled {
    struct nmethod nmethod; /* first, so that callers' pointers lead back here */
    GHashTable *methods;    /* by index; they belong to the catalog */
};

struct catalog {
    const struct jvm *jvm;
    GHashTable *methods;
    GHashTable *nmethods;
    GHashTable *stub_names; /* by PC and the address of the blob's name */
    GHashTable *first_uses; /* times */
    GArray *routines;
    uint64_t newest_routine;
    size_t bytes;
};

static guint identity_hash(const void *key)
{
    const struct identity *identity = key;

    return (identity->address >> 3) * 31 + identity->cookie;
}

static gboolean identity_equal(const void *a, const void *b)
{
    return !memcmp(a, b, sizeof(struct identity));
}

static GHashTable *identity_table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(identity_hash, identity_equal, g_free, free_value);
}

static void remember(struct catalog *catalog, GHashTable *table, struct identity identity,
                     void *value, size_t bytes)
{
    g_hash_table_insert(table, g_memdup2(&identity, sizeof(identity)), value);
    catalog->bytes += ENTRY_BYTES + bytes;
}

static void compiled_free(void *data)
{
    struct compiled *compiled = data;

    nmethod_clear(&compiled->nmethod);
    g_hash_table_unref(compiled->methods);
    g_free(compiled);
}

struct catalog *catalog_new(const struct jvm *jvm)
{
    struct catalog *catalog = g_new(struct catalog, 1);

    *catalog = (struct catalog){
        .jvm = jvm,
        .methods = identity_table_new((GDestroyNotify)java_method_free),
        .nmethods = identity_table_new(compiled_free),
        .stub_names = identity_table_new(g_free),
        .first_uses = identity_table_new(NULL),
        .routines = g_array_new(false, false, sizeof(struct stub_routine)),
    };
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    g_hash_table_unref(catalog->methods);
    g_hash_table_unref(catalog->nmethods);
    g_hash_table_unref(catalog->stub_names);
    g_hash_table_unref(catalog->first_uses);
    g_array_unref(catalog->routines);
    g_free(catalog);
}

void catalog_trim(struct catalog *catalog)
{
    if (catalog->bytes > MAX_BYTES)
        catalog_forget(catalog);
}

void catalog_forget(struct catalog *catalog)
{
    g_hash_table_remove_all(catalog->first_uses);
    g_hash_table_remove_all(catalog->methods);
    g_hash_table_remove_all(catalog->nmethods);
    g_hash_table_remove_all(catalog->stub_names);
    catalog->bytes = 0;
}

size_t catalog_bytes(const struct catalog *catalog)
{
    return catalog->bytes;
}

void catalog_note_use(struct catalog *catalog, uint64_t address, uint32_t cookie, uint64_t time_ns)
{
    struct identity identity = {address, cookie};

    if (!catalog_was_used(catalog, address, cookie, time_ns))
        remember(catalog, catalog->first_uses, identity, GSIZE_TO_POINTER(time_ns), 0);
}

bool catalog_was_used(const struct catalog *catalog, uint64_t address, uint32_t cookie,
                      uint64_t time_ns)
{
    void *first_ns = g_hash_table_lookup(catalog->first_uses, &(struct identity){address, cookie});

    return first_ns && GPOINTER_TO_SIZE(first_ns) <= time_ns;
}

const struct java_method *catalog_method(struct catalog *catalog, uint64_t address,
                                         uint32_t fingerprint)
{
    struct identity identity = {address,
                                fingerprint ?: java_method_fingerprint(catalog->jvm, address)};
    struct java_method *method = g_hash_table_lookup(catalog->methods, &identity);

    if (!method && identity.cookie) {
        method = java_method_read(catalog->jvm, address, identity.cookie);
        if (method)
            remember(catalog, catalog->methods, identity, method, java_method_bytes(method));
    }
    return method;
}

const struct nmethod *catalog_nmethod(struct catalog *catalog, uint64_t address,
                                      uint32_t compile_id)
{
    struct identity identity = {address, compile_id};
    struct compiled *compiled = g_hash_table_lookup(catalog->nmethods, &identity);
    struct nmethod nmethod;

    if (!compiled && nmethod_read(catalog->jvm, address, compile_id, &nmethod)) {
        compiled = g_new(struct compiled, 1);
        *compiled = (struct compiled){nmethod, g_hash_table_new(NULL, NULL)};
        remember(catalog, catalog->nmethods, identity, compiled,
                 ENTRY_BYTES + nmethod.table.sites->len * sizeof(struct code_site) +
                     nmethod.table.scopes->len * sizeof(struct code_scope) +
                     (nmethod.slow_paths ? nmethod.slow_paths->len : 0) *
                         sizeof(struct allocation_paths));
    }
    return compiled ? &compiled->nmethod : NULL;
}

const struct java_method *catalog_nmethod_method(struct catalog *catalog,
                                                 const struct nmethod *nmethod, uint32_t index)
{
    GHashTable *methods = ((const struct compiled *)nmethod)->methods;
    const struct java_method *method = g_hash_table_lookup(methods, GUINT_TO_POINTER(index));

    if (method)
        return method;
    method = catalog_method(catalog, nmethod_method(catalog->jvm, nmethod, index), 0);
    if (!method || !nmethod_is_alive(catalog->jvm, nmethod))
        return NULL;
    g_hash_table_insert(methods, GUINT_TO_POINTER(index), (void *)method);
    catalog->bytes += 4 * sizeof(void *);
    return method;
}

static int compare_routines(const void *a, const void *b)
{
    uint64_t first = ((const struct stub_routine *)a)->start;
    uint64_t second = ((const struct stub_routine *)b)->start;

    return (first > second) - (first < second);
}

/* A StubCodeDesc is not in VMStructs. Its words are: next, group, name, in JDK 8 a small index,
 * then start and end. Some are added long after the JVM has started. */
const GArray *catalog_stub_routines(struct catalog *catalog)
{
    const struct jvm *jvm = catalog->jvm;
    uint64_t next = jvm_pointer(jvm, jvm->stub_list, 0);
    size_t start_word = jvm->at.code_heaps == JVM_ABSENT ? 4 : 3;
    uint64_t words[6];

    if (next == catalog->newest_routine)
        return catalog->routines;
    catalog->newest_routine = next;
    g_array_set_size(catalog->routines, 0);
    for (int i = 0; i < MAX_STUB_ROUTINES && next; i++, next = words[0]) {
        if (process_memory_read(jvm->memory, next, words, sizeof(words)))
            break;

        struct stub_routine routine = {words[start_word], words[start_word + 1]};

        if (jvm->layout.code_start <= routine.start && routine.start < routine.end &&
            routine.end <= jvm->layout.code_end &&
            !process_memory_read_string(jvm->memory, words[2], routine.name, sizeof(routine.name)))
            g_array_append_val(catalog->routines, routine);
    }
    g_array_sort(catalog->routines, compare_routines);
    return catalog->routines;
}

static char *read_stub_name(struct catalog *catalog, uint64_t blob_name, uint64_t pc)
{
    const GArray *routines = catalog_stub_routines(catalog);
    char name[128];

    for (guint i = 0; i < routines->len; i++) {
        const struct stub_routine *routine = &g_array_index(routines, struct stub_routine, i);

        if (routine->start <= pc && pc < routine->end)
            return g_utf8_make_valid(routine->name, -1);
    }
    if (pc + 1 == catalog->jvm->layout.call_stub_return)
        return g_strdup("call_stub");
    if (process_memory_read_string(catalog->jvm->memory, blob_name, name, sizeof(name)))
        return NULL;
    return g_utf8_make_valid(name, -1);
}

const char *catalog_stub_name(struct catalog *catalog, uint64_t blob_name, uint64_t pc)
{
    struct identity identity = {pc, blob_name};
    char *name = g_hash_table_lookup(catalog->stub_names, &identity);

    if (!name) {
        name = read_stub_name(catalog, blob_name, pc);
        if (name)
            remember(catalog, catalog->stub_names, identity, name, strlen(name));
    }
    return name;
}
