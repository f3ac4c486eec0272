/** An object that is being deleted, and of which the controller has let go. */
import type { KubeObject } from '../../api/types.js';
import type { Verdict } from '../../machines/pace.js';
import { type Blueprint, finalizersOf } from '../definition/blueprint.js';
import { FINALIZED, waits } from '../verdict.js';

type Finalizing = Pick<Blueprint, 'finalizer' | 'formerFinalizers'>;

export function hasOwnFinalizer(blueprint: Finalizing, { metadata }: KubeObject): boolean {
  return finalizersOf(blueprint).some((name) => metadata.finalizers?.includes(name));
}

/** None of the controller's code is called for such an object. */
export function isLetGo(blueprint: Finalizing, object: KubeObject): boolean {
  return Boolean(object.metadata.deletionTimestamp) && !hasOwnFinalizer(blueprint, object);
}

/** A status that Troupe writes would otherwise say `Ready` for as long as another's finalizer holds the object. */
export function lastVerdict(blueprint: Finalizing & Pick<Blueprint, 'writesStatus'>, object: KubeObject): Verdict {
  const others = object.metadata.finalizers?.filter((name) => !finalizersOf(blueprint).includes(name)) ?? [];
  if (!blueprint.writesStatus || !others.length) return FINALIZED;
  const message = `it is being deleted, and waits for the finalizer${others.length > 1 ? 's' : ''} ${others.join(', ')}`;
  return waits({ reason: 'Terminating', message });
}
