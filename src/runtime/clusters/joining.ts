/** What `troupe join` and `troupe leave` do, with an administrator's rights at home and in the member cluster. */
import { stringify } from 'yaml';
import { clusterNameOf } from '../../actors/clusters/registry.js';
import { CLUSTER_LABEL } from '../../api/clusters.js';
import { hasCode, messageOf, UsageError } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import * as kinds from '../../api/kinds.js';
import type { KubeObject, Manifest } from '../../api/types.js';
import { APPLY, type KubeClient } from '../../kube/client/client.js';
import { readCertificates } from '../../kube/config/access.js';
import { keyOf, titleOf } from '../../kube/objects/paths.js';
import { FenceKind } from '../../leader/fence/policy.js';
import { GROUP_LABEL } from '../../leader/members/lease-format.js';
import { type MemberOptions, memberManifestsFor } from '../installation/manifests.js';
import type { Operator } from '../operator.js';
import {
  ACCOUNT_LABEL,
  claimAccount,
  clusterIdOf,
  defaultAccountOf,
  type GroupName,
  HOME_ANNOTATION,
  HOME_ID_ANNOTATION,
  homeOf,
  shortHome,
} from './identity.js';
import { listRegistrations, Pins } from './pins.js';
import { requestToken } from './renewal.js';

const { Secret, ServiceAccount } = kinds;

/** The account goes last, since it is what a second try finds the rest by. */
const INSTALLED: readonly Kind[] = [
  kinds.ValidatingAdmissionPolicyBinding,
  kinds.ValidatingAdmissionPolicy,
  kinds.RoleBinding,
  kinds.ClusterRoleBinding,
  kinds.Role,
  kinds.ClusterRole,
  ServiceAccount,
];

export interface JoinOptions extends MemberOptions {
  name: string;
  /** Changes to the labels that it has. `undefined` removes one. */
  labels: Record<string, string | undefined>;
  /** Where the replicas reach the cluster. Default: as last given, or else where this client does. */
  memberServer?: string | undefined;
  /** In milliseconds. Default: as last given, or else 30 days. */
  tokenLifetime?: number | undefined;
}

const SERVER_ANNOTATION = 'troupe.dev/member-server';
const LIFETIME_ANNOTATION = 'troupe.dev/token-lifetime';
const TOKEN_LIFETIME = 30 * 24 * 3600 * 1000;

/** What an earlier `join` was told holds until another says otherwise. */
function withEarlier(options: JoinOptions, known: kinds.Secret | undefined): JoinOptions {
  const { labels, annotations } = known?.metadata ?? {};
  const { [CLUSTER_LABEL]: _, [GROUP_LABEL]: __, ...all } = { ...labels, ...options.labels };
  return {
    ...options,
    labels: Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined)),
    memberServer: options.memberServer ?? annotations?.[SERVER_ANNOTATION],
    tokenLifetime: options.tokenLifetime ?? (Number(annotations?.[LIFETIME_ANNOTATION]) || undefined),
  };
}

function apply(client: KubeClient, object: Manifest, dryRun?: 'All'): Promise<KubeObject> {
  const kind = [...INSTALLED, Secret, kinds.Namespace, kinds.CustomResourceDefinition].find(
    (it) => it.kind === object.kind,
  )!;
  const query = { fieldManager: 'troupe-join', force: true, dryRun };
  return client.patch(kind, object.metadata, object, { contentType: APPLY, query }).catch((cause: unknown) => {
    throw new Error(`cannot apply ${titleOf(object, object.metadata)}: ${messageOf(cause)}`, { cause });
  });
}

