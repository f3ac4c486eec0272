import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import test from 'ava';
import { startNode } from '../support/troupe-command.js';

/** A machine with an empty cache, and nothing on PATH but `bin`. */
function bareMachine(t) {
  const root = mkdtempSync(join(tmpdir(), 'programs-'));
  t.teardown(() => rmSync(root, { recursive: true }));
  const [bin, cache] = [join(root, 'bin'), join(root, 'cache')];
  mkdirSync(bin);
  const script = `import('./dist/testing/programs.js').then((it) => it.findProgram('etcd')).catch((e) => e.message).then(console.log)`;
  const find = async () => (await startNode(['-e', script], { PATH: bin, TROUPE_CACHE_DIR: cache }).done).stdout.trim();
  return { bin, cache, find };
}

test('without a package manager, the error says what to install and nothing is left behind', async (t) => {
  const { cache, find } = bareMachine(t);
  t.regex(await find(), /none of micromamba, mamba and conda.*micromamba install -c conda-forge etcd$/);
  t.deepEqual(readdirSync(cache), []);
});

test('processes that install at the same time end with one copy, which later ones reuse', async (t) => {
  const { bin, cache, find } = bareMachine(t);
  // It finishes only when both callers have begun.
  const conda = `#!/bin/sh
    PATH=/usr/bin:/bin; mkdir -p "$5/bin"; cp /bin/sh "$5/bin/etcd"; touch "$0.$$"
    until [ "$(ls "$0".* | wc -l)" -ge 2 ]; do sleep 0.01; done`;
  writeFileSync(join(bin, 'conda'), conda, { mode: 0o755 });
  const path = join(cache, 'etcd/bin/etcd');
  t.deepEqual(await Promise.all([find(), find()]), [path, path]);
  t.is(readdirSync(cache).filter((name) => name.startsWith('etcd.')).length, 1);
  rmSync(join(bin, 'conda'));
  t.is(await find(), path);
});
