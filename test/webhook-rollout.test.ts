/** Upgrades that add, change and remove webhooks and versions, under a stream of requests. */
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import test from 'ava';
import {
  CustomResourceDefinition,
  EndpointSlice,
  MutatingWebhookConfiguration,
  ValidatingWebhookConfiguration,
} from 'kube-troupe';
import { eventually, findProgram, startCluster } from 'kube-troupe/testing';
import { startWebhookFront } from '../src/testing/cluster/webhook-front.js';
import { keepWriting } from './support/keep-writing.js';
import { builtRelease, hasRelease } from './support/release.js';
import { startNode } from './support/troupe-command.js';

const PRESENT = { cli: 'dist/cli/main.js', controllers: 'test/fixtures/staged.js' };
const withRelease = hasRelease ? test.serial : test.serial.skip;
let cluster;
let released;

test.before(async () => {
  cluster = await startCluster();
  if (!hasRelease) return;
  const { cli, folder } = await builtRelease();
  released = { cli, controllers: join(folder, 'test/fixtures/staged.js') };
  cpSync(PRESENT.controllers, released.controllers);
});
test.after.always(() => cluster?.stop());

const TOOLS = {
  'server-side': (_, file) => cluster.kubectl('apply', '--server-side', '-f', file),
  'client-side': (_, file) => cluster.kubectl('apply', '-f', file),
  helm: (group, file) => helm(group, 'upgrade', '--install', '--take-ownership', group, join(file, '../..')),
};

async function helm(group, ...args) {
  const env = { ...process.env, KUBECACHEDIR: cluster.folder };
  const own = ['--kubeconfig', cluster.kubeconfig, '--namespace', group];
  await promisify(execFile)(await findProgram('helm'), [...args, ...own], { env });
}

/**
 * Sends a request without the kit's retries, which would hide a 500. One answer gets a second try, as in client-go:
 * the 503 with which the API server itself turns a request away while it replaces the handler of any changed CRD.
 */
function send(request) {
  const once = () => cluster.request({ ...request, retries: 0 });
  const isHandlerReplaced = ({ code, message }) => code === 503 && message.includes('apiserver is shutting down');
  return once().catch((error) => (isHandlerReplaced(error) ? once() : Promise.reject(error)));
}

