/* All threads are listed at once: soon after one appears, and otherwise seldom. */
#include "runtime/coreclr/threads.h"

#include "base/clock.h"
#include "runtime/common/peek.h"

#define SOON_NS NS_PER_SECOND
#define SELDOM_NS (30 * NS_PER_SECOND)

enum {
    MAX_THREADS = 4096,
    THREAD_NAME = 24, /* in a System.Threading.Thread */
    STRING_LENGTH = 8,
    STRING_TEXT = 12,
    /* A type's first flags: that it has elements, that it is no array, and their size. */
    STRING_TYPE_MASK = 0x8008ffff,
    STRING_TYPE = 0x80000002,
    KERNEL_NAME_CHARS = 15,
    MAX_NAME_CHARS = 128,
};

static char *read_name(const struct process_memory *memory, uint64_t handle)
{
    uint64_t string = peek_word(memory, peek_word(memory, handle) + THREAD_NAME);
    uint32_t length = peek_int(memory, string + STRING_LENGTH);
    gunichar2 text[MAX_NAME_CHARS];

    length = MIN(length, MAX_NAME_CHARS);
    if (length <= KERNEL_NAME_CHARS ||
        ((uint32_t)peek_int(memory, peek_word(memory, string) & ~7ULL) & STRING_TYPE_MASK) !=
            STRING_TYPE ||
        process_memory_read(memory, string + STRING_TEXT, text, length * sizeof(*text)))
        return NULL;
    return g_utf16_to_utf8(text, length, NULL, NULL, NULL);
}

static void list_threads(struct coreclr_reader *clr)
{
    const struct process_memory *memory = clr->reader.memory;
    uint64_t link = peek_word(memory, clr->thread_store) + clr->layout->store_threads;

    g_hash_table_remove_all(clr->thread_names);
    for (int i = 0; i < MAX_THREADS && (link = peek_word(memory, link)); i++) {
        uint64_t id = link + clr->layout->link_thread_id;

        g_hash_table_insert(clr->thread_names, GINT_TO_POINTER(peek_int(memory, id)),
                            read_name(memory, peek_word(memory, id + 8)));
    }
}

const char *coreclr_thread_name(void *state, pid_t namespace_tid)
{
    struct coreclr_reader *clr = state;
    void *key = GINT_TO_POINTER(namespace_tid);
    int64_t now_ns = clock_monotonic_ns();
    bool is_known = g_hash_table_contains(clr->thread_names, key);

    if (now_ns - clr->threads_read_ns > (is_known ? SELDOM_NS : SOON_NS)) {
        clr->threads_read_ns = now_ns;
        list_threads(clr);
        if (!g_hash_table_contains(clr->thread_names, key))
            g_hash_table_insert(clr->thread_names, key, NULL);
    }
    return g_hash_table_lookup(clr->thread_names, key);
}
