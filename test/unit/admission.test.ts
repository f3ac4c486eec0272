import { setTimeout as sleep } from 'node:timers/promises';
import test from 'ava';
import { issue } from '../../src/admission/certificates/issue.js';
import { dataOf, materialOf, nextMove } from '../../src/admission/certificates/material.js';
import { ConfigMap, defineController, defineWebhook, Deployment, Namespace, Secret, z } from '../../src/index.js';
import { manifestsFor } from '../../src/runtime/installation/manifests.js';
import { operatorOf } from '../../src/runtime/operator.js';
import { admit } from '../../src/testing/admit.js';

const limits = defineWebhook({
  name: 'limits',
  options: z.object({ fallback: z.int().default(10) }),
  for: Deployment,
  operations: ['CREATE', 'UPDATE', 'DELETE'],
  reads: [ConfigMap],
  mutate: (deployment) => void (deployment.spec.replicas ??= 1),
  async validate({ spec }, ctx) {
    const most = Number((await ctx.get(ConfigMap, { name: 'limits' }))?.data.most ?? ctx.options.fallback);
    if (spec.replicas > most) ctx.deny(`at most ${most}`, { field: 'spec.replicas' });
    if (ctx.old) ctx.warn(`${ctx.operation} from ${ctx.old.spec.replicas}`);
  },
});
const web = (spec) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'web', namespace: 'shop' },
  spec,
});
const limitIn = (namespace) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'limits', namespace },
  data: { most: '2' },
});

test('the kit runs a webhook with no cluster', async (t) => {
  const given = web({});
  t.deepEqual(await admit(limits, given), { allowed: true, object: web({ replicas: 1 }), message: '', warnings: [] });
  t.deepEqual(given, web({}));
  t.like(await admit(limits, web({ replicas: 3 }), { objects: [limitIn('shop')] }), {
    allowed: false,
    message: 'spec.replicas: at most 2',
  });
  t.like(await admit(limits, web({ replicas: 3 }), { objects: [limitIn('other')] }), { allowed: true });
  t.like(await admit(limits, web({ replicas: 3 }), { options: { fallback: 1 }, old: web({ replicas: 2 }) }), {
    allowed: false,
    warnings: ['UPDATE from 2'],
  });
  t.like(await admit(limits, web({ replicas: 4 }), { operation: 'DELETE' }), { warnings: ['DELETE from 4'] });
  await t.throwsAsync(admit(limits, limitIn('shop')), { message: 'limits is not called for a CREATE of a ConfigMap' });
});

test('a patch may not hold a secret value that its caller did not send', async (t) => {
  const password = 'correct-horse-battery';
  const secret = (name, data) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace: 'shop' }, data });
  const objects = [secret('db', { password: btoa(password), user: btoa('postgres') })];
  const noting = (note, object = web({})) => {
    const mutate = async ({ metadata }, ctx) => {
      await ctx.get(Secret, { name: 'db' });
      metadata.annotations = { note: note(ctx) };
    };
    const kind = object.kind === 'Secret' ? Secret : Deployment;
    return admit(defineWebhook({ name: 'w', for: kind, reads: [Secret], mutate }), object, { objects });
  };
  for (const note of [
    () => `db://${password}@db`,
    () => btoa(password),
    (ctx) => ctx.sensitive('a-token-from-the-setup'),
  ]) {
    const refused = await noting(note);
    t.like(refused, { allowed: false, object: web({}) });
    t.regex(refused.message, /^mutate of w put a secret value at \/metadata\/annotations,/);
  }
  for (const [note, object] of [
    [() => 'postgres:16'],
    [(ctx) => ctx.notSensitive(password)],
    [() => password, web({ known: password })],
    [() => password, secret('own', { password: btoa(password) })],
  ]) {
    t.like(await noting(note, object), { allowed: true });
  }
});

test('a mutate that returns its change or a verdict, or reads what it has not declared, does not admit', async (t) => {
  const hook = (mutate) => defineWebhook({ name: 'w', for: Deployment, failurePolicy: 'Ignore', mutate });
  const outcome = (mutate) => admit(hook(mutate), web({ ports: [{ port: 80 }] }));
  for (const mutate of [
    (it) => ({ ...it, spec: { replicas: 2 } }),
    () => ({ spec: { replicas: 2 } }),
    () => [{ op: 'add', path: '/spec/replicas', value: 2 }],
    ({ spec }) => spec.ports.map((it) => ({ ...it, name: 'http' })),
    () => ({ allowed: false }),
    () => 'too many',
  ])
    t.regex((await outcome(mutate)).message, /change the one that it is given/, String(mutate));
  for (const mutate of [
    (it) => it,
    ({ spec }) => (spec.name = 'web'),
    ({ spec }) => (spec.selector ??= { app: 'web' }),
    ({ spec }) => spec.paused === true && delete spec.paused,
    ({ spec }) => spec.ports.push({ port: 443 }),
    ({ spec }) => spec.ports.splice(0, 1),
    ({ spec }) => Promise.allSettled(spec.ports.map(async (it) => void it.port++)),
  ])
    t.true((await outcome(mutate)).allowed, String(mutate));
  await t.throwsAsync(
    admit(
      hook((_, ctx) => ctx.list(Secret)),
      web({}),
    ),
    { message: /must declare Secret in reads/ },
  );
});

