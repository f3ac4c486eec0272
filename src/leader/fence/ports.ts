/** What the fence needs from the API server. Like the rest of the protocol, it also runs in the simulation. */
import type { AdmissionRule } from './coverage.js';
import type { FenceKey, Swap } from './tenure-list.js';

/** What a write says of its sender. The policy checks the shard and epoch, and RBAC the tenure. */
export interface Stamp {
  shard: FenceKey;
  epoch: number;
  tenure?: string;
}

/** `no-stamps`: the ServiceAccount may not impersonate itself at all. */
export type Answer = 'admitted' | 'below-floor' | 'unlisted' | 'no-stamps';

export interface FenceListener {
  /** A floor or an entry of the list has changed. */
  moved(): void;
  /** A part has come, gone or been edited, or the API server may have restarted. */
  doubted(): void;
}

/** Each write rejects if it did not apply, and shows what it found in the fields before it settles. */
export interface FenceApi {
  readonly floors: Readonly<Record<string, number>>;
  /** What the policy matches; `undefined` while it or its binding is missing. */
  readonly policyRules: readonly AdmissionRule[] | undefined;
  readonly list: { entries: readonly string[]; version: string } | undefined;
  /** Starts to keep the fields current, unless it has. */
  watch(listener: FenceListener): Promise<void>;
  /** Reads the list from the server. False if it does not exist, or may not be read. */
  readList(): Promise<boolean>;
  raiseFloors(floors: Record<string, number>): Promise<void>;
  swapEntries(swaps: readonly Swap[]): Promise<void>;
  /** Only if the list is still at `version`. */
  replaceList(entries: string[], version: string): Promise<void>;
  /** Each shard's epoch, by a consistent read of the Leases. */
  leasedEpochs(): Promise<Map<number, number>>;
  /** Sends a dry run with this stamp. */
  attempt(stamp: Stamp): Promise<Answer>;
  /** The authorizer's own words for why it allows an entry. */
  whyAllowed(entry: string): Promise<string>;
  /** False while the server is starting, when it refuses what it will soon allow. */
  serverReady(): Promise<boolean>;
  stop(): void;
}
