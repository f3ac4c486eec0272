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

export type Law =
  'accepts' | 'rests' | 'progresses' | 'forgets' | 'follows' | 'repairs' | 'recovers' | 'cleans' | 'keeps-apart';

/** Says that something differs on purpose. Without `kind` and `path`, the whole law is waived. */
export interface Waiver {
  law: Law | readonly Law[];
  /** Only in objects of this kind. */
  kind?: Kind;
  /** Only at or below this field, such as `status.price`, or after an edit of this field of the spec. */
  path?: string;
  /** Each report prints it. */
  reason: string;
}

/** The cluster as an invariant sees it, just after a write. */
export interface Moment<T, Setup> {
  /** The namespace defaults to the object's. */
  get<K extends Kind>(kind: K, ref: ObjectRef): ObjectOf<K> | undefined;
  /** In all namespaces. */
  list<K extends Kind>(kind: K): ObjectOf<K>[];
  /** The object's stored chart, once it has one. */
  chart: { state: string; context: Record<string, unknown> } | undefined;
  /** The events that were sent to that chart, oldest first, each with the object as its sender saw it. */
  sent: readonly { type: string; object: T }[];
  /** The stand-in, if there is one. */
  setup: Setup;
}

export interface Checks<T = KubeObject, Options = unknown, Setup = unknown> {
  /** By the sentence that says what must hold. Each is called after every write, and returns false or throws if not. */
  invariants?: Record<string, { holds(object: T, moment: Moment<T, Setup>): boolean | void }['holds']>;
  waive?: readonly Waiver[];
  /** Stands in for `setup`. It is called once for each scenario, so its result outlives a crash, as a service would. */
  setup?(context: { options: Options }): Setup | Promise<Setup>;
  /** Gives what the stand-in holds, as JSON. The laws compare that too. */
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
