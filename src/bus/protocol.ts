/** What travels over NATS. Users' programs depend on these shapes, so fields may be added but never changed. */
import type { ChartDescription } from '../api/chart.js';
import type { FenceState, MemberPhase } from '../api/member.js';
import type { ActorState, Cause, ObjectRef } from '../api/types.js';

/**
 * Names one actor, which is what Troupe keeps for each object of a controller. Every status message has these fields.
 *
 * @example
 * ```ts
 * const pathOf = ({ controller, namespace, name }: ActorAddress) => `${controller}/${namespace}/${name}`;
 * ```
 * @category Status messages
 */
export interface ActorAddress {
  /** The controller's name. */
  controller: string;
  /** The object's namespace. It is `''` for a cluster-scoped object. */
  namespace: string;
  /** The object's name. */
  name: string;
}

/**
 * One transition that an object's chart has stored. A status message lists the latest in its `transitions`.
 *
 * @example
 * ```ts
 * const lineOf = ({ time, state, event }: ChartTransition) => `${time} entered ${state} on ${event}`;
 * ```
 * @category Status messages
 */
export interface ChartTransition {
  /** The state that the chart entered. */
  state: string;
  /** The type of the event that led there. */
  event: string;
  /** When it happened, in RFC 3339. */
  time: string;
  /** The id of the annotation that carried the event, if someone sent it. */
  id?: string | undefined;
}

/**
 * What a replica publishes on NATS each time that one of its objects changes state. `epoch` and then `seq` order the
 * messages of one object, across replicas. Fields may be added while `v` is 1.
 *
 * @example
 * ```ts
 * function report({ name, state, reason, message }: StatusMessage) {
 *   if (state === 'waiting') console.log(`${name} waits: ${reason}, ${message}`);
 * }
 * ```
 * @category Status messages
 */
export interface StatusMessage extends ActorAddress {
  /** The version of the message's format. */
  v: 1;
  /** The object's kind. */
  kind: string;
  /** The object's uid. */
  uid: string;
  /** The object's `metadata.generation`, or `null` for a kind that has none. */
  generation: number | null;
  /** The state that the object has entered. */
  state: ActorState;
  /** The state that it has left. It is `null` in the first message since the object came to this replica. */
  previous: ActorState | null;
  /** Why, in one word for programs, such as `SourceMissing`. It may be empty. */
  reason: string;
  /** Why, in a sentence for people. It may be empty. */
  message: string;
  /** How many runs in a row have failed. */
  attempt: number;
  /** Why the present or the last run happened. */
  cause: Cause;
  /** The id of the replica that has the object. */
  replica: string;
  /**
   * The object's shard: one of the fixed sets into which replicas divide the objects. It is `null` for a controller
   * that runs on every replica, and each replica's messages are then ordered apart.
   */
  shard: number | null;
  /** Rises whenever that shard moves to another replica. */
  epoch: number;
  /** Orders the object's messages within one `epoch`. Numbers may be skipped. */
  seq: number;
  /** The `seq` of the message before. It is unset in the first since the object came to this replica. */
  after?: number;
  /** When the state was entered, in RFC 3339. */
  time: string;
  /**
   * Since when runs have not made the object ready. This holds through retries, and through restarts if the controller
   * writes a status.
   */
  notReadySince?: string;
  /**
   * Set if this replica took the object over at `notReadySince`, and cannot tell for how long before that it had not
   * been ready.
   */
  notReadyLonger?: true;
  /** When the next attempt is due, in the state `backoff`. */
  retryAt?: string;
  /** The state of the object's chart, if the controller has one. */
  step?: string;
  /** When the chart entered that state. */
  stepSince?: string;
  /** How often the chart's state has been written. */
  revision?: number;
  /**
   * The chart's latest transitions, the oldest first. It is set whenever this replica has not yet announced the last of
   * them.
   */
  transitions?: ChartTransition[];
  /** How many transitions were left off the start of that list. */
  moreTransitions?: number;
  /**
   * What the run has changed, in Kubernetes or outside, since the message before, such as the verb `create` and the object
   * `ConfigMap shop/web`. It lists at most 20.
   */
  writes?: { verb: string; object: string }[];
  /** How many writes were left off the end of that list. */
  moreWrites?: number;
  /** Set if the message was published before, and the history may not have stored it then. */
  repeated?: true;
  /**
   * Set in a `gone` that `subscribeStatus` has inferred after an outage. The object went between this time and `time`.
   */
  goneAfter?: string;
}

