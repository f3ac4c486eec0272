/** What needs no server: a member's kubeconfig, the view of several replicas, `runOnce`, and the chaos run's judge. */
import test from 'ava';
import { Renewal } from '../../src/runtime/clusters/renewal.js';
import { ConfigMap, defineController, defineExternal, Deployment } from 'kube-troupe';
import { runOnce } from 'kube-troupe/testing';
import { stringify } from 'yaml';
import fleet, { Fleet } from '../../examples/fleet.js';
import { clustersOf } from '../../src/inspector/clusters.js';
import { memberTarget } from '../../src/runtime/clusters/kubeconfig.js';
import { memberManifestsFor } from '../../src/runtime/installation/manifests.js';
import { operatorOf } from '../../src/runtime/operator.js';
import { judgeRollouts } from '../chaos/fleet/judge.js';
import spread, { Spread } from '../fixtures/spread.js';

const secretWith = (bytes, key = 'kubeconfig') => ({
  metadata: { name: 's' },
  data: { [key]: Buffer.from(bytes).toString('base64') },
});
const kubeconfig = (user = {}, cluster = {}, more = {}) =>
  stringify({
    clusters: [{ name: 'c', cluster: { server: 'https://127.0.0.1:1', ...cluster } }],
    users: [{ name: 'u', user }],
    contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
    ...more,
  });

test('a kubeconfig gives the same target however it was saved', (t) => {
  const clean = kubeconfig({ token: 'abc' });
  const forms = [
    `\ufeff${clean}`,
    clean.replaceAll('\n', '\r\n'),
    `# prod\n---\n${clean}---\n`,
    `---\n---\n${clean}`,
    Buffer.from(`\ufeff${clean}`, 'utf16le'),
  ];
  for (const form of forms)
    t.deepEqual(memberTarget(secretWith(form, 'value'), []), memberTarget(secretWith(clean), []));
});

test('each program, variable and file is refused unless that very one is allowed', (t) => {
  const exec = { command: 'login', env: [{ name: 'NODE_OPTIONS', value: '-r x' }] };
  const cases = [
    [kubeconfig({ exec }), ['program=login', 'env=NODE_OPTIONS']],
    [kubeconfig({ exec: { command: '../bin/login' } }), ['program=/bin/login']],
    [kubeconfig({ tokenFile: '/allowed/../token' }), ['file=/token']],
    [
      kubeconfig({ 'client-certificate': '/c', 'client-key': '/k' }, { 'certificate-authority': 'ca' }),
      ['file=/ca', 'file=/c', 'file=/k'],
    ],
  ];
  for (const [text, needs] of cases) {
    t.notThrows(() => memberTarget(secretWith(text), needs));
    for (const need of needs) {
      const allowed = ['file=/allowed', ...needs.filter((it) => it !== need)];
      t.true(t.throws(() => memberTarget(secretWith(text), allowed)).message.endsWith(`--cluster-allow ${need}`));
    }
  }
});

test('a Secret that cannot be used says why', (t) => {
  const contexts = ['a', 'b'].map((name) => ({ name, context: { cluster: 'c' } }));
  for (const [secret, message] of [
    [secretWith('', 'config'), /has no kubeconfig under the key kubeconfig or value$/],
    [secretWith(kubeconfig({ 'auth-provider': { name: 'oidc' } })), /has an auth-provider/],
    [secretWith(kubeconfig({}, { server: 'ftp://x' })), /needs a server such as/],
    [secretWith(kubeconfig({}, {}, { contexts })), /it has no current-context$/],
    [secretWith(btoa(kubeconfig())), /is malformed/],
  ])
    t.throws(() => memberTarget(secret, []), { message });
});

test("a member's rights are those of `clusters`, and none of the home's", (t) => {
  const options = { group: 'g', namespace: 'n', watchNamespaces: ['shop'], fence: false };
  const rules = memberManifestsFor(operatorOf([spread]), options).flatMap(({ metadata, rules = [] }) =>
    rules.map(({ verbs, resources, resourceNames = '' }) =>
      `${metadata.namespace ?? '*'}: ${verbs} ${resources} ${resourceNames}`.trim(),
    ),
  );
  t.deepEqual(rules, [
    'shop: get,list,watch,create,patch,delete configmaps',
    '*: get namespaces kube-system',
    'n: get,patch serviceaccounts g-member',
    'n: create serviceaccounts/token g-member',
  ]);
  const plain = defineController({ name: 'plain', for: Spread, sync() {} });
  t.throws(() => memberManifestsFor(operatorOf([plain]), options), { message: /declares `clusters`/ });
});

test('`clusters` refuses an unknown key, an external kind and an every-replica controller', (t) => {
  const define = (spec) => operatorOf([defineController({ name: 'x', for: Spread, sync() {}, ...spec })]);
  const Release = defineExternal({ name: 'release', observe() {} });
  t.throws(() => define({ clusters: { own: [ConfigMap] } }), { message: /clusters.*"own".*owns/ });
  t.throws(() => define({ clusters: { reads: [Release] } }), { message: /an external kind can only be/ });
  t.throws(() => define({ clusters: {}, scope: 'every-replica' }), { message: /cannot have `clusters`/ });
});

