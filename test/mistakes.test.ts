/** Ordinary mistakes in a controller, on default settings: none loses anything, and none passes for success. */
import test from 'ava';
import { ConfigMap, Deployment, Event, Lease, PersistentVolumeClaim, PodTemplate, Secret } from 'kube-troupe';
import { eventually, startCluster } from 'kube-troupe/testing';
import { Issuer, map, Route, Slip, Tenant } from './fixtures/mistakes.js';
import { Site } from './fixtures/renamed.js';
import { startTroupe } from './support/troupe-command.js';

let cluster;
let replica;
const fixture = (name) => new URL(import.meta.resolve(`./fixtures/${name}.js`));
const start = (options = {}) => cluster.startReplica({ args: ['--shards', '4'], ...options });
const object = ({ apiVersion, kind }, metadata, body = {}) => ({ apiVersion, kind, metadata, ...body });

test.before(async () => {
  cluster = await startCluster({ controllerManager: ['garbagecollector'] });
  await cluster.install({ controllers: fixture('mistakes') });
  await cluster.install({ controllers: fixture('renamed'), group: 'renamed' });
  replica = await start();
});
test.after.always(() => cluster?.stop());

async function scene() {
  const namespace = await cluster.namespace();
  const at = (name) => ({ name, namespace });
  const ready = async () => {
    const { metadata, status } = await cluster.get(Slip, at('slip'));
    return status?.observedGeneration === metadata.generation && status.conditions.find(({ type }) => type === 'Ready');
  };
  return {
    namespace,
    at,
    put: (kind, name, body, metadata = {}) => cluster.apply(object(kind, { ...at(name), ...metadata }, body)),
    /** Gives the `Ready` condition of the new spec. */
    async does(then, more = {}) {
      await cluster.apply(object(Slip, at('slip'), { spec: { then, ...more } }));
      return eventually(ready);
    },
    says: (reason) => eventually(async () => ((await ready()).reason === reason ? ready() : undefined)),
    seen: async () => (await cluster.get(Slip, at('slip'))).status.seen,
    maps: async () => (await cluster.list(ConfigMap, { namespace })).map(({ metadata }) => metadata.name),
    deletes: async () => (await cluster.writes({ namespace, verb: 'delete' })).map(({ name }) => name).sort(),
  };
}

const MISTAKES = {
  returnsEarly: [
    'UnnamedChildren',
    /ConfigMap \S+old, PersistentVolumeClaim \S+data, Secret \S+password\. .*ctx\.wait.*ctx\.keep.*ctx\.prune/,
  ],
  forgetsReturn: ['WaitNotReturned', /NoSecret: the Secret is missing/],
  saysNotReady: ['NotYet', /^$/],
  meetsClash: ['Clash', /theirs exists/],
  forgetsAwait: ['Invalid', /Not a name/],
  swallowsAsk: ['Failed', /nobody.*so nothing is done about ConfigMap \S+old$/],
  createsChild: ['UndeclaredChild', /ctx\.create would make ConfigMap \S+made a child.*ctx\.ensure/],
  adoptsByPatch: ['UndeclaredChild', /adopt: true/],
};

for (const [mistake, [reason, message]] of Object.entries(MISTAKES)) {
  test(`a sync that ${mistake} deletes nothing, and says ${reason}`, async (t) => {
    const it = await scene();
    await cluster.apply(map('theirs', it.at('theirs')));
    t.like(await it.does('properly'), { status: 'True' });
    const ready = await it.does(mistake);
    t.like(ready, { status: 'False', reason });
    t.regex(ready.message, message);
    t.deepEqual([await it.deletes(), await it.maps()], [[], ['old', 'theirs']]);
    t.like(await it.does('properly'), { status: 'True' });
  });
}

test('a claim and an ensured Secret are pruned only when their kinds are named', async (t) => {
  const it = await scene();
  await it.does('properly');
  const ready = await it.does('prunesBare');
  t.like(ready, { status: 'False', reason: 'UnnamedChildren' });
  t.regex(ready.message, /ctx\.prune\(PersistentVolumeClaim, Secret\) to delete them and their data/);
  t.deepEqual(await it.deletes(), ['old']);
  t.like(await it.does('prunesByKind'), { status: 'True' });
  t.deepEqual(await it.deletes(), ['data', 'old', 'password']);
  t.truthy((await cluster.get(PersistentVolumeClaim, it.at('data'))).metadata.deletionTimestamp);
});

