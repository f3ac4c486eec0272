/** `troupe check` and `troupe capture`. `npm run test:check` has the whole set of planted mistakes, on twenty seeds. */
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import test from 'ava';
import { ConfigMap, Deployment, Secret } from 'kube-troupe';
import { check, CheckFailed, eventually, runOnce, startCluster } from 'kube-troupe/testing';
import { filesOf, MISTAKES } from './check/mistakes.js';
import portal, { Portal } from './fixtures/check/portal.js';
import { sized } from './support/soak.js';

const SITE = { controllers: 'test/fixtures/check/site.ts', samples: 'test/fixtures/check/site.yaml' };
// Inside the project, so that the modules there find its packages.
const SCRATCH = `.cache/check-${process.pid}`;

let cluster;
test.before(async () => {
  mkdirSync(SCRATCH, { recursive: true });
  cluster = await startCluster({ record: false });
});
test.after.always(() => (rmSync(SCRATCH, { recursive: true, force: true }), cluster?.stop()));

function saved(name, text) {
  writeFileSync(`${SCRATCH}/${name}`, text);
  return `${SCRATCH}/${name}`;
}

/** The checks share a server and the environment, so their tests are serial. */
async function reportOf(options, site = '') {
  process.env.SITE = site;
  return check({ cluster, ...options }).catch((error) =>
    error instanceof CheckFailed ? error.report : Promise.reject(error),
  );
}

