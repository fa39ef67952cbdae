/* Serves as many requests as its argument says. A deploy sets PRICE_PASSES to 2. */
#include <stdio.h>
#include <stdlib.h>

enum {
    PRICE_PASSES = 1
};

static unsigned parseOrders(unsigned seed)
{
    for (unsigned i = 0; i < 200000; i++)
        seed = seed * 31 + (seed >> 7) + i;
    return seed;
}

static unsigned priceCart(unsigned seed)
{
    for (unsigned i = 0; i < 100000 * PRICE_PASSES; i++)
        seed = seed * 33 + (seed >> 5) + i;
    return seed;
}

static unsigned renderPage(unsigned seed)
{
    for (unsigned i = 0; i < 150000; i++)
        seed = seed * 17 + (seed >> 3) + i;
    return seed;
}

int main(int count, char **arguments)
{
    unsigned seed = count;

    for (long left = strtol(arguments[1], NULL, 10); left > 0; left--)
        seed = renderPage(priceCart(parseOrders(seed)));
    printf("%u\n", seed);
    return 0;
}
