/* `branches DEPTH MILLISECONDS` spins at the ends of call paths whose last ten steps are random, so
 * that nearly every sample has a stack of its own. */
/* flags: -fno-ipa-icf */
#include "spinner.h"

typedef void branch(long depth);
static branch north, east, south, west;

static inline __attribute__((always_inline)) void go_on(long depth)
{
    static branch *const branches[] = {north, east, south, west};

    if (depth > 0)
        branches[depth > 10 ? 0 : random() % 4](depth - 1);
    else
        for (int i = 0; i < 50000; i++)
            __asm__ volatile("");
}

#define BRANCH(name)                                                                               \
    static KEPT_APART void name(long depth)                                                        \
    {                                                                                              \
        go_on(depth);                                                                              \
    }

BRANCH(north)
BRANCH(east)
BRANCH(south)
BRANCH(west)

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    while (spinner_cpu_ms() < strtol(argv[2], NULL, 10))
        go_on(strtol(argv[1], NULL, 10));
    return EXIT_SUCCESS;
}
