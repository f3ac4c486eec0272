/** All that a run is given, and all that it gives back. It sees no actor, supervisor, cache or client. */
import type { DiscoveredKind, ListOptions, Messages, Recipient } from '../api/context.js';
import type { Kind } from '../api/kind.js';
import type { Subresource } from '../api/subresource.js';
import type { KubeObject, LabelSelector, Manifest, ObjectRef } from '../api/types.js';
import type { ActorRequest } from '../bus/protocol.js';
import type { Cached, Entry, Stub } from '../kube/cache/entry.js';
import type { OnOmitted } from '../kube/cache/indexes.js';
import type { Inbox, Result } from '../machines/object-context.js';
import type { Wake } from '../machines/wake.js';
import type { Blueprint } from './definition/blueprint.js';
import type { Externals } from './external/externals.js';
import type { Follower } from './external/follower.js';
import type { Lifetime } from './time/lifetime.js';
import type { Origin } from './definition/origin.js';
import type { ReadBy, Topic } from './read/tracking.js';
import type { WriteSummary, Streaks, Written } from './loops/write-loops.js';

export interface Found {
  kind: Kind;
  object: KubeObject;
}

/** A write that `--dry-run` held back. Secret values in it are not yet masked. */
export interface WouldWrite {
  action: 'create' | 'change' | 'replace' | 'delete';
  before?: Stub | undefined;
  after?: KubeObject;
  /** Unset at home. */
  cluster?: string | undefined;
}

export interface CachedChild {
  kind: Kind;
  object: Stub;
  /** Where that is not plain from who gave it. */
  cluster?: string;
}

/** Serves one run's reads in one cluster, and tracks them. Namespaces default to that of the run's object. */
export interface ClusterReader {
  /** The controller's reads, which see what the kind's selection does. */
  get(kind: Kind, ref: ObjectRef): Promise<KubeObject | undefined>;
  list(kind: Kind, options: ListOptions, omit: OnOmitted): Promise<KubeObject[]>;
  discover(apiVersion: string, kind: string): Promise<DiscoveredKind>;
  /**
   * The runtime's read. `undefined` means that the object does not exist, whatever the selection. It comes with its
   * body, unless `wantsBody` declines on seeing the metadata.
   */
  lookUp(kind: Kind, ref: ObjectRef): Promise<Entry | undefined>;
  lookUp(kind: Kind, ref: ObjectRef, wantsBody: (object: Stub) => boolean): Promise<Cached | undefined>;
  namespaceFor(kind: Kind, ref: Partial<ObjectRef>): string | undefined;
  /** False if the cache has only some fields of this kind. */
  holdsWhole(kind: Kind): boolean;
  /** Brings one cached object up to date from the API server. */
  refresh(kind: Kind, ref: ObjectRef): Promise<void>;
  children(): CachedChild[];
  /** Throws unless the cache can tell which children of this kind there are. */
  childrenListed(kind: Kind, options?: { unlessMissing: boolean }): Promise<void>;
  /** Brings the children of this kind up to date from the API server. */
  rereadChildren(kind: Kind): Promise<void>;
  /** Notes that a read failed, after which the run destroys nothing. It gives the error back. */
  failed(error: unknown): unknown;
  poll(): void;
}

/** The reader at home, which also knows what the run has read in member clusters. */
export interface RunReader extends ClusterReader {
  readonly topics: ReadonlyMap<Topic, ReadBy>;
  /** Whether a read met something whose end no event will report. */
  readonly mustPoll: boolean;
  /** Whether the cache may still be behind that of the shard's last holder. */
  readonly lagging: boolean;
  /** The first read or question of the run that failed, or that left something out. */
  readonly failure: { error: unknown } | undefined;
  /** Whatever the cache has whole under the name of the run's object. A run is over before that becomes a stub. */
  ownObject(): KubeObject | undefined;
  /** Asks the API server whether anything has that name. */
  ownObjectExists(): Promise<boolean>;
  /** Asks the API server for an object of a kind that nothing watches. */
  uncached(kind: Kind, ref: ObjectRef): Promise<KubeObject | undefined>;
  /** The cached objects that the controller's reads cover. */
  dependencies(): Stub[];
  /** Adds a read that no cache holds to those that are confirmed before anything is destroyed. */
  confirmAlso(read: object, confirm: () => Promise<unknown>): void;
  /** Tracks nothing more. */
  close(): void;
}

