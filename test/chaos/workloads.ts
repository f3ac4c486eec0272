/** What users do during a run, and what must have come of it. Owners named `remade…` are deleted and made again. */
import { ClusterRole, ClusterRoleBinding, ConfigMap, DaemonSet, Secret, Service, ServiceAccount } from 'kube-troupe';
import { FluentBit } from 'kube-troupe/fluent-bit';
import { SyncSecretDefinition } from 'kube-troupe/secret-sync';
import { KubeSphereServiceAccount } from 'kube-troupe/service-account';
import type { AuditEntry, Cluster } from 'kube-troupe/testing';
import { Entry } from '../fixtures/ledger.js';
import { Mirror } from '../fixtures/mirror.js';
import { Site } from '../fixtures/networks.js';
import type { Dice } from '../../src/testing/simulation/dice.js';
import type { Cloud } from '../support/cloud.js';
import { definition, secret } from '../support/secret-sync.js';
import { mismatches } from './judge.js';

export interface Workload {
  controller: string;
  kind;
  /** Of its owners and, by default, their children. */
  namespace: string | undefined;
  names: string[];
  /** Makes or changes one owner. */
  change(name: string, value: string, dice: Dice): Promise<unknown>;
  /** Hears that an owner is about to be deleted. */
  deletes?(name: string): void;
  /** Damages one of its children. */
  spoil?(name: string, dice: Dice): Promise<unknown>;
  /** Does what a person would have to, once the faults have ended. */
  mend?(): Promise<unknown>;
  /** How the cluster differs from what these owners declare. */
  differences(owners): Promise<string[]>;
  /** Whether a delete hit a child that its owner has needed throughout. */
  needs(entry: AuditEntry): boolean;
}

const numbered = (count: number, ...stems: string[]): string[] =>
  stems.flatMap((stem) => Array.from({ length: count }, (_, index) => `${stem}${index}`));

const manifest = ({ apiVersion, kind }, namespace: string, name: string, rest: object) => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
  ...rest,
});

/** What `read` gives for each child, by name. Those whose owner has gone are the garbage collector's. */
async function childrenOf(cluster: Cluster, kind, controller: string, owners, read): Promise<Map<string, unknown>> {
  const uids = owners.map(({ metadata }) => metadata.uid);
  const all = await cluster.list(kind, { selector: { matchLabels: { 'troupe.dev/controller': controller } } });
  const kept = all.filter(({ metadata }) => (metadata.ownerReferences ?? []).every(({ uid }) => uids.includes(uid)));
  return new Map(kept.map((it) => [[it.metadata.namespace, it.metadata.name].filter(Boolean).join('/'), read(it)]));
}

export function mirrors(cluster: Cluster, namespace: string): Workload {
  const sizes = new Map<string, number>();
  return {
    controller: 'mirror',
    kind: Mirror,
    namespace,
    names: [...numbered(10, 'growing', 'varying'), ...numbered(4, 'remade')],
    change(name, value, dice) {
      sizes.set(name, Math.min((sizes.get(name) ?? 1) + Number(dice.chance(0.1)), 8));
      const copies = name.startsWith('growing') ? sizes.get(name) : dice.between(1, 4);
      return cluster.apply(manifest(Mirror, namespace, name, { spec: { value, copies } }));
    },
    spoil(name, dice) {
      const copy = { namespace, name: `${name}-0` };
      if (dice.chance(0.5)) return cluster.delete(ConfigMap, copy);
      return cluster.patch(ConfigMap, copy, { data: { value: 'spoilt' } });
    },
    async differences(owners) {
      const declared = owners.flatMap(({ metadata, spec }) =>
        numbered(spec.copies, `${namespace}/${metadata.name}-`).map((key) => [key, spec.value]),
      );
      const found = await childrenOf(cluster, ConfigMap, 'mirror', owners, ({ data }) => data?.value);
      return mismatches('ConfigMap', declared, found);
    },
    needs: ({ resource, name }) => resource === 'configmaps' && /^growing|^(?!remade).*-0$/.test(name),
  };
}

