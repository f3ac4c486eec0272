import type { SetupContext } from '../../api/controller.js';
import { messageOf } from '../../api/errors.js';
import { parsedForm } from '../../api/resources/parsed.js';
import type { KubeObject, Logger } from '../../api/types.js';
import { frozen } from '../../kube/cache/entry.js';
import { keyOf, refOf } from '../../kube/objects/paths.js';
import { matches } from '../../kube/objects/selector.js';
import type { Log } from '../../telemetry/log.js';
import { isSecret } from '../../telemetry/redact.js';
import type { Blueprint } from '../definition/blueprint.js';
import type { RunInput } from '../ports.js';
import { hasOwnFinalizer } from '../report/terminating.js';
import { callFor, newOrigin } from '../definition/origin.js';

type Options = Record<string, unknown>;
type Failure = { log: Logger; failure: string };
type Outcome = Failure | { log: Logger; result: unknown };

/** Calls the parts of a controller that run inside a watch, which one bad object must not stop. */
export class Hooks {
  /** Each version of an object is filtered once. A failure is not kept, so that the next run tries again. */
  private readonly filtered = new WeakMap<KubeObject, boolean>();

  constructor(
    private readonly blueprint: Blueprint,
    private readonly log: Log,
  ) {}

  /** An object that is being deleted has an actor while it has this controller's finalizer, or a status to keep true. */
  wants(object: KubeObject): boolean {
    const { writesStatus } = this.blueprint;
    const { deletionTimestamp, finalizers } = object.metadata;
    if (deletionTimestamp && hasOwnFinalizer(this.blueprint, object)) return true;
    if (deletionTimestamp && !(writesStatus && finalizers?.length)) return false;
    return this.filter(object) !== false;
  }

  /** Why `filter` cannot tell whether the controller wants the object. Its actor says so, and does nothing else. */
  filterFailure(object: KubeObject): RunInput['stalled'] {
    const isFinalized = object.metadata.deletionTimestamp && hasOwnFinalizer(this.blueprint, object);
    const answer = isFinalized || this.filter(object);
    return typeof answer === 'boolean' ? undefined : { reason: 'FilterFailed', message: answer.failure };
  }

  /** The same for an object that came from another controller's watch. */
  wouldWant(object: KubeObject): boolean {
    const { name, namespace, labels, deletionTimestamp } = object.metadata;
    const { selection } = this.blueprint.for;
    const inReach = (selection.name ?? name) === name && (selection.namespace ?? namespace) === namespace;
    const finalizes = Boolean(deletionTimestamp) && hasOwnFinalizer(this.blueprint, object);
    return inReach && (finalizes || matches(selection.selector, labels)) && this.wants(object);
  }

  isWorthARun(before: KubeObject, after: KubeObject): boolean {
    const { spec } = this.blueprint;
    if (!spec.wake || this.filterFailure(before) || this.filterFailure(after)) return true;
    return this.logged(this.callWith('wake', [after, before], ([is, was]) => spec.wake!(was!, is!))) !== false;
  }

  gone(key: string, uid: string, context: SetupContext<Options> & { setup: unknown }): void {
    const { spec } = this.blueprint;
    if (spec.gone) this.logged(this.call('gone', key, uid, [], () => spec.gone!(refOf(key), context)));
  }

  private filter(object: KubeObject): boolean | Failure {
    const { spec, options } = this.blueprint;
    const known = spec.filter ? this.filtered.get(object) : true;
    if (known !== undefined) return known;
    const outcome = this.callWith('filter', [object], ([it]) => spec.filter!(it!, options) as unknown);
    if ('failure' in outcome) return outcome;
    // A promise is truthy, and so would pass every object.
    if (outcome.result instanceof Promise) return { ...outcome, failure: 'filter must not be async' };
    this.filtered.set(object, Boolean(outcome.result));
    return Boolean(outcome.result);
  }

  private callWith(hook: string, objects: KubeObject[], call: (given: KubeObject[]) => unknown): Outcome {
    const { metadata } = objects[0]!;
    const given = (object: KubeObject): KubeObject => frozen(parsedForm(this.blueprint.for, frozen(object)));
    return this.call(hook, keyOf(metadata), metadata.uid, objects, () => call(objects.map(given)));
  }

  private call(hook: string, key: string, uid: string, seen: KubeObject[], call: () => unknown): Outcome {
    const origin = newOrigin(this.blueprint.name, key, uid, this.log);
    const { log, redactor } = origin;
    origin.generation = seen[0]?.metadata.generation;
    const failureOf = (error: unknown): string => redactor.text(`${hook} threw: ${messageOf(error)}`);
    for (const object of seen) if (isSecret(object)) redactor.noteSecret(object);
    try {
      const result = callFor(origin, call);
      if (result instanceof Promise) result.catch((error: unknown) => log.error(failureOf(error)));
      return { log, result };
    } catch (error) {
      return { log, failure: failureOf(error) };
    }
  }

  /** `undefined` if the hook threw. */
  private logged(outcome: Outcome): unknown {
    return 'failure' in outcome ? void outcome.log.error(outcome.failure) : outcome.result;
  }
}
