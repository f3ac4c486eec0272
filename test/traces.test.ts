// Two replicas, one with the bundled SDK and one with its own, and what a real Jaeger then shows.
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import test from 'ava';
import { Deployment, Secret } from 'kube-troupe';
import { type Cluster, eventually, type Replica, startCluster } from 'kube-troupe/testing';
import { shardOf } from '../src/api/identity.js';
import { type FoundSpan, startJaeger } from './support/jaeger.js';
import { definition } from './support/secret-sync.js';

const controllers = [
  'secret-sync',
  ...['./fixtures/traced.js', '../examples/conversation.js'].map((it) => new URL(import.meta.resolve(it))),
];
const SHARDS = 4;
const args = ['--shards', String(SHARDS)];
const PROMPTLY = { OTEL_BSP_SCHEDULE_DELAY: '50' };
let cluster: Cluster;
let jaeger: Awaited<ReturnType<typeof startJaeger>>;
let bundled: Replica;
let own: Replica;
let holders: string[];

const object = (kind: string, name: string, spec: object, group = 'tests.troupe.dev') => ({
  apiVersion: `${group}/v1`,
  kind,
  metadata: { name, namespace: 'default' },
  spec,
});

/** A name whose actor runs on this replica. */
function nameOn(
  { member }: Replica,
  controller: string,
  namespace: string | undefined = 'default',
  prefix = controller,
): string {
  for (let index = 0; ; index++) {
    const name = `${prefix}${index}`;
    if (holders[shardOf(controller, { namespace, name }, SHARDS)] === member) return name;
  }
}

const find = (name: string, fits: (span: FoundSpan) => unknown): Promise<FoundSpan> =>
  eventually(async () => (await jaeger.spans()).find((span) => span.operationName === name && fits(span)));
const childOf = (parent: FoundSpan, name: string, tags = {}) =>
  find(
    name,
    (span) => span.parent === parent.spanID && Object.entries(tags).every(([key, it]) => span.tags[key] === it),
  );
const wokenBy = (cause: FoundSpan, name: string) => find(name, ({ links }) => links.includes(cause.spanID));
const runOf = (controller: string, name: string, generation = 1) =>
  find(
    `sync ${controller}`,
    ({ tags }) => tags['troupe.object'] === `default/${name}` && tags['troupe.generation'] === generation,
  );