/**
 * Why something may be missing from an object's history, just before a message.
 *
 * - `NotKept`: the object is older than its record.
 * - `MessagesLost`: NATS was away, or did not store.
 * - `NoHandOver`: the replica was lost, perhaps before its last messages had left.
 * - `TransitionsLost`: the chart moved too often during a gap.
 * - `EndNotKept`: the object has gone, and that was not stored. `subscribeStatus` never gives this one.
 *
 * @example
 * ```ts
 * const isOutage = (gap: GapReason | undefined) => gap === 'MessagesLost' || gap === 'NoHandOver';
 * ```
 * @category Status messages
 */
export type GapReason = 'NotKept' | 'MessagesLost' | 'NoHandOver' | 'TransitionsLost' | 'EndNotKept';

/**
 * A status message as `subscribeStatus` gives it. One that comes from the history has a `position`, and its
 * `transitions` are only those that no earlier message had.
 *
 * @example
 * ```ts
 * function note({ name, gap, position }: RecordedStatus) {
 *   if (gap) console.warn(`some of the history of ${name} before ${position} may be missing: ${gap}`);
 * }
 * ```
 * @category Status messages
 */
export interface RecordedStatus extends StatusMessage {
  /** Set if messages may be missing just before this one, and says why. */
  gap?: GapReason | undefined;
  /** Where the message is in the history. Give it to `subscribeStatus` as `from`, to go on after this message. */
  position?: string;
}

/**
 * How many status messages NATS keeps as history, if it runs JetStream. The oldest go first. A replica changes only the
 * bounds that it is given in a stream that exists.
 *
 * @example
 * ```ts
 * const history: HistoryBounds = { age: 30 * 86_400_000, perObject: 200 };
 * await startReplica({ controllers: [controller], nats: 'nats://127.0.0.1:4222', history });
 * ```
 * @category Embedding
 */
export interface HistoryBounds {
  /** The age of the oldest message, in milliseconds, from 10 minutes to 10 years. Default: 7 days. */
  age?: number | undefined;
  /** The size of the whole stream, in bytes, from 1 MiB. Default: 256 MiB. */
  size?: number | undefined;
  /** The number of messages of one object, from 10. Default: 1,000. */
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

/**
 * What a replica publishes on the NATS subject `<group>.shards` when it takes a shard or gives one up. A shard is one
 * of the fixed sets into which replicas divide the objects.
 *
 * @example
 * ```ts
 * const { replica, event, shard }: ShardMessage = JSON.parse(process.argv[2]);
 * console.log(`${replica} has ${event} shard ${shard}`);
 * ```
 * @category Status messages
 */
export interface ShardMessage {
  /** The version of the message's format. */
  v: 1;
  /** The shard's number. */
  shard: number;
  /** Rises each time that a replica takes the shard. */
  epoch: number;
  /** The replica's id. */
  replica: string;
  /** Whether the replica took the shard or gave it up. */
  event: 'acquired' | 'released';
  /**
   * How the shard was acquired (`fresh`, `drained`, `fenced` or `expired`) or released (`drained` or `undrained`).
   * `drained` means that its holder first finished its runs.
   */
  reason: string;
  /** When it happened, in RFC 3339. */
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

/**
 * Chooses the objects that `subscribeStatus` follows, by controller, namespace and name. A part that is left out
 * matches everything.
 *
 * @example
 * ```ts
 * const filter: ActorFilter = { controller: 'site', namespace: 'shop' };
 * const statuses = await subscribeStatus({ nats: 'nats://127.0.0.1:4222', filter });
 * ```
 * @category Status messages
 */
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