function node(args, site = '') {
  const env = { ...process.env, SITE: site };
  return new Promise((resolve) =>
    execFile(process.execPath, args, { env }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

const troupeCheck = (args, site?) => node(['dist/cli/main.js', 'check', ...args], site);
const mistake = (name, isWrong = true) =>
  filesOf(
    MISTAKES.find((it) => it.name === name),
    isWrong,
  );
const crashAfter = (request) => `the replica crashes just after this request: ${request}`;

const FOUND = {
  tokenInModuleVariable: ['rests', ['create App default/web', 'restart the replica']],
  comparesWithDefaults: ['rests', ['create App default/web']],
  emptyListAssumedFull: ['accepts', ['create App default/web, with spec.ports set to []']],
  rightNotHeld: ['accepts', ['create App default/web']],
  memberOnlyAdded: [
    'follows',
    ['create App default/web', 'edit ConfigMap default/one: metadata.labels.member set to "false"'],
  ],
  skipsSeenGeneration: ['repairs', ['create App default/web', 'delete the child ConfigMap default/web']],
  firstChildGuardsSecond: ['recovers', ['create App default/web', crashAfter('create secrets web-ca')]],
  finalizerNeedsWhatIsGone: [
    'cleans',
    ['create App default/web', 'delete Secret default/login', 'delete App default/web'],
  ],
  fixedChildName: [
    'keeps-apart',
    ['create App default/web', 'create App default/web-second, a copy of App default/web'],
  ],
  appliesWhatNobodyApproved: [
    'invariant',
    ['create App default/web', 'send approve to App default/web', 'edit App default/web: spec.image set to "web:2"'],
  ],
};

for (const [name, [law, steps]] of Object.entries(FOUND).filter((_, at) => at % sized(2, 1) === 0)) {
  test.serial(`it finds ${name}, in the fewest steps`, async (t) => {
    const { findings } = await reportOf(mistake(name));
    t.deepEqual(
      findings.map((it) => [it.law, it.steps]),
      [[law, steps]],
    );
  });
}

test.serial('it finds a state with no way out, and passes the mended chart', async (t) => {
  const [finding, ...others] = (await reportOf(mistake('stateWithNoWayOut'))).findings;
  t.deepEqual([finding.law, finding.steps.at(-1), others], ['progresses', 'send pause to App default/web', []]);
  t.regex(finding.problem, /it stays in paused/);
  t.like(await reportOf({ ...mistake('stateWithNoWayOut'), replay: finding.scenario }), {
    findings: [{ law: 'progresses' }],
  });
  t.deepEqual((await reportOf(mistake('stateWithNoWayOut', false))).findings, []);
});

test.serial('outside things are checked through a model, which loses a reply and takes its time', async (t) => {
  const [finding] = (await reportOf(mistake('driverWithoutFind'))).findings;
  t.like(finding, { law: 'recovers', steps: ['create App default/web'] });
  t.regex(finding.problem, /says CreateUnknown/);
  const { findings, scenarios } = await reportOf(mistake('thingManagedOnlyOnce', false));
  t.deepEqual(findings, []);
  t.true(scenarios.repairs > 1 && scenarios.recovers > 20);
  await t.throwsAsync(reportOf(SITE, 'has no model'), {
    message: /^the code reads state.address of a host, .*`model`/,
  });
});

test.serial('an edit that stalls a thing raises no alarm, whatever is deleted or crashes then', async (t) => {
  const { findings, scenarios } = await reportOf({
    controllers: 'test/fixtures/check/dns.ts',
    samples: 'test/fixtures/check/dns.yaml',
    seeds: 2,
  });
  t.deepEqual(findings, []);
  t.true(scenarios.repairs > 0);
});

test.serial('a member cluster is taken out of reach, and one that nothing selects is no pass', async (t) => {
  const report = await reportOf(mistake('unreachableTakenForRetired'));
  t.like(report.findings, [
    {
      law: 'recovers',
      steps: ['while the cluster eu is out of reach, create App default/web', 'the cluster eu comes back'],
    },
  ]);
  t.true(report.findings[0].differences.some(({ object }) => object === 'ConfigMap default/web in the cluster eu'));
  const unlabelled = { ...MISTAKES.find(({ name }) => name === 'deselectedClusterNotPruned'), others: [] };
  await t.throwsAsync(reportOf(filesOf(unlabelled, false)), {
    message: /^app never used a member cluster.* member-1, member-2, which were made since no sample registers one/,
  });
});

test.serial('a password that is made once, and what is derived from it, raise no alarm', async (t) => {
  const { findings, scenarios } = await reportOf(mistake('passwordOnEachRun', false));
  t.deepEqual(findings, []);
  for (const law of ['accepts', 'rests', 'forgets', 'repairs', 'recovers', 'cleans', 'keeps-apart'])
    t.true(scenarios[law] > 0, law);
});

test.serial('a waiver is obeyed and printed, and what was not reached is said', async (t) => {
  t.like(await reportOf(SITE, 'waives'), {
    findings: { length: 0 },
    waivers: ['site waives forgets for status.url: the last URL is kept'],
    unreached: [
      'the law progresses was not tried: there is no chart',
      'the law follows was not tried: no sample is of a kind that is read',
    ],
  });
});

test.serial('no value of a Secret is in a report', async (t) => {
  const login = saved(
    'login.yaml',
    '{ apiVersion: v1, kind: Secret, metadata: { name: login }, stringData: { password: open-sesame } }',
  );
  const report = await reportOf({ ...SITE, samples: [SITE.samples, login] }, 'copies a secret');
  t.like(
    report.findings.find(({ law }) => law === 'follows'),
    { differences: [{ object: 'ConfigMap default/web', path: 'data.password' }] },
  );
  t.notRegex(JSON.stringify(report), /sesame|b3Blbi1zZXNhbW/);
});

test.serial("a call to a service is refused, and under effects: 'kubernetes' it is a finding", async (t) => {
  const refusal = (place) => ({
    message: RegExp(
      `^the code tries to fetch http://127.0.0.1:9/${place}, at test/fixtures/check/site.ts:\\d+, .*stand-in`,
    ),
  });
  await t.throwsAsync(reportOf(SITE, 'calls out'), refusal('hook'));
  await t.throwsAsync(reportOf(SITE, 'connects on loading'), refusal('health'));
  await t.throwsAsync(reportOf(SITE, 'queries'), { message: /^the code tries to connect to 127.0.0.1:9\b/ });
  const { findings } = await reportOf(SITE, 'breaks its promise');
  t.like(findings, [{ law: 'effects', steps: ['create Site default/web'] }]);
  t.notRegex(JSON.stringify(findings), /hunter2/);
});

test.serial('a controller that never gets past a wait has not passed', async (t) => {
  await t.throwsAsync(reportOf(SITE, 'waits'), {
    message: /no sample of site ever became Ready.*LicenceMissing: there is no licence/,
  });
});

test.serial('an upgrade that strands a stored state is found, and one with migrate passes', async (t) => {
  const module = (name, code) =>
    saved(
      `${name}.js`,
      `import { version } from '../../test/fixtures/check/versions.js';\nexport default version(${code});`,
    );
  const samples = saved(
    'release.yaml',
    '{ apiVersion: check.troupe.dev/v1, kind: Release, metadata: { name: web }, spec: {} }',
  );
  const from = module('first', "'waiting'");
  const { findings } = await reportOf({ controllers: module('second', "'inReview'"), from, samples });
  t.like(findings, [
    {
      law: 'progresses',
      steps: ['start under the earlier version', 'create Release default/web', 'upgrade to the present version'],
    },
  ]);
  t.regex(findings[0].problem, /UnknownState/);
  const third = module(
    'third',
    "'inReview', { migrate: ({ state }) => (state === 'waiting' ? { state: 'inReview' } : undefined) }",
  );
  t.deepEqual((await reportOf({ controllers: third, from, samples })).findings, []);
});

test.serial("a kind from troupe types is edited by its CRD's schema", async (t) => {
  const spec = {
    type: 'object',
    properties: { size: { type: 'string', enum: ['small', 'large'], description: 'How large.' } },
  };
  const schema = { openAPIV3Schema: { type: 'object', required: ['spec'], properties: { spec } } };
  const versions = [{ name: 'v1', served: true, storage: true, schema }];
  const names = { kind: 'Cache', plural: 'caches' };
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    spec: { group: 'check.troupe.dev', scope: 'Namespaced', names, versions },
  };
  await node(['dist/cli/main.js', 'types', saved('crd.json', JSON.stringify(crd)), '-o', `${SCRATCH}/cache.ts`]);
  const controllers = saved(
    'sizes.ts',
    `import { defineController } from 'kube-troupe';
import { Cache } from './cache.js';
const sizes = { small: { memory: '1Gi' } };
export default defineController({ name: 'sizes', for: Cache, effects: 'kubernetes', sync: ({ spec }, ctx) => ctx.log.info(sizes[spec.size ?? 'small'].memory) });`,
  );
  const samples = saved(
    'cache.yaml',
    '{ apiVersion: check.troupe.dev/v1, kind: Cache, metadata: { name: web }, spec: {} }',
  );
  t.like((await reportOf({ controllers, samples })).findings, [
    { law: 'accepts', steps: ['create Cache default/web, with spec.size set to "large"'], at: `${controllers}:4` },
  ]);
});

test.serial('a sample in another version is converted', async (t) => {
  const controllers = saved(
    'versioned.js',
    `import { defineController, defineResource, z } from 'kube-troupe';
const v1 = { spec: z.object({ to: z.string() }), up: ({ to }) => ({ whom: to }), down: ({ whom }) => ({ to: whom }) };
const Card = defineResource({ group: 'check.troupe.dev', version: 'v2', kind: 'Card', spec: z.object({ whom: z.string() }), versions: { v1 } });
export default defineController({ name: 'card', for: Card, effects: 'kubernetes', sync: ({ spec }, ctx) => ctx.wait('Held', spec.whom) });`,
  );
  const card = (to) =>
    saved('card.yaml', `{ apiVersion: check.troupe.dev/v1, kind: Card, metadata: { name: a }, spec: { to: ${to} } }`);
  await t.throwsAsync(reportOf({ controllers, samples: card('you') }), { message: /Held: you/ });
  await t.throwsAsync(reportOf({ controllers, samples: card(7) }), {
    message: /Card a does not pass the schema of its spec: to/,
  });
});

test.serial("another operator's resource gets the status that a sample of it has", async (t) => {
  const controllers = saved(
    'issuing.js',
    `import { defineController, defineKind, defineResource, z } from 'kube-troupe';
const Door = defineResource({ group: 'check.troupe.dev', version: 'v1', kind: 'Door', spec: z.object({}) });
const Key = defineKind({ apiVersion: 'keys.example.com/v1', kind: 'Key', plural: 'keys', namespaced: true });
async function sync({ metadata: { name } }, ctx) {
  const { status } = await ctx.apply({ apiVersion: Key.apiVersion, kind: 'Key', metadata: { name } });
  if (status?.phase !== 'Cut') return ctx.wait('Cutting', 'the key is not cut yet');
}
export default defineController({ name: 'door', for: Door, owns: [Key], effects: 'kubernetes', sync });`,
  );
  const door = { apiVersion: 'check.troupe.dev/v1', kind: 'Door', metadata: { name: 'front' }, spec: {} };
  const ownerReferences = [{ apiVersion: door.apiVersion, kind: 'Door', name: 'front', controller: true }];
  const key = {
    apiVersion: 'keys.example.com/v1',
    kind: 'Key',
    metadata: { name: 'front', ownerReferences },
    status: { phase: 'Cut' },
  };
  const samples = saved('doors.json', JSON.stringify({ items: [door, key] }));
  t.deepEqual((await reportOf({ controllers, samples })).findings, []);
});

test.serial('a fault that a replica meets is captured, replayed and found by the check', async (t) => {
  const [controllers, group, namespace] = ['test/fixtures/check/portal.js', 'portals', await cluster.namespace()];
  const password = 'c0rrect/horse&"battery"';
  const made = ({ apiVersion, kind }, name, body, labels?) => ({
    apiVersion,
    kind,
    metadata: { namespace, name, labels },
    ...body,
  });
  await cluster.install({ controllers, group });
  const replica = await cluster.startReplica({ group, args: ['--shards', '1'] });
  await cluster.kubectl(
    'apply',
    '-f',
    saved('login.json', JSON.stringify(made(Secret, 'login', { stringData: { password } }))),
  );
  await cluster.apply([
    made(ConfigMap, 'home', { data: { portal: 'calm', path: '/home' } }, { page: 'yes' }),
    made(ConfigMap, 'draft', { data: { portal: 'odd' } }, { page: 'yes' }),
    made(ConfigMap, 'unrelated', { data: { portal: 'calm' } }),
    ...['calm', 'odd'].map((name) => made(Portal, name, { spec: {} })),
  ]);
  const troupe = (...args) => node(['dist/cli/main.js', ...args, '--nats', cluster.natsUrl, '--group', group]);
  const capture = (name, file, ...args) =>
    troupe(
      'capture',
      `portal/${namespace}/${name}`,
      '-o',
      `${SCRATCH}/${file}`,
      '--kubeconfig',
      cluster.kubeconfig,
      ...args,
    );
  t.like(await troupe('wait', `portal/${namespace}/calm`, '--for', 'ready'), { code: 0 });
  t.like(await troupe('wait', `portal/${namespace}/odd`, '--for', 'backoff'), { code: 0 });
  await eventually(async () => (await cluster.get(Portal, { namespace, name: 'calm' })).status.pages === 1);

  t.regex(
    (await capture('calm', 'calm.yaml')).stdout,
    /^Saved portal\/.*\/calm \(ready\) and 7 other objects.*\nNot captured:\n/,
  );
  const settled = await runOnce(portal, `${SCRATCH}/calm.yaml`);
  t.like(settled, { verdict: 'ready', writes: { length: 0 }, status: { pages: 1 } });
  const text = readFileSync(`${SCRATCH}/calm.yaml`, 'utf8');
  const { data } = await cluster.get(ConfigMap, { namespace, name: 'calm' });
  const { checksum } = (await cluster.get(Deployment, { namespace, name: 'calm' })).spec.template.metadata.annotations;
  for (const form of ['horse', btoa(password), data.basic, checksum, 'unrelated']) t.false(text.includes(form), form);

  t.like(await capture('odd', 'calm.yaml'), { code: 1, stdout: '' });
  t.is(readFileSync(`${SCRATCH}/calm.yaml`, 'utf8'), text);
  t.like(await capture('odd', 'calm.yaml', '--force'), { code: 0 });
  const { lastError } = JSON.parse((await troupe('describe', `portal/${namespace}/odd`, '-o', 'json')).stdout);
  t.like(await runOnce(portal, `${SCRATCH}/calm.yaml`), { verdict: 'failed', message: lastError.message });
  t.regex((await capture('nobody', 'nobody.yaml')).stderr, /^error: .*nobody/);
  t.false(existsSync(`${SCRATCH}/nobody.yaml`) || readdirSync(SCRATCH).some((name) => name.endsWith('.tmp')));

  const rules = [
    {
      apiGroups: ['', 'apps', Portal.group],
      resources: ['configmaps', 'namespaces', 'deployments', 'portals'],
      verbs: ['get', 'list'],
    },
  ];
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: 'no-secrets' } };
  const subjects = [{ kind: 'ServiceAccount', namespace, name: 'viewer' }];
  await cluster.apply([
    made({ apiVersion: 'v1', kind: 'ServiceAccount' }, 'viewer', {}),
    { ...rbac, kind: 'ClusterRole', rules },
    { ...rbac, kind: 'ClusterRoleBinding', subjects, roleRef: { kind: 'ClusterRole', name: 'no-secrets' } },
  ]);
  const viewer = await cluster.kubeconfigFor({ namespace, name: 'viewer' });
  await eventually(async () =>
    (await capture('odd', 'part.yaml', '--force', '--kubeconfig', viewer)).stdout.includes('login: you may not get it'),
  );
  const part = `${SCRATCH}/part.yaml`;
  await t.throwsAsync(runOnce(portal, part), { message: /has not captured: Secret .*\/login: you may not get it/ });
  await t.throwsAsync(check({ controllers, samples: part, cluster }), { message: /has not captured Secret .*\/login/ });
  const objects = [made(Secret, 'login', { stringData: { password: 'any' } })];
  t.like(await runOnce(portal, part, { objects }), { verdict: 'failed', message: lastError.message });

  await replica.stop();
  await cluster.kubectl('delete', 'portals,configmaps,secrets,deployments', '--all', '-n', namespace, '--wait=false');
  const { findings, unreached } = await reportOf({ controllers, samples: `${SCRATCH}/calm.yaml` });
  t.like(findings[0], { law: 'accepts', steps: [`create Portal ${namespace}/odd`] });
  t.regex(findings[0].problem, /toLowerCase/);
  t.regex(unreached.join(), /calm\.yaml has not captured the controller's options/);
});

test('the command reports a bug as the manual shows it, and saves a test that fails until it is mended', async (t) => {
  const written = `${SCRATCH}/found.test.js`;
  const { code, stdout } = await troupeCheck(
    ['--controllers', SITE.controllers, SITE.samples, '--write-test', written],
    'never unsets',
  );
  const [, shown] = /```text\n(site breaks[^`]*)```/.exec(readFileSync('docs/guides/check.md', 'utf8'));
  t.is(code, 1);
  t.is(stdout.slice(0, shown.length), shown);
  t.is((await node([written], 'never unsets')).code, 1);
  t.is((await node([written])).code, 0);
});

test("it takes a controller's flags, lets real work finish, and prints only JSON when asked to", async (t) => {
  const saving = `\ufeff# Saved on Windows.\r\n---\r\n---\r\n${readFileSync(SITE.samples, 'utf8').replaceAll('\n', '\r\n')}---\r\n`;
  const args = [
    '--controllers',
    SITE.controllers,
    '--site-scheme',
    'http',
    saved('windows.yaml', saving),
    '--json',
    '--seed',
    '7',
  ];
  const { code, stdout, stderr } = await troupeCheck(args, 'works for real');
  t.is(code, 0, stdout + stderr);
  t.like(JSON.parse(stdout), { findings: { length: 0 }, seed: 7 });
  t.true(JSON.parse(stdout).plays.onRealServer > 0);
});

