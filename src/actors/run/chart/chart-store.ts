import { hasCode, messageOf, Stale } from '../../../api/errors.js';
import { isPaused } from '../../../api/identity.js';
import type { KubeObject } from '../../../api/types.js';
import { ChartFault } from '../../../chart/fault.js';
import { rawChartOf, type Stored, storedOf } from '../../../chart/stored.js';
import { isInvalid } from '../../../kube/client/client.js';
import type { Verdict } from '../../../machines/pace.js';
import type { Blueprint } from '../../definition/blueprint.js';
import type { RunReader, Writer } from '../../ports.js';
import { type Contribution, nextStatus, statusOf } from '../../report/status.js';
import { same } from '../../../kube/objects/compare.js';
import type { Origin } from '../../definition/origin.js';
import { differsOnlyIn } from './news.js';
import { narrowPatch, wholePatch } from './status-patch.js';

const MAX_TRIES = 5;
/** No replica is replaced, and its chart moved on by another, as fast as this. */
const FRESH_MS = 250;

/** The CRD cannot hold a chart. No watch reports a change to it, so this is tried again. */
export class NotKept extends Error {}

interface Needs {
  blueprint: Pick<Blueprint, 'for'>;
  origin: Pick<Origin, 'log'>;
  reader: Pick<RunReader, 'ownObject' | 'refresh'>;
  writer: Pick<Writer, 'reports' | 'merge'>;
  /** The last run was overtaken a moment ago. */
  overtaken: boolean;
  /** What the run has to say so far. */
  contribution(verdict: Verdict | undefined, object: KubeObject): Contribution;
}

type Annotations = Record<string, string | null>;

/** The API server has one limit, and etcd a lower one. */
function isTooLarge(error: unknown): boolean {
  return hasCode(error, 413) || (hasCode(error, 500) && /request is too large|larger than max/.test(error.message));
}

/**
 * One run's hold on its object: every write is made from a version whose chart and spec the run has seen. A write
 * demands that very version. Senders could overtake such a write for ever, so once one has failed, and while the run's
 * view is new, a write demands only that the chart has not moved.
 */
export class ChartStore {
  /** A reply held someone else's change, which will now never arrive as news. */
  missedNews = false;
  private known: KubeObject;
  /** When the last request left whose answer showed that the run's state is the present one. */
  private confirmedAt: number | undefined;
  /** When the last answer came. Unset until a write has been overtaken. */
  private contendedAt: number | undefined;
  private narrow = false;

  constructor(
    private readonly given: KubeObject,
    private readonly needs: Needs,
  ) {
    this.known = given;
    if (needs.overtaken) this.contendedAt = performance.now();
  }

  /** The latest version. Throws `Stale` if it differs in anything that the run's decisions rest on. */
  get object(): KubeObject {
    const cached = this.needs.reader.ownObject();
    const { uid, generation } = this.given.metadata;
    const holds =
      cached?.metadata.uid === uid &&
      cached.metadata.generation === generation &&
      !cached.metadata.deletionTimestamp &&
      !isPaused(cached) &&
      same(rawChartOf(cached), rawChartOf(this.known));
    if (!holds) throw new Stale('the object changed while its chart ran');
    return (this.known = cached);
  }

  /** The last version that the run has seen, even if it is one that ends the run. */
  get lastSeen(): KubeObject {
    return this.known;
  }

  get confirmed(): boolean {
    return this.confirmedAt !== undefined;
  }

  get fresh(): boolean {
    return performance.now() - (this.confirmedAt ?? -Infinity) < FRESH_MS;
  }

  get contended(): boolean {
    return this.contendedAt !== undefined;
  }

  async confirm(): Promise<void> {
    const askedAt = performance.now();
    await this.needs.reader.refresh(this.needs.blueprint.for, this.known.metadata);
    this.confirmedAt = askedAt;
  }

  /** Repeats `work` when a harmless change, such as a new label, overtook its write. */
  async attempt<T>(work: (object: KubeObject) => Promise<T>): Promise<T> {
    for (let tries = 1; ; tries++) {
      const { object } = this;
      this.narrow = performance.now() - (this.contendedAt ?? -Infinity) < FRESH_MS;
      try {
        return await work(object);
      } catch (error) {
        if (!(error instanceof Stale) || tries === MAX_TRIES || this.object === object) throw error;
        this.contendedAt = performance.now();
      }
    }
  }

  /**
   * Within an `attempt`. Without a `verdict`, the conditions stay as they are. With `sameSpec`, not even an edit that
   * crosses the write may get in front of it. A dry run stores nothing.
   */
  async store(before: KubeObject, chart: Stored, verdict: Verdict | undefined, sameSpec: boolean): Promise<void> {
    const { origin, writer, contribution } = this.needs;
    const { reports } = writer;
    if (!reports) return;
    if (!(await reports.hasStatus())) throw new NotKept("the CRD has no status subresource to hold the chart's state");
    const narrow = this.narrow && storedOf(before) !== undefined;
    const write = async (said: Contribution): Promise<KubeObject> => {
      const wanted = { ...nextStatus(statusOf(before), said), chart };
      if (same(wanted, statusOf(before))) return before;
      const patch = narrow ? narrowPatch(before, wanted, sameSpec) : wholePatch(before, wanted);
      const after = await reports.editStatus(before, patch, wanted);
      this.missedNews ||= narrow;
      return after;
    };
    const said = contribution(verdict, before);
    const askedAt = performance.now();
    const after = await write(said).catch((error: unknown) => {
      if (isTooLarge(error)) {
        const what = `with ${JSON.stringify(chart).length} bytes in status.chart, the object is too large to store`;
        throw new ChartFault('InvalidContext', `${what}; make its spec, its status or the chart's timers smaller`);
      }
      if (!isInvalid(error) || !Object.keys(said.fields).length) throw error;
      origin.log.warn(`the CRD refuses this status: ${messageOf(error)}`);
      return write({ ...said, fields: {} });
    });
    this.answered(after);
    if (!same(rawChartOf(after), chart)) {
      throw new NotKept('the CRD drops status.chart; give that field `x-kubernetes-preserve-unknown-fields: true`');
    }
    this.confirmedAt = askedAt;
  }

  /** Within an `attempt`. */
  annotate(before: KubeObject, annotations: Annotations): Promise<void> {
    return this.merge(before, annotations, this.narrow);
  }

  /** For annotations that are of no more use, whatever else has changed. */
  removeAnnotations(keys: readonly string[]): Promise<void> {
    return this.merge(this.known, Object.fromEntries(keys.map((key) => [key, null])), true);
  }

  private async merge(before: KubeObject, annotations: Annotations, anyVersion: boolean): Promise<void> {
    const { blueprint, writer } = this.needs;
    const { resourceVersion: _, ...metadata } = before.metadata;
    const from = anyVersion ? ({ ...before, metadata } as KubeObject) : before;
    const { object } = await writer.merge(blueprint.for, from, { metadata: { annotations } });
    this.missedNews ||= anyVersion && !differsOnlyIn(before, object, (key) => Object.hasOwn(annotations, key));
    if (!same(rawChartOf(object), rawChartOf(before))) throw new Stale('the chart was moved by someone else');
    this.answered(object);
  }

  private answered(object: KubeObject): void {
    this.known = object;
    if (this.contended) this.contendedAt = performance.now();
  }
}
