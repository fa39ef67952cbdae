/* Touches fresh memory. usage: grow MIB small|huge. It waits for a line of input, prints how many
 * MiB it got in huge pages, and exits. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    PAGE_BYTES = 4096,
    HUGE_BYTES = 2 << 20
};

__attribute__((noinline)) static void touch_pages(volatile char *memory, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += PAGE_BYTES)
        memory[at] = 1;
}

static long huge_mib(void)
{
    FILE *sums = fopen("/proc/self/smaps_rollup", "r");
    char line[128];

    while (sums && fgets(line, sizeof(line), sums)) {
        if (!strncmp(line, "AnonHugePages:", 14))
            return atol(line + 14) / 1024;
    }
    return 0;
}

int main(int argc, char **argv)
{
    size_t bytes = (size_t)atol(argv[1]) << 20;
    char *memory = aligned_alloc(HUGE_BYTES, bytes);

    madvise(memory, bytes, strcmp(argv[2], "huge") ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    getchar();
    touch_pages(memory, bytes);
    printf("%ld\n", huge_mib());
    return 0;
}
