/** What travels over NATS. Users' programs depend on these shapes, so fields may be added but never changed. */
import type { ChartDescription } from '../api/chart.js';
import type { FenceState, MemberPhase } from '../api/member.js';
import type { ActorState, Cause, ObjectRef } from '../api/types.js';

/** Names one actor. `namespace` is `''` for a cluster-scoped object. */
export interface ActorAddress {
  controller: string;
  namespace: string;
  name: string;
}

/** One transition that a chart has stored. `id` is that of the event's annotation. */
export interface ChartTransition {
  state: string;
  event: string;
  time: string;
  id?: string | undefined;
}

/** One state change of one actor. `(epoch, seq)` orders the messages of an object. */
export interface StatusMessage extends ActorAddress {
  v: 1;
  kind: string;
  uid: string;
  generation: number | null;
  state: ActorState;
  previous: ActorState | null;
  reason: string;
  message: string;
  /** Failed runs in a row. */
  attempt: number;
  /** Why the present or last run happened. */
  cause: Cause;
  replica: string;
  /** `null` for a controller that runs on every replica; each replica's messages are then ordered apart. */
  shard: number | null;
  epoch: number;
  seq: number;
  /** The `seq` of this actor's message before. Unset in its first. */
  after?: number;
  /** When the state was entered, in RFC 3339. */
  time: string;
  /** Since when runs have not made it ready, through retries, and through restarts where the object has a status. */
  notReadySince?: string;
  /** It was taken over at `notReadySince`, and nothing says for how long before that it had not been ready. */
  notReadyLonger?: true;
  /** In `backoff`: when the next attempt is due. */
  retryAt?: string;
  /** The state of the controller's `chart`. */
  step?: string;
  /** When the chart entered that state. */
  stepSince?: string;
  /** How often the chart's state has been written. */
  revision?: number;
  /** The chart's latest transitions, oldest first, whenever the last is one that this actor has not announced. */
  transitions?: ChartTransition[];
  /** How many were left off the start of that list. */
  moreTransitions?: number;
  /** What the run has changed since the message before, such as `create` and `ConfigMap shop/web`. */
  writes?: { verb: string; object: string }[];
  /** How many were left off the end of that list. */
  moreWrites?: number;
  /** It was published before, and may not have been stored then. */
  repeated?: true;
  /** In a `gone` that a subscriber inferred from a snapshot: the object went between this and `time`. */
  goneAfter?: string;
}

/** Why something may be missing from an object's history, just before a message. */
export type GapReason = 'NotKept' | 'MessagesLost' | 'NoHandOver' | 'TransitionsLost' | 'EndNotKept';

/** A status message from the history. Its `transitions` are only those that no earlier one had. */
export interface RecordedStatus extends StatusMessage {
  gap?: GapReason | undefined;
  /** Give it to `subscribeStatus` as `from`, to go on after this message. */
  position?: string;
}

/** How much history is kept. */
export interface HistoryBounds {
  /** In milliseconds. Default: 7 days. */
  age?: number | undefined;
  /** In bytes. Default: 256 MiB. */
  size?: number | undefined;
  /** The messages of one object. Default: 1,000. */
  perObject?: number | undefined;
}

/** The history, as one replica sees it. */
export interface HistoryInfo {
  /** `full`: its size, and not their age, ends the oldest messages. `failing`: new ones may not be stored. */
  state: 'kept' | 'full' | 'failing' | 'off';
  /** Why it is failing or off, or does not have the bounds that were asked for. */
  problem?: string;
  /** When the record begins. */
  since?: string;
  bytes?: number;
  /** Below 0 if it has no limit. */
  maxBytes?: number;
}

/** A replica took or gave up a shard. */
export interface ShardMessage {
  v: 1;
  shard: number;
  epoch: number;
  replica: string;
  event: 'acquired' | 'released';
  /** How it was acquired (`fresh`, `drained`, `fenced`, `expired`) or released (`drained`, `undrained`). */
  reason: string;
  time: string;
}

/** Which of a replica's traced runs wrote what. */
export interface WritesMessage {
  v: 1;
  replica: string;
  /** A version is an object's `uid resourceVersion`, or its uid alone once it is deleted. */
  writes: [version: string, traceparent: string][];
}

export type { FenceState, MemberPhase };

/** A member cluster, as one replica sees it. */
export interface ClusterInfo {
  name: string;
  /** `unused`: none of the replica's actors needs it, so it is not connected. `refused` needs a person. */
  state: 'unused' | 'connecting' | 'reachable' | 'unreachable' | 'refused';
  /** Why it is unreachable or refused. */
  problem?: string;
  /** Unset unless it is connected. */
  fence?: FenceState;
  fenceProblem?: string;
  /** How many of the replica's objects wait for it. */
  waiting: number;
}

/** The API server of the replica's own cluster does not answer it. */
export interface ApiOutage {
  /** When the first unanswered request was sent. */
  since: string;
  problem: string;
}

export interface ReplicaInfo {
  replica: string;
  /** The id that this process began with, once it has rejoined under another. */
  firstId?: string;
  version: string;
  phase: MemberPhase;
  fence: FenceState;
  /** Why the fence is not proven, if that is known. */
  fenceProblem?: string;
  apiOutage?: ApiOutage;
  history?: HistoryInfo;
  controllers: string[];
  /** The first name of each that was renamed, by which its objects are placed in shards. */
  formerNames?: Record<string, string>;
  /** Children and finalizers that no controller looks after any more, in words. */
  stranded?: string[];
  /** The registered member clusters, by name. Unset unless some controller declares `clusters`. */
  clusters?: ClusterInfo[];
  /** Those of `controllers` that run on every replica. */
  unsharded: string[];
  /** The group's shard count; 0 on a replica that has only every-replica controllers. */
  shardCount: number;
  shards: { shard: number; epoch: number }[];
}

