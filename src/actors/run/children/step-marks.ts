/** A child that a chart's step made records that step, so that neither `sync` nor a change of state prunes it. */
import type { KubeObject, Manifest } from '../../../api/types.js';

export const STEPS_ANNOTATION = 'troupe.dev/steps';

type Marked = Pick<KubeObject | Manifest, 'metadata'>;

export function holdersOf(child: Marked | undefined): string[] {
  return child?.metadata.annotations?.[STEPS_ANNOTATION]?.split(',').filter(Boolean) ?? [];
}

/** A step's name may hold a comma. */
export function markOf(step: string): string {
  return step.replace(/[%,]/g, encodeURIComponent);
}

/** The manifest with the holders that its child has, and with `step` among them. */
export function withHolders(desired: Manifest, existing: KubeObject | undefined, step: string | undefined): Manifest {
  const holders = new Set([...holdersOf(existing), ...(step ? [markOf(step)] : [])]);
  if (!holders.size) return desired;
  const annotations = { ...desired.metadata.annotations, [STEPS_ANNOTATION]: [...holders].sort().join() };
  return { ...desired, metadata: { ...desired.metadata, annotations } };
}

/** The merge patch that takes a step off a child. */
export function withoutHolder(child: KubeObject, step: string): object {
  const others = holdersOf(child).filter((holder) => holder !== markOf(step));
  return { metadata: { annotations: { [STEPS_ANNOTATION]: others.join() || null } } };
}
