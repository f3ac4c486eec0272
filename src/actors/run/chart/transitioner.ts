import { messageOf } from '../../../api/errors.js';
import type { KubeObject } from '../../../api/types.js';
import { BEGUN_ANNOTATION, begunValue, hasBegun, refuseIfLost } from '../../../chart/begun.js';
import type { Chart } from '../../../chart/definition.js';
import { begin } from '../../../chart/engine.js';
import { EVENT_PREFIX, type Sent } from '../../../chart/events.js';
import type { Action } from '../../../chart/macrostep.js';
import { type Moment, pendingTimers } from '../../../chart/pending.js';
import { hasStaleReceipts, keptReceipts, spentEvents, waitingEvents } from '../../../chart/receipts.js';
import { revive } from '../../../chart/revive.js';
import { compact } from '../../../chart/snapshot.js';
import { isEdited } from '../../../chart/spec.js';
import { KEPT_TRANSITIONS, rawChartOf, type Stored, type StoredTransition } from '../../../chart/stored.js';
import { isInvalid } from '../../../kube/client/client.js';
import type { Verdict } from '../../../machines/pace.js';
import type { Notice } from '../../ports.js';
import { callFor, type Origin } from '../../definition/origin.js';
import { batchFrom } from './batch.js';
import type { ChartStore } from './chart-store.js';
import { refuseSecrets } from './secrets.js';
import { type Ended, nextTrigger, type Situation, specTrigger, startTrigger, type Trigger } from './triggers.js';
import { dropNotices, entryVerdict } from './verdicts.js';

interface Needs {
  chart: Chart;
  chartStore: ChartStore;
  origin: Origin;
  hasSync: boolean;
  isDryRun: boolean;
  /** The object as the chart sees it. */
  parsed(stored: KubeObject): KubeObject;
  warn(object: KubeObject, notices: Notice[]): Promise<void>;
  /** A transition is stored. */
  entered(state: string): void;
}

/** Moves one object's chart, and stores each transition before its actions run. */
export class Transitioner {
  /** Unset until the chart is open. */
  stored: Stored | undefined;
  /** Whether it has stored anything. */
  progressed = false;
  private readonly seenAt = new Map<string, number>();
  /** If set, the ids of the only events that may go before a step. */
  private admitted: Set<string> | undefined;

  constructor(private readonly needs: Needs) {}

  get waiting(): Sent[] {
    return waitingEvents(this.stored!, this.needs.chartStore.lastSeen);
  }

  get defersEvents(): boolean {
    return this.admitted !== undefined;
  }

  /** Leaves the events that come after this moment to the next run, unless a timer falls due behind them. */
  deferLaterEvents(): void {
    this.admitted = new Set(waitingEvents(this.stored!, this.needs.chartStore.object).map(({ id }) => id));
  }

  /** Starts or revives the chart. True if it has started. */
  async open(): Promise<boolean> {
    const { chart, chartStore, origin } = this.needs;
    const started = await chartStore.attempt(async (object) => {
      const raw = rawChartOf(object);
      const at = this.momentOf(object);
      if (raw === undefined) {
        refuseIfLost(object);
        const start = callFor(origin, () => begin(chart, at));
        await this.commit(object, [startTrigger(start, object, waitingEvents({}, object))]);
        return true;
      }
      const { stored, changed } = callFor(origin, () => revive(chart, raw, at));
      if (changed) await this.store(object, stored, this.verdictOn(stored, object));
      else if (hasStaleReceipts(stored, object)) await this.store(object, stored, undefined);
      else this.stored = stored;
      return false;
    });
    await this.tidy();
    return started;
  }

  /** All that a dry run takes. */
  takeSpec(): Promise<void> {
    const { chartStore, origin } = this.needs;
    return chartStore.attempt(async (object) => {
      const trigger = callFor(origin, () => specTrigger(this.situationOf(object)));
      if (trigger) await this.commit(object, [trigger]);
    });
  }

  /** Deals with what is next, in one write, and gives it. */
  async advance(ended: Ended | undefined): Promise<Trigger[] | 'unhandled' | undefined> {
    const { chartStore, origin } = this.needs;
    const batch = await chartStore.attempt(async (object) => {
      const situation = this.situationOf(object);
      const first = callFor(origin, () => nextTrigger(situation, ended));
      if (typeof first !== 'object') return first;
      const triggers = callFor(origin, () => batchFrom(first, situation));
      await this.commit(object, triggers);
      return triggers;
    });
    if (Array.isArray(batch)) await this.tidy();
    return batch;
  }

