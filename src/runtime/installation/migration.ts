/** Rewrites a CRD's objects in its storage version, so that the other versions can be removed. */
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { hasCode, messageOf } from '../../api/errors.js';
import { defineKind, type Kind, makeKind } from '../../api/kind.js';
import { CustomResourceDefinition } from '../../api/kinds.js';
import type { KubeObject } from '../../api/types.js';
import { faultOf } from '../../api/resources/versions.js';
import type { KubeClient } from '../../kube/client/client.js';
import { keyOf } from '../../kube/objects/paths.js';

const AT_ONCE = 8;
const SHOWN_FAILURES = 10;
const REPORT_EVERY = 1000;
/** An API server that has not yet heard of a new storage version still writes the old. */
const SETTLE_MS = 5000;

/** An empty patch is stored only if the bytes differ. Through `status` it passes no webhook that admits the object. */
async function touch(client: KubeClient, kind: Kind, { metadata }: KubeObject, subresource: string): Promise<object> {
  return client.patch(kind, metadata, {}, { subresource }).catch((error: unknown) => {
    if (!hasCode(error, 404)) throw error;
    return {};
  });
}

/** One that could not be converted is written in the version that it came from, in case the function has been mended. */
async function rewrite(client: KubeClient, kind: Kind, object: KubeObject, subresource: string): Promise<void> {
  const [version] = faultOf(await touch(client, kind, object, subresource))?.split(':') ?? [];
  if (!version) return;
  await touch(client, makeKind({ ...kind, apiVersion: `${kind.group}/${version}` }), object, subresource);
  const fault = faultOf(await touch(client, kind, object, subresource));
  if (fault) throw new Error(`it cannot be converted from ${fault}`);
}

/** It can be interrupted and run again. `expected` is the apiVersion that the controllers take to be stored. */
export async function migrate(
  client: KubeClient,
  name: string,
  expected: string | undefined,
  say: (line: string) => void,
): Promise<void> {
  const crd = await client.get(CustomResourceDefinition, { name });
  if (!crd) throw new Error('there is no such CRD');
  const { group, names, scope, versions } = crd.spec!;
  const storage = versions.find((it) => it.storage)!;
  const apiVersion = `${group}/${storage.name}`;
  if (expected && expected !== apiVersion)
    throw new Error(`it stores ${apiVersion} and not ${expected}; apply the manifests first`);
  const isMigrated = crd.status?.storedVersions?.join() === storage.name;
  if (!isMigrated) await sleep(SETTLE_MS);
  const kind = defineKind({ apiVersion, kind: names.kind, plural: names.plural, namespaced: scope === 'Namespaced' });
  const all = (await client.list(kind, { metadataOnly: true })).items;
  // An object that was written through another version may still wait for a function to be mended.
  const items = isMigrated ? all.filter((it) => faultOf(it)) : all;
  if (isMigrated && !items.length) return say(`is stored only as ${storage.name}`);
  const failures: string[] = [];
  let done = 0;
  const one = async (object: KubeObject): Promise<void> => {
    await rewrite(client, kind, object, storage.subresources?.status ? 'status' : '').catch((error: unknown) =>
      failures.push(`${keyOf(object.metadata)}: ${messageOf(error)}`),
    );
    if (++done % REPORT_EVERY === 0) say(`${done} of ${items.length} objects`);
  };
  await pMap(items, one, { concurrency: AT_ONCE });
  if (failures.length) {
    const shown = failures.sort().slice(0, SHOWN_FAILURES).join('; ');
    throw new Error(
      `${failures.length} of ${items.length} objects were not rewritten, so storedVersions is as it was: ${shown}`,
    );
  }

  // A new CA bundle changes the CRD too, and does not matter here.
  const present = await client.get(CustomResourceDefinition, { name });
  if (present?.spec!.versions.find((it) => it.storage)!.name !== storage.name)
    throw new Error('its storage version changed meanwhile; run this again');
  const body = {
    metadata: { resourceVersion: present.metadata.resourceVersion },
    status: { storedVersions: [storage.name] },
  };
  await client.patch(CustomResourceDefinition, { name }, body, { subresource: 'status' });
  say(`${items.length} objects are stored as ${storage.name}, which is now its only stored version`);
}
