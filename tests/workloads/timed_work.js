// Does a fixed amount of work some calls deep, and prints the seconds and CPU seconds that it took.

function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

function request(id) {
  const order = {
    id,
    lines: Array.from({ length: 200 }, (_, line) => ({ line, price: line / 3 })),
  };
  return JSON.parse(JSON.stringify(order)).lines.length + fibonacci(22);
}

const started = performance.now();
const usage = process.cpuUsage();
for (let id = 0; id < 3000; id++) request(id);
const { user, system } = process.cpuUsage(usage);
console.log('worked', (performance.now() - started) / 1e3, (user + system) / 1e6);
