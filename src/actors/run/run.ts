import { Timeout } from '../../api/errors.js';
import type { KubeObject } from '../../api/types.js';
import { findBigint, isAboutBigint } from '../../kube/objects/json.js';
import { titleOf } from '../../kube/objects/paths.js';
import type { Verdict } from '../../machines/pace.js';
import { ChartRun } from './chart/chart-run.js';
import { InFlight } from '../time/in-flight.js';
import { Calls } from './ctx/invoker.js';
import { Conclusion } from '../report/reporter.js';
import { Findings } from '../report/output.js';
import type { RunInput, RunPorts, RunResult } from '../ports.js';
import { Scope } from './ctx/scope.js';
import { Stages } from './reconciler.js';
import { clip, MAX_MESSAGE_BYTES, verdictOf, withFailures } from '../verdict.js';

const POLL_MS = 10_000;

/**
 * One pass over one object: its stages within the controller's timeout, then restarts, Events and the status. It
 * never rejects, and it ends even if the controller's code does not.
 */
export function run(input: RunInput, ports: RunPorts): Promise<RunResult> {
  const { blueprint } = input;
  const { reader, writer, observer, origin, lifetime } = ports;
  const scope = new Scope(origin);
  const findings = new Findings();
  const userWork = new InFlight();
  const conclusion = new Conclusion({ input, origin, reader, writer, findings });
  const beforeFinalizerGoes = (object: KubeObject): Promise<void> => conclusion.sendEvents(object);
  const calls = new Calls(input, ports, { scope, findings, userWork });
  const chart =
    blueprint.chart && new ChartRun(input, ports, { chart: blueprint.chart, calls, findings, conclusion, renewTime });
  const stages = new Stages(input, ports, { findings, calls, chart, beforeFinalizerGoes });
  let timer: NodeJS.Timeout | undefined;
  let timeOut: () => void;

  function renewTime(): void {
    scope.lifetime.check();
    clearTimeout(timer);
    timer = setTimeout(timeOut, blueprint.timeout).unref();
  }

  /** Rejects at the timeout. What the controller began must then stop, but the status still has to say so. */
  function inTime(): Promise<Verdict> {
    return new Promise((resolve, reject) => {
      timeOut = () => {
        const error = new Timeout(`the run took more than ${blueprint.timeout} ms`);
        writer.stop(error);
        scope.close(error);
        reject(error);
      };
      renewTime();
      stages.carryOut().then(resolve, reject);
    });
  }

  async function work(): Promise<Verdict> {
    let verdict: Verdict;
    try {
      verdict = await inTime();
    } finally {
      clearTimeout(timer);
      scope.close();
    }
    const { restarts } = calls;
    if (restarts?.titles.length && !input.object?.metadata.deletionTimestamp) {
      observer.restarting(clip(restarts.titles.join(', '), MAX_MESSAGE_BYTES));
      verdict = (await restarts.carryOut()) ?? verdict;
    }
    return withFailures(verdict, findings.failures);
  }

  function failure(error: unknown): Verdict {
    const verdict = verdictOf(error);
    if (!isAboutBigint(verdict.message)) return verdict;
    const read = input.object ? [input.object, ...reader.dependencies()] : [];
    return { ...verdict, message: verdict.message + bigintAdvice(read) };
  }

  function resultOf(verdict: Verdict): RunResult {
    reader.close();
    // Only the controller knows when its outside calls have ended. The fence stops all that a fenced one can do.
    const outside = !blueprint.fenced && userWork.any ? userWork.settled() : undefined;
    const requests = writer.inFlight();
    const pace = chart?.pace;
    // A chart that has moved is not kept from its work, so its conflicts count from the start again.
    const conflicts = conclusion.memory.conflicts && (pace?.progressed ? 1 : conclusion.memory.conflicts);
    return {
      ...pace,
      verdict,
      topics: reader.topics,
      requeueIn: Math.min(findings.requeueIn, reader.mustPoll ? POLL_MS : Infinity),
      written: writer.versions,
      lettersRead: calls.lettersRead,
      memory: { ...conclusion.memory, agreements: calls.agreements, anchored: stages.anchored, conflicts },
      inFlight: outside && requests ? Promise.all([outside, requests]) : (outside ?? requests),
    };
  }

  return new Promise((resolve) => {
    lifetime.onEnd((reason) => {
      clearTimeout(timer);
      scope.close(reason);
      resolve(resultOf(verdictOf(reason)));
    });
    void work()
      .catch(failure)
      .then((verdict) => (lifetime.ended ? verdict : conclusion.reach(verdict, stages.object)))
      .then((verdict) => resolve(resultOf(verdict)));
  });
}

/** JavaScript's own complaint about a bigint does not say which. */
function bigintAdvice(objects: KubeObject[]): string {
  for (const object of objects) {
    const path = findBigint(object);
    if (path) return `; ${path} of ${titleOf(object, object.metadata)} is a bigint, since a number would round it`;
  }
  return '';
}
