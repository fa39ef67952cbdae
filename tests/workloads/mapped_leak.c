/* Leaks mapped memory, beside a small ring of blocks that does not grow. */
/* flags: -fno-builtin */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    RING_BLOCKS = 100,
    BLOCK_BYTES = 12000,
    MAPPED_BYTES = 1 << 18,
    ROUNDS = 2000
};

static void *ring[RING_BLOCKS];

__attribute__((noinline)) static void fill_ring(void **slot)
{
    free(*slot);
    *slot = memset(malloc(BLOCK_BYTES), 1, BLOCK_BYTES);
}

int main(void)
{
    setlinebuf(stdout);
    puts("ready");
    for (int round = 0; round < ROUNDS; round++) {
        fill_ring(&ring[round % RING_BLOCKS]);
        memset(mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
               1, MAPPED_BYTES);
        usleep(50000);
    }
    return 0;
}