test('code that blocks the thread is a finding', async (t) => {
  const { report } = await t.throwsAsync(check(mistake('busyWait')), { instanceOf: CheckFailed });
  t.like(report.findings, [
    { steps: ['create App default/web'], problem: 'the code blocks the thread, and does not return' },
  ]);
});

test('what cannot be checked is exit 2, with the cause', async (t) => {
  const site = (name, body) =>
    saved(`${name}.yaml`, `apiVersion: check.troupe.dev/v1\nkind: Site\nmetadata: { name: web }\n${body}`);
  const cases = [
    [[site('invalid', 'spec: { host: 7 }')], /invalid\.yaml: Site web does not pass its schema: spec\.host/],
    [[site('misspelt', 'spec: { hots: web }')], /refuses Site default\/web: .*unknown field "spec\.hots"/],
    [[site('broken', 'spec: {')], /cannot read .*broken\.yaml: YAML document 1/],
    [
      [saved('other.yaml', '{ apiVersion: v1, kind: Secret, metadata: { name: a } }')],
      /site is for Site .*no sample is one: the files hold only Secret/,
    ],
    [[saved('wide.yaml', Buffer.from('\ufeffkind: Site', 'utf16le'))], /wide\.yaml: .*not valid for encoding utf-8/],
    [[SITE.samples, SITE.samples], /Site default\/web is given twice/],
    [[SITE.samples, '--site-scheme', 'ftp'], /--site-scheme/],
    [[SITE.samples, '--minuts', '1'], /unknown option '--minuts'/],
    [['nowhere.yaml'], /cannot read nowhere\.yaml/],
    [[], /missing required argument/],
  ];
  for (const [args, cause] of cases) {
    const { code, stderr } = await troupeCheck(['--controllers', SITE.controllers, ...args]);
    t.is(code, 2, stderr);
    t.regex(stderr, cause);
  }
});
