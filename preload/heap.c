/* libpilotlight-heap.so: samples a program's allocations by bytes, and fires the probes
 * otel_memory:alloc(address, size, weight) and otel_memory:free(address) for those blocks alone.
 *
 * It allocates nothing itself, and passes each call on to the next allocator in the lookup order.
 * It takes no lock, so it is safe across fork and in any thread. It names no symbol version, so one
 * build loads under any glibc, and under musl. */
#include <dlfcn.h>
#include <errno.h>

#include "preload/blocks.h"
#include "preload/probe.h"

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

enum {
    UNIT_BITS = 19,
    UNIT_BYTES = 1 << UNIT_BITS,
    EARLY_BYTES = 4096,
    EARLY_ALIGNMENT = 16
};

void abort(void) __attribute__((noreturn));

/* A thread's allocations are laid end to end in units, and one random point is picked in each. A
 * block with a point in it stands for one unit. A block of a unit or more stands for itself. */
static THREAD_LOCAL struct {
    size_t left_bytes; /* up to the next point; 0 in a new thread */
    size_t point;      /* where in its unit that lies */
    size_t large_blocks;
    uint64_t random;
    bool is_looking_up;
} thread;

static size_t random_point(void)
{
    thread.random = thread.random * 6364136223846793005U + 1442695040888963407U;
    return thread.random >> (64 - UNIT_BITS);
}

static size_t weigh(const void *block, size_t size)
{
    size_t weight = 0;

    if (size >= UNIT_BYTES) {
        thread.large_blocks++;
        return size;
    }
    if (!thread.left_bytes) {
        thread.random = ((uintptr_t)&thread ^ (uintptr_t)block << 17) * 0x9e3779b97f4a7c15U;
        thread.point = random_point();
        thread.left_bytes = thread.point + 1;
    }
    while (size >= thread.left_bytes) {
        size_t next_point = random_point();

        thread.left_bytes += UNIT_BYTES - thread.point + next_point;
        thread.point = next_point;
        weight += UNIT_BYTES;
    }
    thread.left_bytes -= size;
    return weight;
}

/* A block that finds no room in the table is reported with no address, so that it is counted. */
__attribute__((noinline)) static void *sample(void *block, size_t size)
{
    size_t weight = block ? weigh(block, size) : 0;

    if (weight)
        PROBE(alloc, "8@%0 8@%1 8@%2", "r"(blocks_add(block) ? block : NULL), "r"(size),
              "r"(weight));
    return block;
}

__attribute__((noinline)) static void forget_sampled(void *block)
{
    if (blocks_remove(block))
        PROBE(free, "8@%0", "r"(block));
}

/* Call it before the block is freed: afterwards another thread may have its address. */
static inline void forget(void *block)
{
    if (RARELY(blocks_may_have(block)))
        forget_sampled(block);
}

static inline bool passes_unsampled(size_t size)
{
    if (RARELY(size >= thread.left_bytes || size >= UNIT_BYTES))
        return false;
    thread.left_bytes -= size;
    return true;
}

/* Changes whenever this thread's allocation is counted. */
static inline size_t progress(void)
{
    return thread.left_bytes + thread.large_blocks;
}

/* One allocating function may call another, as `new` calls malloc. Only the innermost counts. */
static inline void *count_once(size_t progress_before, void *block, size_t size)
{
    return progress() != progress_before || passes_unsampled(size) ? block : sample(block, size);
}

/* ---- The next allocator ---- */

/* Before glibc 2.34, dlsym() itself allocates. It gets this memory, which is never freed. */
static _Alignas(EARLY_ALIGNMENT) char early[EARLY_BYTES];
static size_t early_used;

static void *allocate_early(size_t size)
{
    size_t rounded = (size + EARLY_ALIGNMENT) & -(size_t)EARLY_ALIGNMENT;
    size_t start = __atomic_fetch_add(&early_used, rounded, __ATOMIC_RELAXED);

    if (size >= EARLY_BYTES || start + rounded > EARLY_BYTES)
        return NULL;
    blocks_flag(early + start);
    return early + start;
}

static inline bool is_early(const void *block)
{
    return (uintptr_t)block - (uintptr_t)early < EARLY_BYTES;
}