test('a filter that throws stalls its object, and no child goes', async (t) => {
  const it = await scene();
  await it.does('properly');
  const ready = await it.does('prunesByKind', { breaksFilter: true });
  t.like(ready, { status: 'False', reason: 'FilterFailed' });
  t.regex(ready.message, /filter threw: .*field/);
  t.deepEqual(await it.deletes(), []);
  t.like(await it.does('properly'), { status: 'True' });
});

const UNREADABLE = {
  'for which the index throws': [
    'listsByIndex',
    ConfigMap,
    { data: { target: '"slip"' } },
    { data: { target: '{' } },
    'IndexFailed',
  ],
  'that fails its schema': ['listsRoutes', Route, { spec: { port: 80 } }, { spec: { port: 13 } }, 'InvalidDependency'],
};

for (const [what, [script, kind, good, bad, reason]] of Object.entries(UNREADABLE)) {
  test(`an object ${what} keeps its child, is named, and holds up no other`, async (t) => {
    const it = await scene();
    const children = async () => (await it.maps()).filter((name) => name.startsWith('for-')).join();
    await Promise.all(['a', 'b'].map((name) => it.put(kind, name, good)));
    await it.does(script);
    await eventually(async () => (await children()) === 'for-a,for-b');
    await it.put(kind, 'b', bad);
    t.regex((await it.says(reason)).message, RegExp(`^${kind.kind} ${it.namespace}/b .*for-b$`));
    await it.put(kind, 'c', good);
    await eventually(async () => (await children()) === 'for-a,for-b,for-c');
    t.deepEqual(await it.deletes(), []);
    t.true((await cluster.list(Event, { namespace: it.namespace })).some((event) => event.reason === reason));
    await cluster.delete(kind, it.at('b'));
    await it.says('Synced');
    t.deepEqual(await it.deletes(), ['for-b']);
  });
}

test('a read gives a resource in the form of its schema, whatever `fields` says, or names it', async (t) => {
  const it = await scene();
  await it.put(Route, 'b', { spec: { port: 80, host: 'shop' } });
  await it.does('listsRoutes');
  await eventually(async () => (await it.seen()).length);
  t.deepEqual(await it.seen(), [{ port: 80, host: 'SHOP' }]);
  await it.put(Route, 'b', { spec: { port: 13 } });
  await it.says('InvalidDependency');
  t.like(await it.does('getsRoute'), {
    reason: 'InvalidDependency',
    message: `Route ${it.namespace}/b is not valid: spec.port: is unlucky`,
  });
});

test('a selection that was not declared still selects', async (t) => {
  const [it, other] = await Promise.all([scene(), scene()]);
  const labels = { doomed: 'yes' };
  await Promise.all([it.put(ConfigMap, 'bystander'), other.put(ConfigMap, 'elsewhere', {}, { labels })]);
  await it.put(ConfigMap, 'doomed', {}, { labels });
  await it.does('deletesSelected');
  await eventually(async () => (await it.deletes()).length);
  t.deepEqual([await it.maps(), await other.maps()], [['bystander'], ['elsewhere']]);
});

test('a bare kind never takes what its declaration leaves out for absent', async (t) => {
  const it = await scene();
  const service = (name, labels) =>
    it.put({ apiVersion: 'v1', kind: 'Service' }, name, { spec: { clusterIP: 'None' } }, { labels });
  await Promise.all([service('inside', { watched: 'yes' }), service('outside')]);
  for (const [name, seen] of Object.entries({ inside: 'inside', absent: 'none' })) {
    t.like(await it.does('getsBare', { name }), { status: 'True' });
    t.is(await it.seen(), seen);
  }
  for (const [script, what] of Object.entries({
    getsBare: `Service ${it.namespace}/outside`,
    listsBare: 'all the services',
  })) {
    const { reason, message } = await it.does(script, { name: 'outside' });
    t.is(reason, 'NotWatched');
    t.regex(message, RegExp(`cannot see ${what}.*only with the labels watched=yes`));
  }
});

