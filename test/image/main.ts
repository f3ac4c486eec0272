/** `npm run test:image`: builds Troupe's image and a new project's, and runs each against a real API server. */
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { after, test } from 'node:test';
import { ConfigMap } from 'kube-troupe';
import { eventually, startCluster } from 'kube-troupe/testing';
import { scratchFolder } from '../../src/testing/processes/child.js';
import { onPath } from '../../src/testing/processes/programs.js';
import { scene } from '../support/secret-sync.js';
import { Builder, run } from './builder.js';
import { startContainer } from './container.js';

const MOST_MEGABYTES = 40;
/** OpenShift picks a user that no passwd file has, in root's group. */
const USERS = { "the image's user": undefined, "OpenShift's user": '1000680000:0' };

if (process.getuid() !== 0 || !['buildah', 'mmdebstrap', 'bwrap'].every(onPath)) {
  console.error('This needs root on Linux, and: apt-get install buildah mmdebstrap bubblewrap');
  process.exit(1);
}

const scratch = scratchFolder();
const builder = new Builder(scratch.path);
const project = join(scratch.path, 'hello');

console.log("building Troupe's image");
const context = join(scratch.path, 'context');
cpSync('package-lock.json', join(context, 'package-lock.json'));
await run('.', 'npm', 'pack', '--ignore-scripts', '--pack-destination', context);
const own = await builder.build(resolve('deploy/Dockerfile'), context, 'kube-troupe');

console.log("building a new project's image");
await run('.', process.execPath, 'dist/cli/main.js', 'init', project);
await run(project, 'npm', 'install', '--prefer-offline');
const made = await builder.build(join(project, 'Dockerfile'), project, 'hello');

const cluster = await startCluster();
after(() => cluster.stop().then(scratch.remove));
await cluster.install({ controllers: 'secret-sync' });
await cluster.apply(await run(project, 'npm', 'run', '-s', 'manifests'));

async function start(t, image, pod) {
  const container = await startContainer(cluster, image, pod);
  t.after(container.kill);
  return container;
}

async function checkConfinedAndReady(container) {
  const [, address] = await container.logs(/"serving probes","address":"([^"]+)"/);
  await eventually(async () => (await fetch(`http://${address}/readyz`)).ok);
  await container.logs(/"reached the API server".*"user":"system:serviceaccount:troupe-system:/);
  const status = container.inspect('status');
  assert.match(status, /^NSpid:\s+\d+\s+1$/m);
  assert.match(status, /^Uid:\s+[1-9]/m);
  assert.match(status, /^CapEff:\s+0+$/m);
  assert.match(container.inspect('mounts'), /^\S+ \/ \S+ ro,/m);
}

for (const [name, image] of Object.entries({ "Troupe's": own, "a project's": made })) {
  test(`the application in ${name} image takes under ${MOST_MEGABYTES} MB`, async (t) => {
    const megabytes = Number.parseInt(await run(image.root, 'du', '-s', '--block-size=1', 'app')) / 1e6;
    t.diagnostic(`${megabytes.toFixed(1)} MB`);
    assert.ok(megabytes < MOST_MEGABYTES);
  });
}

for (const [who, user] of Object.entries(USERS)) {
  test(`Troupe's image syncs a Secret as ${who}, and drains on SIGTERM`, async (t) => {
    const container = await start(t, own, { account: 'troupe', user, args: ['run', '--controllers=secret-sync'] });
    await checkConfinedAndReady(container);
    const it = await scene(cluster);
    await it.define();
    await it.holds(it.targets[0], 'first-value');
    assert.equal(await container.stop(), 0);
  });

  test(`a project's image runs its controller as ${who}, and drains on SIGTERM`, async (t) => {
    const container = await start(t, made, { account: 'hello', user });
    await checkConfinedAndReady(container);
    const metadata = { namespace: await cluster.namespace(), name: 'first' };
    await cluster.apply({ apiVersion: 'hello.example.com/v1', kind: 'Greeting', metadata, spec: {} });
    await eventually(() => cluster.get(ConfigMap, metadata));
    assert.equal(await container.stop(), 0);
  });
}

test('a SIGTERM ends it while a controller in TypeScript is still loading', async (t) => {
  const files = {
    'slow.mts': "console.log('loading' as string); await new Promise(() => setInterval(() => {}, 1000));",
  };
  const container = await start(t, own, {
    account: 'troupe',
    files,
    args: ['run', '--controllers=/run/files/slow.mts'],
  });
  await container.logs(/^loading$/m);
  assert.equal(await container.stop(), 143);
});