struct next_function {
    void *found;
    const char *symbol;
    void *otherwise;
};

/* The linker gathers them all between these. */
extern struct next_function first_next[] __asm__("__start_next_functions")
    __attribute__((visibility("hidden")));
extern struct next_function end_of_next[] __asm__("__stop_next_functions")
    __attribute__((visibility("hidden")));

__attribute__((noinline)) static void *look_up(struct next_function *next)
{
    if (thread.is_looking_up)
        return next->otherwise;
    thread.is_looking_up = true;

    void *found = dlsym(RTLD_NEXT, next->symbol);

    if (!found)
        dlerror(); /* or the program would take our failure for its own */
    thread.is_looking_up = false;
    __atomic_store_n(&next->found, found ?: next->otherwise, __ATOMIC_RELAXED);
    return found ?: next->otherwise;
}

/* The next definition of `symbol`, with the type of `function`; or `otherwise` if there is none.
 * Only a call that comes before our constructor has to look it up. */
#define NEXT_OR(function, symbol, otherwise)                                                       \
    ({                                                                                             \
        static struct next_function next __attribute__((section("next_functions"), used,           \
                                                        aligned(8))) = {NULL, symbol, otherwise};  \
        (typeof(&(function)))(__atomic_load_n(&next.found, __ATOMIC_RELAXED) ?: look_up(&next));   \
    })
#define NEXT(function) NEXT_OR(function, #function, fail)

static void *fail(void)
{
    return NULL;
}

static void *calloc_early(size_t count, size_t size)
{
    return allocate_early(count * size);
}

/* ---- C ---- */

EXPORT void free(void *block);

EXPORT void *malloc(size_t size)
{
    void *(*allocate)(size_t) = NEXT_OR(malloc, "malloc", allocate_early);

    return passes_unsampled(size) ? allocate(size) : sample(allocate(size), size);
}

static inline void pass_to_free(void *block)
{
    NEXT(free)(block);
}

__attribute__((noinline)) static void free_flagged(void *block)
{
    if (is_early(block))
        return;
    forget_sampled(block);
    pass_to_free(block);
}

EXPORT void free(void *block)
{
    if (RARELY(blocks_may_have(block)))
        free_flagged(block);
    else
        pass_to_free(block);
}

EXPORT void *calloc(size_t count, size_t size)
{
    size_t before = progress();

    return count_once(before, NEXT_OR(calloc, "calloc", calloc_early)(count, size), count * size);
}

static void *move_early(const volatile char *block, size_t size)
{
    char *moved = malloc(size);

    for (size_t i = 0; moved && i < size && block + i < early + EARLY_BYTES; i++)
        moved[i] = block[i];
    return moved;
}

/* The whole block belongs to whoever resized it last. */
EXPORT void *realloc(void *block, size_t size)
{
    size_t before = progress();

    if (RARELY(is_early(block)))
        return move_early(block, size);
    forget(block);
    return count_once(before, NEXT(realloc)(block, size), size);
}

/* glibc's own may call its realloc directly, with a block of another allocator. */
EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    size_t bytes;

    if (!__builtin_mul_overflow(count, size, &bytes))
        return realloc(block, bytes);
    errno = ENOMEM;
    return NULL;
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    size_t before = progress();
    int result = NEXT(posix_memalign)(block, alignment, size);

    if (result == 0)
        count_once(before, *block, size);
    return result;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    size_t before = progress();

    return count_once(before, NEXT(aligned_alloc)(alignment, size), size);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    size_t before = progress();

    return count_once(before, NEXT(memalign)(alignment, size), size);
}

EXPORT void *valloc(size_t size)
{
    size_t before = progress();

    return count_once(before, NEXT(valloc)(size), size);
}

/* ---- C++, and other ways to free ----
 *
 * jemalloc's and tcmalloc's `new` and `delete` do not call malloc and free. All overloads take at
 * most three arguments in registers, so one signature passes any of them on. */

#define DEALLOCATOR(name, symbol)                                                                  \
    EXPORT void name(void *block, size_t second, size_t third) __asm__(symbol);                    \
    void name(void *block, size_t second, size_t third)                                            \
    {                                                                                              \
        forget(block);                                                                             \
        NEXT_OR(name, symbol, free)(block, second, third);                                         \
    }

