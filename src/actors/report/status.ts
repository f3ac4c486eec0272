/** The status that a verdict calls for. */
import { hash } from 'node:crypto';
import type { Condition } from '../../api/resources/resource.js';
import type { KubeObject } from '../../api/types.js';
import { formatJson } from '../../kube/objects/json.js';
import type { Verdict } from '../../machines/pace.js';
import { isMap } from '../../api/shapes/shape.js';
import { same } from '../../kube/objects/compare.js';
import { secondsNow } from '../../kube/objects/time.js';

export type Status = Record<string, unknown> & { conditions?: Condition[]; observedGeneration?: number };

export const STANDARD_CONDITIONS = ['Ready', 'Reconciling', 'Stalled'];

/** With a controller's identity: its one condition, on an object whose `Ready` another writes. */
export const OWN_CONDITION = 'troupe.dev/';

/** What one run has to say. */
export interface Contribution {
  fields: Status;
  /** The types of the conditions to remove. */
  removed: readonly string[];
  /** Unset to leave the standard conditions as they are. */
  verdict: Verdict | undefined;
  generation: number | undefined;
  /** The type of the one condition to write, where another controller writes the standard ones. */
  ownCondition: string | undefined;
}

export function statusOf(object: KubeObject): Status {
  const { status } = object as { status?: unknown };
  return isMap(status) ? status : {};
}

/** A CRD of someone else's may let anything be stored there. */
function conditionsOf({ conditions }: Status): Condition[] {
  return Array.isArray(conditions) ? conditions.filter(isMap) : [];
}

export function conditionOf(object: KubeObject, type: string): Condition | undefined {
  return conditionsOf(statusOf(object)).find((condition) => condition.type === type);
}

function conditionsFor({ verdict, generation, ownCondition }: Contribution): Condition[] {
  if (!verdict) return [];
  const ready = verdict.type === 'synced';
  const stalled = verdict.type === 'stalled';
  const truths = ownCondition
    ? { [ownCondition]: ready }
    : { Ready: ready, Reconciling: !ready && !stalled, Stalled: stalled };
  const reason = verdict.reason.replace(/[^\w,:]/g, '') || 'Unknown';
  return Object.entries(truths).map(([type, truth], index) => ({
    type,
    status: truth ? 'True' : 'False',
    reason,
    message: truth || index === 0 ? verdict.message : '',
    observedGeneration: generation,
  }));
}

/** A run that succeeds, but sets one of the standard conditions against that, means what the condition says. */
export function overruled(verdict: Verdict, fields: Status, present: Status): Verdict {
  if (verdict.type !== 'synced' || !fields.conditions) return verdict;
  // One that was only copied from the object is what the last run found, and no wish of this one.
  const own = conditionsOf(fields).filter((it) => !conditionsOf(present).some((stored) => same(stored, it)));
  const saying = (type: string, truth: boolean): Condition | undefined =>
    own.find((it) => it.type === type && (it.status === 'True') === truth);
  const stalled = saying('Stalled', true);
  const against = stalled ?? saying('Ready', false) ?? saying('Reconciling', true);
  if (!against) return verdict;
  return {
    type: stalled ? 'stalled' : 'waits',
    reason: String(against.reason || 'NotReady'),
    message: String(against.message ?? ''),
    isCustom: Boolean(against.reason),
  };
}

/** Why the first of these controllers that has not finished with the object's present spec keeps it from `Ready`. */
export function heldUpBy(peers: readonly string[], object: KubeObject): Verdict | undefined {
  const { generation } = object.metadata;
  for (const peer of peers) {
    const said = conditionOf(object, OWN_CONDITION + peer);
    // A CRD of someone else's may drop a condition's generation.
    if (!said || (said.observedGeneration ?? generation) !== generation)
      return { type: 'waits', reason: 'Pending', message: `the controller ${peer} has yet to act on this spec` };
    if (said.status !== 'True')
      return { type: 'waits', reason: said.reason || 'NotReady', message: `the controller ${peer}: ${said.message}` };
  }
  return undefined;
}

/** Whether a controller that has a condition of its own has said something new. */
export function hasPeerNews(before: KubeObject, after: KubeObject): boolean {
  const saidOf = (object: KubeObject): Condition[] =>
    conditionsOf(statusOf(object)).filter(({ type }) => String(type).startsWith(OWN_CONDITION));
  return !same(saidOf(before), saidOf(after));
}

/** `Ready`, `Reconciling` and `Stalled`, as `kubectl wait` and GitOps tools read them. Other conditions stay. */
export function nextStatus(present: Status, contribution: Contribution): Status {
  const { fields, verdict, generation, ownCondition } = contribution;
  const conditions = new Map(conditionsOf(present).map((condition) => [condition.type, condition]));
  for (const type of contribution.removed) conditions.delete(type);
  for (const condition of [...conditionsOf(fields), ...conditionsFor(contribution)]) {
    const last = conditions.get(condition.type);
    const since = last?.status === condition.status ? last.lastTransitionTime : undefined;
    const lastTransitionTime = since ?? secondsNow();
    conditions.set(condition.type, { ...condition, lastTransitionTime });
  }
  const observedGeneration = ownCondition || !verdict ? present.observedGeneration : generation;
  return { ...present, ...fields, observedGeneration, conditions: [...conditions.values()] };
}

/** Of a pair of statuses, whatever their conditions' times. */
export function fingerprint(wanted: Status, stored: Status): string {
  const timeless = (status: Status): object => ({
    ...status,
    conditions: conditionsOf(status).map(({ lastTransitionTime, ...rest }) => rest),
  });
  return hash('sha256', formatJson([timeless(wanted), timeless(stored)]), 'base64');
}
