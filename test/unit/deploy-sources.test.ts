import { execFile } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import test from 'ava';
import { findProgram } from 'kube-troupe/testing';
import { parseAllDocuments } from 'yaml';
import { servingObjects } from '../../src/admission/manifests.js';
import { POD_LABEL } from '../../src/admission/names.js';
import { builtInNames, loadControllers } from '../../src/cli/controllers.js';
import { manifestsFor } from '../../src/runtime/installation/manifests.js';
import { operatorOf } from '../../src/runtime/operator.js';

const run = async (command, ...args) => (await promisify(execFile)(command, args, { maxBuffer: 2 ** 24 })).stdout;
const parse = (yaml) => parseAllDocuments(yaml, { version: '1.1' }).flatMap((it) => it.toJS() ?? []);

async function render(values, namespace = 'troupe-system', ...flags) {
  const sets = Object.entries(values).map(([key, value]) => `--set-json=${key}=${JSON.stringify(value)}`);
  return parse(await run(await findProgram('helm'), 'template', 'deploy/chart', '-n', namespace, ...sets, ...flags));
}

/** With a policy's rules as a set, since kustomize repeats one that two components add. */
function plainSpec(spec) {
  const plain = JSON.parse(JSON.stringify(spec));
  const rules = plain.matchConstraints?.resourceRules.map((rule) => JSON.stringify(Object.entries(rule).sort()));
  if (rules) plain.matchConstraints.resourceRules = [...new Set(rules)].sort();
  return plain;
}

/** What the objects allow and define, whatever the roles are called and however their rules are grouped. */
function meaningOf(objects) {
  const rights = objects
    .filter(({ roleRef }) => roleRef)
    .flatMap(
      ({ roleRef, subjects: [who], metadata: { namespace } }) =>
        objects
          .find(
            ({ kind, metadata: it }) => kind === roleRef.kind && it.name === roleRef.name && it.namespace === namespace,
          )
          .rules?.flatMap(({ verbs, apiGroups, resources, resourceNames }) =>
            verbs.map((verb) =>
              [who.namespace, who.name, namespace, verb, apiGroups, resources, resourceNames].join(' '),
            ),
          ) ?? [`${who.name} holds what replicas put in ${roleRef.name}`],
    );
  const definitions = objects
    .filter(
      ({ kind, metadata }) =>
        /Definition|Admission|FlowSchema|ServiceAccount/.test(kind) || /-webhooks/.test(metadata.name),
    )
    .map(({ kind, metadata, spec, webhooks, data }) => [
      `${kind} ${metadata.name}`,
      spec ? plainSpec(spec) : (webhooks ?? data),
    ]);
  return { rights: [...new Set(rights)].sort(), definitions: Object.fromEntries(definitions) };
}

async function expected({ controllers, fluentBit, webhooks, ...options }, namespace = 'troupe-system') {
  const operator = operatorOf(await loadControllers(controllers), { 'fluent-bit': fluentBit });
  const defaults = { group: 'troupe', namespace, watchNamespaces: [], crds: true, fence: true };
  return meaningOf(manifestsFor(operator, { ...defaults, ...options, webhookCertSecret: webhooks?.certSecret }));
}

/** The Service and the NetworkPolicy of the group's webhooks lead to the Deployment's Pods, by ports that these have. */
function checkRouted(t, deployment, group) {
  const [service, policy] = servingObjects({ group, namespace: 'any', webhookCertSecret: 'any' });
  const { minReadySeconds, selector, template } = deployment.spec;
  const [{ ports, env }] = template.spec.containers;
  const numberOf = (name) => ports.find((port) => port.name === name)?.containerPort;
  t.like(template.metadata.labels, { ...service.spec.selector, ...policy.spec.podSelector.matchLabels });
  t.is(numberOf(service.spec.ports[0].targetPort), 9443);
  t.deepEqual(
    policy.spec.ingress[0].ports.map(({ port }) => numberOf(port) ?? port),
    [9443, 8080, 15008, 15020],
  );
  t.is(env.find(({ name }) => name === 'POD_NAME').valueFrom.fieldRef.fieldPath, 'metadata.name');
  t.false(POD_LABEL in selector.matchLabels, "an installed Deployment's selector cannot change");
  t.true(minReadySeconds > 0);
}

const deploymentIn = (objects) =>
  objects.find(({ kind, metadata }) => kind === 'Deployment' && metadata.name === 'troupe');

