/* Caches the names of Java threads. It lists the threads when an unknown one is sampled, and reads
 * a name again once it is a second old. */
#include "runtime/hotspot/threads.h"

#include "base/clock.h"
#include "runtime/hotspot/objects.h"
#include "runtime/hotspot/streams.h"

enum {
    MAX_THREADS = 1 << 16
};

#define NAME_LIFETIME_NS NS_PER_SECOND
#define KEEP_EXITED_NS (10 * NS_PER_SECOND) /* its last samples may still be on their way */
#define LISTING_PAUSE_NS_PER_THREAD (200 * NS_PER_US) /* about 100 times what listing one costs */

struct known_thread {
    uint64_t address; /* 0 if it is not a Java thread */
    char *name;
    int64_t listed_ns;
    int64_t expires_ns;
};

struct thread_names {
    const struct jvm *jvm;
    struct java_offsets offsets;
    GHashTable *threads; /* by ID */
    int64_t listed_ns;
    guint visit_count; /* in the last listing; a list that loops has more visits than threads */
};

void java_threads_visit(const struct jvm *jvm, void (*visit)(uint64_t thread, void *data),
                        void *data)
{
    const struct jvm_fields *at = &jvm->at;
    uint64_t thread = jvm_pointer(jvm, at->first_thread, 0);

    for (int i = 0; thread && i < MAX_THREADS; i++) {
        visit(thread, data);
        thread = jvm_pointer(jvm, thread, at->thread_next);
    }

    uint64_t list = at->first_thread == JVM_ABSENT ? jvm_pointer(jvm, at->thread_list, 0) : 0;
    uint64_t count = jvm_read(jvm, list, at->thread_list_length, 4);
    uint64_t array = jvm_pointer(jvm, list, at->thread_list_threads);
    g_autoptr(GBytes) copy = jvm_copy(jvm, array, array + MIN(count, MAX_THREADS) * sizeof(thread));

    for (struct cursor cursor = stream_over(copy); cursor_remaining(&cursor);)
        visit(cursor_u64(&cursor), data);
}

pid_t java_thread_id(const struct jvm *jvm, uint64_t thread)
{
    return jvm_read(jvm, jvm_pointer(jvm, thread, jvm->at.thread_os_thread), jvm->at.os_thread_id,
                    4);
}

static void known_thread_free(void *data)
{
    struct known_thread *known = data;

    g_free(known->name);
    g_free(known);
}

struct thread_names *thread_names_new(const struct jvm *jvm)
{
    struct thread_names *names = g_new(struct thread_names, 1);

    *names = (struct thread_names){
        .jvm = jvm,
        .offsets = java_offsets_find(jvm),
        .threads = g_hash_table_new_full(NULL, NULL, NULL, known_thread_free),
    };
    return names;
}

void thread_names_free(struct thread_names *names)
{
    g_hash_table_unref(names->threads);
    g_free(names);
}

/* Returns NULL if the table is full. */
static struct known_thread *find_or_add(struct thread_names *names, pid_t tid)
{
    struct known_thread *known = g_hash_table_lookup(names->threads, GINT_TO_POINTER(tid));

    if (!known && g_hash_table_size(names->threads) < MAX_THREADS) {
        known = g_new0(struct known_thread, 1);
        known->listed_ns = names->listed_ns;
        g_hash_table_insert(names->threads, GINT_TO_POINTER(tid), known);
    }
    return known;
}

static void note_thread(uint64_t thread, void *data)
{
    struct thread_names *names = data;
    struct known_thread *known = find_or_add(names, java_thread_id(names->jvm, thread));

    names->visit_count++;
    if (!known)
        return;
    if (known->address != thread)
        known->expires_ns = 0;
    known->address = thread;
    known->listed_ns = names->listed_ns;
}

static gboolean has_long_exited(void *tid, void *value, void *data)
{
    const struct known_thread *known = value;
    const struct thread_names *names = data;

    return names->listed_ns - MAX(known->listed_ns, known->expires_ns) > KEEP_EXITED_NS;
}

/* Listing is rate-limited. Returns false, and does nothing, if the last listing is too recent. */
static bool list_threads(struct thread_names *names, int64_t now_ns)
{
    guint count = MAX(names->visit_count, g_hash_table_size(names->threads));

    if (now_ns - names->listed_ns < count * LISTING_PAUSE_NS_PER_THREAD)
        return false;
    names->visit_count = 0;
    names->listed_ns = now_ns;
    java_threads_visit(names->jvm, note_thread, names);
    g_hash_table_foreach_remove(names->threads, has_long_exited, names);
    return true;
}

static bool is_current(const struct thread_names *names, const struct known_thread *known,
                       pid_t tid)
{
    return known && java_thread_id(names->jvm, known->address) == tid;
}

const char *thread_names_find(struct thread_names *names, pid_t tid, int64_t now_ns)
{
    struct known_thread *known = g_hash_table_lookup(names->threads, GINT_TO_POINTER(tid));

    if (known && now_ns < known->expires_ns)
        return known->name;
    if (!is_current(names, known, tid) && !list_threads(names, now_ns))
        return known ? known->name : NULL;
    known = find_or_add(names, tid);
    if (!known)
        return NULL;
    known->expires_ns = now_ns + NAME_LIFETIME_NS;

    /* If the thread has exited, or the garbage collector is moving its name, keep the old name. */
    char *name = is_current(names, known, tid)
                     ? java_thread_read_name(names->jvm, &names->offsets, known->address)
                     : NULL;

    if (name) {
        g_free(known->name);
        known->name = name;
    }
    return known->name;
}

uint64_t thread_names_address(struct thread_names *names, pid_t tid, int64_t now_ns)
{
    thread_names_find(names, tid, now_ns);

    const struct known_thread *known = g_hash_table_lookup(names->threads, GINT_TO_POINTER(tid));

    return is_current(names, known, tid) ? known->address : 0;
}
