import type { KubeObject } from '../../../api/types.js';
import type { Chart } from '../../../chart/definition.js';
import { Loop, LOOP_LIMIT } from '../../../chart/fault.js';
import { type DueStep, pendingSteps, pendingTimers } from '../../../chart/pending.js';
import { viewOf } from '../../../chart/view.js';
import type { Result } from '../../../machines/object-context.js';
import type { Verdict } from '../../../machines/pace.js';
import type { Invoker } from '../ctx/invoker.js';
import type { StatusReporter } from '../../report/reporter.js';
import { sendEvents } from '../../report/events.js';
import type { RunOutput } from '../../report/output.js';
import type { RunInput, RunPorts } from '../../ports.js';
import { overruled, statusOf } from '../../report/status.js';
import { SYNCED, verdictOf, waits } from '../../verdict.js';
import { EVENTS_PER_BATCH } from './batch.js';
import { ChartStore, NotKept } from './chart-store.js';
import { Transitioner } from './transitioner.js';
import type { Ended, Trigger } from './triggers.js';
import { restVerdict, stateVerdict } from './verdicts.js';
import { type ChartedObject, ChartInvoker } from './chart-invoker.js';

/** An API server that is always slow must not keep a step from running. */
const MAX_CONFIRMATIONS = 2;
const FIRST_PAUSE_MS = 1000;

interface Needs {
  chart: Chart;
  invoker: Invoker;
  output: RunOutput;
  reporter: Pick<StatusReporter, 'soFar' | 'sendEvents'>;
  /** Throws once the run has timed out, and otherwise gives it its whole timeout again. */
  renewTime(): void;
}

/** One run of a durable chart: it takes what moves the chart, and runs `sync` and the steps, until the chart rests. */
export class ChartRun {
  private readonly startedAt = Date.now();
  private readonly chartInvoker: ChartInvoker;
  private chartStore!: ChartStore;
  private transitioner: Transitioner | undefined;
  /** How `sync` went in the present state. Unset if it has yet to run there. */
  private synced: Verdict | undefined;
  /** By key, the steps that were tried and did not end. */
  private readonly hindered = new Map<string, Verdict>();
  /** Reads of the object in a row, before one step. */
  private confirmations = 0;
  private ended: Ended | undefined;
  /** Events, and timers that were due before the run. After a batch of them, the object gives its slot to others. */
  private arrears = 0;
  private ownMoves = 0;
  private stop: 'loop' | 'backlog' | undefined;

  constructor(
    private readonly input: RunInput,
    private readonly ports: RunPorts,
    private readonly needs: Needs,
  ) {
    this.chartInvoker = new ChartInvoker({
      blueprint: input.blueprint,
      invoker: needs.invoker,
      output: needs.output,
    });
  }

  /** A deadline that this run could have met and did not is left to whatever ends that hindrance. */
  get pace(): Pick<Result, 'dueIn' | 'progressed'> {
    const { transitioner, stop } = this;
    if (!transitioner?.stored || stop === 'loop') return {};
    const { progressed } = transitioner;
    if (stop === 'backlog' || this.chartStore.missedNews) return { dueIn: 0, progressed };
    const next = pendingTimers(this.needs.chart, transitioner.stored).find(
      ({ at }) => progressed || at > this.startedAt,
    );
    // A timer may ring a millisecond early.
    return { dueIn: next && Math.max(0, next.at - Date.now()) + 1, progressed };
  }

  async run(object: KubeObject): Promise<Verdict> {
    const transitioner = this.prepare(object);
    try {
      const started = await transitioner.open();
      if (!this.ports.writer.reports) {
        await transitioner.takeSpec();
        return await this.chartInvoker.sync(this.charted());
      }
      if (started) await this.sync();
      const verdict = await this.settle(transitioner);
      if (this.chartStore.contended) await this.report(transitioner, verdict);
      return verdict;
    } catch (error) {
      if (!(error instanceof Loop || error instanceof NotKept)) throw error;
      this.stop = 'loop';
      const retryAfter = Math.min(FIRST_PAUSE_MS * 2 ** this.input.attempt, this.input.blueprint.backoff.max);
      const reason = error instanceof Loop ? 'Loop' : 'ChartNotKept';
      return { type: 'failed', reason, message: error.message, retryAfter, yieldsTo: 'edit' };
    }
  }

  private prepare(given: KubeObject): Transitioner {
    const { blueprint, ownerId, wake, memory } = this.input;
    const { reader, writer, origin, observer } = this.ports;
    const { chart, reporter, renewTime } = this.needs;
    const contribution: StatusReporter['soFar'] = (verdict, object) => reporter.soFar(verdict, object);
    const overtaken = Boolean(memory.conflicts) && wake.cause.type === 'changed';
    this.chartStore = new ChartStore(given, { blueprint, origin, reader, writer, overtaken, contribution });
    this.transitioner = new Transitioner({
      chart,
      origin,
      chartStore: this.chartStore,
      hasSync: Boolean(blueprint.spec.sync),
      isDryRun: !writer.reports,
      parsed: (stored) => this.withOwnStatus(stored),
      async warn(object, notices) {
        await sendEvents(notices, {
          object,
          ownerId,
          origin,
          reports: writer.reports!,
          earlier: [],
          alreadySent: false,
        });
      },
      entered(state) {
        renewTime();
        observer.machineEntered(state);
      },
    });
    return this.transitioner;
  }

