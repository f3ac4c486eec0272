// Runs the main tests on other versions of Kubernetes and Node. `npm test` has whichever Node runs it, and 1.34.
//   npm run test:matrix
//   npm run test:matrix -- --kubernetes 1.32 --node 22 test/fence.test.ts
import { spawnSync } from 'node:child_process';
import { delimiter, dirname } from 'node:path';
import { parseArgs } from 'node:util';
import { findProgram } from '../dist/internals.js';
import { findNode, NODES } from './nodes.js';

const CELLS = [
  { kubernetes: '1.30', node: '20' },
  { kubernetes: '1.34', node: '22' },
  { kubernetes: '1.34', node: '24' },
];

/** Those that depend most on the API server, or on Node's HTTP/2, TLS and threads. */
const MAIN = [
  'test/{charts,children,connection,deploy,everyday,failover,fence,mistakes,nats-access,reach,running,runs,schemas,webhooks}.test.ts',
  'test/controllers/{keda,request-header}.test.ts',
  'test/unit/request-header.test.ts',
];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { kubernetes: { type: 'string' }, node: { type: 'string' } },
});
const cells = values.kubernetes || values.node ? [{ kubernetes: '1.34', node: '20', ...values }] : CELLS;

const verdicts = [];
for (const { kubernetes, node } of cells) {
  const name = `Kubernetes ${kubernetes} on Node ${NODES[node] ?? node}`;
  console.log(`\n${name}`);
  const program = await findNode(node);
  for (const it of ['kube-apiserver', 'kubectl']) await findProgram(it, console.log, kubernetes);
  const env = {
    ...process.env,
    PATH: dirname(program) + delimiter + process.env.PATH,
    TROUPE_KUBERNETES_VERSION: kubernetes,
    NODE_EXTRA_CA_CERTS: undefined,
  };
  const files = positionals.length ? positionals : MAIN;
  const { status } = spawnSync(program, ['node_modules/.bin/ava', ...files], { env, stdio: 'inherit' });
  verdicts.push(`${status === 0 ? 'passed' : 'FAILED'}: ${name}`);
  if (status !== 0) process.exitCode = 1;
}
console.log(verdicts.join('\n'));
