/** What a replica sets up for its controllers' external kinds. */
import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { type Blueprint, externalsOf } from '../actors/definition/blueprint.js';
import { Externals, type ExternalsNeeds } from '../actors/external/externals.js';
import { hasCode, UsageError } from '../api/errors.js';
import { Secret } from '../api/kinds.js';
import type { Bus } from '../bus/connection.js';
import { subjects } from '../bus/subjects.js';
import { APPLY, type KubeClient } from '../kube/client/client.js';

interface Needs extends Pick<ExternalsNeeds, 'metrics' | 'traces' | 'log' | 'isDry'> {
  blueprints: readonly Blueprint[];
  bus: Pick<Bus, 'publish' | 'subscribe'> | undefined;
  group: string;
  replicaId(): string;
}

const pauseSchema = z.object({ v: z.literal(1), replica: z.string(), service: z.string(), milliseconds: z.number() });

export const sealSecretName = (group: string): string => `${group}-seal`;

export function ownsExternals({ externals }: Pick<Blueprint, 'externals'>): boolean {
  return externals.owns.length > 0;
}

/** A pause that one replica is asked for reaches the others over NATS. Without it, each learns from its next call. */
export function externalsFor({ blueprints, bus, group, replicaId, ...needs }: Needs): Externals {
  const kinds = blueprints.flatMap(externalsOf);
  const externals = new Externals({
    ...needs,
    kinds,
    announcePause: (service, milliseconds) =>
      bus?.publish(subjects.pause(group), { v: 1, replica: replicaId(), service, milliseconds }),
  });
  if (!kinds.length) return externals;
  bus?.subscribe(subjects.pause(group), (incoming) => {
    const { data } = pauseSchema.safeParse(incoming.json());
    if (data && data.replica !== replicaId())
      externals.pause(data.service, data.milliseconds, `it told the replica ${data.replica} so`);
  });
  return externals;
}

/** The group's first replica makes it. It is in no manifest, so that neither GitOps nor an uninstall removes it. */
export async function loadSealKey(
  client: Pick<KubeClient, 'get' | 'patch'>,
  { group, namespace }: { group: string; namespace: string },
  mayCreate: boolean,
): Promise<string | undefined> {
  const ref = { namespace, name: sealSecretName(group) };
  if (mayCreate && !(await client.get(Secret, ref))) {
    const metadata = { ...ref, resourceVersion: '1' };
    const data = { key: randomBytes(32).toString('base64') };
    // Unlike a create, an apply can be allowed for one name alone. With that version it fails if the Secret exists.
    await client
      .patch(
        Secret,
        ref,
        { apiVersion: 'v1', kind: 'Secret', metadata, data, immutable: true },
        { contentType: APPLY, query: { fieldManager: 'troupe' } },
      )
      .catch((error: unknown) => hasCode(error, 409) || Promise.reject(error));
  }
  const secret = await client.get(Secret, ref);
  if (secret && !secret.data?.key)
    throw new UsageError(
      `the Secret ${namespace}/${ref.name} has no \`key\`; restore it, or delete it to get a new one`,
    );
  return secret?.data?.key;
}
