/* Leaks beside a busier function that frees what it takes, and whose blocks the leak reuses.
 *
 * usage: leak [MOST_BLOCKS]. For each number on its input it does that many rounds, then prints the
 * bytes that it holds. With MOST_BLOCKS it is a cache, which drops its oldest block when full. */
/* flags: -fno-builtin */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_BYTES = 60000,
    MAX_BLOCKS = 100000
};

static void *kept[MAX_BLOCKS];

__attribute__((noinline)) static void render_page(void)
{
    for (int i = 0; i < 2; i++)
        free(memset(malloc(BLOCK_BYTES), 1, BLOCK_BYTES));
}

__attribute__((noinline)) static void remember_session(void **slot)
{
    void *oldest = *slot;

    *slot = memset(malloc(BLOCK_BYTES), 2, BLOCK_BYTES);
    free(oldest);
}

int main(int argc, char **argv)
{
    long most = argc > 1 ? atol(argv[1]) : MAX_BLOCKS;
    long done = 0;

    setlinebuf(stdout);
    puts("ready");
    for (char line[32]; fgets(line, sizeof(line), stdin);) {
        for (long rounds = atol(line); rounds > 0; rounds--) {
            render_page();
            remember_session(&kept[done++ % most]);
        }
        printf("%ld\n", (done < most ? done : most) * BLOCK_BYTES);
    }
    return 0;
}