test('the generated files in deploy/ are up to date', async (t) => {
  await t.notThrowsAsync(run(process.execPath, 'scripts/generate-deploy.js', '--check'));
});

test('the chart grants and defines exactly what troupe manifests does', async (t) => {
  for (const values of [
    { controllers: ['request-header'] },
    { controllers: builtInNames },
    { controllers: builtInNames, group: 'no', watchNamespaces: ['ops', 'default', '123'] },
    { controllers: ['fluent-bit'], fluentBit: { namespaced: true, escalate: true }, watchNamespaces: ['a'] },
    { controllers: ['fluent-bit', 'scaled-job'], fluentBit: { escalate: true }, crds: false },
    { controllers: ['secret-sync'], fence: false },
    { controllers: ['service-account-injector'] },
    { controllers: builtInNames, webhooks: { certSecret: 'issued' }, watchNamespaces: ['a'] },
  ]) {
    t.deepEqual(meaningOf(await render(values, 'ops')), await expected(values, 'ops'), JSON.stringify(values));
  }
});

test('so does kustomize, with every component', async (t) => {
  const folder = mkdtempSync(join(tmpdir(), 'troupe-kustomize-'));
  t.teardown(() => rmSync(folder, { recursive: true }));
  cpSync('deploy/kustomize', folder, { recursive: true });
  const components = builtInNames.map((name) => `components/${name}`);
  writeFileSync(join(folder, 'kustomization.yaml'), JSON.stringify({ resources: ['base'], components }));
  const objects = parse(await run(await findProgram('kustomize'), 'build', folder));
  const crds = builtInNames.flatMap((name) => parse(readFileSync(join(folder, `prerequisites/${name}.yaml`), 'utf8')));
  t.deepEqual(meaningOf([...objects, ...crds]), await expected({ controllers: builtInNames }));
  checkRouted(t, deploymentIn(objects), 'troupe');
  const { args } = deploymentIn(objects).spec.template.spec.containers[0];
  t.deepEqual(
    args.filter((arg) => arg.startsWith('--controllers')),
    builtInNames.map((name) => `--controllers=${name}`),
  );
});

test("webhooks reach the chart's Pods if they serve any, and those of a new project", async (t) => {
  checkRouted(t, deploymentIn(await render({ controllers: ['service-account-injector'] })), 'troupe');
  checkRouted(t, parse(readFileSync('templates/project/deployment.yaml', 'utf8'))[0], 'my-operator');

  const own = { manifests: false, controllers: ['src/controller.ts'] };
  const serving = deploymentIn(await render({ ...own, webhooks: { enabled: true, certSecret: 'issued' } }));
  checkRouted(t, serving, 'troupe');
  t.true(serving.spec.template.spec.containers[0].args.includes('--webhook-cert-secret=issued'));
  t.notRegex(JSON.stringify(await render(own)), /webhook|minReadySeconds/);
  await t.throwsAsync(render({ webhooks: { enable: true } }), { message: /enable/ });
});

test('by default the chart runs three guarded replicas, and a NATS that only they can reach', async (t) => {
  const objects = await render({});
  const find = (kind, name) => objects.find((it) => it.kind === kind && it.metadata.name === name).spec;
  const { replicas, template } = find('Deployment', 'troupe');
  const selector = { matchLabels: template.metadata.labels };
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  t.deepEqual([replicas, template.spec.containers[0].image], [3, `kube-troupe:${version}`]);
  t.like(template.spec.topologySpreadConstraints[0], {
    topologyKey: 'kubernetes.io/hostname',
    labelSelector: selector,
  });
  t.like(find('PodDisruptionBudget', 'troupe'), { maxUnavailable: 1, selector });
  const server = find('Deployment', 'troupe-nats').selector.matchLabels;
  t.deepEqual(find('Service', 'troupe-nats').selector, server);
  t.like(find('NetworkPolicy', 'troupe-nats'), { podSelector: { matchLabels: server } });
  t.deepEqual(find('NetworkPolicy', 'troupe-nats').ingress[0].from, [{ podSelector: selector }]);
});

const podsIn = (objects) => objects.filter(({ kind }) => kind === 'Deployment').map(({ spec }) => spec.template);

