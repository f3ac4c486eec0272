import { Stale } from '../../api/errors.js';
import { isPaused, PAUSED_ANNOTATION } from '../../api/identity.js';
import type { KubeObject } from '../../api/types.js';
import { lastViewOf } from '../../chart/view.js';
import type { Verdict } from '../../machines/pace.js';
import { finalizersOf } from '../definition/blueprint.js';
import type { MemberRun } from './clusters/member-run.js';
import { clustersKeyOf, forgottenClusters } from './clusters/record.js';
import type { Invoker } from './ctx/invoker.js';
import { recordKeyOf } from '../external/record.js';
import { exchangePause } from '../loops/message-loops.js';
import type { RunOutput } from '../report/output.js';
import { Orphaning } from './children/orphaning.js';
import type { RunInput, RunPorts } from '../ports.js';
import { prune } from './children/prune.js';
import type { OutsideRun } from './things/outside-run.js';
import { isKept } from './things/things.js';
import { isLetGo, lastVerdict } from '../report/terminating.js';
import { FINALIZED, SYNCED, waits } from '../verdict.js';

const PAUSED = waits({ reason: 'Paused', message: `the annotation ${PAUSED_ANNOTATION} is "true"` });

interface Needs {
  output: RunOutput;
  invoker: Invoker;
  /** Runs the controller's chart, if it has one, in place of a plain sync. */
  chart: { run(object: KubeObject): Promise<Verdict> } | undefined;
  outside: Pick<OutsideRun, 'open' | 'things'> | undefined;
  members: Pick<MemberRun, 'open' | 'removeAll'> | undefined;
  /** The actor may end with its finalizer, and could send nothing after it. */
  beforeFinalizerGoes(object: KubeObject): Promise<void>;
}

/** It has things, or children in member clusters, which only a finalizer keeps from being left behind. */
function hasRecords(identity: string, { metadata: { annotations = {} } }: KubeObject): boolean {
  return recordKeyOf(identity) in annotations || clustersKeyOf(identity) in annotations;
}

/** What one run does to bring about its object's wishes: sync and prune, or finalize, or sweep. */
export class Reconciler {
  anchored: true | undefined;
  private given: KubeObject | undefined;
  private readonly orphaning: Orphaning;

  constructor(
    private readonly input: RunInput,
    private readonly ports: RunPorts,
    private readonly needs: Needs,
  ) {
    const { blueprint, namespace, ownerId, object, memory } = input;
    const { reader, writer } = ports;
    const anchor = { namespace, name: `troupe-${ownerId}` };
    this.given = object;
    this.anchored = memory.anchored;
    this.orphaning = new Orphaning({ blueprint, anchor, reader, writer, output: needs.output });
  }

  /** The object that the controller was given, with this run's patches. */
  get object(): KubeObject | undefined {
    return this.given && this.needs.invoker.latest(this.given);
  }

  /** The verdict, but for the failures in the run's output. */
  async reconcile(): Promise<Verdict> {
    const { object, stalled, inbox, wake, blueprint } = this.input;
    if (!object) return this.sweep();
    if (isLetGo(blueprint, object)) return this.linger(object);
    if (isPaused(object)) return PAUSED;
    if (stalled) return { type: 'stalled', ...stalled };
    const forgotten = forgottenClusters(blueprint, object);
    if (forgotten) return forgotten;
    const pause = exchangePause(inbox, wake, blueprint.backoff.max);
    if (pause) return pause;
    // The writer holds back a write from a lagging cache, but it cannot hold back a call to an outside service.
    if (!blueprint.fenced && blueprint.sharded && !this.needs.chart && this.ports.reader.lagging)
      await this.confirm(object);
    if (object.metadata.deletionTimestamp) return this.finalize(object);
    try {
      return await this.sync(object);
    } finally {
      // A sync that has failed may have made something too.
      this.anchored = await this.orphaning.keepAnchor(object, this.anchored);
    }
  }

  private async confirm({ metadata }: KubeObject): Promise<void> {
    const { reader } = this.ports;
    await reader.refresh(this.input.blueprint.for, metadata);
    if (reader.ownObject()?.metadata.resourceVersion !== metadata.resourceVersion)
      throw new Stale('the object changed');
  }

  private async sync(stored: KubeObject): Promise<Verdict> {
    const { spec, identity, finalizer, formerFinalizers, for: kind } = this.input.blueprint;
    const { writer } = this.ports;
    const { output, invoker, chart, outside, members } = this.needs;
    let object = invoker.parsed(stored, true);
    if (finalizer && !stored.metadata.finalizers?.includes(finalizer))
      this.given = (await writer.addFinalizer(kind, stored, finalizer)).object;
    const hasFormer = formerFinalizers.some((name) => stored.metadata.finalizers?.includes(name));
    if (hasFormer && (finalizer || !hasRecords(identity, stored)))
      this.given = (await writer.removeFinalizers(kind, this.given!, formerFinalizers)).object;
    if (outside) await outside.open(this.given!);
    if (members) await members.open(this.given!);
    if (this.given !== stored) object = invoker.parsed(this.given!, true);
    if (chart) return chart.run(this.given!);
    const invocation = await invoker.call(this.given!, (ctx) => spec.sync!(object, ctx));
    return prune(invocation, { output, steps: [] });
  }

  private async finalize(given: KubeObject): Promise<Verdict> {
    const { blueprint } = this.input;
    const { spec, chart, for: kind } = blueprint;
    const { reader, writer } = this.ports;
    const { invoker, output, outside, members } = this.needs;
    const orphaning = (spec.finalize ?? outside ?? members) && (await this.orphaning.isUnderWay(given));
    const stored = (this.given = orphaning ? await this.orphaning.note(given) : given);
    const staysOutside = orphaning || isKept(stored);
    // A record that cannot be read must not hold up an object whose things stay anyway.
    await outside?.open(stored).catch((error: unknown) => staysOutside || Promise.reject(error));
    await members?.open(stored).catch((error: unknown) => orphaning || Promise.reject(error));
    if (spec.finalize) {
      const object = invoker.parsed(stored, false);
      const more = { orphaning: orphaning!, ...(chart && { chart: lastViewOf(chart, object) }) };
      const { verdict } = await invoker.call(stored, (ctx) => spec.finalize!(object, Object.assign(ctx, more)));
      if (verdict !== SYNCED || output.failures.size) return verdict;
      const waiting = await invoker.restarts?.rollAll();
      if (waiting || output.failures.size) return waiting ?? verdict;
    }
    if (!orphaning) await outside?.things!.removeAll();
    if (!orphaning) await members?.removeAll();
    await this.orphaning.settleChildren(stored, orphaning);
    if (output.failures.size) return FINALIZED;
    await this.needs.beforeFinalizerGoes(stored);
    const cached = reader.ownObject();
    const latest = cached?.metadata.uid === stored.metadata.uid ? cached : this.object!;
    await writer.removeFinalizers(kind, latest, finalizersOf(blueprint));
    return lastVerdict(blueprint, latest);
  }

  private async linger(stored: KubeObject): Promise<Verdict> {
    if (stored.metadata.finalizers?.includes('orphan')) await this.orphaning.settleChildren(stored);
    return lastVerdict(this.input.blueprint, stored);
  }

  /** Removes the children of an owner that was deleted without a finalizer, once the API server confirms that. */
  private async sweep(): Promise<Verdict> {
    if (!(await this.ports.reader.ownObjectExists())) await this.orphaning.settleChildren(undefined);
    return FINALIZED;
  }
}
