// Serves as many requests as its argument says. A deploy sets PRICE_PASSES to 2.
const PRICE_PASSES = 1;

function priceCart(seed) {
  for (let i = 0; i < 100000 * PRICE_PASSES; i++) seed = (Math.imul(seed, 33) + (seed >>> 5) + i) | 0;
  return seed;
}

const steps = [
  (seed) => {
    for (let i = 0; i < 200000; i++) seed = (Math.imul(seed, 31) + (seed >>> 7) + i) | 0;
    return seed;
  },
  priceCart,
  (seed) => {
    for (let i = 0; i < 150000; i++) seed = (Math.imul(seed, 17) + (seed >>> 3) + i) | 0;
    return seed;
  },
];

let state = 1;
for (let left = Number(process.argv[2]); left > 0; left--) for (const step of steps) state = step(state);
console.log(state);
