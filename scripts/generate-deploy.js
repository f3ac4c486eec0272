// Writes the parts of deploy/ that follow from the controllers' definitions. With --check, it only names stale files.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import jsonPatch from 'fast-json-patch';
import { parseAllDocuments, stringify } from 'yaml';
import {
  admissionRules,
  anchorGrants,
  builtInNames,
  configurations,
  fenceGrants,
  fencePolicy,
  findProgram,
  isServed,
  kindGrants,
  leaseGrants,
  loadControllers,
  manifestsFor,
  operatorOf,
  rolloutGrants,
  ruleGrants,
  rulesByNamespace,
  servingObjects,
  tenureList,
  webhookGrants,
  writtenBy,
} from '../dist/internals.js';

const CRD = 'CustomResourceDefinition';
const CONTAINER = '/spec/template/spec/containers/0';
const { version, description } = JSON.parse(readFileSync('package.json', 'utf8'));
const controllers = await loadControllers(builtInNames);
const fluentBit = controllers.find(({ name }) => name === 'fluent-bit');
const helm = await findProgram('helm', console.error);
const check = process.argv.includes('--check');
const written = new Set();
const stale = [];

function write(path, ...documents) {
  const yaml = documents.map((it) => stringify(it, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 }));
  const text = `# Written by \`npm run generate\`.\n${yaml.join('---\n')}`;
  const file = join('deploy', path);
  written.add(file);
  if (existsSync(file) && readFileSync(file, 'utf8') === text) return;
  stale.push(file);
  if (check) return;
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

const only = (objects, kinds) => objects.filter(({ kind }) => kinds.test(kind));
const crdsOf = (objects) => objects.filter(({ kind }) => kind === CRD);
/** A group that runs this one controller or webhook. */
const alone = (definition, options) => operatorOf([definition], { [definition.name]: options });
const manifests = (operator, options) =>
  manifestsFor(operator, { watchNamespaces: [], crds: true, fence: true, ...options });
const policyRulesOf = ({ blueprints }) => admissionRules(blueprints.flatMap(writtenBy));
const grantsOf = ({ blueprints, admission }, site) => [
  ...blueprints.flatMap((it) => [
    ...kindGrants(it, site.watchNamespaces),
    ...anchorGrants(it, site),
    ...ruleGrants(it, site.watchNamespaces),
  ]),
  ...webhookGrants(admission, site),
  ...rolloutGrants(admission, site),
  ...admission.hooks.flatMap((it) => ruleGrants(it, site.watchNamespaces)),
];
/** With a policy that matches only the Fence. Each controller adds its own kinds. */
const fenceOf = (place) => [...tenureList(place), ...fencePolicy(place.group, place.namespace, [])];

/** The chart fills in the words in capitals. */
function writeChart() {
  const place = { group: 'GROUP', namespace: 'HOME', watchNamespaces: [] };
  const rulesOf = (grants) =>
    Object.fromEntries([...rulesByNamespace(grants)].map(([scope, rules]) => [scope ?? 'CLUSTER', rules]));
  const writeCrds = (objects) =>
    crdsOf(objects).map((crd) => {
      write(`chart/generated/crds/${crd.metadata.name}.yaml`, crd);
      return crd.metadata.name;
    });
  const partOf = (operator, webhookCertSecret) => {
    const everywhere = { ...place, webhookCertSecret };
    const confined = { ...everywhere, watchNamespaces: ['WATCHED'] };
    return {
      sharded: operator.blueprints.some(({ sharded }) => sharded),
      crds: writeCrds(manifests(operator, { ...place, fence: false })),
      rules: rulesOf(grantsOf(operator, everywhere)),
      watchedRules: rulesOf(grantsOf(operator, confined)),
      policyRules: policyRulesOf(operator),
      ...(isServed(operator.admission) && {
        serving: servingObjects(everywhere),
        configurations: configurations(operator.admission, everywhere),
        watchedConfigurations: configurations(operator.admission, confined),
      }),
    };
  };
  const withCertSecret = controllers
    .filter((it) => isServed(alone(it).admission))
    .map((it) => [`${it.name}+certSecret`, partOf(alone(it), 'CERT_SECRET')]);
  const variants = [['namespaced'], ['escalate'], ['namespaced', 'escalate']].map((options) => [
    [fluentBit.name, ...options].join('+'),
    partOf(alone(fluentBit, Object.fromEntries(options.map((option) => [option, true])))),
  ]);
  const shared = manifests(alone(fluentBit), { ...place, crds: false });
  write('chart/generated/parts.yaml', {
    controllers: Object.fromEntries([
      ...controllers.map((it) => [it.name, partOf(alone(it))]),
      ...variants,
      ...withCertSecret,
    ]),
    configurations: configurations({ hooks: [] }, place),
    leases: { rules: rulesOf(leaseGrants(place.namespace)), objects: only(shared, /FlowSchema/) },
    fence: { crds: writeCrds(shared), rules: rulesOf(fenceGrants(place)), objects: fenceOf(place) },
  });
  const about = { name: 'kube-troupe', description, version, appVersion: version, kubeVersion: '>=1.30.0-0' };
  write('chart/Chart.yaml', { apiVersion: 'v2', ...about });
}

