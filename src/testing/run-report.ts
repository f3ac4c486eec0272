/** What `runOnce` takes and gives. */
import type { Notice } from '../actors/ports.js';
import type { Kind } from '../api/kind.js';
import type { Condition } from '../api/resource.js';
import type { KubeObject, ObjectRef } from '../api/types.js';
import type { Accepted } from './memory/cluster.js';
import { isApply } from './memory/request.js';
import type { Storage } from './memory/storage.js';
import type { Document } from './objects.js';
import type { ModelCall, ModelThing } from './outside/model.js';
import type { ServiceFaults } from './outside/one-run.js';

export interface SentMessage extends ObjectRef {
  controller: string;
  type: string;
  input: unknown;
}

/** A member cluster, before a run. */
export interface MemberOptions {
  labels?: Readonly<Record<string, string>>;
  /** One without a namespace is in that of the run's object. */
  objects?: readonly Document[];
  /** It refuses every connection. */
  unreachable?: boolean;
}

export interface MemberReport extends MemberOptions, Pick<RunReport<unknown>, 'writes' | 'pruned' | 'get'> {
  objects: KubeObject[];
}

export interface RunOptions {
  /** What else is in the cluster. One without a namespace is in that of the run's object. */
  objects?: readonly Document[];
  /** The controller's own. */
  options?: Record<string, unknown>;
  /** Stands for `ctx.setup`, in which case neither `setup` nor `teardown` is called. */
  setup?: unknown;
  /** A merge patch of the object before the run. Unlike a changed copy, it raises the generation. */
  edit?: object;
  /** The object is being deleted, and has the controller's finalizer. */
  deleting?: boolean;
  /** Events for the chart, in order. */
  send?: readonly ({ type: string } & Record<string, unknown>)[];
  /** The `metadata.generation` that those events are for. Default: the object's, after `edit`. */
  generation?: number;
  /** Brings the chart's stored deadlines nearer by so many milliseconds. */
  advance?: number;
  inbox?: readonly { type: string; input: unknown }[];
  /** Replies to `ctx.ask`. */
  answer?(question: SentMessage): unknown;
  /** Those that `ctx.discover` finds, besides the declared ones. */
  kinds?: readonly Kind[];
  /** What there is outside Kubernetes. A model stands in for each driver, so no real service is called. */
  things?: readonly ModelThing[];
  service?: ServiceFaults;
  /** The member clusters, by name. */
  clusters?: Readonly<Record<string, MemberOptions>>;
}

export interface RunWrite extends ObjectRef {
  verb: 'apply' | 'create' | 'update' | 'patch' | 'delete';
  kind: string;
  subresource?: string;
  /** As it was sent. */
  body: unknown;
}

export interface RunReport<T> {
  /** `ignored`: the object would have no actor. */
  verdict: 'ready' | 'waiting' | 'stalled' | 'failed' | 'finalized' | 'ignored';
  reason: string;
  message: string;
  /** In order, without Events and the object's own status. */
  writes: RunWrite[];
  /** The children that were deleted. */
  pruned: KubeObject[];
  status: Record<string, unknown> & { conditions?: Condition[] };
  /** The chart's state, such as `rolling.baking`. */
  state: string | undefined;
  events: { type: string; reason: string; message: string }[];
  /** By `ctx.send` and `ctx.ask`. */
  messages: SentMessage[];
  /** The milliseconds after which it would run again by itself, as it asked or for its chart's next timer. */
  requeueAfter: number | undefined;
  /** As the run left it, or as it last was. Give it and `objects` to the next run. */
  object: T & KubeObject;
  /** All the others. */
  objects: KubeObject[];
  /** What there is outside Kubernetes now. Give it to the next run too. */
  things: ModelThing[];
  /** The calls to outside services, in order. */
  calls: ModelCall[];
  /** What the run did in each member cluster, and what is there now. Give it to the next run too. */
  clusters: Record<string, MemberReport>;
  /** One of `objects`. The namespace defaults to that of the run's object. */
  get<K extends KubeObject>(kind: Kind<K>, ref: ObjectRef): K | undefined;
}

export function writeOf({ kind, request, reply }: Accepted): RunWrite {
  const { verb, name = reply.metadata!.name, namespace, subresource, body } = request;
  return {
    verb: isApply(request) ? 'apply' : (verb as RunWrite['verb']),
    kind: kind.kind,
    name,
    ...(namespace && { namespace }),
    ...(subresource && { subresource }),
    body,
  };
}

export function eventOf({ reply }: Accepted): RunReport<unknown>['events'][number] {
  const { type, reason, note } = reply as Notice;
  return { type, reason, message: note };
}

/** The objects that were deleted or began to be, as they were before. */
export function deletedIn({ history }: Pick<Storage, 'history'>): KubeObject[] {
  return history.flatMap(({ before, after }) =>
    before && !before.metadata.deletionTimestamp && (!after || after.metadata.deletionTimestamp) ? before : [],
  );
}
