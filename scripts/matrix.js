// Runs the main tests on other versions of Kubernetes, etcd, Node and NATS. `npm test` has 1.34 on etcd 3.4, and the
// system's Node and NATS.
//   npm run test:matrix
//   npm run test:matrix -- --kubernetes 1.32 --node 22 --nats trixie --etcd trixie test/fence.test.ts
import { spawnSync } from 'node:child_process';
import { delimiter, dirname } from 'node:path';
import { parseArgs } from 'node:util';
import { findProgram } from '../dist/internals.js';
import { findInDebian } from './debian.js';
import { findNode, NODES } from './nodes.js';

/** `nats` and `etcd` are releases of Debian. With their etcd 3.5, the API server answers lists from its watch cache. */
const CELLS = [
  { kubernetes: '1.30', node: '20' },
  { kubernetes: '1.34', node: '22', nats: 'trixie', etcd: 'trixie' },
  { kubernetes: '1.34', node: '24', nats: 'forky', etcd: 'forky' },
];

/** Those that depend most on the API server, on NATS, or on Node's HTTP/2, TLS and threads. */
const MAIN = [
  'test/{charts,children,connection,deploy,everyday,failover,fence,history,history-stream,mistakes,nats-access,reach,running,runs,schemas,webhooks}.test.ts',
  'test/controllers/{keda,request-header}.test.ts',
  'test/unit/request-header.test.ts',
];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    kubernetes: { type: 'string' },
    node: { type: 'string' },
    nats: { type: 'string' },
    etcd: { type: 'string' },
  },
});
const cells = Object.keys(values).length ? [{ kubernetes: '1.34', node: '20', ...values }] : CELLS;

const verdicts = [];
for (const { kubernetes, node, nats, etcd } of cells) {
  const servers = Object.entries({ 'nats-server': nats, etcd }).filter(([, release]) => release);
  const versions = servers.map(([server, release]) => `${server} of Debian ${release}`);
  const name = [`Kubernetes ${kubernetes}`, `Node ${NODES[node] ?? node}`, ...versions].join(', ');
  console.log(`\n${name}`);
  const program = await findNode(node);
  const chosen = [program];
  for (const [server, release] of servers) chosen.push(await findInDebian(server, release));
  for (const it of ['kube-apiserver', 'kubectl']) await findProgram(it, console.log, kubernetes);
  const env = {
    ...process.env,
    PATH: [...chosen.map(dirname), process.env.PATH].join(delimiter),
    TROUPE_KUBERNETES_VERSION: kubernetes,
    NODE_EXTRA_CA_CERTS: undefined,
  };
  const files = positionals.length ? positionals : MAIN;
  const { status } = spawnSync(program, ['node_modules/.bin/ava', ...files], { env, stdio: 'inherit' });
  verdicts.push(`${status === 0 ? 'passed' : 'FAILED'}: ${name}`);
  if (status !== 0) process.exitCode = 1;
}
console.log(verdicts.join('\n'));