/** Deletes what was installed for an account, but for the `wanted`. */
async function uninstall(client: KubeClient, account: string, wanted: readonly KubeObject[] = []): Promise<void> {
  const titles = new Set(wanted.map((it) => titleOf(it, it.metadata)));
  for (const kind of INSTALLED) {
    const { items } = await client.list(kind, { labelSelector: `${ACCOUNT_LABEL}=${account}`, metadataOnly: true });
    // The fence's own account has a longer name, and so goes before the group's.
    for (const { metadata } of items.reverse())
      if (!titles.has(titleOf(kind, metadata))) await client.delete(kind, metadata);
  }
}

async function accountsIn(client: KubeClient): Promise<KubeObject[]> {
  const { items } = await client.list(ServiceAccount, { labelSelector: ACCOUNT_LABEL, metadataOnly: true });
  return items.filter(({ metadata }) => metadata.labels![ACCOUNT_LABEL] === metadata.name);
}

const servedBy = ({ metadata }: KubeObject): string | undefined => metadata.annotations?.[HOME_ANNOTATION];

/** Roles are named after the account, so its name must be free in every namespace. */
async function chooseAccount(
  client: KubeClient,
  home: string,
  { memberAccount: account, group, namespace }: JoinOptions,
): Promise<string> {
  const accounts = await accountsIn(client);
  const own = accounts.find((it) => servedBy(it) === home)?.metadata.name;
  if (own && account && own !== account)
    throw new UsageError(`the group has the account ${own} there; leave first to change it`);
  const name = own ?? account ?? defaultAccountOf(group);
  const rival = accounts.find(
    (it) => it.metadata.name === name && (servedBy(it) ?? (it.metadata.namespace === namespace && home)) !== home,
  );
  const namesake = await client.get(ServiceAccount, { namespace, name });
  if (!rival && (!namesake || accounts.some(({ metadata }) => metadata.uid === namesake.metadata.uid))) return name;
  if (account)
    throw new UsageError(
      `the ServiceAccount ${keyOf((rival ?? namesake)!.metadata)} is not this group's; choose another --member-account`,
    );
  return `${name}-${shortHome(home).slice(0, 6)}`;
}

async function registration(
  client: KubeClient,
  name: string,
  site: GroupName,
): Promise<{ secret: kinds.Secret | undefined; homeId: string }> {
  const [secret, other] = (await listRegistrations(client, site)).filter((it) => clusterNameOf(it) === name);
  if (other)
    throw new UsageError(
      `the Secrets ${secret!.metadata.name} and ${other.metadata.name} both register ${name}; delete one`,
    );
  return { secret, homeId: secret?.metadata.annotations?.[HOME_ID_ANNOTATION] || (await clusterIdOf(client)) };
}

function kubeconfigFor(
  { credentials: { target } }: KubeClient,
  { name, memberServer }: JoinOptions,
  token: string,
): string {
  const { 'certificate-authority': _, extensions: __, ...settings } = target.cluster;
  const { ca } = readCertificates(target.cluster, {});
  const cluster = {
    ...settings,
    server: memberServer ?? settings.server ?? target.server,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
  };
  const contexts = [{ name, context: { cluster: name, user: name } }];
  const entries = { clusters: [{ name, cluster }], users: [{ name, user: { token } }], contexts };
  return stringify(
    { apiVersion: 'v1', kind: 'Config', 'current-context': name, ...entries },
    { version: '1.1', lineWidth: 0 },
  );
}