test('a definition with a mistake is refused', (t) => {
  const mistakes = [
    [{ name: 'No' }, /lower-case/],
    [{ validate: undefined }, /give `mutate`, `validate` or both/],
    [{ operations: ['create'] }, /operations must be some of CREATE/],
    [{ operations: ['DELETE'], mutate() {} }, /no object to mutate/],
    [{ timeout: 10 }, /whole seconds/],
    [{ failurePolicy: 'fail' }, /Fail or Ignore/],
  ];
  for (const [more, message] of mistakes)
    t.throws(() => defineWebhook({ name: 'w', for: Secret, validate() {}, ...more }), { message });
});

test('an unknown key is refused at any depth, with the nearest', async (t) => {
  const hook = (more) => defineWebhook({ name: 'w', for: Deployment, validate() {}, ...more });
  const mistakes = [
    [{ failurPolicy: 'Ignore' }, /did you mean "failurePolicy"/],
    [{ objectSelector: { app: 'web' } }, /objectSelector: unknown key "app"/],
    [
      { namespaceSelector: { matchExpressions: [{ key: 'a', operator: 'In', value: ['b'] }] } },
      /did you mean "values"/,
    ],
    [{ rules: [{ resource: ['pods'], verbs: ['get'] }] }, /did you mean "resources"/],
    [{ matchConditions: [{ name: 'a', expression: 'true' }] }, /give matchConditions as/],
  ];
  for (const [more, message] of mistakes) t.throws(() => hook(more), { message });
  await t.throwsAsync(admit(hook({ objectSelector: () => ({ matchLabel: {} }) }), web({})), {
    message: /"matchLabels"/,
  });
  await t.throwsAsync(admit(hook(), web({}), { object: [] }), { message: /did you mean "objects"/ });
  await t.throwsAsync(admit(hook(), web({}), { user: { name: 'ann' } }), {
    message: /admit, user: unknown key "name"/,
  });
  await t.throwsAsync(admit(hook({ validate: (_, ctx) => ctx.deny('no', { feild: 'spec' }) }), web({})), {
    message: /ctx.deny: unknown key "feild"; did you mean "field"/,
  });
});