/** A group in a namespace of its own name. A stage that starts with `released` is run by the release. */
async function groupOf(t, group, tool, { byService = false } = {}) {
  const front = await startWebhookFront();
  t.teardown(front.stop);
  const chart = join(cluster.folder, group);
  mkdirSync(join(chart, 'templates'), { recursive: true });
  writeFileSync(join(chart, 'Chart.yaml'), JSON.stringify({ apiVersion: 'v2', name: group, version: '1.0.0' }));
  await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: group } });
  const programOf = (stage) => (stage.startsWith('released') ? released : PRESENT);
  const envOf = (STAGE) => ({ STAGE, GATE: group, TROUPE_WEBHOOK_URL: byService ? '' : front.url });
  const running = [];
  t.teardown(() => running.forEach(({ replica }) => replica.kill()));
  const configuration = { name: `${group}-webhooks` };
  const gadgets = (version) => `/apis/${group}.troupe.dev/${version}/namespaces/default/gadgets`;
  const tryOut = (path, body) => send({ method: 'POST', path, query: { dryRun: 'All' }, body });

  const it = {
    async apply(stage, { flags = [], edit = (text) => text } = {}) {
      const { cli, controllers } = programOf(stage);
      const args = [
        cli,
        'manifests',
        '--controllers',
        controllers,
        '--group',
        group,
        '--namespace',
        group,
        '--no-fence',
      ];
      const { stdout, stderr } = await startNode([...args, ...flags], envOf(stage)).done;
      t.is(stderr, '');
      const file = join(chart, 'templates/all.yaml');
      writeFileSync(file, edit(stdout));
      await TOOLS[tool](group, file);
    },
    async start(stage, env = {}, more = {}) {
      const entry = { replica: undefined, drop() {} };
      entry.replica = await cluster.startReplica({
        ...programOf(stage),
        group,
        namespace: group,
        nats: false,
        args: ['--shards', '1', '--no-fence'],
        env: { ...envOf(stage), ...env },
        ...more,
        onLog: ({ message, address }) => message === 'serving webhooks' && (entry.drop = front.add(address)),
      });
      running.push(entry);
      return entry.replica;
    },
    async stopOldest() {
      const { replica, drop } = running.shift();
      drop();
      t.like(await replica.stop(), { code: 0 });
    },
    async roll(stage) {
      await it.start(stage);
      await it.stopOldest();
    },
    create: (name, metadata = {}) =>
      tryOut('/api/v1/namespaces/default/configmaps', { metadata: { name, labels: { gate: group }, ...metadata } }),
    isDenied: () =>
      it.create('bad', { annotations: { note: 'n' } }).then(
        () => false,
        (error) => /it is bad/.test(error.message) || Promise.reject(error),
      ),
    /** As a client of the first version, and as kubectl, which takes the version that discovery prefers. */
    async useGadgets({ preferred = true } = {}) {
      const apiVersion = `${group}.troupe.dev/v1`;
      const { spec } = await tryOut(gadgets('v1'), {
        apiVersion,
        kind: 'Gadget',
        metadata: { name: 'new' },
        spec: { size: 2 },
      });
      if (spec.size !== 2) throw new Error('it has changed');
      if (!preferred) return;
      const { preferredVersion } = await cluster.request({ path: `/apis/${group}.troupe.dev` });
      // A version that has just gone is not found, as after any change of a CRD.
      await it.gadgetIn(preferredVersion.version).catch((error) => error.code === 404 || Promise.reject(error));
    },
    async addGadget() {
      const metadata = { name: 'old', namespace: 'default' };
      await eventually(() =>
        cluster.apply({ apiVersion: `${group}.troupe.dev/v1`, kind: 'Gadget', metadata, spec: { size: 1 } }),
      );
    },
    gadgetIn: async (version) => (await send({ path: `${gadgets(version)}/old` })).spec,
    versions: async () =>
      (await cluster.get(CustomResourceDefinition, { name: `gadgets.${group}.troupe.dev` })).spec.versions
        .map(({ name, storage }) => (storage ? `${name}!` : name))
        .join(),
    configurations: () =>
      Promise.all(
        [MutatingWebhookConfiguration, ValidatingWebhookConfiguration].map((kind) => cluster.get(kind, configuration)),
      ),
    /** The fixture's webhooks that refuse a request while no replica answers. */
    inForce: async () =>
      (await it.configurations())
        .flatMap((found) => found?.webhooks ?? [])
        .filter(
          ({ name, failurePolicy, rules }) => failurePolicy === 'Fail' && rules?.length && !name.startsWith('gadgets'),
        )
        .map(({ name }) => name.split('.')[0])
        .sort()
        .join(),
    until: (names) => eventually(async () => (await it.inForce()) === names),
    /** No call of `request` fails while `work` is done. */
    async during(request, work) {
      const stop = keepWriting(() => request().finally(() => sleep(15)), 1);
      await work().finally(stop);
      const { errors, writes } = await stop();
      t.deepEqual([...new Set(errors)], []);
      t.true(writes > 10);
    },
    admits: () => it.create('good'),
    async admitsAndDenies() {
      await it.admits();
      if (!(await it.isDenied())) throw new Error('a bad object was admitted');
    },
  };
  return it;
}

