// JavaScript whose profiles are known: `node node_shapes.mjs SHAPE`.
import { pbkdf2Sync } from "node:crypto";
import { readFileSync, writeSync } from "node:fs";
import { Worker, isMainThread } from "node:worker_threads";

let unit = 10_000;
let sink = 0;

/** @param {number} rounds */
function spin(rounds) {
  let total = sink;
  for (let i = 0; i < rounds; i++) total = (Math.imul(total, 31) + i) | 0;
  sink = total;
}

class Shop {
  sixty() {
    spin(6 * unit);
  }
}

const thirty = () => spin(3 * unit);

function zehn_größe_十() {
  spin(unit);
}

/** @param {Shop} shop */
function round(shop) {
  shop.sixty();
  thirty();
  zehn_größe_十();
  unit = 6_000 + (sink >>> 19); // Rounds of one length can fall into step with the sampling.
}

function split() {
  for (const shop = new Shop(); ; ) round(shop);
}

/** @param {number} depth @returns {number} */
function descend(depth) {
  if (depth > 0) return descend(depth - 1) + 1;
  spin(1_000_000);
  return 0;
}

function deep() {
  for (;;) descend(500);
}

function matching() {
  if (/(a|b)*c$/.test("ab".repeat(400))) sink++;
}

function hashing() {
  pbkdf2Sync("a", "b", 2000, 32, "sha256");
}

function sorting() {
  [3, 1, 2].sort(function compare(a, b) {
    spin(200_000);
    return a - b;
  });
}

function mixed() {
  if (isMainThread) new Worker(new URL(import.meta.url), { argv: ["deep"] });
  setInterval(function tick() {
    matching();
    hashing();
    sorting();
  }, 1);
}

// Functions are made, optimized and collected, so that their addresses are used again. Each one is
// called only by the caller with its own number.
function churn() {
  for (let n = 0; ; n++) {
    const loop = "let t = 0; for (let i = 0; i < 20000; i++) t = (t * 31 + i) | 0; return t;";
    const source = `function leaf${n}() { ${loop} }
      return function caller${n}() { let t = 0; for (let i = 0; i < 150; i++) t += leaf${n}(); return t; }`;
    sink += new Function(source)()();
    if (n % 20 === 0) globalThis.gc();
  }
}

function progress() {
  spin(100_000);
}

function upload() {
  const module = new WebAssembly.Module(readFileSync(process.argv[3]));
  const { exports } = new WebAssembly.Instance(module, { env: { progress } });
  for (;;) exports.transcode();
}

function brief() {
  for (const end = process.cpuUsage().user + 250_000; process.cpuUsage().user < end; ) spin(100_000);
}

function blocked() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

if (isMainThread) writeSync(1, "ready\n");
({ split, deep, mixed, churn, upload, brief, blocked })[process.argv[2]]();
