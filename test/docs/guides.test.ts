/** The guides that replace the tutorial's controller, followed one after another in one project and on one cluster. */
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import test from 'ava';
import { blocksIn } from './blocks.js';
import { fileOf, guidesWithController, Reader, shows } from './follow.js';

const folder = mkdtempSync(join(tmpdir(), 'troupe-guides-'));
let reader;

/** The starts of commands, and what their reader would have done before. */
const BEFORE = {
  'npx troupe send change default/web reject': `kubectl patch change web --type merge -p '{"spec":{"image":"web:9"}}' &&
    npx troupe wait change/default/web --for chart=inReview`,
  'kubectl patch trial first --subresource': `kubectl get trial first -o jsonpath='status: {.status}' > backup-of-status.yaml`,
  'kubectl get crd scaledobjects':
    'npx troupe manifests --controllers scaled-object --group keda | kubectl apply --server-side -f -',
};

function prepared(command) {
  const start = Object.keys(BEFORE).find((it) => command.startsWith(it));
  return start ? `${BEFORE[start]} && ${command}` : command;
}

test.before(async () => {
  const links = { 'kube-troupe': '.', xstate: 'node_modules/xstate', '.bin/tsx': 'node_modules/.bin/tsx' };
  mkdirSync(join(folder, 'node_modules/.bin'), { recursive: true });
  for (const [name, target] of Object.entries({ ...links, '.bin/troupe': 'dist/cli/main.js' }))
    symlinkSync(resolve(target), join(folder, 'node_modules', name));
  const dev = 'troupe dev --controllers src/controller.ts --group hello-operator';
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ type: 'module', scripts: { dev } }));
  mkdirSync(join(folder, 'src'));
  writeFileSync(join(folder, 'src/controller.ts'), blocksIn('docs/tutorial.md').find(fileOf).code);
  reader = new Reader(folder, { ...process.env }, prepared);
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

for (const page of guidesWithController()) {
  test.serial(`${page} works as it is written`, async (t) => t.true((await reader.follow(page)) > 0));
}