/** Each Site has a network in the cloud, whose log is the judge. An owner that is made again has another tag. */
export function sites(cluster: Cluster, namespace: string, cloud: Cloud, count: number): Workload {
  const lives = new Map<string, number>();
  const unwantedSince = new Map<string, number>();
  return {
    controller: 'site',
    kind: Site,
    namespace,
    names: numbered(count / 2, 'lasting', 'remade'),
    async change(name, _, dice) {
      const spec = { size: dice.between(1, 3) };
      if (await cluster.get(Site, { name, namespace })) return cluster.patch(Site, { name, namespace }, { spec });
      lives.set(name, (lives.get(name) ?? 0) + 1);
      return cluster.create(manifest(Site, namespace, name, { spec: { ...spec, tag: `${name} ${lives.get(name)}` } }));
    },
    deletes(name) {
      const tag = `${name} ${lives.get(name)}`;
      if (!unwantedSince.has(tag)) unwantedSince.set(tag, performance.now());
    },
    async spoil(name) {
      const thing = cloud.things.find(({ spec }) => spec.tag.startsWith(`${name} `));
      if (thing) cloud.put({ ...thing, spec: { ...thing.spec, size: 99 } });
    },
    async differences(owners) {
      const declared = owners.map(({ spec, status }) => [status?.network, `${spec.tag}: ${spec.size}`]);
      const found = new Map(cloud.things.map(({ id, spec }) => [id, `${spec.tag}: ${spec.size}`]));
      const tags = owners.map(({ spec }) => spec.tag);
      const unobserved = owners.filter(({ status }) => status?.conditions.some(({ type }) => type === 'Observed'));
      return [
        ...mismatches('network', declared, found),
        ...cloud.offences(tags, (tag) => unwantedSince.get(tag) ?? Infinity),
        ...unobserved.map(({ metadata }) => `Site ${metadata.name} says that its poll fails`),
      ];
    },
    needs: () => false,
  };
}

export async function secretCopies(cluster: Cluster): Promise<Workload> {
  const [home, always, ...others] = await Promise.all(
    numbered(4, 'copies').map((prefix) => cluster.namespace({ prefix })),
  );
  return {
    controller: 'secret-sync',
    kind: SyncSecretDefinition,
    namespace: undefined,
    names: numbered(3, 'lasting', 'remade'),
    async change(name, value, dice) {
      const targets = [always, ...others.filter(() => dice.chance(0.5))];
      await cluster.apply(secret(home, name, { value }));
      await cluster.apply(definition(name, { name, namespace: home }, targets));
    },
    spoil: (name) => cluster.delete(Secret, { name, namespace: always }),
    async differences(owners) {
      const sources = await cluster.list(Secret, { namespace: home });
      const declared = owners.flatMap(({ metadata: { name }, spec }) => {
        const { data } = sources.find(({ metadata }) => metadata.name === name)!;
        return spec.targets.map(({ namespace }) => [`${namespace.name}/${name}`, data!.value]);
      });
      return mismatches(
        'Secret',
        declared,
        await childrenOf(cluster, Secret, 'secret-sync', owners, (it) => it.data?.value),
      );
    },
    needs: ({ namespace, name }) => namespace === home || (namespace === always && name.startsWith('lasting')),
  };
}

export async function accounts(cluster: Cluster): Promise<Workload> {
  const namespace = await cluster.namespace({ prefix: 'accounts' });
  return {
    controller: 'service-account',
    kind: KubeSphereServiceAccount,
    namespace,
    names: [...numbered(2, 'lasting'), ...numbered(4, 'remade')],
    change(name, value) {
      const metadata = { name, namespace, annotations: { value } };
      return cluster.apply(manifest(KubeSphereServiceAccount, namespace, name, { metadata }));
    },
    async differences(owners) {
      // One token each: a second would be the trace of a run that did not find the first.
      const declared = owners.map(({ metadata, secrets }) => [`${namespace}/${secrets?.[0]?.name}`, metadata.name]);
      const accountOf = ({ metadata }) => metadata.annotations['kubesphere.io/service-account.name'];
      return mismatches(
        'token Secret',
        declared,
        await childrenOf(cluster, Secret, 'service-account', owners, accountOf),
      );
    },
    needs: (entry) => entry.namespace === namespace && entry.name.startsWith('lasting'),
  };
}

