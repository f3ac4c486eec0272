import type { Wait } from '../../../api/context.js';
import { TerminalError } from '../../../api/errors.js';
import { issuesOf } from '../../../api/issues.js';
import { noteStoredForm } from '../../../api/resources/parsed.js';
import type { KubeObject } from '../../../api/types.js';
import type { OnOmitted } from '../../../kube/cache/indexes.js';
import type { InFlight } from '../../time/in-flight.js';
import { callFor } from '../../definition/origin.js';
import { Children, type Claim } from '../children/children.js';
import { confirmLiving } from '../children/orphaning.js';
import { type Prunable, unnamedChildren } from '../children/prune.js';
import type { MemberRun } from '../clusters/member-run.js';
import type { OutsideRun } from '../things/outside-run.js';
import { type AnyContext, runContext } from './context.js';
import type { Trouble } from './call-log.js';
import { ClusterCalls } from './cluster-calls.js';
import type { Edits } from './edits.js';
import { hopsAfter } from '../../loops/message-loops.js';
import type { RunOutput } from '../../report/output.js';
import type { Agreements, RunInput, RunPorts } from '../../ports.js';
import { Restarts } from './restarts.js';
import { resultVerdict } from './result.js';
import type { Scope } from './scope.js';
import { overruled, statusOf } from '../../report/status.js';
import { siteOf } from './write-calls.js';
import { SYNCED } from '../../verdict.js';

interface Needs {
  scope: Scope;
  output: RunOutput;
  /** Takes whatever the controller's own code has under way. */
  userWork: InFlight;
  outside: Pick<OutsideRun, 'get' | 'things'> | undefined;
  members: MemberRun | undefined;
}

export interface Invocation extends Prunable {
  result: unknown;
}

/** One run's calls into its controller. A chart makes several, and each gets a `ctx` of its own. */
export class Invoker {
  /** Set once the controller has been called. */
  lettersRead = 0;
  readonly restarts: Restarts | undefined;
  private children: Children | undefined;
  private edits: Edits | undefined;
  private inMembers: ClusterCalls | undefined;

  constructor(
    private readonly input: RunInput,
    private readonly ports: Omit<RunPorts, 'outside' | 'members'>,
    private readonly needs: Needs,
  ) {
    const { blueprint, ownerId } = input;
    const { origin, reader, writer } = ports;
    if (blueprint.spec.restarts)
      this.restarts = new Restarts({ ownerId, origin, reader, writer, output: needs.output });
  }

  get agreements(): Agreements | undefined {
    const atHome = this.children ? this.children.agreements() : this.input.memory.agreements;
    const elsewhere = this.inMembers?.agreements();
    return elsewhere?.length ? new Map([...(atHome ?? []), ...elsewhere]) : atHome;
  }

  /** The object with the last call's patches. */
  latest(object: KubeObject): KubeObject {
    return this.edits?.latest(object) ?? object;
  }

  /** The object as the controller sees it. An invalid one can still be finalized, as it is. */
  parsed(stored: KubeObject, strict: boolean): KubeObject {
    const { scope } = this.needs;
    const schema = this.input.blueprint.for.custom?.schema;
    scope.share(stored);
    if (!schema) return stored;
    const { data, error } = callFor(scope.origin, () => schema.safeParse(stored));
    if (error && strict) throw new TerminalError(issuesOf(error));
    return error ? stored : noteStoredForm(data as KubeObject, stored);
  }

  async call(owner: KubeObject, controller: (ctx: AnyContext) => unknown, claim?: Claim): Promise<Invocation> {
    const { input, restarts, agreements } = this;
    const { blueprint, ownerId } = input;
    const { reader, writer, post, origin, lifetime } = this.ports;
    const { scope, output, userWork, outside, members } = this.needs;
    // Nothing else stands between a replica that has lost its shard and a call to an outside service.
    lifetime.check();
    scope.lifetime.check();
    scope.hearLateUse(undefined);
    restarts?.beginCall();
    const { streaks } = input.memory;
    const { namespace, generation, deletionTimestamp } = owner.metadata;
    const confirmOwner = (): Promise<void> => confirmLiving(reader, blueprint.for, owner);
    const naming = { owner, ownerId, agreements, streaks, claim, output, confirmOwner };
    const children = new Children({ blueprint, reader, writer, ...naming });
    const home = siteOf({ blueprint, reader, children, writer, origin, namespace });
    // One bad object must not stop the work for the rest. But `finalize` destroys, and so needs the whole answer.
    const omit: OnOmitted = (error) => {
      reader.failed(error);
      if (deletionTimestamp) throw error;
      output.notice('Warning', error.reason, error.message);
    };
    const calledAt = performance.now();
    const hops = (): number =>
      hopsAfter(input.inbox, { age: performance.now() - calledAt, hasWritten: writer.log.length > 0 });
    const waits: Wait[] = [];
    const earlier = new Set(output.conditions.values());
    const ctx = runContext({
      input,
      namespace,
      generation,
      scope,
      home,
      omit,
      post,
      hops,
      outside,
      step: claim?.step,
      restarts,
      output,
      waits,
    });
    const inMembers = members && new ClusterCalls({ members, naming, home, scope, omit, waits });
    if (inMembers) Object.assign(ctx, inMembers.context());
    this.children = children;
    this.edits = home.edits;
    this.inMembers = inMembers;
    this.lettersRead = input.inbox.length;
    const invoke = (): Promise<unknown> => callFor(origin, async () => controller(ctx));
    const traced = claim?.step ? origin.trace?.child(`step ${claim.step}`, {}, invoke) : undefined;
    let result: unknown;
    let trouble: Trouble;
    try {
      result = await userWork.add(traced ?? invoke());
    } finally {
      trouble = await scope.review();
    }
    // After a timeout, the controller's return must not lead on to pruning.
    scope.lifetime.check();
    const returned = resultVerdict(result, waits, claim?.step);
    const conditions = [...output.conditions.values()].flatMap((it) => (it && !earlier.has(it) ? [it] : []));
    const said = overruled(returned, { conditions }, statusOf(owner));
    // The end of a step or of finalize cannot be taken back, so a condition that says "not yet" holds it up.
    const last = claim?.step ? `the step ${claim.step}` : deletionTimestamp && 'finalize';
    const note = `${last} set this condition, so it does not count as done`;
    const verdict =
      last && said !== returned ? { ...said, message: [said.message, note].filter(Boolean).join('; ') } : returned;
    const succeeded = said === SYNCED;
    for (const error of [...trouble.unseen, ...(returned === SYNCED ? trouble.passing : [])]) output.fail(error);
    const prunesInWait = waits.some((wait) => wait === result && wait.prune);
    if (prunesInWait) children.prune([]);
    const doubt = trouble.doubt ?? reader.failure;
    if (succeeded && !doubt && !deletionTimestamp) scope.hearLateUse((error) => this.usedLate(error));
    const unnamed: Prunable['unnamed'] = () => [
      ...(outside?.things?.unnamed({ children }) ?? []),
      ...unnamedChildren(children, writer),
    ];
    return { result, verdict, complete: succeeded || prunesInWait, doubt, children, unnamed, inMembers };
  }

  private usedLate(error: Error): void {
    if (!this.needs.output.failures.size) this.needs.output.fail(error);
    this.ports.observer.usedLate(error);
  }
}
