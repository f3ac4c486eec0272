import type { ChartView } from '../../../api/chart.js';
import { isInterruption, TerminalError } from '../../../api/errors.js';
import type { KubeObject } from '../../../api/types.js';
import type { StepOutcome } from '../../../chart/engine.js';
import { ChartFault } from '../../../chart/fault.js';
import type { StoredStep } from '../../../chart/stored.js';
import type { Verdict } from '../../../machines/pace.js';
import type { Blueprint } from '../../definition/blueprint.js';
import type { Called, Calls } from '../ctx/invoker.js';
import type { Children, Claim } from '../children/children.js';
import type { Findings } from '../../report/output.js';
import type { Writer } from '../../ports.js';
import { prune } from '../children/prune.js';
import { Blocked, SYNCED, verdictOf, withFailures } from '../../verdict.js';

interface Needs {
  blueprint: Pick<Blueprint, 'spec'>;
  calls: Pick<Calls, 'call' | 'restarts'>;
  findings: Pick<Findings, 'failures' | 'fail'>;
  writer: Pick<Writer, 'delete' | 'merge'>;
}

/** The object as it is stored, as the controller sees it, and its chart. */
export interface Scene {
  stored: KubeObject;
  object: KubeObject;
  chart: ChartView;
}

/** Calls `sync` and the steps. What goes wrong in one is its own verdict, so that the chart can still move. */
export class Work {
  /** What each child was applied with since the last transition. */
  private contents: Claim['contents'] = new Map();
  private synced: Children | undefined;

  constructor(private readonly needs: Needs) {}

  /** The first call in each state. */
  async sync({ stored, object, chart }: Scene): Promise<Verdict> {
    const { blueprint, calls } = this.needs;
    const { spec } = blueprint;
    this.contents = new Map();
    if (!spec.sync) return SYNCED;
    try {
      const claim = { step: undefined, contents: this.contents };
      const called = await calls.call(stored, (ctx) => spec.sync!(object, Object.assign(ctx, { chart })), claim);
      this.synced = called.children;
      return this.settle(await this.prune(called));
    } catch (error) {
      return this.failed(error);
    }
  }

  /** `alone` is false while the same step is pending elsewhere in the chart, and may have named other children. */
  async step({ stored, object, chart }: Scene, step: StoredStep, alone: boolean): Promise<StepOutcome | Verdict> {
    const { blueprint, calls } = this.needs;
    const { name, key: stepKey } = step;
    const steps = blueprint.spec.steps!;
    let called: Called;
    try {
      called = await calls.call(
        stored,
        (ctx) => steps[name]!(object, Object.assign(ctx, { chart, stepKey }), structuredClone(step.input)),
        { step: name, contents: this.contents },
      );
    } catch (error) {
      const verdict = this.failed(error);
      return isForOnError(error) ? { error } : verdict;
    }
    const pruned = alone ? await this.prune(called, name) : called.verdict;
    // Once the step's end is stored, nothing would ask for its restarts again.
    const paused = pruned === SYNCED ? await calls.restarts?.carryOut() : undefined;
    const verdict = this.settle(paused ?? pruned);
    return verdict === SYNCED ? { output: called.result } : verdict;
  }

  private prune(called: Called, step?: string): Promise<Verdict> {
    const { blueprint, writer, findings } = this.needs;
    const steps = Object.keys(blueprint.spec.steps ?? {});
    return prune(
      called,
      { writer, findings, steps },
      step === undefined ? undefined : { name: step, synced: this.synced },
    );
  }

  private settle(verdict: Verdict): Verdict {
    const { failures } = this.needs.findings;
    const settled = withFailures(verdict, failures);
    failures.clear();
    return settled;
  }

  private failed(error: unknown): Verdict {
    this.needs.findings.failures.clear();
    if (isInterruption(error)) throw error;
    return verdictOf(error);
  }
}

function isForOnError(error: unknown): boolean {
  return error instanceof TerminalError && !(error instanceof Blocked) && !(error instanceof ChartFault);
}
