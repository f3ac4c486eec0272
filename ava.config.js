import { COMPILED, compileTests } from './scripts/compile-tests.js';

await compileTests();

/**
 * Long files start first, so that none runs alone at the end. Those that time Leases alternate with those that do not,
 * which use the cores while the former wait. Other files with servers follow, and the short unit tests fill the gaps.
 */
const longest = [
  'failover',
  'webhook-rollout',
  'clusters',
  'check',
  'mistakes',
  'outside',
  'isolation',
  'charts',
  'webhooks',
  'versions',
  'upgrade',
  'large-versions',
  'package',
  'docs/guides',
  'docs/operating',
  'dashboard',
  'controllers/fluent-bit',
  'chaos/chaos',
  'dev',
  'fence',
  'controllers/service-account',
  'secret-sync',
  'harness/seeds',
  'unit/ownership',
];

function turnOf(file) {
  const turn = longest.findIndex((name) => file.endsWith(`/test/${name}.test.ts`));
  if (turn >= 0) return turn;
  return longest.length + Number(file.includes('/test/unit/'));
}

export default {
  files: ['test/**/*.test.ts'],
  typescript: { rewritePaths: { 'test/': `${COMPILED}/test/` }, compile: false },
  workerThreads: false,
  // A third file saves no time, and starves the tests of Leases.
  concurrency: 2,
  sortTestFiles: (a, b) => turnOf(a) - turnOf(b) || a.localeCompare(b),
  // On one thread, etcd and the API server do the same work in a quarter less CPU time. kubectl and Helm end before
  // their memory matters.
  environmentVariables: { GOMAXPROCS: '1', GOGC: '400' },
  timeout: '6m',
};