export async function fluentBits(cluster: Cluster): Promise<Workload> {
  const namespace = await cluster.namespace({ prefix: 'logging' });
  await cluster.apply(secret(namespace, 'config', { 'fluent-bit.conf': '[SERVICE]' }));
  const roleOf = (name: string): string => `fluent-bit:${namespace}:${name}`;
  return {
    controller: 'fluent-bit',
    kind: FluentBit,
    namespace,
    names: numbered(2, 'lasting', 'remade'),
    change(name, value, dice) {
      const spec = { image: `fluent-bit:${value}`, fluentBitConfigName: 'config', disableService: dice.chance(0.3) };
      return cluster.apply(manifest(FluentBit, namespace, name, { spec }));
    },
    spoil: (name) => cluster.delete(ClusterRoleBinding, { name: roleOf(name) }),
    async differences(owners) {
      const compare = async (kind, declare, read = (_child) => true) => {
        const keyOf = ({ name }) => (kind.namespaced ? `${namespace}/${name}` : roleOf(name));
        const declared = owners.filter(declare).map((it) => [keyOf(it.metadata), declare(it)]);
        return mismatches(kind.kind, declared, await childrenOf(cluster, kind, 'fluent-bit', owners, read));
      };
      const imageOf = ({ spec }) => spec.template.spec.containers[0].image;
      const compared = await Promise.all([
        compare(DaemonSet, ({ spec }) => spec.image, imageOf),
        compare(Service, ({ spec }) => !spec.disableService),
        // The last two have no ownerReference, so only the finalizer removes them.
        ...[ServiceAccount, ClusterRole, ClusterRoleBinding].map((kind) => compare(kind, () => true)),
      ]);
      return compared.flat();
    },
    needs: (entry) =>
      entry.name.startsWith(roleOf('lasting')) ||
      (entry.namespace === namespace && entry.name.startsWith('lasting') && entry.resource !== 'services'),
  };
}

export function entries(cluster: Cluster, namespace: string, ledger): Workload {
  return {
    controller: 'ledger',
    kind: Entry,
    namespace,
    names: numbered(4, 'lasting', 'remade'),
    change: (name, value) => cluster.apply(manifest(Entry, namespace, name, { spec: { service: ledger.url, value } })),
    async differences(owners) {
      const declared = owners.map(({ metadata, spec }) => [metadata.name, spec.value]);
      return mismatches('ledger entry', declared, ledger.values);
    },
    needs: () => false,
  };
}

let lastEvent = 0;

export function laps(cluster: Cluster, namespace: string, kind, controller: string, witness: string): Workload {
  /** Without a generation, as a person would write it. */
  const send = (name: string, type: string, generation?: number) => {
    const serial = String(++lastEvent).padStart(6, '0');
    const id = generation === undefined ? serial : `${Date.now()}${serial}-g${generation}`;
    return cluster.patch(
      kind,
      { name, namespace },
      { metadata: { annotations: { [`event.troupe.dev/${id}`]: type } } },
    );
  };
  const hasEventsLeft = ({ metadata, status }) =>
    Object.keys(metadata.annotations ?? {}).some((key) => {
      const id = /^event\.troupe\.dev\/(.*)/.exec(key)?.[1];
      return id && (id.includes('-g') || !status?.chart?.events?.includes(id));
    });
  return {
    controller,
    kind,
    namespace,
    names: [...numbered(4, 'lasting'), ...numbered(2, 'remade')],
    async change(name, value, dice) {
      const types = Array.from({ length: dice.between(0, 3) }, () => dice.pick(['note', 'note', 'approve', 'skip']));
      const { generation } = (await cluster.apply(manifest(kind, namespace, name, { spec: { witness, value } })))
        .metadata;
      for (const type of types) await send(name, type, dice.pick([generation, generation, generation - 1, undefined]));
    },
    // A clock that was ahead has set deadlines that are an hour away.
    async mend() {
      const isFar = ({ deadline, done }) => !done && Date.parse(deadline) > Date.now() + 600_000;
      const all = await cluster.list(kind);
      const late = all.filter((it) => !hasEventsLeft(it) && it.status?.chart?.timers?.some(isFar));
      for (const { metadata } of late) await send(metadata.name, 'reset', metadata.generation);
    },
    async differences(owners) {
      const declared = owners.map(({ metadata, status }) => [
        `${namespace}/${controller}-${metadata.name}`,
        String(status?.chart?.context.laps),
      ]);
      const found = await childrenOf(cluster, ConfigMap, controller, owners, ({ data }) => data?.laps);
      const waiting = owners.filter(hasEventsLeft);
      return [
        ...mismatches('ConfigMap', declared, found),
        ...waiting.map(({ metadata }) => `${metadata.name} has events left`),
      ];
    },
    needs: ({ name }) => name.startsWith(`${controller}-lasting`),
  };
}
