// `node mcp_client.js PREFIX ERA CALLS COMMAND…` starts a server with the official SDK's client, makes
// the calls, and prints what it got as JSON. ERA is "legacy" or "auto"; CALLS is [[tool, arguments], …].

import { createRequire } from 'node:module';

const [prefix, era, calls, command, ...args] = process.argv.slice(2);
const require = createRequire(`${prefix}/`);
const { Client } = require('@modelcontextprotocol/client');
const { StdioClientTransport } = require('@modelcontextprotocol/client/stdio');

const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode: era } });
/** @type {string[]} */
const faults = [];
client.onerror = (/** @type {Error} */ error) => faults.push(error.message);
await client.connect(new StdioClientTransport({ command, args }));

const { tools } = await client.listTools();
/** @type {[string, object][]} */
const asked = JSON.parse(calls);
const results = await Promise.all(
  asked.map(([name, values]) => client.callTool({ name, arguments: values }).catch(({ code }) => ({ code }))),
);
const revision = client.getNegotiatedProtocolVersion();
console.log(JSON.stringify({ revision, server: client.getServerVersion(), tools, results, faults }));
await client.close();
