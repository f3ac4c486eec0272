/** The names of what a group's webhooks are made of in the cluster. */

export interface Site {
  group: string;
  namespace: string;
  watchNamespaces: readonly string[];
  /** Where the API server calls in place of the Service. */
  webhookUrl?: string | undefined;
  /** A Secret that someone else fills, such as cert-manager. */
  webhookCertSecret?: string | undefined;
}

/** On the Pods that serve a group's webhooks, with the group's name. */
export const POD_LABEL = 'troupe.dev/webhooks';
/** On a CRD: the `namespace/group` that converts it. No other group touches its CA bundle. */
export const CONVERTER_ANNOTATION = 'troupe.dev/converted-by';
/** On such a CRD: the versions that the manifests give it, the stored one first. */
export const VERSIONS_ANNOTATION = 'troupe.dev/versions';
export const CONVERT_PATH = '/convert';
export const PHASES = ['mutate', 'validate'] as const;

export type Phase = (typeof PHASES)[number];

/** Of the Service, the NetworkPolicy and both configurations. */
export function webhooksName({ group }: Pick<Site, 'group'>): string {
  return `${group}-webhooks`;
}

export function secretName(site: Site): string {
  return site.webhookCertSecret ?? `${webhooksName(site)}-tls`;
}

export function converterName({ namespace, group }: Site): string {
  return `${namespace}/${group}`;
}

export function accountOf({ namespace, group }: Pick<Site, 'group' | 'namespace'>): string {
  return `system:serviceaccount:${namespace}:${group}`;
}

export function pathOf({ name }: { name: string }, phase: Phase): string {
  return `/${phase}/${name}`;
}

export function entryName({ name }: { name: string }, { group }: Site): string {
  return `${name}.${group}.troupe.dev`;
}

/** Of the entry that stands in for a `Fail` webhook's until every replica serves that. */
export function interimName(entry: string): string {
  return entry.replace(/(\.[^.]+\.troupe\.dev)$/, '.interim$1');
}

export function clientConfig(site: Site, path: string): { url: string } | { service: object } {
  if (site.webhookUrl) return { url: site.webhookUrl.replace(/\/+$/, '') + path };
  return { service: { namespace: site.namespace, name: webhooksName(site), path, port: 443 } };
}

/** Those that the certificate must name. */
export function hostsOf(site: Site): string[] {
  const own = site.webhookUrl ? [new URL(site.webhookUrl).hostname.replace(/^\[|]$/g, '')] : [];
  return [`${webhooksName(site)}.${site.namespace}.svc`, ...own];
}
