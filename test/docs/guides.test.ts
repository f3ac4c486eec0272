/** The guides that replace the tutorial's controller, followed one after another in one project and on one cluster. */
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import test from 'ava';
import { blocksIn, filesLike } from './blocks.js';
import { fileOf, Reader, shows } from './follow.js';

const folder = mkdtempSync(join(tmpdir(), 'troupe-guides-'));
let reader;

test.before(async () => {
  const links = { 'kube-troupe': '.', xstate: 'node_modules/xstate', '.bin/tsx': 'node_modules/.bin/tsx' };
  mkdirSync(join(folder, 'node_modules/.bin'), { recursive: true });
  for (const [name, target] of Object.entries({ ...links, '.bin/troupe': 'dist/cli/main.js' }))
    symlinkSync(resolve(target), join(folder, 'node_modules', name));
  const dev = 'troupe dev --controllers src/controller.ts --group hello-operator';
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ type: 'module', scripts: { dev } }));
  mkdirSync(join(folder, 'src'));
  writeFileSync(join(folder, 'src/controller.ts'), blocksIn('docs/tutorial.md').find(fileOf).code);
  reader = new Reader(folder, { ...process.env });
  await reader.type(['npm run dev -- --replicas 1']);
});
test.after.always(async () => {
  await reader?.stop();
  rmSync(folder, { recursive: true, force: true });
});

test('output is compared in order, whatever its spacing', (t) => {
  t.true(shows('NAME   AGE\nweb    12s\n', 'NAME AGE\nweb …'));
  t.false(shows('NAME   AGE\nweb    12s\n', 'web … NAME'));
  t.false(shows('Ready', 'Stalled'));
});

for (const page of filesLike('docs/guides/*.md')) {
  if (!blocksIn(page).some((block) => fileOf(block)?.path === 'src/controller.ts')) continue;
  test.serial(`${page} works as it is written`, async (t) => t.true((await reader.follow(page)) > 0));
}
