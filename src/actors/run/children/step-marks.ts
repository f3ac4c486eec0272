/** A child that a chart's step made records that step, so that neither `sync` nor a change of state prunes it. */
import type { KubeObject, Manifest } from '../../../api/types.js';
import type { Stub } from '../../../kube/cache/entry.js';

export const STEPS_ANNOTATION = 'troupe.dev/steps';

type Marked = Pick<KubeObject | Manifest, 'metadata'>;

export function stepMarksOf(child: Marked | undefined): string[] {
  return child?.metadata.annotations?.[STEPS_ANNOTATION]?.split(',').filter(Boolean) ?? [];
}

export function stepsOf(child: Marked): string[] {
  return stepMarksOf(child).map((mark) => mark.replace(/%2[5C]/g, decodeURIComponent));
}

/** A step's name may hold a comma. */
function markOf(step: string): string {
  return step.replace(/[%,]/g, encodeURIComponent);
}

/** The manifest with the marks that its child has, and with `step` among them. */
export function withStepMark(desired: Manifest, existing: KubeObject | undefined, step: string | undefined): Manifest {
  const marks = new Set([...stepMarksOf(existing), ...(step ? [markOf(step)] : [])]);
  if (!marks.size) return desired;
  const annotations = { ...desired.metadata.annotations, [STEPS_ANNOTATION]: [...marks].sort().join() };
  return { ...desired, metadata: { ...desired.metadata, annotations } };
}

/** The merge patch that takes a step off a child. */
export function withoutStepMark(child: Stub, step: string): object {
  const others = stepMarksOf(child).filter((mark) => mark !== markOf(step));
  return { metadata: { annotations: { [STEPS_ANNOTATION]: others.join() || null } } };
}
