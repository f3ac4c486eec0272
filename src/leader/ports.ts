/** What the ownership protocol needs from the world. It does no I/O itself, so it also runs on a simulated clock. */
import type { FenceState, MemberPhase } from '../api/member.js';
import type { FenceLevel } from '../machines/fence.js';
import type { Tenure } from './shards/tenure.js';

/** Monotonic. The wall clock plays no part in ownership. */
export interface Clock {
  now(): number;
  setTimeout(run: () => void, milliseconds: number): unknown;
  clearTimeout(timer: unknown): void;
}

export const systemClock: Clock = {
  now: () => performance.now(),
  // For a moment that has passed, Node 22 and later would print a warning among the log's lines.
  setTimeout: (run, milliseconds) => setTimeout(run, Math.max(0, milliseconds)),
  clearTimeout: (timer) => clearTimeout(timer as NodeJS.Timeout),
};

export function pause(clock: Clock, milliseconds: number): Promise<void> {
  return new Promise((resolve) => clock.setTimeout(resolve, milliseconds));
}

/** What a member says of itself with each renewal. */
export interface MemberReport {
  phase: MemberPhase;
  fence: FenceState;
  /** Why the fence is not proven. */
  fenceProblem: string;
  /** How long it wants for answering a challenge. */
  grace: number;
}

export interface MemberRecord extends MemberReport {
  id: string;
  evicted: boolean;
  /** Only ever compared for equality. */
  renewTime: string;
  duration: number;
  /** Someone has challenged it since it last renewed. */
  challenged: boolean;
  controllers: string;
  namespaces: string;
}

export interface ShardRecord {
  holder: string | undefined;
  epoch: number;
  /** The last holder's Lease duration, or what was left of an earlier holder's if that is longer. */
  duration: number;
  /** Released with nothing in flight, or never held. */
  drained: boolean;
  /** What every write that may be in flight carries, and so which checks can stop them all. */
  level: FenceLevel;
  /** For compare-and-swap; absent while the Lease does not exist. */
  version?: { uid: string; resourceVersion: string };
}

/** Each write rejects if its fate is unknown, and shows its result to the roster before it resolves. */
export interface Leases {
  newId(): string;
  register(id: string, report: MemberReport): Promise<void>;
  /** False if the member has been evicted. */
  renew(id: string, report: MemberReport): Promise<boolean>;
  /** Sends later writes on a new connection, which may reach another API server. */
  reconnect(): void;
  /** Asks a member, through its Lease, to renew at once. */
  challenge(id: string): Promise<void>;
  /** Given `renewTime`, only if the member has not renewed since. */
  evict(id: string, renewTime?: string): Promise<boolean>;
  remove(id: string): Promise<void>;
  /** False if the Lease is no longer at `record.version`. */
  writeShard(shard: number, record: ShardRecord): Promise<boolean>;
}

export interface Fence {
  readonly state: FenceState;
  readonly problem: string;
  /** What this replica's writes can carry. */
  readonly level: FenceLevel;
  /** Whether a takeover can expect a proof. */
  readonly provable: boolean;
  /** The newest epoch that the fence knows for a shard. */
  floor(shard: number): number;
  /** The controllers that write something which the policy does not see. */
  beyondPolicy(): ReadonlySet<string>;
  /** A shard is being claimed, and can share the fence's next write if that waits a moment. */
  expect(claim: Promise<unknown>): void;
  /**
   * Shuts the shard's earlier epochs out, for as long as the tenure lasts. Resolves to the proof: the level at which
   * the previous epoch was seen to be refused. It never rejects.
   */
  raise(tenure: Tenure): Promise<FenceLevel>;
}

/** The actors. */
export interface Workload {
  /** The shard is held, though `tenure.openTo` may not let anything run yet. */
  acquired(tenure: Tenure): void;
  /** `tenure.openTo` has widened. */
  opened(tenure: Tenure): void;
  /** Resolves to whether everything in flight has ended. */
  drain(tenure: Tenure): Promise<boolean>;
  /** Stop at once. */
  ended(tenure: Tenure): void;
}
