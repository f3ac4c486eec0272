import { ApiError, isStale, messageOf } from '../../api/errors.js';
import type { Condition } from '../../api/resources/resource.js';
import type { KubeObject } from '../../api/types.js';
import { isInvalid } from '../../kube/client/client.js';
import { titleOf } from '../../kube/objects/paths.js';
import type { Verdict } from '../../machines/pace.js';
import { same } from '../../kube/objects/compare.js';
import { callFor, type Origin } from '../definition/origin.js';
import { sendEvents } from './events.js';
import { afterReport, type Round, trackWrites, type Written } from '../loops/write-loops.js';
import type { RunOutput } from './output.js';
import type { Memory, RunReader, ReportWriter, RunInput, Writer } from '../ports.js';
import {
  conditionOf,
  type Contribution,
  fingerprint,
  heldUpBy,
  nextStatus,
  overruled,
  OWN_CONDITION,
  type Status,
  statusOf,
} from './status.js';
import { presentable, verdictOf } from '../verdict.js';

/** A conflict now and then is routine. So many in a row are a fault. */
const MAX_CONFLICTS = 5;
const DEFERRED_REASONS = ['AwaitingService', 'AwaitingCluster', 'Unobserved'];

class FieldsRefused extends Error {}

/** A CRD of someone else's may refuse the standard conditions themselves, which is no fault of the run. */
function namesAny(error: unknown, fields: Status): boolean {
  const causes = error instanceof ApiError ? error.causes : [];
  return causes.some(({ field = '' }) => Object.hasOwn(fields, /^(?:status\.)?([^.[]*)/.exec(field)![1]!));
}

/** The conditions are still written, and say what was not. */
function withRefusal(verdict: Verdict, refusal: string): Verdict {
  const message = `the status was refused: ${refusal}`;
  if (verdict.type === 'synced') return { type: 'stalled', reason: 'InvalidStatus', message };
  return { ...verdict, message: `${verdict.message}; ${message}` };
}

interface Needs {
  input: Pick<RunInput, 'blueprint' | 'ownerId' | 'wake' | 'memory' | 'peers'>;
  origin: Origin;
  reader: Pick<RunReader, 'ownObject'>;
  writer: Pick<Writer, 'log' | 'reports'>;
  output: Pick<RunOutput, 'notices' | 'notice' | 'status' | 'conditions'>;
}

/** The end of a run: it judges whether the run made progress, and says how it went in Events and the status. */
export class StatusReporter {
  /** For the next run. */
  readonly memory: Memory;
  private fields: Status = {};

  constructor(private readonly needs: Needs) {
    const { events, prunedStatus, statusWasRight, streaks } = needs.input.memory;
    this.memory = { agreements: undefined, events, prunedStatus, statusWasRight, conflicts: undefined, streaks };
  }

  /** `object` is the one that was synced, with the run's own patches. It never rejects. */
  async finish(given: Verdict, object: KubeObject | undefined): Promise<Verdict> {
    const verdict = await this.conclude(given, object);
    const { blueprint } = this.needs.input;
    if (verdict.type === 'stale' && object && !blueprint.fenced && !blueprint.chart) await this.saveFields(object);
    return verdict;
  }

  /** The next run starts afresh, but a field may be all that tells it of something made outside Kubernetes. */
  private async saveFields(object: KubeObject): Promise<void> {
    const { writer, origin } = this.needs;
    const { conditions, ...fields } = this.fields;
    for (let tries = MAX_CONFLICTS; tries && writer.reports && Object.keys(fields).length; tries--) {
      try {
        const before = this.stored(object);
        const wanted = { ...statusOf(before), ...fields };
        if (!same(wanted, statusOf(before)) && (await writer.reports.hasStatus()))
          await writer.reports.status(before, wanted, true);
        return;
      } catch (error) {
        if (!isStale(error) || tries === 1)
          return origin.log.warn(`the status could not be stored: ${messageOf(error)}`);
      }
    }
  }

  private async conclude(given: Verdict, object: KubeObject | undefined): Promise<Verdict> {
    const { writer, origin } = this.needs;
    let verdict = given;
    try {
      verdict = this.takeFields() ?? overruled(verdict, this.fields, object ? statusOf(object) : {});
      verdict = presentable(this.fightIn(writer.log, object) ?? this.counted(verdict), origin.redactor);
      if (!object || !writer.reports || verdict.type === 'stale' || verdict.type === 'finalized') return verdict;
      return await this.report(verdict, object, writer.reports);
    } catch (error) {
      return presentable(verdict.type === 'failed' ? verdict : this.counted(verdictOf(error)), origin.redactor);
    }
  }

  async sendEvents(object: KubeObject, alreadySent = false): Promise<void> {
    const { input, origin, writer, output } = this.needs;
    const { reports } = writer;
    if (!reports) return;
    const needs = { object, ownerId: input.ownerId, origin, reports, earlier: this.memory.events, alreadySent };
    this.memory.events = await sendEvents(output.notices, needs);
  }

  /** For a status that is written before the run's end. Fields that cannot be read are reported at that end. */
  soFar(verdict: Verdict | undefined, object: KubeObject): Contribution {
    this.takeFields();
    return this.contribution(verdict && presentable(verdict, this.needs.origin.redactor), object);
  }

  /** Copies the controller's status fields, which may run its getters. Gives the verdict if that fails. */
  private takeFields(): Verdict | undefined {
    const { origin, output } = this.needs;
    try {
      const conditions = [...output.conditions.values()].filter(Boolean);
      const fields = (): Status => ({
        ...output.status,
        ...(conditions.length > 0 && { conditions: conditions as Condition[] }),
      });
      this.fields = callFor(origin, () => origin.redactor.value(fields()));
      return undefined;
    } catch (error) {
      return verdictOf(new TypeError(`the fields given to ctx.setStatus cannot be read: ${messageOf(error)}`));
    }
  }

  private counted(verdict: Verdict): Verdict {
    if (verdict.type !== 'stale') return verdict;
    this.memory.conflicts = (this.needs.input.memory.conflicts ?? 0) + 1;
    if (this.memory.conflicts < MAX_CONFLICTS) return verdict;
    const message = `run after run is overtaken by another writer: ${verdict.message}`;
    return { ...verdict, type: 'failed', message, yieldsTo: 'edit' };
  }

  private fightIn(writes: readonly Written[], object: KubeObject | undefined): Verdict | undefined {
    const { blueprint, wake } = this.needs.input;
    const self = object ? titleOf(object, object.metadata) : '';
    const round: Round = { wake, self, now: performance.now(), maxPause: blueprint.backoff.max };
    const { streaks, fight } = trackWrites(this.memory.streaks, writes, round);
    this.memory.streaks = streaks;
    return fight;
  }

  private async report(verdict: Verdict, object: KubeObject, reports: ReportWriter): Promise<Verdict> {
    const { input, writer, output } = this.needs;
    if (verdict.type === 'stalled') output.notice('Warning', verdict.reason, verdict.message);
    // A run that is repeated as soon as it can be has yet to give all its Events.
    const hasEvents = !verdict.isDeferred || output.notices.some(({ type }) => type === 'Warning');
    if (!input.blueprint.writesStatus) {
      if (hasEvents) await this.sendEvents(object);
      return verdict;
    }
    const present = statusOf(this.stored(object));
    const untouched = !writer.log.length && same(nextStatus(present, this.contribution(verdict, object)), present);
    if (hasEvents) await this.sendEvents(object, untouched && input.wake.cause.type === 'takeover');
    let written: Written | undefined;
    try {
      written = await this.writeStatus(verdict, object, reports);
    } catch (error) {
      if (!(error instanceof FieldsRefused)) throw error;
      this.fields = {};
      return this.report(presentable(withRefusal(verdict, error.message), this.needs.origin.redactor), object, reports);
    }
    const fight = written && this.fightIn([written], object);
    if (!fight) return verdict;
    // The other writer's answer to the last write is likely to get in between. The pause holds in any case.
    const report = (): Promise<Written | undefined> => this.writeStatus(fight, object, reports);
    const reported = await report()
      .catch(report)
      .catch(() => undefined);
    this.memory.streaks = afterReport(this.memory.streaks, reported);
    return fight;
  }

  private contribution(own: Verdict | undefined, object: KubeObject): Contribution {
    const { blueprint, peers } = this.needs.input;
    const sharesStatus = peers.some((peer) => peer < blueprint.identity);
    const ownCondition = sharesStatus ? OWN_CONDITION + blueprint.identity : undefined;
    const { generation } = object.metadata;
    // What was last said of this very spec stands until its things can be observed again.
    const last = own?.isDeferred && conditionOf(this.stored(object), ownCondition ?? 'Ready');
    const stands = last && last.observedGeneration === generation && !DEFERRED_REASONS.includes(last.reason ?? '');
    const verdict =
      stands && !(own.isAmiss && last.status === 'True')
        ? undefined
        : (own?.type === 'synced' && !sharesStatus && heldUpBy(peers, this.stored(object))) || own;
    const removed = [...this.needs.output.conditions].flatMap(([type, condition]) => (condition ? [] : [type]));
    return { fields: this.fields, removed, verdict, generation, ownCondition };
  }

  private async writeStatus(verdict: Verdict, object: KubeObject, reports: ReportWriter): Promise<Written | undefined> {
    const { origin, writer } = this.needs;
    const contribution = this.contribution(verdict, object);
    const before = this.stored(object);
    const present = statusOf(before);
    const wanted = nextStatus(present, contribution);
    const { prunedStatus, statusWasRight } = this.memory;
    if (same(wanted, present) || (prunedStatus && prunedStatus === fingerprint(wanted, present))) {
      this.memory.statusWasRight = true;
      return undefined;
    }
    if (!(await reports.hasStatus())) return undefined;
    const after = await reports
      .status(before, wanted, Boolean(statusWasRight) && !prunedStatus)
      .catch((error: unknown) => {
        if (!isInvalid(error)) throw error;
        if (Object.keys(this.fields).length && namesAny(error, this.fields)) throw new FieldsRefused(messageOf(error));
        origin.log.warn(`the CRD refuses this status: ${messageOf(error)}`);
        return undefined;
      });
    const stored = after ? statusOf(after) : present;
    this.memory.prunedStatus = same(stored, wanted) ? undefined : fingerprint(wanted, stored);
    this.memory.statusWasRight = true;
    if (!after) return undefined;
    const { type, reason, message } = contribution.verdict ?? verdict;
    return { ...writer.log.at(-1)!, content: { ...contribution, verdict: { type, reason, message } } };
  }

  /** The object as the cache has it now. */
  private stored(object: KubeObject): KubeObject {
    const cached = this.needs.reader.ownObject();
    return cached?.metadata.uid === object.metadata.uid ? cached : object;
  }
}
