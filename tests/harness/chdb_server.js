// `node chdb_server.js PREFIX HOME PORT` puts chDB, the current ClickHouse engine as a library,
// behind as much of the server's HTTP interface as pilotlight uses.

import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';

const [prefix, home, port] = process.argv.slice(2);
const { Session } = createRequire(`${prefix}/`)('chdb');
const session = new Session(`${home}/data`, {
  connectionArgs: [`--config-file=${home}/config.xml`],
});

async function run(parameters, body) {
  session.query(`USE ${parameters.get('database') ?? 'default'}`);
  for (const [name, value] of parameters)
    if (!['database', 'password', 'wait_end_of_query'].includes(name))
      session.query(`SET ${name} = ${value}`);
  const insert = /^(INSERT .*) (FORMAT \w+)\n/.exec(body.toString('latin1'));
  if (insert) writeFileSync(`${home}/rows`, body.subarray(insert[0].length));
  const statement = insert ? `${insert[1]} FROM INFILE '${home}/rows' ${insert[2]}` : `${body}`;
  return (await session.queryAsync(statement, { format: 'TabSeparated' })).bytes();
}

// A session runs one statement at a time.
let turn = Promise.resolve();
createServer(async (request, response) => {
  const sent = await buffer(request);
  const body = request.headers['content-encoding'] === 'gzip' ? gunzipSync(sent) : sent;
  turn = turn
    .then(() => run(new URLSearchParams(request.url.split('?')[1]), body))
    .then(
      (answer) => response.end(answer),
      (error) => response.writeHead(500).end(error.message),
    );
}).listen(port, '127.0.0.1');
