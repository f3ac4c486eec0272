/** What a cluster needs to call a group's webhooks. No CA bundle is here, so applying it again leaves those alone. */
import type { Kind } from '../api/kind.js';
import {
  CustomResourceDefinition,
  EndpointSlice,
  MutatingWebhookConfiguration,
  Secret,
  ValidatingWebhookConfiguration,
} from '../api/kinds.js';
import type { LabelSelector } from '../api/types.js';
import { type Admission, crdNameOf, type Hook, type Phase } from './hooks.js';
import {
  clientConfig,
  CONVERT_PATH,
  CONVERTER_ANNOTATION,
  converterName,
  entryName,
  pathOf,
  PHASES,
  POD_LABEL,
  secretName,
  type Site,
  webhooksName,
} from './names.js';

const NAMESPACE_NAME = 'kubernetes.io/metadata.name';
export const CONFIGURATIONS = { mutate: MutatingWebhookConfiguration, validate: ValidatingWebhookConfiguration };

function allOf(...selectors: (LabelSelector | undefined)[]): LabelSelector {
  const matchExpressions = selectors.flatMap((it) => [
    ...Object.entries(it?.matchLabels ?? {}).map(([key, value]) => ({ key, operator: 'In', values: [value] })),
    ...(it?.matchExpressions ?? []),
  ]);
  return matchExpressions.length ? { matchExpressions } : {};
}

/** A group that is down can start again only if nothing that it needs waits for it. */
function namespacesFor({ for: kind, spec, namespaceSelector }: Hook, site: Site): LabelSelector {
  const named = (operator: string, values: readonly string[]): LabelSelector | undefined =>
    values.length ? { matchExpressions: [{ key: NAMESPACE_NAME, operator, values: [...new Set(values)] }] } : undefined;
  const { namespace } = kind.selection;
  const only = namespace ? [namespace] : kind.namespaced ? site.watchNamespaces : [];
  const spared = spec.systemNamespaces || namespace ? [] : [site.namespace, 'kube-system'];
  return allOf(named('NotIn', spared), named('In', only), namespaceSelector);
}

function entryOf(hook: Hook, phase: Phase, site: Site): object {
  const { apiVersion, group, plural, namespaced, selection } = hook.for;
  const conditions = {
    ...(selection.name && { 'troupe.dev/name': `request.name == ${JSON.stringify(selection.name)}` }),
    ...hook.matchConditions,
  };
  const matchConditions = Object.entries(conditions).map(([name, expression]) => ({ name, expression }));
  const rule = {
    apiGroups: [group],
    apiVersions: hook.versions ?? [apiVersion.split('/').at(-1)],
    resources: [hook.spec.subresource ? `${plural}/${hook.spec.subresource}` : plural],
    operations: hook.operations.filter((operation) => phase === 'validate' || operation !== 'DELETE'),
    scope: namespaced ? 'Namespaced' : 'Cluster',
  };
  return {
    name: entryName(hook, site),
    admissionReviewVersions: ['v1'],
    clientConfig: clientConfig(site, pathOf(hook, phase)),
    rules: [rule],
    matchPolicy: 'Equivalent',
    namespaceSelector: namespacesFor(hook, site),
    objectSelector: allOf(selection.selector, hook.objectSelector),
    ...(matchConditions.length > 0 && { matchConditions }),
    failurePolicy: hook.spec.failurePolicy ?? 'Fail',
    sideEffects: 'None',
    timeoutSeconds: hook.timeout / 1000,
    // A later webhook may add what this one should have seen, such as a container.
    ...(phase === 'mutate' && { reinvocationPolicy: 'IfNeeded' }),
  };
}

/** Both, even without an entry, so that applying them removes a webhook that the group no longer has. */
export function configurations({ hooks }: Admission, site: Site): object[] {
  return PHASES.map((phase) => {
    const { apiVersion, kind } = CONFIGURATIONS[phase];
    const webhooks = hooks.filter(({ spec }) => spec[phase]).map((hook) => entryOf(hook, phase, site));
    return { apiVersion, kind, metadata: { name: webhooksName(site) }, ...(webhooks.length > 0 && { webhooks }) };
  });
}

/** The Secret is made here and filled by a replica: a right to create Secrets could not be limited to this one. */
export function servingObjects(site: Site): object[] {
  const { group, namespace, webhookUrl, webhookCertSecret } = site;
  const metadata = { name: webhooksName(site), namespace };
  const selector = { [POD_LABEL]: group };
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: secretName(site), namespace } };
  const ports = [{ name: 'webhook', port: 443, targetPort: 'webhook', protocol: 'TCP' }];
  // No selector can name the API server. A policy closes every port that it leaves out, so that of the metrics is here.
  const ingress = [{ ports: ['webhook', 'http'].map((port) => ({ port, protocol: 'TCP' })) }];
  const policy = { podSelector: { matchLabels: selector }, policyTypes: ['Ingress'], ingress };
  const routed = [
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector, ports } },
    { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata, spec: policy },
  ];
  return [...(webhookCertSecret ? [] : [secret]), ...(webhookUrl ? [] : routed)];
}

export function withConversion(crd: object, site: Site): object {
  const { metadata, spec } = crd as { metadata: object; spec: object };
  const webhook = { conversionReviewVersions: ['v1'], clientConfig: clientConfig(site, CONVERT_PATH) };
  return {
    ...crd,
    metadata: { ...metadata, annotations: { [CONVERTER_ANNOTATION]: converterName(site) } },
    spec: { ...spec, conversion: { strategy: 'Webhook', webhook } },
  };
}

/** What a replica watches for its certificate, each by its name. */
export function certificateKinds({ converted }: Admission, site: Site): { secret: Kind; bundles: Kind[] } {
  return {
    secret: Secret.select({ namespace: site.namespace, name: secretName(site) }),
    bundles: [
      ...Object.values(CONFIGURATIONS).map((kind) => kind.select({ name: webhooksName(site) })),
      ...converted.map((kind) => CustomResourceDefinition.select({ name: crdNameOf(kind) })),
    ],
  };
}

/** The rights that serving takes, beyond those of the webhooks' own reads. */
export function servingRights(admission: Admission, site: Site): { kind: Kind; verbs: string[] }[] {
  const read = ['get', 'list', 'watch'];
  const { secret, bundles } = certificateKinds(admission, site);
  return [
    { kind: secret, verbs: site.webhookCertSecret ? read : [...read, 'patch'] },
    ...bundles.map((kind) => ({ kind, verbs: [...read, 'patch'] })),
    ...(site.webhookUrl ? [] : [{ kind: EndpointSlice.select({ namespace: site.namespace }), verbs: ['list'] }]),
  ];
}
