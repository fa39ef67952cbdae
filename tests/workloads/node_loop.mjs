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
  work();
  setTimeout(hold, 100, work);
}

function handleRequest() {
  spin(0.05);
  setImmediate(handleRequest);
}

const work = { renderReport, readSynchronously }[process.argv[2]];
console.log('ready');
if (work) setTimeout(hold, 0, work);
else handleRequest();
