/** What a chart's state, its `sync` and its steps together say of the object. */
import type { KubeObject } from '../../../api/types.js';
import { mayComeToTakeSpec } from '../../../chart/accepted.js';
import type { Chart } from '../../../chart/definition.js';
import { hasEnded, type Standing, standingOf } from '../../../chart/engine.js';
import { droppedNote } from '../../../chart/events.js';
import { pendingSteps, pendingTimers } from '../../../chart/pending.js';
import { isSpecPending } from '../../../chart/spec.js';
import { restingMessage } from '../../../chart/states.js';
import type { Stored } from '../../../chart/stored.js';
import { isFailure, type Verdict } from '../../../machines/pace.js';
import type { Notice } from '../../ports.js';
import { conditionOf } from '../../report/status.js';
import { mostPressing, SYNCED } from '../../verdict.js';
import type { Drop } from './triggers.js';

const MAX_WARNINGS = 10;

/** A condition's reason allows few signs. */
function reasonOf(state: string): string {
  return state.replaceAll('.', ':').replace(/[^\w,:]/g, '_');
}

function inState(type: 'waits' | 'stalled', state: string): Verdict {
  const message = type === 'waits' ? restingMessage(state) : `the chart has failed, in the state ${state}`;
  return { type, reason: reasonOf(state), message, isCustom: true };
}

function specNotTaken(chart: Chart, stored: Stored): Verdict {
  const why = hasEnded(chart, stored)
    ? `the chart has ended in the final state ${stored.state}, and takes no edit. ` +
      "Restart the chart, or replace `type: 'final'` with `tags: 'ready'` and a transition for spec.changed"
    : `the state ${stored.state} does not accept spec.changed. Give it a transition for that event, with ` +
      '`reenter: true` if that leads to the same state. Or, if sync ' +
      "covers every edit, take it and do nothing with the line on: { 'spec.changed': {} }";
  return { type: 'stalled', reason: 'SpecNotTaken', message: `the spec was edited, but ${why}` };
}

/** Whether the chart goes on by itself: after a step, or after a timer that may lead to a state that takes the spec. */
function isOnItsWay(chart: Chart, stored: Stored, standing: Standing): boolean {
  if (pendingSteps(chart, stored).length) return true;
  return standing === 'moving' && pendingTimers(chart, stored).length > 0 && mayComeToTakeSpec(chart, stored.value);
}

export function stateVerdict(chart: Chart, stored: Stored): Verdict {
  const standing = standingOf(chart, stored);
  if (isSpecPending(stored)) {
    if (!isOnItsWay(chart, stored, standing)) return specNotTaken(chart, stored);
  } else if (standing === 'ready') {
    return SYNCED;
  }
  return inState(standing === 'failed' ? 'stalled' : 'waits', stored.state);
}

function isReady(object: KubeObject): boolean {
  const ready = conditionOf(object, 'Ready');
  return ready?.status === 'True' && ready.observedGeneration === object.metadata.generation;
}

/** To store with a transition. Whoever waits for `Ready` must not see it before `sync` and the steps have made it true. */
export function entryVerdict(chart: Chart, stored: Stored, object: KubeObject, hasSync: boolean): Verdict {
  const verdict = stateVerdict(chart, stored);
  const hasWork = hasSync || pendingSteps(chart, stored).length > 0;
  return verdict === SYNCED && hasWork && !isReady(object) ? inState('waits', stored.state) : verdict;
}

/** `hindrances` are those of `sync` and the steps. A failure comes first, since only it is tried again. */
export function restVerdict(own: Verdict, hindrances: readonly Verdict[]): Verdict {
  const worst = mostPressing(hindrances);
  return !worst || (own.type === 'stalled' && !isFailure(worst)) ? own : worst;
}

export function dropNotices(drops: readonly Drop[]): Notice[] {
  const notices = drops
    .slice(0, MAX_WARNINGS)
    .map(({ id, reason, why }) => ({ type: 'Warning', reason, note: droppedNote(id, why) }));
  const rest = drops.slice(MAX_WARNINGS);
  if (!rest.length) return notices;
  const note = `${rest.length} more events were dropped, from ${rest[0]!.id} to ${rest.at(-1)!.id}`;
  return [...notices, { type: 'Warning', reason: 'EventsDropped', note }];
}