for (const tool of Object.keys(TOOLS)) {
  withRelease(`${tool}: a first, a further and a last webhook, each applied before its image`, async (t) => {
    const it = await groupOf(t, tool, tool);
    await it.apply('released');
    await it.start('released');
    await it.during(it.admits, async () => {
      await it.apply('first');
      await it.start('first');
      t.is(await it.inForce(), '', 'the released replica cannot serve it');
      await it.stopOldest();
      await it.until('first');
    });
    await it.during(it.admitsAndDenies, async () => {
      await it.apply('first,second');
      await it.start('first,second');
      t.is(await it.inForce(), 'first');
      await it.stopOldest();
      await it.until('first,second');
      await eventually(async () => (await it.admits()).data.calls === 'x');
    });

    await it.stopOldest();
    const before = (await it.configurations()).map(({ webhooks }) => webhooks);
    await it.apply('first,second');
    t.deepEqual(
      (await it.configurations()).map(({ webhooks }) => webhooks),
      before,
    );
    await t.throwsAsync(it.admits(), { message: /failed calling webhook "second\./ });

    await it.start('first,second');
    await it.during(it.admits, async () => {
      await (tool === 'helm' ? helm(tool, 'rollback', tool, '1') : it.apply(''));
      await it.roll(tool === 'helm' ? 'released' : '');
    });
    t.deepEqual(
      (await it.configurations()).flatMap((found) => found?.webhooks ?? []),
      [],
    );
  });
}

test.serial('with the image first, a webhook is changed, moved and removed, down to the last', async (t) => {
  const it = await groupOf(t, 'image', 'server-side');
  await it.apply('first,second');
  await it.start('first,second');
  t.is(await it.inForce(), 'first,second');
  await it.during(it.admitsAndDenies, async () => {
    await it.start('first,narrow');
    t.is(await it.inForce(), 'first');
    await it.stopOldest();
    await it.apply('first,narrow');
  });
  await it.during(it.admits, async () => {
    await it.start('first,moved');
    t.is(await it.inForce(), '');
    await it.stopOldest();
    await it.until('first');
    await it.apply('first,moved');
    await it.roll('first');
    await it.until('first');
    await it.roll('');
    t.is(await it.inForce(), '');
    await it.apply('');
  });
});

withRelease("a released group's webhook holds through an upgrade and a rollback", async (t) => {
  const it = await groupOf(t, 'kept', 'server-side');
  await it.apply('released,first');
  await it.start('released,first');
  const [, { webhooks }] = await it.configurations();
  // The changelog's step.
  const edit = (text) =>
    text.replace(
      /(\.interim\.[^]*?^ {4}clientConfig:\n)/gm,
      `$1      caBundle: ${webhooks[0].clientConfig.caBundle}\n`,
    );
  await it.during(it.admitsAndDenies, async () => {
    await it.apply('first,second', { edit });
    await it.roll('first,second');
    await it.until('first,second');
    await it.apply('first,second');
    await it.roll('released,first');
    await it.apply('released,first');
  });
  t.is(await it.inForce(), 'first');
});

withRelease("under the release's manifests, a new image can drop webhooks", async (t) => {
  const it = await groupOf(t, 'dropped', 'client-side');
  await it.apply('released,first,second');
  await it.start('released,first,second');
  await it.during(it.admitsAndDenies, () => it.roll('first'));
  await it.during(it.admits, async () => {
    await it.roll('');
    await it.apply('');
  });
  t.is(await it.inForce(), '');
});

withRelease('a first conversion fails no client of the stored version, and a further version nobody', async (t) => {
  const it = await groupOf(t, 'versions', 'helm');
  await it.apply('released');
  await it.start('released');
  await it.addGadget();
  await it.during(
    () => it.useGadgets({ preferred: false }),
    async () => {
      await it.apply('v2');
      await it.roll('v2');
    },
  );
  await eventually(() => it.gadgetIn('v2'));
  await it.during(it.useGadgets, async () => {
    await it.apply('v2,v3');
    await it.start('v2,v3');
    t.is(await it.versions(), 'v1!,v2');
    await it.stopOldest();
    t.deepEqual(await eventually(() => it.gadgetIn('v3')), { amount: 1 });
    await it.apply('v2,v3');
    t.is(await it.versions(), 'v1!,v2,v3');
    await it.start('v2');
    t.is(await it.versions(), 'v1!,v2');
    await it.stopOldest();
    await helm('versions', 'rollback', 'versions', '2');
  });
});

test.serial('a group that serves webhooks takes a first conversion and a new stored version in one step', async (t) => {
  const it = await groupOf(t, 'stored', 'client-side');
  await it.apply('first');
  await it.start('first');
  await it.addGadget();
  await it.during(it.useGadgets, async () => {
    await it.apply('first,stores-v2');
    t.is(await it.versions(), 'v1!');
    await it.roll('first,stores-v2');
    t.deepEqual(await eventually(() => it.gadgetIn('v2')), { count: 1 });
    await it.apply('first,stores-v2');
  });
  t.is(await it.versions(), 'v2!,v1');

  const behind = await it.start('first,v3', {}, { wait: false });
  await eventually(() =>
    behind.logs.some(({ message }) => /may have objects in v2, which this replica cannot convert/.test(message)),
  );
  t.is((await fetch(`http://${behind.address}/readyz`)).status, 503);
});

withRelease('so does a released group without webhooks, if its CRD is applied last', async (t) => {
  const it = await groupOf(t, 'last', 'server-side');
  await it.apply('released');
  await it.start('released');
  await it.addGadget();
  await it.during(it.useGadgets, async () => {
    await it.apply('stores-v2', { flags: ['--no-crds'] });
    await it.roll('stores-v2');
    await it.apply('stores-v2');
    t.deepEqual(await eventually(() => it.gadgetIn('v2')), { count: 1 });
  });
});

test.serial('a killed replica holds a webhook back only until its offer lapses', async (t) => {
  const it = await groupOf(t, 'killed', 'server-side');
  await it.apply('first,second');
  (await it.start('first')).kill();
  await it.start('first,second');
  t.is(await it.inForce(), 'first');
  await it.until('first,second');
  const writes = async () =>
    (await cluster.writes({ name: 'killed-webhooks' })).filter(({ code }) => code === 200).length;
  await eventually(async () => !JSON.stringify(await it.configurations()).includes('troupe-rollout'));
  const before = await writes();
  await it.start('first,second');
  t.is(await writes(), before, 'a replica that starts later takes it for dead too');
});

test.serial('behind a Service, a webhook is in force once every ready Pod has offered it', async (t) => {
  const it = await groupOf(t, 'routed', 'server-side', { byService: true });
  const metadata = { name: 'pods', namespace: 'routed', labels: { 'kubernetes.io/service-name': 'routed-webhooks' } };
  // Nothing is sent to these addresses, since no request here matches the webhook.
  const list = (pods) =>
    cluster.apply({
      apiVersion: EndpointSlice.apiVersion,
      kind: 'EndpointSlice',
      metadata,
      addressType: 'IPv4',
      endpoints: Object.entries(pods).map(([name, ready], index) => ({
        addresses: [`192.0.2.${index + 1}`],
        conditions: { ready },
        targetRef: { kind: 'Pod', name },
      })),
    });
  await it.apply('first');
  await list({ new: false });
  await it.start('first', { POD_NAME: 'new' });
  t.is(await it.inForce(), '', 'the Service leads nowhere yet');
  await list({ new: true, starting: false });
  await it.until('first');
  await list({ new: true, old: true });
  await it.until('');
  await list({ new: true });
  await it.until('first');

  const proxy = await cluster.startProxy();
  proxy.hold({ verb: 'list', resource: 'gadgets' });
  const cold = await it.start('first', { POD_NAME: 'cold' }, { proxy, wait: false });
  const readiness = async () => (await fetch(`http://${cold.address}/readyz`)).status;
  await eventually(() => cold.webhookAddress);
  t.is(await readiness(), 503, 'a rollout waits for its cache');
  await list({});
  await eventually(async () => (await readiness()) === 200);
  await it.stopOldest();
  t.is(await it.inForce(), 'first');
});
