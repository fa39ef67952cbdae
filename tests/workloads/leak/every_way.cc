// Allocates in every way that the preload library must follow. Each function named keeps_… leaves
// 64 MiB live, and each named frees_… nothing. The blocks are large, so that each one is sampled.
// It is built as a program, and as a plug-in for a program that has no C++ library.
#include <cstdint>
#include <cstdlib>
#include <malloc.h>
#include <new>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

const size_t size = 1 << 20;
const int count = 64;

struct alignas(256) Wide {
    char bytes[size];
};

static void *use(void *block, uintptr_t alignment = 8)
{
    asm volatile("" : "+r"(block) : : "memory");
    if (!block || (uintptr_t)block % alignment)
        abort();
    return block;
}

static void *by_posix_memalign()
{
    void *block;
    return posix_memalign(&block, 4096, size) ? nullptr : block;
}

#define WAY(name, allocation, release)                                                             \
    extern "C" __attribute__((noinline)) void keeps_##name()                                       \
    {                                                                                              \
        for (int i = 0; i < count; i++)                                                            \
            allocation;                                                                            \
    }                                                                                              \
    extern "C" __attribute__((noinline)) void frees_##name()                                       \
    {                                                                                              \
        void *blocks[count];                                                                       \
        for (void *&block : blocks)                                                                \
            block = allocation;                                                                    \
        for (void *block : blocks)                                                                 \
            release;                                                                               \
    }

WAY(malloc, use(malloc(size)), free(block))
WAY(calloc, use(calloc(size / 8, 8)), free(block))
WAY(realloc, use(realloc(use(malloc(size / 2)), size)), free(realloc(block, 1)))
WAY(reallocarray, use(reallocarray(nullptr, size / 8, 8)), free(block))
WAY(aligned_alloc, use(aligned_alloc(4096, size), 4096), free(block))
WAY(posix_memalign, use(by_posix_memalign(), 4096), free(block))
WAY(memalign, use(memalign(4096, size), 4096), free(block))
WAY(new, use(new char[size]), delete[] (char *)block)
WAY(nothrow_new, use(new (std::nothrow) char[size]), delete[] (char *)block)
WAY(aligned_new, use(new Wide, 256), delete (Wide *)block)

extern "C" __attribute__((noinline)) void frees_elsewhere(std::vector<void *> *blocks)
{
    for (int i = 0; i < count; i++)
        blocks->push_back(use(malloc(size)));
}

static void churn()
{
    for (int i = 0; i < 200000; i++)
        delete[] (char *)use(new char[i % 500]);
}

// Forks while other threads allocate. A child that finds a lock taken would hang.
static void fork_among_threads()
{
    std::vector<void *> blocks;
    std::thread(frees_elsewhere, &blocks).join();
    std::thread first(churn), second(churn);
    for (int i = 0; i < 5; i++) {
        int status = 1;
        pid_t child = fork();
        if (child == 0) {
            churn();
            _exit(0);
        }
        if (waitpid(child, &status, 0) != child || status)
            abort();
    }
    for (void *block : blocks)
        free(block);
    first.join();
    second.join();
}

static void fail_to_allocate()
{
    volatile size_t too_much = SIZE_MAX / 4;
    if (new (std::nothrow) char[too_much])
        abort();
    try {
        use(new char[too_much]);
    } catch (const std::bad_alloc &) {
        return;
    }
    abort();
}

#define BOTH(name) keeps_##name(), frees_##name()

extern "C" int exercise()
{
    fork_among_threads();
    fail_to_allocate();
    BOTH(malloc), BOTH(calloc), BOTH(realloc), BOTH(reallocarray), BOTH(aligned_alloc);
    BOTH(posix_memalign), BOTH(memalign), BOTH(new), BOTH(nothrow_new), BOTH(aligned_new);
    return 0;
}

int main()
{
    return exercise();
}
