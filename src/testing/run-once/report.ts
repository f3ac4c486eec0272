/** What `runOnce` takes and gives. */
import type { Notice } from '../../actors/ports.js';
import type { Kind } from '../../api/kind.js';
import type { Condition } from '../../api/resources/resource.js';
import type { KubeObject, ObjectRef } from '../../api/types.js';
import type { Document } from '../cluster/objects.js';
import type { Accepted } from '../memory/cluster.js';
import { isApply } from '../memory/request.js';
import type { Storage } from '../memory/storage.js';
import type { ModelCall, ModelThing } from '../outside/model.js';
import type { ServiceFaults } from './services.js';

/**
 * A message that a run passed to `ctx.send` or `ctx.ask` during `runOnce`. `name` and `namespace` are those of the
 * object that it is for.
 *
 * @example
 * ```ts
 * const answer = ({ type }: SentMessage) => (type === 'size' ? 3 : undefined);
 * const { messages } = await runOnce(controller, site, { answer });
 * ```
 * @category Without a cluster
 */
export interface SentMessage extends ObjectRef {
  /** The name of the recipient's controller. */
  controller: string;
  /** The message's name. */
  type: string;
  /** What was sent with it. */
  input: unknown;
}

/**
 * A member cluster as it is before a `runOnce`. Give it in `clusters`, under its name.
 *
 * @example
 * ```ts
 * const paris: MemberOptions = { labels: { region: 'eu' }, unreachable: true };
 * const { reason } = await runOnce(controller, site, { clusters: { paris } });
 * ```
 * @category Without a cluster
 */
export interface MemberOptions {
  /** The labels by which the controller selects the cluster. */
  labels?: Readonly<Record<string, string>>;
  /** The objects in it. One without a namespace is in that of the run's object. */
  objects?: readonly Document[];
  /** Makes the cluster refuse every connection. Default: false. */
  unreachable?: boolean;
}

/**
 * What a `runOnce` did in one member cluster, and what is there afterwards. You can give it to the next run as that
 * cluster.
 *
 * @example
 * ```ts
 * const { clusters } = await runOnce(controller, site, { clusters: { paris: {} } });
 * const paris: MemberReport = clusters.paris;
 * assert.ok(paris.get(ConfigMap, { name: 'settings' }));
 * ```
 * @category Without a cluster
 */
export interface MemberReport extends MemberOptions, Pick<RunReport<unknown>, 'writes' | 'pruned' | 'get'> {
  /** The objects in the cluster after the run. */
  objects: KubeObject[];
}

/**
 * Describes the world in which `runOnce` runs a controller, and what has just happened to the object.
 *
 * @example
 * ```ts
 * const options: RunOptions = { objects: [deployment], edit: { spec: { size: 3 } } };
 * const { writes } = await runOnce(controller, site, options);
 * ```
 * @category Without a cluster
 */
export interface RunOptions {
  /**
   * What else is in the cluster. An object without a namespace is in that of the run's object. With a file from
   * `troupe capture`, each takes the place of the captured object of its name.
   */
  objects?: readonly Document[];
  /** The values of the controller's own `options`. */
  options?: Record<string, unknown>;
  /** A stand-in for `ctx.setup`. If you give it, neither `setup` nor `teardown` is called. */
  setup?: unknown;
  /** A merge patch that is applied to the object before the run. Unlike a changed copy, it raises the generation. */
  edit?: object;
  /** Runs `finalize`: the object is being deleted, and has the controller's finalizer. Default: false. */
  deleting?: boolean;
  /** Events for the chart, in order, each with its `type` and its fields. */
  send?: readonly ({ type: string } & Record<string, unknown>)[];
  /** The `metadata.generation` that those events are for. Default: the object's, after `edit`. */
  generation?: number;
  /** Brings the deadlines of the chart's timers nearer by so many milliseconds. */
  advance?: number;
  /** The messages that the run finds in `ctx.inbox`. Each must pass its schema. */
  inbox?: readonly { type: string; input: unknown }[];
  /** Gives the reply to each `ctx.ask`. A run that asks fails without it. */
  answer?(question: SentMessage): unknown;
  /** The kinds that `ctx.discover` finds, besides the declared ones. */
  kinds?: readonly Kind[];
  /** What exists outside Kubernetes. A model stands in for each driver, so no real service is called. */
  things?: readonly ModelThing[];
  /** How that model lags, fails or loses replies. Default: it does none of these. */
  service?: ServiceFaults;
  /** The member clusters, by name. */
  clusters?: Readonly<Record<string, MemberOptions>>;
}

