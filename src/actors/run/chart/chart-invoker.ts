import type { ChartView } from '../../../api/chart.js';
import { isInterruption, TerminalError } from '../../../api/errors.js';
import type { KubeObject } from '../../../api/types.js';
import type { StepOutcome } from '../../../chart/engine.js';
import { ChartFault } from '../../../chart/fault.js';
import type { StoredStep } from '../../../chart/stored.js';
import type { Verdict } from '../../../machines/pace.js';
import type { Blueprint } from '../../definition/blueprint.js';
import type { Invocation, Invoker } from '../ctx/invoker.js';
import type { Children, Claim } from '../children/children.js';
import type { RunOutput } from '../../report/output.js';
import { prune } from '../children/prune.js';
import { Blocked, SYNCED, verdictOf, withFailures } from '../../verdict.js';

interface Needs {
  blueprint: Pick<Blueprint, 'spec'>;
  invoker: Pick<Invoker, 'call' | 'restarts'>;
  output: Pick<RunOutput, 'failures' | 'fail'>;
}

/** The object as it is stored, as the controller sees it, and its chart. */
export interface ChartedObject {
  stored: KubeObject;
  object: KubeObject;
  chart: ChartView;
}

/** Calls `sync` and the steps. What goes wrong in one is its own verdict, so that the chart can still move. */
export class ChartInvoker {
  /** What each child was applied with since the last transition. */
  private contents: Claim['contents'] = new Map();
  private synced: Children | undefined;

  constructor(private readonly needs: Needs) {}

  /** The first call in each state. */
  async sync({ stored, object, chart }: ChartedObject): Promise<Verdict> {
    const { blueprint, invoker } = this.needs;
    const { spec } = blueprint;
    this.contents = new Map();
    if (!spec.sync) return SYNCED;
    try {
      const claim = { step: undefined, contents: this.contents };
      const invocation = await invoker.call(stored, (ctx) => spec.sync!(object, Object.assign(ctx, { chart })), claim);
      this.synced = invocation.children;
      return this.settle(await this.prune(invocation));
    } catch (error) {
      return this.failed(error);
    }
  }

  /** `alone` is false while the same step is pending elsewhere in the chart, and may have named other children. */
  async step(
    { stored, object, chart }: ChartedObject,
    step: StoredStep,
    alone: boolean,
  ): Promise<StepOutcome | Verdict> {
    const { blueprint, invoker } = this.needs;
    const { name, key: stepKey } = step;
    const steps = blueprint.spec.steps!;
    let invocation: Invocation;
    try {
      invocation = await invoker.call(
        stored,
        (ctx) => steps[name]!(object, Object.assign(ctx, { chart, stepKey }), structuredClone(step.input)),
        { step: name, contents: this.contents },
      );
    } catch (error) {
      const verdict = this.failed(error);
      return isForOnError(error) ? { error } : verdict;
    }
    const pruned = alone ? await this.prune(invocation, name) : invocation.verdict;
    // Once the step's end is stored, nothing would ask for its restarts again.
    const paused = pruned === SYNCED ? await invoker.restarts?.rollAll() : undefined;
    const verdict = this.settle(paused ?? pruned);
    return verdict === SYNCED ? { output: invocation.result } : verdict;
  }

  private prune(invocation: Invocation, step?: string): Promise<Verdict> {
    const { blueprint, output } = this.needs;
    const steps = Object.keys(blueprint.spec.steps ?? {});
    return prune(invocation, { output, steps }, step === undefined ? undefined : { name: step, synced: this.synced });
  }

  private settle(verdict: Verdict): Verdict {
    const { failures } = this.needs.output;
    const settled = withFailures(verdict, failures);
    failures.clear();
    return settled;
  }

  private failed(error: unknown): Verdict {
    this.needs.output.failures.clear();
    if (isInterruption(error)) throw error;
    return verdictOf(error);
  }
}

function isForOnError(error: unknown): boolean {
  return error instanceof TerminalError && !(error instanceof Blocked) && !(error instanceof ChartFault);
}