test.before(async () => {
  [cluster, jaeger] = await Promise.all([startCluster(), startJaeger()]);
  await cluster.install({ controllers });
  const otlp = { OTEL_EXPORTER_OTLP_ENDPOINT: jaeger.otlp, OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' };
  const nodeArgs = ['--import', import.meta.resolve('./fixtures/own-sdk.js')];
  [bundled, own] = await Promise.all([
    cluster.startReplica({ args, env: { ...PROMPTLY, ...otlp } }),
    cluster.startReplica({ args, nodeArgs, env: { ...PROMPTLY, JAEGER_URL: jaeger.endpoint } }),
  ]);
  await eventually(async () => {
    holders = (await cluster.shards()).map(({ holder }) => holder);
    return [bundled, own].every(({ member }) => holders.filter((it) => it === member).length === SHARDS / 2);
  });
});
test.after.always(() => Promise.all([cluster?.stop(), jaeger?.stop()]));

test("a changed Secret, its copies and a consumer's restart lead from one to the next, across replicas", async (t) => {
  const targets = [await cluster.namespace(), await cluster.namespace()];
  const name = nameOn(own, 'rotator');
  const app = { name: nameOn(own, 'consumer', targets[0]), namespace: targets[0] };
  const labels = { app: 'a' };
  const containers = [{ name: 'a', image: 'a', envFrom: [{ secretRef: { name } }] }];
  const template = { metadata: { labels }, spec: { containers } };
  const restarts = { annotations: { 'troupe.dev/restart-consumers': 'true' } };
  await cluster.apply([
    object('Rotation', name, { round: 1 }),
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata: app, spec: { selector: { matchLabels: labels }, template } },
    definition(nameOn(bundled, 'secret-sync', ''), { name, namespace: 'default' }, targets, restarts),
  ]);
  await eventually(async () => (await cluster.get(Deployment, app)).metadata.annotations);
  await eventually(() => cluster.get(Secret, { name, namespace: targets[1] }));
  await cluster.poke('secret-sync', { name: nameOn(bundled, 'secret-sync', '') });
  await cluster.apply(object('Rotation', name, { round: 2 }));

  const rotation = await runOf('rotator', name, 2);
  await childOf(rotation, 'fetch password');
  await childOf(rotation, 'PATCH secrets', { 'url.path': `/api/v1/namespaces/default/secrets/${name}` });
  const copying = await wokenBy(rotation, 'sync secret-sync');
  t.like(copying.tags, { 'troupe.cause': 'dependency', 'troupe.cause.detail': `Secret default/${name} changed` });
  for (const namespace of targets) {
    const path = `/api/v1/namespaces/${namespace}/secrets/${name}`;
    await childOf(copying, 'PATCH secrets', { 'url.path': path, 'http.response.status_code': 200 });
  }
  const restart = await childOf(copying, 'restart Deployment', {
    'troupe.workload': `Deployment ${app.namespace}/${app.name}`,
  });
  const patch = await childOf(restart, 'PATCH deployments');
  t.is((await wokenBy(copying, 'sync consumer')).tags['troupe.object'], `${app.namespace}/${app.name}`);

  // The API server hands the request's traceparent on to the webhooks that it calls.
  t.is((await childOf(patch, 'validate rolled')).traceID, copying.traceID);
  t.is(
    own.logs.find(({ message, object }) => message === 'round 2' && object === `default/${name}`)!.span_id,
    rotation.spanID,
  );
  const stored = JSON.stringify([await cluster.list(Secret), await cluster.list(Deployment)]);
  for (const { traceID } of [rotation, copying]) t.false(stored.includes(traceID));
});

test("a question is answered within the asker's trace, and a message links its reader", async (t) => {
  const [shop, order] = [nameOn(own, 'shop'), nameOn(bundled, 'order')];
  await cluster.apply(object('Shop', shop, { unitPrice: 2 }, 'example.com'));
  await cluster.waitForState('shop', { name: shop, namespace: 'default' }, 'ready');
  await cluster.apply(object('Order', order, { shop, quantity: 1 }, 'example.com'));
  const run = await runOf('order', order);
  const answer = await childOf(await childOf(run, 'ask quote'), 'answer quote');
  t.like(answer, { traceID: run.traceID, tags: { 'troupe.object': `default/${shop}` } });
  t.is((await wokenBy(await childOf(run, 'send sold'), 'sync shop')).tags['troupe.cause'], 'message');
});

test("a chart's steps are spans with the user's own inside, and its transitions are events", async (t) => {
  const name = nameOn(bundled, 'launch');
  await eventually(() => cluster.apply(object('Launch', name, {})));
  const run = await runOf('launch', name);
  await childOf(await childOf(run, 'step fuel'), 'fetch password');
  t.like(run.events, [{ event: 'transition', 'troupe.state': 'fuelling' }, { 'troupe.state': 'flying' }]);
  t.regex(String(run.events[1]['troupe.event']), /done/);
});

