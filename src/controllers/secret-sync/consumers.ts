/**
 * `troupe.dev/restart-consumers`. A copy is annotated with a revision in the same write that changes its data, and
 * each consumer is restarted once per revision. So a crash between the two loses nothing, and no hash of the data
 * has to be stored.
 */
import { isDeepStrictEqual } from 'node:util';
import pMap from 'p-map';
import {
  type Context,
  DaemonSet,
  Deployment,
  type Manifest,
  type ObjectRef,
  Secret,
  StatefulSet,
} from '../../index.js';
import type { SyncSecretDefinition } from './definition.js';

const SWITCH = 'troupe.dev/restart-consumers';
const REVISION = 'troupe.dev/revision';

const fields = [
  ...['containers', 'initContainers'].flatMap((list) => [
    `${list}.env.valueFrom.secretKeyRef`,
    `${list}.envFrom.secretRef`,
  ]),
  'volumes.secret',
  'volumes.projected.sources.secret',
].map((field) => `spec.template.spec.${field}`);

export const consumerKinds = [
  Deployment.select({ fields }),
  StatefulSet.select({ fields }),
  DaemonSet.select({ fields }),
];

type Consumer = Deployment | StatefulSet | DaemonSet;
type Ctx = Pick<Context<typeof Secret, (typeof consumerKinds)[number]>, 'get' | 'list' | 'restart'>;

function usesSecret(workload: Consumer, name: string): boolean {
  const { containers = [], initContainers = [], volumes = [] } = workload.spec?.template.spec ?? {};
  const fromEnv = [...containers, ...initContainers].flatMap(({ env = [], envFrom = [] }) => [
    ...env.map(({ valueFrom }) => valueFrom?.secretKeyRef?.name),
    ...envFrom.map(({ secretRef }) => secretRef?.name),
  ]);
  const mounted = volumes.flatMap(({ secret, projected }) => [
    secret?.secretName,
    ...(projected?.sources ?? []).map((source) => source.secret?.name),
  ]);
  return [...fromEnv, ...mounted].includes(name);
}

function isOn({ metadata }: SyncSecretDefinition): boolean {
  return metadata.annotations?.[SWITCH] === 'true';
}

async function consumersOf({ name, namespace }: ObjectRef, ctx: Ctx): Promise<Consumer[]> {
  const lists = await Promise.all(consumerKinds.map((kind) => ctx.list(kind, { namespace })));
  return lists.flat().filter((workload) => usesSecret(workload, name));
}

/** Gives each copy its revision: a new one if its data is about to change. */
export async function withRevisions(
  copies: Manifest<Secret>[],
  source: Secret,
  definition: SyncSecretDefinition,
  ctx: Ctx,
): Promise<Manifest<Secret>[]> {
  const revise = async (copy: Manifest<Secret>): Promise<Manifest<Secret>> => {
    const present = await ctx.get(Secret, copy.metadata);
    const last = present?.metadata.annotations?.[REVISION];
    const unchanged = present && isDeepStrictEqual(present.data, copy.data);
    const revision = unchanged ? last : source.metadata.resourceVersion;
    if (present?.metadata.ownerReferences?.some(({ name }) => name === definition.metadata.name)) {
      // What each consumer runs with now is recorded before the data changes, and without rolling anything.
      const running = last ?? (unchanged ? source.metadata.resourceVersion : 'earlier');
      for (const workload of await consumersOf(copy.metadata, ctx)) {
        await ctx.restart(workload, running, { baseline: true, unless: () => true });
      }
    }
    return revision ? { ...copy, metadata: { ...copy.metadata, annotations: { [REVISION]: revision } } } : copy;
  };
  return isOn(definition) ? pMap(copies, revise, { concurrency: 16 }) : copies;
}

export async function restartConsumers(copies: Secret[], ctx: Ctx): Promise<void> {
  for (const { metadata } of copies) {
    const revision = metadata.annotations?.[REVISION];
    if (!revision) continue;
    for (const workload of await consumersOf(metadata, ctx)) await ctx.restart(workload, revision, { baseline: true });
  }
}