export type Change =
  | { type: 'json'; operations: readonly object[] }
  | { type: 'merge' | 'strategic'; patch: object }
  | { type: 'apply'; patch: object; manager: string };

export interface Notice {
  type: string;
  reason: string;
  note: string;
}

/**
 * Makes one run's writes, each on the condition that its object is still as `before` has it. It throws `Stale` if
 * not. It alone applies the tenure, confirms reads, and refuses to destroy anything after a read has failed.
 */
export interface Writer {
  /** What has been written, in order. */
  readonly log: readonly Written[];
  /** The versions that those writes made. */
  readonly versions: ReadonlySet<string>;
  /** If it is `contested`, the log will say from whom it takes which fields. */
  apply(kind: Kind, desired: Manifest, before: Entry | undefined, contested?: boolean): Promise<Entry>;
  /** What `apply` would make of it. */
  tryApply(kind: Kind, desired: Manifest, before: Entry | undefined): Promise<Entry>;
  /** Lets the next `apply` remove fields that the child was created with. */
  prepareToApply(kind: Kind, desired: Manifest, before: KubeObject): Promise<Entry>;
  /** What a JSON patch would make of it, `managedFields` included. */
  tryEdit(kind: Kind, before: KubeObject, operations: object[]): Promise<KubeObject>;
  create(kind: Kind, manifest: Manifest): Promise<Entry>;
  merge(kind: Kind, before: Stub, patch: object): Promise<Entry>;
  /** It is tried first, unless it is `sure` to change something. Gives the object as it then is. */
  change(kind: Kind, before: KubeObject, change: Change, sure?: boolean): Promise<KubeObject>;
  /** Gives the reply. With `tryFirst`, that is the object itself, and nothing is written if it would stay the same. */
  call(
    subresource: Subresource,
    object: KubeObject,
    body: object,
    options?: { destroys?: boolean; tryFirst?: boolean },
  ): Promise<unknown>;
  delete(kind: Kind, before: Stub): Promise<void>;
  /** Deletes and creates, if the server would accept the new object. */
  replace(kind: Kind, desired: Manifest, before: Entry): Promise<Entry>;
  addFinalizer(kind: Kind, before: KubeObject, finalizer: string): Promise<Entry>;
  /** Those of them that the object has. */
  removeFinalizers(kind: Kind, before: KubeObject, finalizers: readonly string[]): Promise<Entry>;
  /** The guards of a write, for a change outside Kubernetes. */
  beforeEffect(effect: { destroys: boolean }): Promise<void>;
  /** Resolves when another workload may be rolled. */
  restartTurn(): Promise<void>;
  /** Unset where statuses and Events are not written. */
  readonly reports: ReportWriter | undefined;
  /** A change that the controller would have decided differently for, had it seen it. */
  outdatedBy(): Wake | undefined;
  /** Sends nothing more but reports, not even a retry. */
  stop(reason: Error): void;
  /** Resolves when no request is in flight. Unset if none is. */
  inFlight(): Promise<void> | undefined;
}

export interface ReportWriter {
  /** Without the subresource, a status write would raise the generation that it reports. */
  hasStatus(): Promise<boolean>;
  /**
   * Merges into the status. Unless it is known to hold `news`, it is first tried where the CRD may keep none of the
   * change, and then `undefined` is possible.
   */
  status(before: KubeObject, status: object, news: boolean): Promise<KubeObject | undefined>;
  /** A JSON patch to `wanted`, which brings its own preconditions. It is refused once the run has timed out. */
  editStatus(before: KubeObject, operations: object[], wanted: object): Promise<KubeObject>;
  /** If an Event of this name exists, it is left alone, unless it `recurs`. */
  event(regarding: KubeObject, name: string, notice: Notice, recurs: boolean): Promise<void>;
}

/** Hears how a run is getting on. */
export interface Observer {
  machineEntered(state: string): void;
  /** The controller has returned, and workloads are about to be rolled. */
  restarting(message: string): void;
  /** An outside service has admitted the run, which needs no slot from now on. */
  waitsOutside(): void;
  /** An outside service has accepted a create, an update or a delete. */
  wroteOutside(write: WriteSummary): void;
  /** The controller has used its `ctx` after it had returned, which may be long after the run. */
  usedLate(error: Error): void;
}

