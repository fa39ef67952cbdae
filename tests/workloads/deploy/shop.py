# Serves as many requests as its argument says. A deploy sets PRICE_PASSES to 2.
import sys

PRICE_PASSES = 1


def parseOrders(seed: int) -> int:
    for i in range(4000):
        seed = (seed * 31 + i) & 0xFFFFF
    return seed


def priceCart(seed: int) -> int:
    for i in range(2000 * PRICE_PASSES):
        seed = (seed * 33 + i) & 0xFFFFF
    return seed


def renderPage(seed: int) -> int:
    for i in range(3000):
        seed = (seed * 17 + i) & 0xFFFFF
    return seed


state = 1
for _ in range(int(sys.argv[1])):
    state = renderPage(priceCart(parseOrders(state)))
print(state)