test("a webhook goes on with its caller's trace", async (t) => {
  await eventually(() =>
    cluster.apply(object('Launch', 'refused', {})).then(
      () => false,
      ({ message }) => /not today/.test(message),
    ),
  );
  t.like((await find('validate check', ({ tags }) => tags['troupe.object'] === 'default/refused')).tags, {
    'troupe.verdict': 'denied',
  });

  const [traceID, caller] = ['a1'.repeat(16), 'b2'.repeat(8)];
  const { webhooks } = JSON.parse(
    await cluster.kubectl('get', 'validatingwebhookconfiguration', 'troupe-webhooks', '-o', 'json'),
  );
  const { url, caBundle } = webhooks.find(({ name }) => name.startsWith('check')).clientConfig;
  const review = { uid: 'u', operation: 'CREATE', userInfo: {}, name: 'x', object: object('Launch', 'x', {}) };
  const headers = { traceparent: `00-${traceID}-${caller}-01` };
  const sent = request(url, { method: 'POST', ca: atob(caBundle), headers });
  const [reply] = await once(sent.end(JSON.stringify({ kind: 'AdmissionReview', request: review })), 'response');
  reply.resume();
  t.is((await find('validate check', (span) => span.traceID === traceID)).parent, caller);
  await eventually(() =>
    [...own.logs, ...bundled.logs].some((line) => line.message === 'checked' && line.trace_id === traceID),
  );
});

test('a failed run is an error that its log line leads to, and no span holds a secret value', async (t) => {
  const name = nameOn(bundled, 'rotator', 'default', 'leaky');
  await cluster.apply(object('Rotation', name, { round: 7, leaks: true }));
  const run = await runOf('rotator', name);
  t.like(run.tags, { error: true, 'troupe.verdict': 'failed', 'troupe.message': 'the store refuses [redacted]' });
  await childOf(run, 'PATCH secrets', { 'url.path': '/api/v1/namespaces/default/secrets/named-[redacted]' });
  const line = await eventually(() => bundled.logs.find(({ message }) => message.startsWith('failed: the store')));
  t.is(line.trace_id, run.traceID.padStart(32, '0'));
  t.notRegex(
    JSON.stringify((await jaeger.spans()).filter(({ traceID }) => traceID === run.traceID)),
    /hunter|aHVudGVy/,
  );
});

test('a collector that hangs holds up no run, and what waits for it is bounded', async (t) => {
  const bodies: Buffer[] = [];
  let held: ServerResponse[] | undefined = [];
  const collector = createServer(async (request, response) => {
    t.is(request.headers['content-type'], 'application/x-protobuf');
    bodies.push(await buffer(request));
    if (held) held.push(response);
    else response.end();
  });
  await once(collector.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => collector.close().closeAllConnections());
  const namespace = await cluster.namespace();
  const operator = { group: 'hung', controllers: new URL(import.meta.resolve('./fixtures/tickets.js')) };
  await cluster.install(operator);
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(collector.address() as AddressInfo).port}`,
    ...{ OTEL_BSP_MAX_QUEUE_SIZE: '8', OTEL_BSP_MAX_EXPORT_BATCH_SIZE: '8', OTEL_SERVICE_NAME: 'named-by-variable' },
    ...{ OTEL_BSP_EXPORT_TIMEOUT: '600000', OTEL_EXPORTER_OTLP_TIMEOUT: '600000' },
  };
  const replica = await cluster.startReplica({ ...operator, args, env });
  const { metadata } = await cluster.apply({ ...object('Ticket', '', {}), metadata: { name: 'a', namespace } });
  await cluster.waitForState('ticket', metadata, 'ready', { group: 'hung' });
  const poke = () => cluster.poke('ticket', metadata, { group: 'hung' });
  await eventually(async () => (await poke()) && held!.length);
  for (let run = 0; run < 30; run++) await poke();
  t.is(bodies.length, 1);

  for (const response of held) response.end();
  held = undefined;
  await eventually(
    async () =>
      (await poke()) &&
      replica.logs.some(({ message }) => /traces may be incomplete: Dropped \d\d spans/.test(message)),
  );
  t.is(bodies[1].toString().match(/sync ticket/g)!.length, 8);
  t.true(bodies[0].includes('named-by-variable'));

  held = [];
  await poke();
  t.is((await replica.stop()).code, 0);
  t.true(held.length > 0, 'the last spans were sent on the way out');
});