/**
 * One write that a run made during `runOnce`, with the name and namespace of its object.
 *
 * @example
 * ```ts
 * const { writes } = await runOnce(controller, site);
 * const applied: RunWrite[] = writes.filter(({ verb, kind }) => verb === 'apply' && kind === 'ConfigMap');
 * ```
 * @category Without a cluster
 */
export interface RunWrite extends ObjectRef {
  /** What was done. `apply` is a server-side apply. */
  verb: 'apply' | 'create' | 'update' | 'patch' | 'delete';
  /** The object's kind, such as `ConfigMap`. */
  kind: string;
  /** The subresource that was written, if any, such as `scale`. */
  subresource?: string;
  /** The request's body, as it was sent. */
  body: unknown;
}

/**
 * What `runOnce` gives: how the run ended, what it did, and the cluster afterwards.
 *
 * @example
 * ```ts
 * const report: RunReport<ObjectOf<typeof Site>> = await runOnce(controller, site);
 * assert.equal(report.verdict, 'ready', report.message);
 * assert.ok(report.get(ConfigMap, { name: site.metadata.name }));
 * ```
 * @category Without a cluster
 */
export interface RunReport<T> {
  /**
   * How the run ended.
   *
   * - `ready`: its work is done.
   * - `waiting`: it needs something, as after `ctx.wait`.
   * - `stalled`: trying again cannot help, as after a `TerminalError`.
   * - `failed`: it threw, and a replica would try again.
   * - `finalized`: the object's deletion can end.
   * - `ignored`: the object does not pass the controller's `for` or `filter`, so nothing ran.
   */
  verdict: 'ready' | 'waiting' | 'stalled' | 'failed' | 'finalized' | 'ignored';
  /** Why it ended so, in one word, such as the reason of a wait. */
  reason: string;
  /** The same in a sentence, such as the message of an error. */
  message: string;
  /** What the run wrote, in order, without Events and the object's own status. */
  writes: RunWrite[];
  /** The children that were deleted. */
  pruned: KubeObject[];
  /** The object's status after the run. */
  status: Record<string, unknown> & { conditions?: Condition[] };
  /** The state of its chart, such as `rolling.baking`, if the controller has one. */
  state: string | undefined;
  /** The Kubernetes Events that the run emitted. */
  events: { type: string; reason: string; message: string }[];
  /** What the run passed to `ctx.send` and `ctx.ask`. */
  messages: SentMessage[];
  /**
   * After how many milliseconds the controller would run again by itself, because it asked to or for its chart's next
   * timer.
   */
  requeueAfter: number | undefined;
  /** The object as the run left it, or as it last was if it is gone. Give it and `objects` to the next run. */
  object: T & KubeObject;
  /** All other objects in the cluster after the run. */
  objects: KubeObject[];
  /** What exists outside Kubernetes after the run. Give it to the next run too. */
  things: ModelThing[];
  /** The calls that the run made to drivers, in order. */
  calls: ModelCall[];
  /** What the run did in each member cluster, and what is there now. Give it to the next run too. */
  clusters: Record<string, MemberReport>;
  /** Gives one of `objects`, or `undefined`. The namespace defaults to that of the run's object. */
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
