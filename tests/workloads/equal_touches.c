/* Five functions take turns at touching fresh pages, so that each has a fifth of the growth. They
 * touch 32 pages in a round, which is a batch of the kernel's count, or a half of one.
 *
 * It waits for a line of input, and exits when it has touched 1 GiB. */
/* flags: -fno-ipa-icf */
#include <stdio.h>
#include <sys/mman.h>

enum {
    PAGE_BYTES = 4096,
    PAGES = 1 << 18,
    ROUND_PAGES = 32
};

static volatile char *next;

#define TOUCHER(name)                                                                              \
    __attribute__((noinline)) static void name(int pages)                                          \
    {                                                                                              \
        for (int i = 0; i < pages; i++, next += PAGE_BYTES)                                        \
            *next = 1;                                                                             \
    }

TOUCHER(touch_0)
TOUCHER(touch_1)
TOUCHER(touch_2)
TOUCHER(touch_3)
TOUCHER(touch_4)

int main(void)
{
    void (*const touchers[])(int) = {touch_0, touch_1, touch_2, touch_3, touch_4};
    size_t bytes = (size_t)PAGES * PAGE_BYTES;

    next = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)next, bytes, MADV_NOHUGEPAGE);
    getchar();
    /* Each has 6 pages, and the two that are left go to each in turn. */
    for (int round = 0; round < PAGES / ROUND_PAGES; round++)
        for (int i = 0; i < 5; i++)
            touchers[i](i == round % 5 ? 8 : 6);
    return 0;
}
