/** Finds a controller's object through Kubernetes alone, so that an event can be sent while no replica runs. */
import pMap from 'p-map';
import { hasCode, UsageError } from '../api/errors.js';
import { defineKind, type Kind } from '../api/kind.js';
import type { KubeObject, ObjectRef } from '../api/types.js';
import { hasBegun, lostMessage } from '../chart/begun.js';
import { rawChartOf, type Stored } from '../chart/stored.js';
import type { KubeClient } from '../kube/client/client.js';
import { keyOf } from '../kube/objects/paths.js';

interface Groups {
  groups: { name: string; preferredVersion: { groupVersion: string } }[];
}

export type Charted = { kind: Kind; object: KubeObject };

const AT_ONCE = { concurrency: 8 };

/** The kinds that could hold a chart. The group of a CRD has a dot. */
async function customKinds(client: KubeClient, namespaced: boolean): Promise<Kind[]> {
  const { groups } = await client.request<Groups>({ path: '/apis' });
  const versions = groups.filter(({ name }) => name.includes('.')).map((it) => it.preferredVersion.groupVersion);
  const kindsIn = async (apiVersion: string): Promise<Kind[]> => {
    // An extension server that is down must not hide the other groups.
    const resources = await client.resources(apiVersion).catch(() => []);
    return resources
      .filter((it) => it.namespaced === namespaced && resources.some(({ name }) => name === `${it.name}/status`))
      .map(({ kind, name }) => defineKind({ apiVersion, kind, plural: name, namespaced }));
  };
  return (await pMap(versions, kindsIn, AT_ONCE)).flat();
}

export async function findCharted(client: KubeClient, controller: string, ref: ObjectRef): Promise<Charted> {
  const kinds = await customKinds(client, Boolean(ref.namespace));
  const likely = kinds.filter(({ kind }) => controller.replaceAll('-', '').includes(kind.toLowerCase()));
  const forbidden: string[] = [];
  let lost: KubeObject | undefined;
  const look = async (kind: Kind): Promise<Charted | undefined> => {
    const object = await client.get(kind, ref).catch((error: unknown) => {
      if (hasCode(error, 403)) forbidden.push(kind.plural);
      else if (likely.includes(kind)) throw error;
    });
    const chart = object && (rawChartOf(object) as Partial<Stored> | undefined);
    if (object && !chart && hasBegun(object)) lost ??= object;
    return object && [chart?.controller, chart?.renamedTo].includes(controller) ? { kind, object } : undefined;
  };
  for (const batch of [likely, kinds.filter((kind) => !likely.includes(kind))]) {
    const found = (await pMap(batch, look, AT_ONCE)).find(Boolean);
    if (found) return found;
  }
  if (lost) throw new UsageError(`${lost.kind} ${keyOf(ref)} takes no event: ${lostMessage(lost)}`);
  const hint = forbidden.length
    ? `You may not get ${forbidden.slice(0, 3).join(', ')}${forbidden.length > 3 ? ' and others' : ''}.`
    : `Check the names${ref.namespace ? '' : ', give NAMESPACE/NAME'}, and that the controller has run.`;
  throw new UsageError(`no object ${keyOf(ref)} has a chart of the controller ${controller}. ${hint}`);
}
