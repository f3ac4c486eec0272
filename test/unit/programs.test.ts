import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import test from 'ava';
import { planFor } from '../../src/testing/processes/packages.js';
import { startNode } from '../support/troupe-command.js';

/** A machine with an empty cache, and nothing on PATH but `bin`. */
function bareMachine(t) {
  const root = mkdtempSync(join(tmpdir(), 'programs-'));
  t.teardown(() => rmSync(root, { recursive: true }));
  const [bin, cache] = [join(root, 'bin'), join(root, 'cache')];
  mkdirSync(bin);
  const find = async (program = 'etcd', more = {}) => {
    const script = `import('kube-troupe/testing').then((it) => it.findProgram('${program}')).catch((e) => e.message).then(console.log)`;
    const env = { PATH: bin, TROUPE_CACHE_DIR: cache, TROUPE_KUBERNETES_VERSION: '', ...more };
    return (await startNode(['-e', script], env).done).stdout.trim();
  };
  return { bin, cache, find };
}

test('without a package manager, the error says what to install and nothing is left behind', async (t) => {
  const { cache, find } = bareMachine(t);
  t.regex(await find('kube-apiserver'), /none of micromamba, mamba and conda.*conda-forge kubernetes-server$/);
  t.deepEqual(readdirSync(cache), []);
});

test('processes that install at the same time end with one copy, which later ones reuse', async (t) => {
  const { bin, cache, find } = bareMachine(t);
  // It finishes only when both callers have begun.
  const conda = `#!/bin/sh
    PATH=/usr/bin:/bin; mkdir -p "$5/bin"; cp /bin/sh "$5/bin/etcd"; touch "$0.$$"
    until [ "$(ls "$0".* | wc -l)" -ge 2 ]; do sleep 0.01; done`;
  writeFileSync(join(bin, 'conda'), conda, { mode: 0o755 });
  const [{ folder }] = planFor('etcd', { ...process, hasApt: false }).routes;
  const path = join(cache, folder, 'bin/etcd');
  t.deepEqual(await Promise.all([find(), find()]), [path, path]);
  t.is(readdirSync(cache).filter((name) => name.startsWith(`${folder}.`)).length, 1);
  rmSync(join(bin, 'conda'));
  t.is(await find(), path);
});

const debian = { platform: 'linux', arch: 'x64', hasApt: true };
const fedora = { ...debian, hasApt: false };
const mac = { platform: 'darwin', arch: 'arm64', hasApt: false };
const requests = (...args) => planFor(...args).routes.map(({ manager, request }) => `${manager} ${request}`);

test('Linux on x64 gets the tested builds, and other platforms their series', (t) => {
  t.deepEqual(requests('kube-apiserver', debian), ['conda kubernetes-server=1.34.3']);
  t.deepEqual(requests('kube-apiserver', mac), ['conda kubernetes-server=1.34']);
  t.deepEqual(requests('etcd', fedora), ['conda etcd=3.4.16']);
  t.deepEqual(requests('etcd', mac), ['conda etcd=3']);
  t.deepEqual(requests('nats-server', debian), ['debian nats-server', 'conda nats-server=2']);
  t.deepEqual(requests('nats-server', fedora), ['conda nats-server=2']);
});

test('a chosen version of Kubernetes applies to its own programs alone', (t) => {
  t.deepEqual(requests('kubectl', debian, 'v1.30'), ['conda kubernetes-client=1.30.3']);
  t.deepEqual(requests('kube-apiserver', debian, '1.32.2'), ['conda kubernetes-server=1.32.2']);
  t.deepEqual(planFor('etcd', debian, '1.30'), planFor('etcd', debian));
  t.deepEqual(planFor('kubectl', debian, ''), planFor('kubectl', debian));
  t.throws(() => planFor('kubectl', debian, '../latest'), { message: /as 1\.30 or 1\.30\.3, not \.\.\/latest/ });
});

test('the advice fits the machine', (t) => {
  t.regex(planFor('nats-server', mac).remedy, /brew install nats-server$/);
  t.regex(planFor('kube-apiserver', mac).remedy, /conda-forge kubernetes-server$/);
  t.regex(planFor('chromium', debian).remedy, /apt-get install chromium$/);
  t.regex(planFor('chromium', fedora).remedy, /your system's package chromium$/);
  t.like(planFor('etcd', { ...fedora, platform: 'win32' }), { routes: { length: 0 } });
  t.regex(planFor('etcd', { ...fedora, platform: 'win32' }).remedy, /use WSL/);
});

test('a chosen version is not taken from PATH', async (t) => {
  const { bin, find } = bareMachine(t);
  writeFileSync(join(bin, 'kubectl'), '', { mode: 0o755 });
  t.is(await find('kubectl'), join(bin, 'kubectl'));
  const failure = await find('kubectl', { TROUPE_KUBERNETES_VERSION: '1.30' });
  t.regex(failure, /^kubectl 1\.30 could not be installed .* or choose none and put kubectl on PATH$/);
});