test('a patch that adds an empty map, or removes a field that is not cached, is sent once', async (t) => {
  const it = await scene();
  const labels = { app: 'web' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'web', image: 'web' }] } };
  await it.put(Issuer, 'target', { spec: {} });
  await it.put(Deployment, 'target', { spec: { minReadySeconds: 5, selector: { matchLabels: labels }, template } });
  // Applying would drop the null, so the patch travels as text.
  const patches = async (kind, patch) => {
    await it.does('patches', { kind: kind.kind, patch: JSON.stringify(patch) });
    await it.says('Synced');
    await cluster.poke('slip', it.at('slip'));
    const writes = await cluster.writes({ namespace: it.namespace, resource: kind.plural, code: 200 });
    return [(await cluster.get(kind, it.at('target'))).spec, writes.length];
  };
  t.deepEqual(await patches(Issuer, { spec: { selfSigned: {} } }), [{ selfSigned: {} }, 1]);
  const [spec, writes] = await patches(Deployment, { spec: { minReadySeconds: null } });
  t.deepEqual([spec.minReadySeconds, writes], [undefined, 1]);
  t.is(
    (await patches(Deployment, { spec: { template: { spec: { nodeSelector: {} } } } }))[1],
    1,
    'the server drops this one',
  );

  const misspelt = [
    [Issuer, { spec: { selfSinged: {} } }],
    [Deployment, { spec: { replica: 2 } }],
    [Deployment, [{ op: 'add', path: '/spec/replica', value: 2 }]],
  ];
  for (const [{ kind }, patch] of misspelt) {
    const { reason, message } = await it.does('patches', { kind, patch: JSON.stringify(patch) });
    t.is(reason, 'Invalid');
    t.regex(message, /unknown field .*spec\.(selfSinged|replica)/);
  }
});

test.serial('--cascade=orphan is recognised though no replica ran, and so is any other deletion', async (t) => {
  const owners = {};
  for (const how of ['orphan', 'background', 'foreground']) {
    const [it, far] = await Promise.all([scene(), scene()]);
    await it.does('far', { namespace: far.namespace });
    await cluster.waitForState('tenant', (await it.put(Tenant, how, { spec: {} })).metadata, 'ready');
    owners[how] = { it, far };
  }
  await replica.stop();
  for (const [how, { it }] of Object.entries(owners)) {
    await cluster.kubectl(
      '-n',
      it.namespace,
      'delete',
      'slip/slip',
      `tenant/${how}`,
      `--cascade=${how}`,
      '--wait=false',
    );
  }
  for (const [how, { it }] of Object.entries(owners)) {
    await eventually(async () => !(await cluster.get(Slip, it.at('slip'))));
    await eventually(async () => (await cluster.get(Tenant, it.at(how))).metadata.finalizers.length === 1);
  }
  replica = await start();
  for (const [how, { it, far }] of Object.entries(owners)) {
    const said = await eventually(() => replica.logs.find(({ message }) => message.startsWith(`${how} is`)));
    t.is(said.message, `${how} is ${how === 'orphan' ? 'orphaning' : 'cascading'}`);
    await eventually(async () => !(await cluster.list(PodTemplate, { namespace: it.namespace })).length);
    await eventually(
      async () => !(await cluster.get(ConfigMap, far.at('far')))?.metadata.annotations?.['troupe.dev/owner-key'],
    );
    t.deepEqual(await far.maps(), how === 'orphan' ? ['far'] : []);
  }
  t.deepEqual(
    replica.logs.filter(({ level }) => level !== 'info'),
    [],
  );
});

