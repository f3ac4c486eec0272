/** What a controller tells `troupe check`. A replica never looks at it. */
import { UsageError } from './errors.js';
import type { Kind, ObjectOf } from './kind.js';
import { keyCheck, suggestion } from './known-keys.js';
import type { KubeObject, ObjectRef } from './types.js';

/** @internal */
export const LAWS = {
  accepts: 'Any object that the schema admits ends Ready, or says why not.',
  rests: 'With nothing changed, one more run writes nothing, also later and in a fresh process.',
  progresses: 'From every state of a chart, a ready or a failed state can be reached.',
  forgets: 'Editing A into B ends as making B does.',
  follows: 'What the controller reads may come late, change or go, and the end depends only on how things stand.',
  repairs: 'A child that is deleted or edited comes back.',
  recovers: 'A crash after any write, or a failure of any request, leads to the same end.',
  cleans: 'Deletion at any point ends, and leaves nothing.',
  'keeps-apart': 'A second object changes nothing of the first, and both succeed.',
} satisfies Record<Law, string>;

/**
 * The name of a law: a property that every controller should have, and that `troupe check` tries to break.
 *
 * - `accepts`: any object that the schema admits ends `Ready`, or says why not.
 * - `rests`: one more run writes nothing, also later and in a fresh process.
 * - `forgets`: editing A into B ends as making B does.
 * - `follows`: the end depends only on how the objects that the controller reads stand now.
 * - `repairs`: a child that is deleted or edited comes back.
 * - `recovers`: a crash after any write, or a failure of any request, leads to the same end.
 * - `cleans`: deletion at any point ends, and leaves nothing.
 * - `keeps-apart`: a second object changes nothing of the first, and both succeed.
 * - `progresses`: from every state of a chart, a ready or a failed state can be reached.
 *
 * @example
 * ```ts
 * const law: Law = 'follows';
 * const waive = [{ law, path: 'status.price', reason: 'an order keeps its first price' }];
 * ```
 * @category Checks
 */
export type Law =
  'accepts' | 'rests' | 'progresses' | 'forgets' | 'follows' | 'repairs' | 'recovers' | 'cleans' | 'keeps-apart';

/**
 * Tells `troupe check` that a controller departs from a law on purpose. List it in the controller's `check.waive`. With
 * neither `kind` nor `path`, the whole law is waived.
 *
 * @example
 * ```ts
 * const waiver: Waiver = { law: 'follows', path: 'status.price', reason: 'an order keeps its first price' };
 * ```
 * @category Checks
 */
export interface Waiver {
  /** The law that is waived, or a list of them. */
  law: Law | readonly Law[];
  /** Waives the law only in objects of this kind, such as `Deployment`. Give the kind itself, and not its name. */
  kind?: Kind;
  /**
   * Waives the law only at or below this field, written as a report prints it, such as `status.price`. A field of the
   * spec waives it for the scenarios that edit that field.
   */
  path?: string;
  /** Why the controller departs from the law. Every report prints this. */
  reason: string;
}

/**
 * The cluster as an invariant sees it, just after a write. It is an invariant's second argument, and shows no member
 * cluster.
 *
 * @example
 * ```ts
 * function hasConfig({ metadata, status }: ObjectOf<typeof Site>, { get }: Moment<unknown, unknown>) {
 *   return !status?.url || get(ConfigMap, metadata) !== undefined;
 * }
 * ```
 * @category Checks
 */
export interface Moment<T, Setup> {
  /** Gives one object, or `undefined`. The namespace defaults to that of the object being checked. */
  get<K extends Kind>(kind: K, ref: ObjectRef): ObjectOf<K> | undefined;
  /** Gives the objects of a kind, in all namespaces. */
  list<K extends Kind>(kind: K): ObjectOf<K>[];
  /** The stored state and context of the object's chart, once it has one. */
  chart: { state: string; context: Record<string, unknown> } | undefined;
  /** The events that were sent to that chart, the oldest first, each with the object as its sender saw it. */
  sent: readonly { type: string; object: T }[];
  /** What `check.setup` returned, if the controller has that. */
  setup: Setup;
}

/**
 * A controller's `check` key: what it tells `troupe check`. A replica never looks at it.
 *
 * @example
 * ```ts
 * const check: Checks<ObjectOf<typeof Site>> = {
 *   invariants: { 'no more are available than wanted': ({ spec, status }) => (status?.available ?? 0) <= spec.size },
 * };
 * ```
 * @category Checks
 */
export interface Checks<T = KubeObject, Options = unknown, Setup = unknown> {
  /**
   * Rules of your own, each under the sentence that says what must hold. The check calls each after every write of
   * every scenario, for each of the controller's objects. It returns `false`, or throws, if it does not hold.
   */
  invariants?: Record<string, { holds(object: T, moment: Moment<T, Setup>): boolean | void }['holds']>;
  /** The laws from which the controller departs on purpose, each with its reason. */
  waive?: readonly Waiver[];
  /**
   * Gives a stand-in for what the controller's `setup` returns, since a check never calls your services. It is called
   * once for each scenario, so the stand-in outlives a crash as the real service would.
   */
  setup?(context: { options: Options }): Setup | Promise<Setup>;
  /**
   * Gives what the stand-in holds, as JSON. The laws then compare that too, and so find what is made twice after a
   * crash or left behind after a deletion. It needs `setup`.
   */
  observe?(setup: Setup): unknown;
}

const checkKeys = keyCheck<Checks>({ invariants: true, waive: true, setup: true, observe: true });
const checkWaiver = keyCheck<Waiver>({ law: true, kind: true, path: true, reason: true });

/** @internal */
export function verifyChecks(checks: Checks | undefined, subject: string): void {
  checkKeys(checks, subject);
  const refuse = (fault: string): never => {
    throw new UsageError(`${subject}: ${fault}`);
  };
  if (checks?.observe && !checks.setup) refuse('`observe` looks at a stand-in, so give `setup` too');
  for (const [name, holds] of Object.entries(checks?.invariants ?? {}))
    if (typeof holds !== 'function') refuse(`the invariant ${JSON.stringify(name)} must be a function`);
  if (!Array.isArray(checks?.waive ?? [])) refuse('`waive` must be a list');
  for (const waiver of checks?.waive ?? []) {
    checkWaiver(waiver, `${subject}, waive`);
    for (const law of [waiver.law].flat())
      if (!Object.hasOwn(LAWS, law)) refuse(`there is no law "${law}"; ${suggestion(String(law), Object.keys(LAWS))}`);
    if (waiver.kind && !waiver.kind.plural) refuse("a waiver's `kind` must be a kind, such as Deployment, and no text");
    if (!waiver.reason?.trim()) refuse('a waiver needs its `reason`');
  }
}