/** It may be repeated, to change the rights or the labels, or for a new token. Gives what it did, in words. */
export async function join(
  atHome: KubeClient,
  member: KubeClient,
  operator: Operator,
  given: JoinOptions,
): Promise<string> {
  const { secret: known, homeId } = await registration(atHome, given.name, given);
  const options = withEarlier(given, known);
  const { name, group, namespace, memberServer, tokenLifetime } = options;
  if (!(memberServer ?? member.credentials.server.href).startsWith('https://'))
    throw new UsageError(
      'replicas send their token only over TLS; give --member-server with the https address of the API server',
    );
  const ref = { namespace, name: `${group}-cluster-${name}` };
  if (known && known.metadata.name !== ref.name)
    throw new UsageError(
      `the Secret ${keyOf(known.metadata)} registers ${name} already; delete it, or choose another name`,
    );
  const labels = { ...options.labels, [CLUSTER_LABEL]: name, [GROUP_LABEL]: group };
  const annotations = {
    [HOME_ID_ANNOTATION]: homeId,
    [SERVER_ANNOTATION]: memberServer,
    [LIFETIME_ANNOTATION]: tokenLifetime?.toString(),
  };
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { ...ref, labels, annotations } } as Manifest;
  const [pins, id, home] = [new Pins(atHome, options), await clusterIdOf(member), homeOf(homeId, options)];
  // Whatever can be refused is refused before the member changes.
  await pins.pin(name, { secret: known?.metadata.uid ?? '', id }, true).catch((error: unknown) => {
    throw new UsageError(`cannot join ${name}: ${messageOf(error)}`);
  });
  if (!known) await apply(atHome, secret, 'All');
  const account = { namespace, name: await chooseAccount(member, home, options) };
  const objects = memberManifestsFor(operator, { ...options, memberAccount: account.name }) as KubeObject[];

  for (const object of objects) await apply(member, object);
  await uninstall(member, account.name, objects);
  if ((await claimAccount(member, account, home)) !== home)
    throw new Error(`another group has taken ${keyOf(account)}; try again`);
  const token = await requestToken(member, account, Math.round((tokenLifetime ?? TOKEN_LIFETIME) / 1000));
  const data = { kubeconfig: Buffer.from(kubeconfigFor(member, options, token)).toString('base64') };
  const { metadata } = await apply(atHome, { ...secret, data } as Manifest);
  await pins.pin(name, { secret: metadata.uid, id });
  const pairs = Object.entries(metadata.labels!).filter(([key]) => key !== CLUSTER_LABEL && key !== GROUP_LABEL);
  const labelled = pairs.length ? `the labels ${pairs.map((pair) => pair.join('=')).join(', ')}` : 'no labels';
  return `joined ${name}, with ${labelled}: the group acts there as ${keyOf(account)}, with the token in the Secret ${keyOf(ref)}`;
}

/** Children stay. Without a `member`, so do the account and the fence. */
export async function leave(
  atHome: KubeClient,
  member: KubeClient | undefined,
  name: string,
  site: GroupName,
): Promise<string> {
  const { secret, homeId } = await registration(atHome, name, site);
  const home = homeOf(homeId, site);
  const account = member && (await accountsIn(member)).find((it) => servedBy(it) === home)?.metadata;
  if (!secret && !account)
    throw new UsageError(`the group ${site.group} has no cluster ${name} in the namespace ${site.namespace}`);
  if (secret && !secret.metadata.labels![GROUP_LABEL])
    throw new UsageError(
      `troupe join did not make the Secret ${keyOf(secret.metadata)}, which every group there uses. Remove its label ${CLUSTER_LABEL} instead`,
    );
  if (member) {
    const [pins, id] = [new Pins(atHome, site), await clusterIdOf(member)];
    const refuse = (why: unknown): never => {
      throw new UsageError(`--member-kubeconfig does not lead to ${name}: ${messageOf(why)}`);
    };
    await pins.pin(name, { secret: secret?.metadata.uid ?? '', id }, true).catch(refuse);
    const pinned = (await pins.nameOf(id)) ?? name;
    if (pinned !== name) refuse(`it leads to ${pinned}`);
  }
  if (secret) await atHome.delete(Secret, secret.metadata);
  if (!account)
    return `${name} has left. Its children stay there${member ? '' : ', and so do its account and its fence, without --member-kubeconfig'}`;
  await uninstall(member, account.name);
  await member.delete(FenceKind, account).catch((error: unknown) => hasCode(error, 404) || Promise.reject(error));
  return `${name} has left, and its account and its fence are removed. Its children stay there`;
}