test('the worst that any replica says of a cluster stands, and their waiting objects add up', (t) => {
  const says = (more) => ({ clusters: [{ name: 'eu', waiting: 2, ...more }] });
  const replicas = [says({ state: 'unused' }), says({ state: 'reachable', fence: 'proven' }), {}];
  t.like(clustersOf(replicas), [{ state: 'reachable', fence: 'proven', waiting: 4 }]);
  t.like(clustersOf([...replicas, says({ state: 'unreachable', problem: 'no route' })]), [
    { state: 'unreachable', problem: 'no route', waiting: 6 },
  ]);
});

test('runOnce reports each cluster, takes that report back, and can put one out of reach', async (t) => {
  const object = { apiVersion: Spread.apiVersion, kind: 'Spread', metadata: { name: 'a' }, spec: { value: 'one' } };
  const first = await runOnce(spread, object, { clusters: { eu: {}, us: {} } });
  t.like(first, {
    verdict: 'ready',
    objects: { length: 0 },
    clusters: { eu: { writes: [{ verb: 'apply', name: 'a-eu-0' }] } },
  });
  t.is(first.clusters.us.get(ConfigMap, { name: 'a-us-0' }).data.value, 'one');

  const edit = { spec: { clusters: ['eu'] } };
  const down = await runOnce(spread, first.object, {
    edit,
    clusters: { ...first.clusters, us: { ...first.clusters.us, unreachable: true } },
  });
  t.like(down, { verdict: 'waiting', reason: 'ClusterUnreachable', clusters: { us: { objects: { length: 1 } } } });
  const next = await runOnce(spread, first.object, { edit, clusters: first.clusters });
  t.like(next.clusters, { eu: { writes: { length: 0 } }, us: { pruned: [{ metadata: { name: 'a-us-0' } }] } });
  await t.throwsAsync(runOnce(spread, object, { clusters: { eu: { label: {} } } }), { message: /"label".*labels/ });
});

test('a wave of the fleet example that has no cluster waits, and the next one gets nothing', async (t) => {
  const waves = [{ clusters: { env: 'stagin' } }, { clusters: { env: 'production' } }];
  const object = {
    apiVersion: Fleet.apiVersion,
    kind: 'Fleet',
    metadata: { name: 'app' },
    spec: { image: 'app:1', waves },
  };
  const clusters = { a: { labels: { env: 'staging' } }, b: { labels: { env: 'production' } } };
  const report = await runOnce(fleet, object, { clusters });
  t.like(report, { state: 'rolling.deploying', reason: 'NoClusters' });
  t.is(report.clusters.b.get(Deployment, { name: 'app' }), undefined);
});

test("the chaos run's judge knows a wave that is skipped, repeated, early or unapproved", (t) => {
  const states = (next, ...steps) => steps.map(([state, reached]) => ({ state, next, reached }));
  const whole = [
    ['rolling.deploying', 1],
    ['rolling.baking', 1],
    ['rolling.deploying', 2],
    ['promoted', 2],
  ];
  const images = (...pairs) => pairs.map(([image, at]) => ({ image, at }));
  const good = {
    name: 'a',
    chart: [...states('x', ...whole), ...states('y', ['rolling.deploying', 1], ['rolledBack', 0])],
    waves: [images(['x', 1], ['y', 5], ['x', 6]), images(['x', 4])],
    available: new Map([['x', 2]]),
    approved: new Map([['x', 3]]),
  };
  t.deepEqual(judgeRollouts(good), []);
  for (const [change, offence] of [
    [{ chart: states('x', ...whole.slice(2)) }, /x went through the waves 2$/],
    [{ chart: states('x', ...whole.slice(0, 2), ...whole) }, /x went through the waves 1, 1, 2$/],
    [{ waves: [images(), images(['x', 4])] }, /x skipped a cluster$/],
    [{ available: new Map([['x', 5]]) }, /before the first was available$/],
    [{ approved: new Map() }, /without an approval$/],
    [{ waves: [images(['x', 1], ['y', 5], ['x', 6], ['y', 7]), images(['x', 4])] }, /y came to wave 1 twice$/],
  ])
    t.regex(judgeRollouts({ ...good, ...change }).join(), offence);
});

test("a token with odd claims does not reject the renewal's loop", async (t) => {
  const claims = { iat: -2e13, exp: 1e13, 'kubernetes.io': { namespace: 'n', serviceaccount: { name: 's' } } };
  const token = `x.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.y`;
  const renewal = new Renewal({
    secrets: () => [{ metadata: { name: 's' } }],
    targetOf: () => ({ user: { token } }),
    connect: () => Promise.reject(new Error('401')),
    interval: 1000,
    log: { warn() {}, info() {} },
  });
  t.teardown(() => renewal.stop());
  await t.notThrowsAsync(renewal.keep());
});

test('a malformed kubeconfig shows no credential', (t) => {
  const text = 'users:\n- name: u\n  user:\n    username: admin\n    password: *hunter2secret\n';
  const secret = { metadata: { name: 's' }, data: { kubeconfig: btoa(text) } };
  t.notRegex(t.throws(() => memberTarget(secret, [])).message, /hunter2secret/);
});
