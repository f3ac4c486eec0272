import { Timeout } from '../../api/errors.js';
import type { KubeObject } from '../../api/types.js';
import type { Stub } from '../../kube/cache/entry.js';
import { findBigint, isAboutBigint } from '../../kube/objects/json.js';
import { titleOf } from '../../kube/objects/paths.js';
import type { Verdict } from '../../machines/pace.js';
import { ChartRun } from './chart/chart-run.js';
import { MemberRun } from './clusters/member-run.js';
import { InFlight } from '../time/in-flight.js';
import { Invoker } from './ctx/invoker.js';
import { StatusReporter } from '../report/reporter.js';
import { RunOutput } from '../report/output.js';
import type { RunInput, RunPorts, RunResult } from '../ports.js';
import { Scope } from './ctx/scope.js';
import { OutsideRun } from './things/outside-run.js';
import { Reconciler } from './reconciler.js';
import { clip, MAX_MESSAGE_BYTES, verdictOf, withFailures } from '../verdict.js';

const POLL_MS = 10_000;

/**
 * One pass over one object: its reconciler within the controller's timeout, then restarts, Events and the status. It
 * never rejects, and it ends even if the controller's code does not.
 */
export function run(input: RunInput, ports: RunPorts): Promise<RunResult> {
  const { blueprint } = input;
  const { reader, writer, observer, origin, lifetime } = ports;
  const scope = new Scope(origin);
  const output = new RunOutput();
  if (input.lateUse) output.fail(input.lateUse);
  const userWork = new InFlight();
  const reporter = new StatusReporter({ input, origin, reader, writer, output });
  const beforeFinalizerGoes = (object: KubeObject): Promise<void> => reporter.sendEvents(object);
  const outside =
    ports.outside &&
    new OutsideRun(input, ports, { outside: ports.outside, lifetime: scope.lifetime, output, userWork, offTheClock });
  const members = ports.members && new MemberRun(input, ports, { members: ports.members, output });
  const invoker = new Invoker(input, ports, { scope, output, userWork, outside, members });
  const chart =
    blueprint.chart && new ChartRun(input, ports, { chart: blueprint.chart, invoker, output, reporter, renewTime });
  const reconciler = new Reconciler(input, ports, { output, invoker, chart, outside, members, beforeFinalizerGoes });
  let timer: NodeJS.Timeout | undefined;
  let timeOut: () => void;
  let waitsOutside = 0;

  function renewTime(): void {
    scope.lifetime.check();
    clearTimeout(timer);
    timer = setTimeout(timeOut, blueprint.timeout).unref();
  }

  function offTheClock<T>(wait: Promise<T>): Promise<T> {
    waitsOutside++;
    clearTimeout(timer);
    return wait.finally(() => --waitsOutside || scope.lifetime.ended || renewTime());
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
      reconciler.reconcile().then(resolve, reject);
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
    const { restarts } = invoker;
    if (restarts?.titles.length && !input.object?.metadata.deletionTimestamp) {
      observer.restarting(clip(restarts.titles.join(', '), MAX_MESSAGE_BYTES));
      verdict = (await restarts.rollAll()) ?? verdict;
    }
    return withFailures(verdict, output.failures);
  }

  function failure(error: unknown): Verdict {
    const verdict = verdictOf(error);
    if (!isAboutBigint(verdict.message)) return verdict;
    const read = input.object ? [input.object, ...reader.dependencies()] : [];
    return { ...verdict, message: verdict.message + bigintAdvice(read) };
  }

  function resultOf(verdict: Verdict): RunResult {
    reader.close();
    outside?.end(verdict);
    ports.members?.end();
    // Only the controller knows when its outside calls have ended. The fence stops all that a fenced one can do.
    const calls = !blueprint.fenced && userWork.any ? userWork.settled() : undefined;
    const requests = writer.inFlight();
    const pace = chart?.pace;
    // A chart that has moved is not kept from its work, so its conflicts count from the start again.
    const conflicts = reporter.memory.conflicts && (pace?.progressed ? 1 : reporter.memory.conflicts);
    const memory = { ...reporter.memory, agreements: invoker.agreements, anchored: reconciler.anchored, conflicts };
    return {
      ...pace,
      verdict,
      topics: reader.topics,
      requeueIn: Math.min(output.requeueIn, reader.mustPoll ? POLL_MS : Infinity),
      written: writer.versions,
      lettersRead: verdict.isUnsettled ? 0 : invoker.lettersRead,
      memory: members ? { ...memory, clusters: members.remembered } : memory,
      inFlight: calls && requests ? Promise.all([calls, requests]) : (calls ?? requests),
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
      .then((verdict) => members?.conclude(verdict) ?? verdict)
      .then((verdict) =>
        lifetime.ended ? verdict : reporter.finish(outside?.conclude(verdict) ?? verdict, reconciler.object),
      )
      .then((verdict) => resolve(resultOf(verdict)));
  });
}

/** JavaScript's own complaint about a bigint does not say which. */
function bigintAdvice(objects: Stub[]): string {
  for (const object of objects) {
    const path = findBigint(object);
    if (path) return `; ${path} of ${titleOf(object, object.metadata)} is a bigint, since a number would round it`;
  }
  return '';
}
