/** `npm run bench:traces`: two groups do the main benchmark's job at once, and one of them is traced. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { parseArgs } from 'node:util';
import { ConfigMap } from 'kube-troupe';
import { Arena } from './arena.js';
import { printTable, printTargets, quantile, show, target } from './measure.js';
import { converge, groupsIn, installPair } from './paired.js';

const { values: flags } = parseArgs({
  options: { size: { type: 'string', default: '10000' }, rounds: { type: 'string', default: '4' } },
});

let received = 0;
const collector = createServer(async (request, response) => {
  const body = (await buffer(request)).toString('latin1');
  if (request.url!.startsWith('/hangs')) return;
  received += body.split('sync publisher').length - 1;
  response.end();
});
await once(collector.listen(0, '127.0.0.1'), 'listening');
const endpoint = `http://127.0.0.1:${(collector.address() as AddressInfo).port}`;

async function round(arena: Arena, groups: string[], mode: 'takes' | 'hangs') {
  await arena.erase(ConfigMap);
  received = 0;
  const traced = { OTEL_EXPORTER_OTLP_ENDPOINT: `${endpoint}/${mode}` };
  const [off, on] = await Promise.all([converge(arena, groups[0]), converge(arena, groups[1], { env: traced })]);
  if (mode === 'takes' && received < arena.namespaces.length) throw new Error(`only ${received} runs were exported`);
  const row = {
    collector: mode,
    ...{ 'CPU ms per object, off': off.cpu, on: on.cpu, ratio: on.cpu / off.cpu },
    ...{ 'peak MB, off': off.peak, 'MB, on': on.peak, 'seconds, off': off.seconds, 's, on': on.seconds },
  };
  console.error(Object.values(row).map(show).join(' '));
  return row;
}

const arena = new Arena();
await arena.open();
try {
  await arena.growTo(Number(flags.size));
  await installPair(arena);
  const rows = [];
  for (let index = 0; index < Number(flags.rounds); index++) {
    rows.push(await round(arena, groupsIn(index), 'takes'));
  }
  const ratio = quantile(
    rows.map((row) => row.ratio),
    0.5,
  );
  printTable(`${arena.namespaces.length} objects`, [...rows, await round(arena, groupsIn(0), 'hangs')]);
  printTargets([target('CPU with every run traced, of that with none', ratio, 'at most', 1.15)]);
} finally {
  collector.close().closeAllConnections();
  await arena.close();
}
