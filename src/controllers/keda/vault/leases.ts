/**
 * What Vault gives for a time. Reading a dynamic secret, such as `database/creds/x`, makes a user or a key, so the
 * process keeps each one for as long as its lease can be renewed.
 */
import { z } from '../../../index.js';
import { hasStatus } from './http.js';

/** A request with one token. With a body, it is a POST. */
export type Call = (path: string, body?: object) => Promise<unknown>;

interface Lease {
  id: string;
  body: unknown;
  /** In milliseconds, as it was first granted. */
  length: number;
  endsAt: number;
  renewable: boolean;
  /** False if the token's policy never let it look the lease up. */
  checkable: boolean;
}

const ASK_AGAIN_MS = 3_600_000;
const leased = z.object({ lease_id: z.string().min(1), lease_duration: z.number(), renewable: z.boolean() });
const ownToken = z.object({ data: z.object({ renewable: z.boolean().optional() }) });
const renewedToken = z.object({ auth: z.object({ lease_duration: z.number() }) });

const leases = new Map<string, Lease>();
const reads = new Map<string, Promise<unknown>>();
/** When each token is next renewed. */
const renewals = new Map<string, number>();

/** Gives `undefined` if Vault says no, and throws if it fails. */
function unlessRefused(answer: Promise<unknown>): Promise<unknown> {
  return answer.catch((error: unknown) => {
    if (!hasStatus(error, 400, 403, 404)) throw error;
  });
}

async function exists(id: string, call: Call): Promise<boolean> {
  return Boolean(await unlessRefused(call('sys/leases/lookup', { lease_id: id })));
}

async function stillHolds(lease: Lease, call: Call): Promise<boolean> {
  if (lease.checkable && !(await exists(lease.id, call))) return false;
  const now = performance.now();
  if (lease.renewable && lease.endsAt - now < lease.length / 2) {
    const renewed = leased.safeParse(await unlessRefused(call('sys/leases/renew', { lease_id: lease.id }))).data;
    if (renewed) lease.endsAt = now + renewed.lease_duration * 1000;
    else lease.renewable = false;
  }
  return lease.endsAt - now > lease.length / 10;
}

async function readOrReuse(key: string, path: string, call: Call): Promise<unknown> {
  for (const [other, { endsAt }] of leases) if (endsAt <= performance.now()) leases.delete(other);
  const held = leases.get(key);
  if (held && (await stillHolds(held, call))) return held.body;
  leases.delete(key);
  const askedAt = performance.now();
  const body = await call(path);
  const granted = leased.safeParse(body).data;
  if (!granted) return body;
  const { lease_id: id, renewable } = granted;
  const length = granted.lease_duration * 1000;
  const lease = { id, body, length, endsAt: askedAt + length, renewable, checkable: true };
  leases.set(key, lease);
  lease.checkable = await exists(id, call);
  return body;
}

/** Reads `path`. `reader` names the Vault and the token: only those who have the same share a read or a lease. */
export function readShared(reader: string, path: string, call: Call): Promise<unknown> {
  const key = `${reader} ${path}`;
  const read = reads.get(key) ?? readOrReuse(key, path, call).finally(() => reads.delete(key));
  reads.set(key, read);
  return read;
}

/** Renews a token that Troupe was given, each time that half of its life has passed. */
export async function keepAlive(reader: string, call: Call): Promise<void> {
  const now = performance.now();
  for (const [other, due] of renewals) if (due <= now) renewals.delete(other);
  if (renewals.has(reader)) return;
  renewals.set(reader, now + ASK_AGAIN_MS);
  try {
    if (!ownToken.safeParse(await unlessRefused(call('auth/token/lookup-self'))).data?.data.renewable) return;
    const renewed = renewedToken.safeParse(await unlessRefused(call('auth/token/renew-self', {}))).data;
    if (renewed) renewals.set(reader, now + (renewed.auth.lease_duration * 1000) / 2);
  } catch (error) {
    renewals.delete(reader);
    throw error;
  }
}