test('on OpenShift, no Pod names its user or group', async (t) => {
  const idsIn = (objects) =>
    podsIn(objects).map((pod) => JSON.stringify(pod).match(/"(runAsUser|\w+Group)":\d+/g)?.length ?? 0);
  const found = ['troupe-system', '--api-versions=security.openshift.io/v1'];
  t.deepEqual(idsIn(await render({})), [2, 2]);
  t.deepEqual(idsIn(await render({}, ...found)), [0, 0]);
  t.deepEqual(idsIn(await render({ openshift: true })), [0, 0]);
  t.deepEqual(idsIn(await render({ openshift: false }, ...found)), [2, 2]);

  const folder = mkdtempSync(join(tmpdir(), 'troupe-kustomize-'));
  t.teardown(() => rmSync(folder, { recursive: true }));
  cpSync('deploy/kustomize', folder, { recursive: true });
  const file = join(folder, 'kustomization.yaml');
  writeFileSync(file, readFileSync(file, 'utf8').replace('# - components/openshift', '- components/openshift'));
  t.deepEqual(idsIn(parse(await run(await findProgram('kustomize'), 'build', folder))), [0, 0]);
});

test("under Istio, NATS is plain TCP without a sidecar, webhooks pass by it, and one's own annotations win", async (t) => {
  const podAnnotations = { 'proxy.istio.io/config': '{}', mine: 'yes' };
  const objects = await render({ controllers: ['service-account-injector'], podAnnotations });
  const [nats, replica] = podsIn(objects).map(({ metadata }) => metadata);
  const service = objects.find(({ kind, metadata }) => kind === 'Service' && metadata.name === 'troupe-nats');
  t.deepEqual([service.spec.ports[0].appProtocol, nats.labels['sidecar.istio.io/inject']], ['tcp', 'false']);
  t.deepEqual(replica.annotations, { ...podAnnotations, 'traffic.sidecar.istio.io/excludeInboundPorts': '9443' });
  const [, { metadata }] = podsIn(await render({}));
  t.like(JSON.parse(metadata.annotations['proxy.istio.io/config']), { holdApplicationUntilProxyStarts: true });
});

test("in Istio's ambient mode, NATS stays out and the webhooks' port is open, whichever it is", async (t) => {
  const values = { controllers: ['service-account-injector'], webhooks: { port: 10250, extraPorts: [8443] } };
  const objects = await render(values, 'ops', '--api-versions=security.istio.io/v1');
  const [nats, replica] = podsIn(objects);
  const [{ ports, env }] = replica.spec.containers;
  const specOf = (kind, name) => objects.find((it) => it.kind === kind && it.metadata.name === name).spec;
  t.is(nats.metadata.labels['istio.io/dataplane-mode'], 'none');
  t.deepEqual(
    [ports[1], env.at(-1)],
    [
      { name: 'webhook', containerPort: 10250 },
      { name: 'TROUPE_WEBHOOK_ADDR', value: ':10250' },
    ],
  );
  t.is(replica.metadata.annotations['traffic.sidecar.istio.io/excludeInboundPorts'], '10250');
  const { selector, portLevelMtls } = specOf('PeerAuthentication', 'troupe-webhooks');
  t.deepEqual(portLevelMtls, { 10250: { mode: 'PERMISSIVE' } });
  t.like(replica.metadata.labels, selector.matchLabels);
  t.like(specOf('NetworkPolicy', 'troupe-extra-ports'), {
    podSelector: selector,
    ingress: [{ ports: [{ port: 8443 }] }],
  });
});

test("the chart takes an existing NATS, one's own controllers and monitoring, and refuses mistakes", async (t) => {
  const objects = await render({
    manifests: false,
    controllers: ['src/controller.ts'],
    nats: { urlSecret: 'bus', files: { secret: 'bus-files', ca: 'ca.crt' } },
    monitoring: { podMonitor: true, alerts: true },
  });
  t.deepEqual(objects.map(({ kind }) => kind).sort(), [
    'Deployment',
    'PodDisruptionBudget',
    'PodMonitor',
    'PrometheusRule',
  ]);
  const [{ args, env }] = objects.find(({ kind }) => kind === 'Deployment').spec.template.spec.containers;
  t.true(args.includes('--nats-ca=/etc/troupe/nats/ca.crt'));
  t.deepEqual(env.at(-1), { name: 'TROUPE_NATS', valueFrom: { secretKeyRef: { name: 'bus', key: 'url' } } });
  for (const { expr } of objects.find(({ kind }) => kind === 'PrometheusRule').spec.groups[0].rules) {
    t.regex(expr, /\{job="troupe-system\/troupe"/);
  }
  await t.throwsAsync(render({ controllers: ['secret-synk'] }), {
    message: /secret-synk is not a built-in controller/,
  });
  await t.throwsAsync(render({ group: 'Not A Name' }), { message: /group/ });
});