  /** No run follows the write of the run's own status fields, so a guard must see them before they are stored. */
  private withOwnStatus(stored: KubeObject): KubeObject {
    const { invoker, reporter } = this.needs;
    const object = invoker.parsed(stored, true);
    const { conditions: _, ...fields } = reporter.soFar(undefined, stored).fields;
    if (!Object.keys(fields).length) return object;
    return { ...object, status: { ...statusOf(object), ...fields } } as KubeObject;
  }

  private async settle(transitioner: Transitioner): Promise<Verdict> {
    while (this.synced?.type !== 'stale') {
      if (!transitioner.defersEvents && this.arrears >= EVENTS_PER_BATCH && this.isBehind(transitioner)) {
        if (!this.ended && !this.dueStep()) return this.backlog(transitioner);
        // A stream of events that never ends must not keep a step from its turn.
        transitioner.deferLaterEvents();
      }
      const { ended } = this;
      const batch = await transitioner.advance(ended);
      if (batch === 'unhandled') {
        this.hindered.set(ended!.due.step.key, verdictOf((ended!.outcome as { error: unknown }).error));
        this.ended = undefined;
      } else if (batch) {
        for (const trigger of batch) this.count(trigger);
        await this.afterBatch(batch);
      } else if (!this.synced) {
        await this.sync();
      } else if (!(await this.tryStep(transitioner))) {
        if (transitioner.defersEvents && this.isBehind(transitioner)) return this.backlog(transitioner);
        break;
      }
    }
    const hindrances = this.synced === SYNCED ? [...this.hindered.values()] : [this.synced!];
    return restVerdict(stateVerdict(this.needs.chart, transitioner.stored!), hindrances);
  }

  /** Senders would overtake the run's own last write. Only the run's end knows how its restarts go. */
  private async report(transitioner: Transitioner, verdict: Verdict): Promise<void> {
    const { invoker, reporter } = this.needs;
    if (verdict.type === 'stale' || invoker.restarts?.titles.length) return;
    const { object } = this.chartStore;
    await transitioner.report(overruled(verdict, reporter.soFar(undefined, object).fields, statusOf(object)));
  }

  private count(trigger: Trigger): void {
    const wasDue = trigger.type === 'timer' && trigger.deadline < this.startedAt;
    if (wasDue || trigger.type === 'event' || trigger.type === 'drop') this.arrears++;
    else if (++this.ownMoves >= LOOP_LIMIT) throw new Loop(trigger.stored.state);
  }

  private overdueTimers(transitioner: Transitioner): number {
    return pendingTimers(this.needs.chart, transitioner.stored!).filter(({ at }) => at < this.startedAt).length;
  }

  private isBehind(transitioner: Transitioner): boolean {
    return transitioner.waiting.length > 0 || this.overdueTimers(transitioner) > 0;
  }

  private backlog(transitioner: Transitioner): Verdict {
    this.stop = 'backlog';
    const count = transitioner.waiting.length + this.overdueTimers(transitioner);
    return waits({ reason: 'EventBacklog', message: `${count} events wait to be taken` });
  }

  /** A step that waits may do so for the context, so it is asked again. One that failed waits for its backoff. */
  private async afterBatch(batch: Trigger[]): Promise<void> {
    if (batch.every(({ type }) => type === 'drop')) return;
    const pending = new Set(this.pendingSteps().map(({ step }) => step.key));
    for (const [key, { type }] of this.hindered) if (type === 'waits' || !pending.has(key)) this.hindered.delete(key);
    if (this.ended && !pending.has(this.ended.due.step.key)) this.ended = undefined;
    this.synced = undefined;
    // The next edit ends the run, so behind a slow `sync` a stream of edits would keep out events and timers.
    if (batch.some(({ type }) => type !== 'spec')) await this.sync();
  }

  private async sync(): Promise<void> {
    const { blueprint } = this.input;
    // The writer holds back a write from a lagging cache, but it cannot hold back a call to an outside service.
    const doubtful =
      blueprint.spec.sync && !blueprint.fenced && this.ports.reader.lagging && !this.chartStore.confirmed;
    if (doubtful) await this.chartStore.confirm();
    this.synced = await this.chartInvoker.sync(this.charted());
  }

  /** False if there is no step to try. */
  private async tryStep(transitioner: Transitioner): Promise<boolean> {
    const due = this.dueStep();
    if (!due) return false;
    // The cache may show a state that another replica has left, or lack an event that ends this one.
    if (!this.chartStore.fresh && this.confirmations++ < MAX_CONFIRMATIONS) {
      await this.chartStore.confirm();
      return true;
    }
    this.confirmations = 0;
    const alone = this.pendingSteps().every(({ step }) => step.key === due.step.key || step.name !== due.step.name);
    const charted = this.charted();
    const outcome = await this.chartInvoker.step(charted, due.step, alone);
    if ('type' in outcome) {
      this.hindered.set(due.step.key, outcome);
    } else {
      await this.needs.reporter.sendEvents(charted.stored);
      this.ended = { due, outcome };
      // What was sent while the step ran goes before its end.
      if (transitioner.defersEvents) transitioner.deferLaterEvents();
    }
    return true;
  }

  private dueStep(): DueStep | undefined {
    if (this.synced !== SYNCED) return undefined;
    return this.pendingSteps().find(({ step }) => !this.hindered.has(step.key));
  }

  private pendingSteps(): DueStep[] {
    return pendingSteps(this.needs.chart, this.transitioner!.stored!);
  }

  private charted(): ChartedObject {
    const stored = this.chartStore.object;
    const object = this.needs.invoker.parsed(stored, true);
    return { stored, object, chart: viewOf(this.transitioner!.stored!, object) };
  }
}
