// To be minified. Five functions, defined in different ways, do the same work.
import { writeSync } from "node:fs";

const ROUNDS = 100_000;
let sink = 0;

function priceCart() {
  for (let i = 0; i < ROUNDS; i++) sink = (sink * 31 + i) | 0;
}

/** @param {number} rate */
const addTax = (rate) => {
  for (let i = 0; i < ROUNDS; i++) sink = (sink * 31 + rate) | 0;
};

const round = function () {
  for (let i = 0; i < ROUNDS; i++) sink = (sink * 31 + i) | 0;
};

/** @type {((rate: number) => void)[]} */
const steps = [priceCart, addTax, round];
steps.push(() => {
  for (let i = 0; i < ROUNDS; i++) sink = (sink * 31 + i) | 0;
});
steps.push(function () {
  for (let i = 0; i < ROUNDS; i++) sink = (sink * 31 + i) | 0;
});

function serve() {
  for (;;) for (const step of steps) step(7);
}

writeSync(1, "ready\n");
serve();
