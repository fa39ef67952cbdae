// An event loop that is held up on the CPU or by a call that blocks, or only kept busy.

const cell = new Int32Array(new SharedArrayBuffer(4));

function spin(milliseconds) {
  const end = performance.now() + milliseconds;
  let turns = 0;
  while (performance.now() < end) turns++;
  return turns;
}

function renderReport() {
  const end = performance.now() + 400;
  let value = 0;
  while (performance.now() < end) for (let i = 0; i < 1e5; i++) value ^= i * value + 1;
  return value;
}

function readSynchronously() {
  Atomics.wait(cell, 0, 0, 400);
}

function hold(work) {
  const began = Date.now();
  work();
  console.log(`${began / 1000} ${Date.now() / 1000}`);
  setTimeout(hold, 100, work);
}

function handleRequest() {
  spin(0.05);
  setImmediate(handleRequest);
}

function step(left = 100) {
  spin(2);
  if (left) setImmediate(step, left - 1);
  else setTimeout(step, 300);
}

const work = { renderReport, readSynchronously }[process.argv[2]];
console.log('ready');
if (work) setTimeout(hold, 0, work);
else if (process.argv[2] === 'step') step();
else handleRequest();