/** Selects actors. A part that is left out matches everything. */
export type ActorFilter = Partial<ActorAddress>;

export interface SnapshotRequest {
  v: 1;
  filter?: ActorFilter;
  /** `false` asks for the replicas alone: one page each, with no actors. */
  actors?: boolean;
  /** A controller whose chart is wanted. */
  chartOf?: string;
}

/** Each replica answers a snapshot request with pages counted from 0, the final one marked `last`. */
export interface SnapshotPage extends ReplicaInfo {
  v: 1;
  page: number;
  last: boolean;
  actors: StatusMessage[];
  /** For `chartOf`: its states and transitions, without context or code. */
  chart?: unknown;
}

export interface Transition {
  state: ActorState;
  reason: string;
  cause: Cause;
  time: string;
}

/** Something that a run read: one object if it has a `name`, else a list. */
export interface ReadRef extends Partial<ObjectRef> {
  kind: string;
  /** Unset for the registered clusters and for an outside thing, and from an earlier release. */
  apiVersion?: string;
  /** The member cluster that it is in. */
  cluster?: string;
  selector?: string;
  /** For a list by an index. Its key is any text that the run had, so it is not shown. */
  indexed?: boolean;
  /** For a list: what the replica's watch of the kind is narrowed to, which narrows the list too. */
  watch?: { namespace?: string; name?: string; selector?: string };
  /** For one object: whether it exists. */
  found?: boolean;
}

/** One of an object's things outside Kubernetes. */
export interface ThingDescription {
  kind: string;
  /** As it was given to `ctx.manage`. */
  name: string;
  /** Unset until the service has given one. */
  id?: string;
  phase: 'creating' | 'created' | 'adopted' | 'deleting';
  /** Unset unless it is being polled. `state` is redacted JSON, cut short if it is long, and unset if it is absent. */
  observed?: { time: string; found: boolean; state?: string };
  /** Why its poll fails. */
  error?: string;
}

/** The answer to `describe`. */
export interface Description {
  status: StatusMessage;
  /** That in which the controller reads the object. Unset from an earlier release. */
  apiVersion?: string;
  lastError: { message: string; time: string } | null;
  /** What the reason means and what to do, with code between backticks. Unset for a reason that your own code chose. */
  advice?: { meaning: string; remedy: string };
  reads: ReadRef[];
  owns: (ObjectRef & { kind: string; apiVersion?: string; cluster?: string })[];
  /** In the order of their making. Unset if it has none. */
  things?: ThingDescription[];
  /** Entries left off `reads` and `owns` to keep the answer small. */
  omitted: { reads: number; owns: number };
  /** Oldest first. */
  transitions: Transition[];
  /** If the controller has a `chart`, and the object a stored state. */
  chart?: ChartDescription;
}

export interface ActorRequest extends ActorAddress {
  v: 1;
  type: 'describe' | 'poke' | 'send' | 'ask';
  /** For `send` and `ask`: the name that the receiver's definition gives the message. */
  message?: string;
  input?: unknown;
  /** For `send`: how many messages led to this one, each causing the next. Default: 0. */
  hops?: number;
  /** For `send` and `ask`: the sender's span, as in W3C Trace Context. */
  traceparent?: string;
  /** The same on every retry of one request. */
  id?: string;
}

/** `Unavailable` is worth retrying; the others are final. */
export type RefusalCode = 'Unavailable' | 'NotFound' | 'Invalid' | 'Failed';

export type ActorReply<T = unknown> = { ok: true; value: T } | { ok: false; code: RefusalCode; error: string };

/** Asks replicas for inspection events, for the next five seconds. Repeat it to keep them coming. */
export interface InspectRequest {
  v: 1;
  /** Letters and digits; it names the subject on which the events arrive. */
  listener: string;
  filter?: ActorFilter;
}

/**
 * One step of one statechart: names and states, never object bodies. A listener that is new to a replica first gets
 * one event with `event: 'attach'` for each matching actor that is already running.
 */
export interface InspectionEvent {
  v: 1;
  replica: string;
  chart: 'object' | 'shard' | 'member' | 'machine';
  /**
   * The same on every replica for `controller/namespace/name` (an object) and `controller/namespace/name#machine`
   * (its controller's `chart`); `shard/<n>@<replica>` and `member@<replica>` otherwise.
   */
  id: string;
  parentId?: string;
  /** The type of the event that caused the step. */
  event: string;
  /** The XState state value after the step. */
  value: unknown;
  status: 'active' | 'done' | 'error' | 'stopped';
  /** For a controller's chart, when it starts and on attach: its states and transitions, without context or code. */
  definition?: unknown;
  time: string;
}

export function isVersion1<T>(value: unknown, key: keyof T & string): value is T {
  return typeof value === 'object' && value !== null && 'v' in value && value.v === 1 && key in value;
}

/** Whether no other replica is to go on with the object. */
export function isOver({ state, reason }: Pick<StatusMessage, 'state' | 'reason'>): boolean {
  return state === 'gone' || (state === 'released' && reason === 'Filtered');
}
