/** The likely cause of two ends that differ. */
import type { Law } from '../../../api/checks.js';
import { OUTSIDE } from '../state/read.js';
import type { Readiness } from '../state/state.js';
import type { Mismatch } from './violation.js';

type Symptom = 'left' | 'missing' | 'stale';

const STATUS_LEFT =
  'A status field or a condition stays until it is removed. Set the field to undefined, or call ctx.removeCondition, when it no longer applies.';
const PATCH_LEFT =
  'A field that ctx.patch has set stays until a patch sets it to null. ctx.applyFields removes what it omits, and finalize can undo it.';
const REMEMBERED =
  "The controller goes by what it did before, in a module variable, the status, a chart's context or the child itself, and not by how things stand. Work the child out anew in each run, and apply it.";
const DONE_EARLY =
  'A second try skips work: a mark of "done" or an earlier child is taken as proof of it, or an error was caught and forgotten. Do all the work in every run, in a way that can be repeated.';
const TWICE =
  'The work was done twice. Give what you make a name that follows from the object, so that a second try finds it.';
const SHARED =
  'The two share something: a name, a label or a module variable that does not hold both the namespace and the name.';

export const TAKEN_FOR_GONE =
  'A cluster that is out of reach is taken for one that is done, empty or gone. Decide nothing from its error: Troupe calls again when it is back.';

const CAUSES: Partial<Record<Law, Record<Symptom, string>>> = {
  recovers: { left: TWICE, missing: DONE_EARLY, stale: DONE_EARLY },
  repairs: {
    left: TWICE,
    missing:
      'The run skips its work when it takes the object to be done. Apply every child in every run: that writes nothing if the child matches.',
    stale:
      'The child is only made, or only kept, once it exists. Apply it in every run: that writes nothing if it matches.',
  },
  cleans: {
    left: 'It has no ownerReference, so nothing deletes it. Make it with ctx.apply or ctx.ensure, or remove it in finalize, whether or not the status records it.',
    missing: 'finalize removes something that is not its own.',
    stale: PATCH_LEFT,
  },
  'keeps-apart': { left: SHARED, missing: SHARED, stale: SHARED },
};

export function causeOf(law: Law, { found, expected, path, isGiven, kind }: Mismatch): string {
  const symptom = expected === undefined ? 'left' : found === undefined ? 'missing' : 'stale';
  const isHistory = law === 'forgets' || law === 'follows';
  if (isHistory && path.startsWith('status') && symptom === 'left') return STATUS_LEFT;
  if ((isHistory || law === 'cleans') && isGiven && path && symptom === 'left') return PATCH_LEFT;
  if (kind === OUTSIDE && law === 'cleans')
    return 'finalize misses what was made but not yet recorded. Find it by a name that follows from the object.';
  if (isHistory && symptom === 'left' && (!path || kind === OUTSIDE))
    return 'What was made for the earlier values is never removed. Call ctx.prune(), or remove it yourself.';
  return CAUSES[law]?.[symptom] ?? REMEMBERED;
}

export function readinessCause(law: Law, { state, refused, message }: Readiness): string {
  if (state === 'ready')
    return 'Ready rests on something that is remembered and no longer so, in a module variable, the status or a child.';
  if (refused && /immutable|may not change|updates to|cannot change/.test(message))
    return 'The edit changes a field of a child that cannot change. Keep that field the same, apply the child with `replace: true`, or mark the field of the spec as immutable.';
  if (law === 'keeps-apart')
    return 'A child has a name that does not follow from the whole name of its owner, or for a cluster-wide child also from its namespace.';
  if (law === 'repairs') return 'The controller waits for a child that it would have to make first.';
  return 'The controller stays stuck on what was: it waits before it applies, or it remembers a failure. Apply first and wait afterwards, and decide anew in each run.';
}