/** The workloads come from the chart, so that there is one description of them. */
function writeKustomize() {
  const place = { group: 'troupe', namespace: 'troupe-system', watchNamespaces: [] };
  const render = (template, values) => {
    const args = ['template', 'deploy/chart', '-n', place.namespace, '--kube-version', '1.30.0'];
    const text = execFileSync(helm, [...args, '-s', `templates/${template}`, '--set', values], { encoding: 'utf8' });
    return parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
  };
  const rolesFor = (grants, name) => {
    const [role, binding] = only(manifests(alone(fluentBit), place), /Role/);
    return [...rulesByNamespace(grants)].flatMap(([namespace, rules]) => {
      const [kind, metadata] = [namespace ? 'Role' : 'ClusterRole', { name, namespace }];
      const roleRef = { ...binding.roleRef, kind, name };
      return [
        { ...role, kind, metadata, rules },
        { ...binding, kind: `${kind}Binding`, metadata, roleRef },
      ];
    });
  };
  const add = (path, value) => ({ op: 'add', path, value });
  const append = (path, items) => items.map((value) => add(`${path}/-`, value));
  const component = (name, objects, onReplicas, policyRules = [], filled = []) => {
    const patch = (target, operations) =>
      operations.length ? [{ target, patch: stringify(operations, { aliasDuplicateObjects: false }) }] : [];
    const replicas = { kind: 'Deployment', labelSelector: 'app.kubernetes.io/component=replica' };
    const policy = { kind: 'ValidatingAdmissionPolicy', name: `${place.group}-fence` };
    write(`kustomize/components/${name}/resources.yaml`, ...objects);
    write(`kustomize/components/${name}/kustomization.yaml`, {
      apiVersion: 'kustomize.config.k8s.io/v1alpha1',
      kind: 'Component',
      resources: ['resources.yaml'],
      patches: [
        ...patch(replicas, onReplicas),
        ...patch(policy, append('/spec/matchConstraints/resourceRules', policyRules)),
        ...filled.flatMap(({ kind, metadata: { name }, webhooks }) =>
          patch({ kind, name }, webhooks ? [add('/webhooks', webhooks)] : []),
        ),
      ],
    });
  };

  const ownPassword = 'nats.bundled.passwordSecret=troupe-nats';
  const workloads = render('replicas.yaml', ownPassword);
  const [container] = only(workloads, /Deployment/)[0].spec.template.spec.containers;
  const [serving] = only(render('replicas.yaml', `${ownPassword},webhooks.enabled=true`), /Deployment/);
  const toServe = jsonPatch.compare(only(workloads, /Deployment/)[0], serving).map(({ op, path, value }) => {
    if (op !== 'add') throw new Error(`serving webhooks changes ${path} of the Deployment; a component can only add`);
    return add(path.replace(/\d+$/, '-'), value);
  });
  const isNats = ({ name }) => name.includes('NATS');
  component('nats', render('nats.yaml', ownPassword), append(`${CONTAINER}/env`, container.env.filter(isNats)));
  container.env = container.env.filter((it) => !isNats(it));
  container.args = container.args.filter((arg) => !arg.startsWith('--controllers'));
  write(
    'kustomize/base/resources.yaml',
    ...only(manifests(alone(fluentBit), { ...place, fence: false }), /ServiceAccount|FlowSchema/),
    ...configurations({ hooks: [] }, place),
    ...fenceOf(place),
    ...rolesFor([...leaseGrants(place.namespace), ...fenceGrants(place)], 'troupe-operator'),
    ...workloads,
  );
  write('kustomize/base/kustomization.yaml', {
    apiVersion: 'kustomize.config.k8s.io/v1beta1',
    kind: 'Kustomization',
    resources: ['resources.yaml'],
  });

  const unset = ['runAsUser', 'runAsGroup'].map((field) => ({
    op: 'remove',
    path: `/spec/template/spec/securityContext/${field}`,
  }));
  write('kustomize/components/openshift/kustomization.yaml', {
    apiVersion: 'kustomize.config.k8s.io/v1alpha1',
    kind: 'Component',
    patches: [
      { target: { kind: 'Deployment', labelSelector: 'app.kubernetes.io/name=kube-troupe' }, patch: stringify(unset) },
    ],
  });

  for (const definition of controllers) {
    const { name } = definition;
    const operator = alone(definition);
    const objects = rolesFor(grantsOf(operator, place), `troupe-operator-${name}`);
    const onReplicas = append(`${CONTAINER}/args`, [`--controllers=${name}`]);
    if (isServed(operator.admission)) {
      objects.push(...servingObjects(place));
      onReplicas.push(...toServe);
    }
    component(name, objects, onReplicas, policyRulesOf(operator), configurations(operator.admission, place));
    const [namespace, ...rest] = manifests(operator, place);
    namespace.metadata.labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    write(`kustomize/prerequisites/${name}.yaml`, namespace, ...crdsOf(rest));
  }
}

writeChart();
writeKustomize();
for (const folder of ['chart/generated', 'kustomize/base', 'kustomize/components', 'kustomize/prerequisites']) {
  for (const path of readdirSync(join('deploy', folder), { recursive: true })) {
    const file = join('deploy', folder, path);
    if (!file.endsWith('.yaml') || written.has(file)) continue;
    stale.push(file);
    if (!check) rmSync(file);
  }
}
if (check && stale.length) {
  console.error(`out of date; run "npm run generate": ${stale.join(', ')}`);
  process.exitCode = 1;
}
