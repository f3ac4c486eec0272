// Runs every check, even after one has failed. Arguments go to ava: `npm test -- test/x.test.ts`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants, setPriority } from 'node:os';
import { stripVTControlCharacters } from 'node:util';
import { findProgram } from '../dist/internals.js';
import { compileTests } from './compile-tests.js';

/** These read no real clock, so they can wait for as long as the tests on real servers keep the cores busy. */
const PATIENT = [
  'test/harness/*.test.ts',
  'test/unit/{chart-agreement,deploy-sources,import-cycles,object-chart,ownership}.test.ts',
];

/** In CI, only what needs other projects' files or IPv6 may be skipped. These match the tests' titles. */
const MAY_SKIP = [/fluent-operator's samples/, /KEDA's (own CRD|CRDs)/, /access-manager's CRD/, /IPv6/];

// Hundreds of Node processes would each parse that file, and the tests' servers are on loopback.
const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };

function start(tool, args, { stderr = 'pipe', patient = false } = {}) {
  const stdio = ['ignore', 'pipe', stderr];
  const child = spawn(process.execPath, [`node_modules/.bin/${tool}`, ...args], { stdio, env });
  if (patient) setPriority(child.pid, constants.priority.PRIORITY_LOW);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream?.setEncoding('utf8').on('data', (text) => (output += text));
  const done = once(child, 'close').then(([code]) => ({ ok: code === 0, output }));
  return { child, done };
}

/** The linters run beside the tests, on the time that those leave. They speak afterwards, if they found something. */
async function lint() {
  const linters = {
    eslint: ['.'],
    prettier: ['--check', '.', '--cache', '--cache-location', '.cache/prettier'],
  };
  const results = [];
  for (const [name, args] of Object.entries(linters)) {
    results.push({ name, ...(await start(name, args, { patient: true }).done) });
  }
  return results;
}

async function installServers() {
  const programs =
    'openssl etcd kube-apiserver kube-controller-manager nats-server kubectl helm kustomize vault jaeger-all-in-one prometheus promtool postgres weed';
  let ok = true;
  for (const program of programs.split(' ')) {
    await findProgram(program, console.log).catch((error) => {
      console.error(error.message);
      ok = false;
    });
  }
  return ok;
}

async function runTests(args, patient) {
  const { child, done } = start('ava', args, { stderr: 'inherit', patient });
  child.stdout.pipe(process.stdout);
  const { ok, output } = await done;
  const text = stripVTControlCharacters(output);
  const count = (what) => Number([...text.matchAll(RegExp(`^ {2}(\\d+) ${what}$`, 'gm'))].at(-1)?.[1] ?? 0);
  // After a failure, ava's summary leaves out how many tests passed.
  const passed = count('tests? passed') || (text.match(/^ {2}[✔√] /gm)?.length ?? 0);
  const skips = [...text.matchAll(/^ {2}- \[skip\] (.*)/gm)].map(([, title]) => title);
  return { ok, passed, failed: count('tests? failed'), skips };
}

const broken = [];
const linting = lint();
if (!(await installServers())) broken.push('installing the servers');

// Before either ava does, so that neither reads a file that the other is writing.
await compileTests();
const given = process.argv.slice(2);
const others = ['test/**/*.test.ts', ...PATIENT.map((pattern) => `!${pattern}`)];
const runs = await Promise.all(
  given.length
    ? [runTests(given)]
    : [runTests(others), runTests(['--timeout=15m', '--concurrency=1', ...PATIENT], true)],
);
const total = (what) => runs.reduce((sum, run) => sum + run[what], 0);
// A failed hook, a crash or a timeout fails no test.
if (runs.some(({ ok, failed }) => !ok && !failed)) broken.push('ava');

const skips = runs.flatMap((run) => run.skips);
const unexpected = process.env.CI ? skips.filter((title) => !MAY_SKIP.some((it) => it.test(title))) : [];
broken.push(...unexpected.map((title) => `CI must not skip: ${title}`));

for (const { name, ok, output } of await linting) {
  if (ok) continue;
  process.stdout.write(output);
  broken.push(name);
}

for (const name of broken) console.log(`failed: ${name}`);
const failed = total('failed') + broken.length;
console.log(`${total('passed')} passed, ${failed} failed, ${skips.length} skipped`);
process.exitCode = failed ? 1 : 0;