/* What a library that is loaded already, or one that it needs, defines; but never our own. */
static void *find_in(const char *path, const char *symbol)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    void *found = library ? dlsym(library, symbol) : NULL;
    Dl_info theirs;
    Dl_info ours;

    if (library)
        dlclose(library);
    return found && dladdr(found, &theirs) && dladdr(early, &ours) &&
                   theirs.dli_fbase != ours.dli_fbase
               ? found
               : NULL;
}

/* A C program that loads a C++ plug-in has no `new` in the lookup order. Then malloc serves, and
 * the plug-in's C++ library, which may be linked into it, is asked only when that fails, so that it
 * throws. Its `new[]` would only call our `new`. */
__attribute__((noinline)) static void *new_after_failure(const void *caller, bool is_aligned,
                                                         size_t size, size_t alignment)
{
    const char *symbol = is_aligned ? "_ZnwmSt11align_val_t" : "_Znwm";
    Dl_info plugin;
    void *(*allocate)(size_t, size_t) =
        dladdr(caller, &plugin) ? find_in(plugin.dli_fname, symbol) : NULL;

    allocate = allocate ?: find_in("libstdc++.so.6", symbol) ?: find_in("libc++.so.1", symbol);
    if (!allocate)
        abort();
    return allocate(size, alignment);
}

#define OPERATOR_NEW(name, symbol, is_aligned, may_fail)                                           \
    static void *name##_by_malloc(size_t size, size_t second, size_t third)                        \
    {                                                                                              \
        return (is_aligned) ? memalign(second, size ?: 1) : malloc(size ?: 1);                     \
    }                                                                                              \
    EXPORT void *name(size_t size, size_t second, size_t third) __asm__(symbol);                   \
    void *name(size_t size, size_t second, size_t third)                                           \
    {                                                                                              \
        size_t before = progress();                                                                \
        void *block = NEXT_OR(name, symbol, name##_by_malloc)(size, second, third);                \
                                                                                                   \
        if (RARELY(!block && !(may_fail)))                                                         \
            block = new_after_failure(__builtin_return_address(0), is_aligned, size, second);      \
        return count_once(before, block, size);                                                    \
    }

#define OPERATORS(name, new, delete)                                                               \
    OPERATOR_NEW(new_##name, new, false, false)                                                    \
    OPERATOR_NEW(new_nothrow_##name, new "RKSt9nothrow_t", false, true)                            \
    OPERATOR_NEW(new_aligned_##name, new "St11align_val_t", true, false)                           \
    OPERATOR_NEW(new_aligned_nothrow_##name, new "St11align_val_tRKSt9nothrow_t", true, true)      \
    DEALLOCATOR(delete_##name, delete)                                                             \
    DEALLOCATOR(delete_sized_##name, delete "m")                                                   \
    DEALLOCATOR(delete_nothrow_##name, delete "RKSt9nothrow_t")                                    \
    DEALLOCATOR(delete_aligned_##name, delete "St11align_val_t")                                   \
    DEALLOCATOR(delete_sized_aligned_##name, delete "mSt11align_val_t")                            \
    DEALLOCATOR(delete_aligned_nothrow_##name, delete "St11align_val_tRKSt9nothrow_t")

OPERATORS(object, "_Znwm", "_ZdlPv")
OPERATORS(array, "_Znam", "_ZdaPv")
DEALLOCATOR(free_with_size, "free_sized")
DEALLOCATOR(free_with_alignment, "free_aligned_sized")
DEALLOCATOR(jemalloc_free, "dallocx")
DEALLOCATOR(jemalloc_free_with_size, "sdallocx")

/* dlsym() takes the loader's lock and clears dlerror(), so all are found before the program runs.
 * A look-up may free the text of an earlier error, so `free` is found before any other. */
__attribute__((constructor)) static void find_allocator(void)
{
    void *volatile block = NULL;

    free(block);
    block = malloc(1);
    free(block);
    block = calloc(1, 1);
    free(block);
    for (struct next_function *next = first_next; next < end_of_next; next++)
        if (!__atomic_load_n(&next->found, __ATOMIC_RELAXED))
            look_up(next);
}