export type Post = (
  to: Recipient<Messages>,
  request: Omit<ActorRequest, 'v' | 'id'>,
  signal?: AbortSignal,
) => Promise<unknown>;

/** The way to things outside Kubernetes. */
export interface Outside {
  externals: Pick<Externals, 'callsFor' | 'source' | 'sealKey'>;
  follower: Follower;
  /** The title of another object of the controller whose record has this claim. */
  rivalOf(claim: string): string | undefined;
  dryRun: ((write: WouldWrite) => void) | undefined;
}

/** A registered member cluster. */
export interface Registered {
  name: string;
  labels: Readonly<Record<string, string>>;
}

/** One run's way into one member cluster. */
export interface Visit {
  /** The uid of its `kube-system` namespace. */
  id: string;
  /** The controller as it acts there. */
  blueprint: Blueprint;
  reader: ClusterReader;
  writer: Writer;
}

/** The way to member clusters. */
export interface Members {
  /** A tracked read, sorted by name. */
  select(selector: LabelSelector | undefined): Registered[];
  /** Only a no is tracked as a read, so that another cluster's Secret wakes nobody. */
  isRegistered(name: string): boolean;
  /** Resolves once the cluster's fence has shut out the shard's earlier owners. */
  visit(name: string): Promise<Visit>;
  /** Keeps a connection to it, and its fence up, without waiting for either. */
  use(name: string): void;
  /** Throws while a write of an earlier run, which was cut off, may still land there. */
  checkNoStraggler(name: string): void;
  /** Those whose caches show a child of the run's object. */
  holding(): string[];
  /** Those that the run could not use, by name. */
  unavailable(): string[];
  /** Call last. */
  end(): void;
}

export interface RunPorts {
  /** Unset unless the controller declares `clusters`. */
  members: Members | undefined;
  /** Unset unless the controller declares an external kind, or the object has a record of things. */
  outside: Outside | undefined;
  reader: RunReader;
  writer: Writer;
  observer: Observer;
  post: Post;
  origin: Origin;
  /** Ends when the object is gone or its shard has left. The run then gives its result at once. */
  lifetime: Lifetime;
}

/** For each child by uid: `true` if it matched its manifest to the letter, else a fingerprint of a pair that agree. */
export type Agreements = ReadonlyMap<string, true | string>;

/** What a run passes on to the next one on the same replica. Losing it costs requests, and nothing else. */
export interface Memory {
  /** Whether the object is known to have its anchor. */
  anchored?: true | undefined;
  agreements?: Agreements | undefined;
  /** The record of the member clusters that have its children, in case the object loses it. */
  clusters?: string | undefined;
  /** The names of the Events that were emitted. */
  events?: readonly string[] | undefined;
  /** A fingerprint of a status that the CRD is known not to keep. */
  prunedStatus?: string | undefined;
  /** Whether a run has brought the status up to date, so that any difference since is news. */
  statusWasRight?: boolean | undefined;
  /** Runs in a row that acted on an old view. */
  conflicts?: number | undefined;
  streaks?: Streaks | undefined;
}

export interface RunInput {
  blueprint: Blueprint;
  /** What the controller's `setup` returned. */
  setup: unknown;
  ownerId: string;
  /** The object's namespace, or the group's if it has none. */
  namespace: string;
  /** `undefined` if it is gone, and only its children are left to sweep. */
  object: KubeObject | undefined;
  wake: Wake;
  /** Failed runs in a row before this one. */
  attempt: number;
  epoch: number;
  inbox: Inbox;
  memory: Memory;
  /** The identities of the other controllers that write its status. The first of all by name writes its `Ready`. */
  peers: readonly string[];
  /** Why none of the controller's code may be called for this object. */
  stalled: { reason: string; message: string } | undefined;
  /** From an earlier run's `usedLate`. This run cannot see in time whether its code does the same. */
  lateUse?: Error | undefined;
}

export interface RunResult extends Result {
  memory: Memory;
  topics: ReadonlyMap<Topic, ReadBy>;
}
