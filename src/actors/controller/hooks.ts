import type { SetupContext } from '../../api/controller.js';
import { messageOf } from '../../api/errors.js';
import { parsedForm } from '../../api/parsed.js';
import type { KubeObject } from '../../api/types.js';
import { frozen } from '../../kube/entry.js';
import { keyOf, refOf } from '../../kube/paths.js';
import { matches } from '../../kube/selector.js';
import type { Log } from '../../telemetry/log.js';
import { isSecret } from '../../telemetry/redact.js';
import type { Blueprint } from '../definition/blueprint.js';
import { hasOwnFinalizer } from '../run/terminating.js';
import { callFor, newOrigin } from '../support/origin.js';

type Options = Record<string, unknown>;

/** Calls the parts of a controller that run inside a watch, which one bad object must not stop. */
export class Hooks {
  constructor(
    private readonly blueprint: Blueprint,
    private readonly log: Log,
  ) {}

  /** An object that is being deleted has an actor while it has this controller's finalizer, or a status to keep true. */
  wants(object: KubeObject): boolean {
    const { spec, writesStatus, options } = this.blueprint;
    const { deletionTimestamp, finalizers } = object.metadata;
    if (deletionTimestamp && hasOwnFinalizer(this.blueprint, object)) return true;
    if (deletionTimestamp && !(writesStatus && finalizers?.length)) return false;
    return !spec.filter || Boolean(this.callWith('filter', [object], ([it]) => spec.filter!(it!, options)));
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
    return !spec.wake || this.callWith('wake', [after, before], ([is, was]) => spec.wake!(was!, is!)) !== false;
  }

  gone(key: string, uid: string, context: SetupContext<Options> & { setup: unknown }): void {
    const { spec } = this.blueprint;
    if (spec.gone) this.call('gone', key, uid, [], () => spec.gone!(refOf(key), context));
  }

  private callWith<T>(hook: string, objects: KubeObject[], call: (given: KubeObject[]) => T): T | undefined {
    const { for: kind, writesStatus } = this.blueprint;
    const { metadata } = objects[0]!;
    const whole = writesStatus || !kind.selection.fields;
    const given = (object: KubeObject): KubeObject => frozen(whole ? parsedForm(kind, frozen(object)) : object);
    return this.call(hook, keyOf(metadata), metadata.uid, objects, () => call(objects.map(given)));
  }

  /** `undefined` if the hook throws. */
  private call<T>(hook: string, key: string, uid: string, seen: KubeObject[], call: () => T): T | undefined {
    const origin = newOrigin(this.blueprint.name, key, uid, this.log);
    origin.generation = seen[0]?.metadata.generation;
    const report = (error: unknown): undefined => void origin.log.error(`${hook} threw: ${messageOf(error)}`);
    for (const object of seen) if (isSecret(object)) origin.redactor.noteSecret(object);
    try {
      const result = callFor(origin, call);
      if (result instanceof Promise) result.catch(report);
      return result;
    } catch (error) {
      return report(error);
    }
  }
}
