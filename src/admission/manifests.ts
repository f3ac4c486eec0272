/** What a cluster needs to call a group's webhooks. Nothing that replicas write is here, so applying it again leaves that alone. */
import type { Kind } from '../api/kind.js';
import {
  CustomResourceDefinition,
  EndpointSlice,
  Lease,
  MutatingWebhookConfiguration,
  Secret,
  ValidatingWebhookConfiguration,
} from '../api/kinds.js';
import { type Admission, crdNameOf, type Hook } from './hooks.js';
import { matchOf } from './matching/hook-match.js';
import {
  clientConfig,
  CONVERT_PATH,
  CONVERTER_ANNOTATION,
  converterName,
  entryName,
  interimName,
  pathOf,
  type Phase,
  PHASES,
  POD_LABEL,
  secretName,
  type Site,
  VERSIONS_ANNOTATION,
  webhooksName,
} from './names.js';

/** Istio's: ambient mode's tunnel, and a sidecar's merged metrics. */
const MESH_PORTS = [15008, 15020];
/** AKS would otherwise rewrite each `namespaceSelector`, and the next server-side apply would conflict. */
const UNENFORCED = { 'admissions.enforcer/disabled': 'true' };
export const CONFIGURATIONS = { mutate: MutatingWebhookConfiguration, validate: ValidatingWebhookConfiguration };

/** Replicas put a `Fail` webhook in force, as `rollout/entries.ts` describes. */
function entriesOf(hook: Hook, phase: Phase, site: Site): object[] {
  const entry = {
    name: entryName(hook, site),
    admissionReviewVersions: ['v1'],
    clientConfig: clientConfig(site, pathOf(hook, phase)),
    matchPolicy: 'Equivalent',
    failurePolicy: hook.spec.failurePolicy ?? 'Fail',
    sideEffects: 'None',
    timeoutSeconds: hook.timeout / 1000,
    // A later webhook may add what this one should have seen, such as a container.
    ...(phase === 'mutate' && { reinvocationPolicy: 'IfNeeded' }),
  };
  const lenient = { ...entry, failurePolicy: 'Ignore', ...matchOf(hook, phase, site) };
  return entry.failurePolicy === 'Ignore' ? [lenient] : [entry, { ...lenient, name: interimName(entry.name) }];
}

/** Both, even without an entry, so that applying them removes a webhook that the group no longer has. */
export function configurations({ hooks }: Pick<Admission, 'hooks'>, site: Site): object[] {
  return PHASES.map((phase) => {
    const { apiVersion, kind } = CONFIGURATIONS[phase];
    const metadata = { name: webhooksName(site), annotations: UNENFORCED };
    const webhooks = hooks.filter(({ spec }) => spec[phase]).flatMap((hook) => entriesOf(hook, phase, site));
    return { apiVersion, kind, metadata, ...(webhooks.length > 0 && { webhooks }) };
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
  const ingress = [{ ports: ['webhook', 'http', ...MESH_PORTS].map((port) => ({ port, protocol: 'TCP' })) }];
  const policy = { podSelector: { matchLabels: selector }, policyTypes: ['Ingress'], ingress };
  const routed = [
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector, ports } },
    { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata, spec: policy },
  ];
  return [...(webhookCertSecret ? [] : [secret]), ...(webhookUrl ? [] : routed)];
}

export function withConversion(crd: object, site: Site): object {
  const { metadata, spec } = crd as { metadata: object; spec: { versions: { name: string }[] } };
  const annotations = {
    [CONVERTER_ANNOTATION]: converterName(site),
    [VERSIONS_ANNOTATION]: spec.versions.map(({ name }) => name).join(),
  };
  const webhook = { conversionReviewVersions: ['v1'], clientConfig: clientConfig(site, CONVERT_PATH) };
  return {
    ...crd,
    metadata: { ...metadata, annotations },
    spec: { ...spec, conversion: { strategy: 'Webhook', webhook } },
  };
}

/** What a replica watches for its certificate, each by its name. Of the bundles, the configurations come first. */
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

/** To know who else serves. A replica starts without these, so that its image can be upgraded before the manifests. */
export function rolloutRights({ namespace, webhookUrl }: Site): { kind: Kind; verbs: string[] }[] {
  return [
    // A member's verbs. With only some of them, an outgoing member could renew its Lease and never release its shards.
    { kind: Lease.select({ namespace }), verbs: ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete'] },
    ...(webhookUrl ? [] : [{ kind: EndpointSlice.select({ namespace }), verbs: ['watch'] }]),
  ];
}