  /** Stores the conditions and the run's status fields, if they differ. */
  report(verdict: Verdict): Promise<void> {
    const { chartStore } = this.needs;
    return chartStore.attempt((object) => chartStore.store(object, this.stored!, verdict, false));
  }

  private momentOf(object: KubeObject): Moment {
    return { object: this.needs.parsed(object), now: Date.now() };
  }

  private situationOf(object: KubeObject): Situation {
    const { chart, origin } = this.needs;
    const at = this.momentOf(object);
    const all = waitingEvents(this.stored!, object);
    for (const { id } of all) if (!this.seenAt.has(id)) this.seenAt.set(id, at.now);
    const { admitted } = this;
    const defers = admitted && !pendingTimers(chart, this.stored!).some((timer) => timer.at <= at.now);
    const waiting = defers ? all.filter(({ id }) => admitted.has(id)) : all;
    return {
      chart,
      stored: this.stored!,
      object,
      at,
      waiting,
      seenAt: ({ id }) => this.seenAt.get(id)!,
      check: ({ stored }) => refuseSecrets(stored, object, origin.redactor),
    };
  }

  private async commit(object: KubeObject, batch: Trigger[]): Promise<void> {
    const { chartStore, origin, isDryRun, warn, entered } = this.needs;
    const notices = isDryRun ? [] : dropNotices(batch.flatMap((trigger) => ('drops' in trigger ? trigger.drops : [])));
    // The warnings go first, so that a crash cannot make an event vanish without one.
    for (const { note } of notices) origin.log.warn(note);
    if (notices.length) await warn(object, notices);
    const before = this.stored;
    const { stored } = batch.at(-1)!;
    const taken = this.takenIn(stored);
    const isNews = stored.state !== before?.state || (stored.generation !== before.generation && taken.length > 0);
    const verdict = isNews || stored.owed !== before.owed ? this.verdictOn(stored, object) : undefined;
    const sameSpec = batch.some((trigger) => trigger.type === 'event' && !trigger.forAnySpec);
    await this.store(object, stored, verdict, sameSpec);
    if (taken.length) entered(stored.state);
    if (chartStore.confirmed) for (const action of batch.flatMap(({ actions }) => actions)) this.perform(action);
  }

  /** A state says nothing of a spec that the chart has yet to hear of. */
  private verdictOn(stored: Stored, object: KubeObject): Verdict | undefined {
    const { chart, hasSync } = this.needs;
    return isEdited(stored, object) ? undefined : entryVerdict(chart, stored, object, hasSync);
  }

  /** The transitions of `next` that are not stored yet. */
  private takenIn(next: Stored): StoredTransition[] {
    return next.transitions?.slice(this.stored?.transitions?.length ?? 0) ?? [];
  }

  private async store(object: KubeObject, next: Stored, verdict: Verdict | undefined, sameSpec = false): Promise<void> {
    const transitions = next.transitions?.slice(
      -Math.max(KEPT_TRANSITIONS, this.stored ? this.takenIn(next).length : 0),
    );
    const stored = compact({ ...next, ...keptReceipts(next, object), transitions, revision: next.revision + 1 });
    await this.needs.chartStore.store(object, stored, verdict, sameSpec);
    this.stored = stored;
    this.progressed = true;
  }

  /** Brings the annotations into line with the stored state. A run that ends before this leaves it to the next. */
  private async tidy(): Promise<void> {
    const { chartStore, isDryRun } = this.needs;
    if (isDryRun) return;
    const spent = spentEvents(this.stored!, chartStore.lastSeen);
    if (spent.length) await chartStore.removeAnnotations(spent.map((id) => EVENT_PREFIX + id));
    if (hasBegun(chartStore.lastSeen)) return;
    await chartStore
      .attempt((object) => chartStore.annotate(object, { [BEGUN_ANNOTATION]: begunValue(object) }))
      .catch((error: unknown) => {
        // Events may fill all the room for annotations, and taking them frees it.
        if (!isInvalid(error) || !this.waiting.length) throw error;
      });
  }

  private perform({ type, params, exec, info }: Action): void {
    const { origin } = this.needs;
    const act = async (): Promise<unknown> => {
      if (type !== 'xstate.log') return exec!(info, params);
      const { label, value } = params as { label?: string; value: unknown };
      if (typeof value === 'string') return origin.log.info(label ? `${label} ${value}` : value);
      return origin.log.info(label ?? 'the chart logs', { value });
    };
    callFor(origin, act).catch((error: unknown) => origin.log.warn(`the action ${type} failed: ${messageOf(error)}`));
  }
}
