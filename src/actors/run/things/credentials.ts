import { Secret } from '../../../api/kinds.js';
import type { KubeObject } from '../../../api/types.js';
import { keyOf, refOf } from '../../../kube/objects/paths.js';
import { isSecret } from '../../../telemetry/redact.js';
import type { Credentials } from '../../external/calls.js';
import type { Notes } from '../../external/follower.js';
import { type Entry, KEEP_ANNOTATION, titleOfEntry } from '../../external/record.js';
import type { RunReader } from '../../ports.js';
import { versionOf } from '../../read/tracking.js';
import { Unsettled } from '../../verdict.js';

function decoded(secret: KubeObject): Credentials {
  const entries = Object.entries((secret as Secret).data ?? {});
  const data = Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]));
  return { key: keyOf(secret.metadata), version: versionOf(secret), data: Object.freeze(data) };
}

/** A Secret that was not found must not pass for none, or the driver would fall back on the replica's own rights. */
export function givenCredentials(
  options: { credentials?: KubeObject | undefined },
  title: string,
): Credentials | undefined {
  if (!('credentials' in options)) return undefined;
  const { credentials } = options;
  if (!credentials)
    throw new Unsettled(`the Secret with the credentials for ${title} does not exist`, {
      reason: 'CredentialsMissing',
    });
  if (!isSecret(credentials) || !credentials.metadata?.uid)
    throw new TypeError(`the credentials for ${title} must be a Secret that this run has read`);
  return decoded(credentials);
}

/** Whoever may edit an object could name any Secret in a record that is not sealed. */
export function mayFollow({ unproven, credentials }: Entry, owner: KubeObject): boolean {
  return !unproven || credentials === undefined || refOf(credentials).namespace === (owner.metadata.namespace ?? null);
}

/** For a thing that no call of `ctx.manage` speaks for. */
export async function recordedCredentials(
  entry: Entry,
  notes: Notes,
  reader: Pick<RunReader, 'get'>,
): Promise<Credentials | undefined> {
  if (entry.credentials === undefined) return undefined;
  const secret = await reader.get(Secret, refOf(entry.credentials));
  if (secret) return decoded(secret);
  if (notes.credentials?.key === entry.credentials) return notes.credentials;
  const message = `${titleOfEntry(entry)} is reached with the Secret ${entry.credentials}, which is gone. Make it again, or leave the thing behind with the annotation ${KEEP_ANNOTATION}=true`;
  throw new Unsettled(message, { reason: 'CredentialsMissing' });
}
