// A shop with a route for each fault: shop.mjs PORT PEER

import { execFileSync } from 'node:child_process';
import { pbkdf2Sync } from 'node:crypto';
import { createServer, get } from 'node:http';

/** @returns {string} */
function listItems() {
  const items = Array.from({ length: 300 }, (_, i) => ({ name: `item ${i}`, price: (i * 7919) % 101 }));
  return JSON.stringify(items.sort((a, b) => a.price - b.price));
}

/** @returns {void} */
function hashPassword() {
  pbkdf2Sync('password', 'salt', 500000, 64, 'sha512');
}

/** @returns {void} */
function printLabel() {
  execFileSync('sleep', ['0.3']);
}

/** @returns {void} */
function validateEmail() {
  /^([a-z]+)+@shop$/.test(`${'a'.repeat(26)}!`);
}

/** @returns {Promise<void>} */
function checkStock() {
  return new Promise((resolve) => get(`${process.argv[3]}/400`, (answer) => answer.resume().on('end', resolve)));
}

/** @type {Record<string, () => void | Promise<void>>} */
const faults = { '/login': hashPassword, '/label': printLabel, '/signup': validateEmail, '/stock': checkStock };

createServer(async (request, response) => {
  await faults[request.url ?? '']?.();
  response.end(listItems());
}).listen(Number(process.argv[2]), '127.0.0.1');