test("a handler's mistakes do not admit", async (t) => {
  const hook = (validate) =>
    defineWebhook({ name: 'w', for: Deployment, reads: [ConfigMap], failurePolicy: 'Ignore', validate });
  const outcome = (validate) => admit(hook(validate), web({}), { objects: [limitIn('shop')] });
  const limit = (ctx) => ctx.get(ConfigMap, { name: 'limits' });
  const mistakes = [
    [() => false, /validate returned false; refuse with ctx.deny/],
    [async () => 'too many', /^too many \(validate returned this text/],
    [() => new Error('too many'), /^too many \(validate returned this error/],
    [() => ({ allowed: false }), /validate returned a value/],
    [() => ['too many'], /validate returned a value/],
    [(_, ctx) => void (limit(ctx).data?.most && ctx.deny('too many')), /without waiting for ctx.get; put `await`/],
    [(_, ctx) => void ctx.live.list(ConfigMap), /without waiting for ctx.list/],
    [(_, ctx) => [1].forEach(async () => (await limit(ctx)) && ctx.deny('too many')), /^too many$/],
    [(_, ctx) => void (async () => ctx.deny(await 'too many'))(), /^too many$/],
    [(_, ctx) => void ctx.deny('too many', 'spec.replicas'), /ctx.deny: give an object/],
    [({ spec }, ctx) => void (ctx.deny('no template'), spec.template.spec), /^no template$/],
  ];
  for (const [validate, message] of mistakes) {
    const admitted = await outcome(validate);
    t.false(admitted.allowed, String(validate));
    t.regex(admitted.message, message);
  }
  for (const validate of [
    () => {},
    () => true,
    () => null,
    () => [],
    (it) => it,
    async (_, ctx) => void (await limit(ctx)),
  ])
    t.like(await outcome(validate), { allowed: true });

  let denied;
  const late = hook((_, ctx) => void (denied = sleep(200).then(() => ctx.deny('too many'))));
  await admit(late, web({}));
  await denied;
  t.like(
    await admit(late, web({})),
    { allowed: false, message: 'too many' },
    'once it has been late, it is waited for',
  );
});

test("the kit's reads see what a replica's do", async (t) => {
  const Labelled = ConfigMap.select({ selector: { matchLabels: { a: 'b' } }, fields: ['data.most'] });
  const labelled = { ...limitIn(), metadata: { name: 'labelled', labels: { a: 'b' } }, data: { most: '1', more: 'x' } };
  const read = async (call) => {
    let found;
    const validate = async (_, ctx) => void (found = await call(ctx));
    await admit(defineWebhook({ name: 'w', for: Deployment, reads: [Labelled], validate }), web({}), {
      objects: [limitIn('shop'), labelled],
    });
    return found;
  };
  t.deepEqual(
    (await read((ctx) => ctx.list(Labelled))).map(({ data }) => data),
    [{ most: '1' }],
  );
  t.is(await read((ctx) => ctx.get(Labelled, { name: 'limits' })), undefined);
  for (const readerOf of [(ctx) => ctx, (ctx) => ctx.live]) {
    await t.throwsAsync(
      read((ctx) => readerOf(ctx).list(ConfigMap)),
      { message: /cannot see all the configmaps/ },
    );
    await t.throwsAsync(
      read((ctx) => readerOf(ctx).get(ConfigMap, { name: 'limits' })),
      { message: /only with the labels a=b/ },
    );
  }
});

test('a group without webhooks has empty configurations, which AKS is told to leave alone', (t) => {
  const operator = operatorOf([defineController({ name: 'c', for: Secret, sync() {} })]);
  const objects = manifestsFor(operator, {
    group: 'g',
    namespace: 'home',
    watchNamespaces: [],
    crds: true,
    fence: true,
  });
  t.deepEqual(
    objects
      .filter(({ kind }) => kind.endsWith('WebhookConfiguration'))
      .map(({ metadata, webhooks }) => [metadata.annotations, webhooks]),
    Array(2).fill([{ 'admissions.enforcer/disabled': 'true' }, undefined]),
  );
});

function entryOf(spec, watchNamespaces = []) {
  const operator = operatorOf([defineWebhook({ name: 'w', validate() {}, ...spec })]);
  const objects = manifestsFor(operator, { group: 'g', namespace: 'home', watchNamespaces, crds: true, fence: true });
  return objects.find(({ kind }) => kind === 'ValidatingWebhookConfiguration').webhooks.at(-1);
}
const namespacesOf = (...args) =>
  entryOf(...args).namespaceSelector.matchExpressions?.map(({ operator, values }) => `${operator} ${values}`);

test("a webhook's namespaces follow its kind's selection and the watched ones", (t) => {
  t.deepEqual(namespacesOf({ for: Secret }, ['a', 'b']), ['NotIn home,kube-system', 'In a,b']);
  t.deepEqual(namespacesOf({ for: Namespace }, ['a']), ['NotIn home,kube-system']);
  t.deepEqual(namespacesOf({ for: Secret.select({ namespace: 'kube-system' }) }), ['In kube-system']);
  t.is(namespacesOf({ for: Secret, systemNamespaces: true }), undefined);
  t.is(entryOf({ for: Secret.select({ name: 'a"b' }) }).matchConditions[0].expression, 'request.name == "a\\"b"');
});

test('a certificate is made, staged when it is due or unfit, and promoted only once it is trusted', async (t) => {
  const DAY = 86_400_000;
  const [first, second] = await Promise.all([['a.svc'], ['a.svc', '::1']].map((hosts) => issue(hosts, 90 * DAY)));
  const moveOf = (data, { day = 0, trustedFor = Infinity, hosts = ['a.svc'], annotations = {} } = {}) =>
    nextMove(materialOf({ metadata: { annotations }, data }), hosts, {
      lifetime: 90 * DAY,
      now: Date.now() + day * DAY,
      trustedFor,
    });
  const one = dataOf('current', first);
  const two = { ...one, ...dataOf('next', second) };
  t.deepEqual(
    [{}, { ...one, 'tls.key': btoa(second.key) }].map((data) => moveOf(data)),
    ['create', 'create'],
  );
  t.deepEqual(
    [59, 61, 91].map((day) => moveOf(one, { day })),
    [undefined, 'stage', 'stage'],
  );
  t.deepEqual(
    [{ hosts: ['::1'] }, { annotations: { 'troupe.dev/rotate': '' } }].map((it) => moveOf(one, it)),
    ['stage', 'stage'],
  );
  t.deepEqual(
    [-Infinity, 59_000, 60_000].map((trustedFor) => moveOf(two, { trustedFor })),
    [undefined, undefined, 'promote'],
  );
  t.is(moveOf(two, { hosts: ['::1'], trustedFor: 1000 }), 'promote');
  t.is(moveOf(two, { day: 91 }), 'stage');
});

test('a webhook on a subresource is refused where it could never be called', async (t) => {
  const hook = (more) => defineWebhook({ name: 'x', for: ConfigMap, validate() {}, ...more });
  t.throws(() => hook({ subresource: 'exec' }), { message: /exec is a stream/ });
  t.throws(() => hook({ subresource: '*' }), { message: /must be one name/ });
  const scale = { apiVersion: 'autoscaling/v1', kind: 'Scale', metadata: { name: 'a' } };
  t.true((await admit(hook({ subresource: 'scale' }), scale)).allowed);
  await t.throwsAsync(admit(hook({ subresource: 'scale', objectSelector: { matchLabels: { a: 'b' } } }), scale), {
    message: /a selector would miss it/,
  });
});