test('what a changed controller leaves behind is noticed, and `formerly` looks after it', async (t) => {
  const group = 'renamed';
  const it = await scene();
  const run = (VERSION) => start({ group, env: { VERSION } });
  const record = async () =>
    (await cluster.get(Lease, { namespace: 'troupe-system', name: 'renamed-controllers' }))?.metadata.annotations ?? {};
  const complaint = ({ logs }) => eventually(() => logs.find(({ level }) => level === 'error')?.message);
  let running = await run('');
  const { metadata } = await it.put(Site, 'a', { spec: { data: { kept: '1', dropped: '1' } } });
  await cluster.waitForState('site', metadata, 'ready', { group });
  await eventually(async () => (await record())['controller.troupe.dev/site']);
  await running.stop();

  running = await run('careless');
  const said = await complaint(running);
  t.regex(
    said,
    /no controller site, .* children \(ConfigMap, Secret\) and its finalizer troupe.dev\/site.*formerly: { name: 'site' }/,
  );
  t.regex(
    (await cluster.waitForState('website', metadata, 'waiting', { group })).message,
    /through the controller site/,
  );
  t.true(
    (await startTroupe(['status', '--group', group, '--nats', cluster.natsUrl]).done).stdout.includes(
      `Left behind: ${said}`,
    ),
  );
  await eventually(async () => (await record())['controller.troupe.dev/website']);
  await running.stop();
  await cluster.kubectl(.../run: kubectl (.*)/.exec(said)[1].replace('/site-', '/website-').split(' '));

  running = await run('halfway');
  t.regex(
    await complaint(running),
    /^website no longer looks after its children \(Secret\) and its finalizer troupe.dev\/site/,
  );
  await running.stop();

  const child = await cluster.get(ConfigMap, it.at('a'));
  running = await run('careful');
  await it.put(Site, 'a', { spec: { data: { kept: '2' } } });
  await eventually(async () => (await cluster.get(ConfigMap, it.at('a'))).data.kept === '2');
  t.like(await cluster.poke('website', metadata, { group }), { state: 'ready' });
  const after = await cluster.get(ConfigMap, it.at('a'));
  t.deepEqual([after.metadata.uid, after.data], [child.metadata.uid, { kept: '2' }]);
  t.deepEqual(
    [await cluster.get(Secret, it.at('a')), (await cluster.get(Site, metadata)).metadata.finalizers],
    [undefined, undefined],
  );
  await eventually(
    async () => (await record())['controller.troupe.dev/site'] === '{"owns":["ConfigMap"],"finalizers":[]}',
  );
  t.deepEqual(
    running.logs.filter(({ level }) => level === 'error'),
    [],
  );
});

test.serial('a namespace that a group no longer watches is noticed', async (t) => {
  const group = 'narrowed';
  await cluster.install({ controllers: fixture('renamed'), group });
  const recorded = (namespaces) =>
    eventually(async () => {
      const { metadata } = await cluster.get(Lease, { namespace: 'troupe-system', name: 'narrowed-controllers' });
      return String(JSON.parse(metadata.annotations['controller.troupe.dev/site']).namespaces ?? 'all') === namespaces;
    });
  const run = (namespaces, env = {}) =>
    start({ group, args: ['--shards', '1', '--watch-namespaces', namespaces], env });
  const errors = ({ logs }) => logs.filter(({ level }) => level === 'error').map(({ message }) => message);
  let running = await run('a,b');
  await recorded('a,b');
  await running.stop();

  running = await run('a,c');
  await recorded('a,b,c');
  t.regex(
    await eventually(() => errors(running)[0]),
    /^site no longer watches b, where nothing looks after its children \(ConfigMap, Secret\) and its finalizer/,
  );
  await running.stop();

  running = await run('');
  await recorded('all');
  await running.stop();
  t.deepEqual(errors(running), []);

  running = await run('a');
  const said = await eventually(() => errors(running)[0]);
  t.regex(said, /^site no longer watches any namespace but a,/);
  await cluster.kubectl(.../run: kubectl (.*)/.exec(said)[1].split(' '));
  await running.stop();

  running = await run('a');
  await recorded('a');
  await running.stop();
  t.deepEqual(errors(running), []);

  // The controller's own selection narrows it too.
  running = await run('', { VERSION: 'narrow' });
  t.regex(await eventually(() => errors(running)[0]), /^site no longer watches a,/);
  await running.stop();
});
