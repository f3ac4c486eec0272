import { hash } from 'node:crypto';
import type { RestartOptions } from '../../../api/context.js';
import { Stale } from '../../../api/errors.js';
import type { Kind } from '../../../api/kind.js';
import { ReplicaSet } from '../../../api/kinds.js';
import { keyCheck } from '../../../api/known-keys.js';
import type { KubeObject } from '../../../api/types.js';
import { kindId } from '../../../kube/cache/cache.js';
import { frozen } from '../../../kube/cache/entry.js';
import { titleOf } from '../../../kube/objects/paths.js';
import type { Verdict } from '../../../machines/pace.js';
import { workloadKinds } from '../../definition/blueprint.js';
import { callFor, type Origin } from '../../definition/origin.js';
import type { RunOutput } from '../../report/output.js';
import type { RunReader, Writer } from '../../ports.js';
import { waits } from '../../verdict.js';

type Workload = KubeObject & { spec?: { paused?: boolean; updateStrategy?: { type?: string } } };

interface Request {
  kind: Kind;
  workload: Workload;
  cause: string;
  annotation: string;
}

interface Needs {
  ownerId: string;
  origin: Origin;
  reader: Pick<RunReader, 'lookUp'>;
  writer: Pick<Writer, 'merge' | 'restartTurn' | 'outdatedBy' | 'reports'>;
  output: Pick<RunOutput, 'fail' | 'notice'>;
}

/** A long queue of restarts makes way for a change after this long, and the next run takes up the rest. */
const YIELD_AFTER_MS = 5000;

const checkOptions = keyCheck<RestartOptions>({ annotation: true, baseline: true, unless: true });

function causeOf(causes: ReadonlySet<string>): string {
  const text = [...causes].sort().join('\n');
  return causes.size > 1 || text.length > 253 ? hash('sha256', text) : text;
}

/** The workloads that one run wants rolled. A workload itself records the last cause from each object that asked. */
export class Restarts {
  private readonly requests = new Map<string, Request>();
  /** The causes that one call of the controller has given for each workload. They count as one. */
  private readonly causes = new Map<string, Set<string>>();
  private readonly baselines = new Map<string, Request>();
  private readonly record: string;

  constructor(private readonly needs: Needs) {
    this.record = `troupe.dev/restart-${needs.ownerId.slice(0, 16)}`;
  }

  get titles(): string[] {
    return [...this.requests.keys()];
  }

  /** What a chart's next call says of a workload takes the place of what the last one did. */
  beginCall(): void {
    this.causes.clear();
  }

  async request(target: KubeObject, given: string, options: RestartOptions = {}): Promise<void> {
    const { origin } = this.needs;
    checkOptions(options, 'ctx.restart');
    if (typeof given !== 'string') throw new TypeError('ctx.restart needs a text as its cause');
    if (origin.redactor.text(given) !== given)
      throw new TypeError("a restart's cause is stored on the workload, so it must not hold a secret value");
    const found = await this.workloadOf(target);
    if (!found) return;
    const { kind, workload } = found;
    const title = titleOf(kind, workload.metadata);
    const isSpared = callFor(origin, () => options.unless?.(frozen(workload)));
    const earlier = this.causes.get(title);
    const causes = new Set(earlier).add(given);
    if (!isSpared) this.causes.set(title, causes);
    const cause = causeOf(causes);
    const request = { kind, workload, cause, annotation: options.annotation ?? 'troupe.dev/restartedAt' };
    const baseline = this.baselines.get(title);
    const recorded = workload.metadata.annotations?.[this.record] ?? baseline?.cause;
    const extendsBaseline = earlier && baseline?.cause === causeOf(earlier) && !isSpared;
    if (options.baseline && (recorded === undefined || extendsBaseline)) {
      // A write of the earlier baseline that is still under way must not undo this one.
      this.baselines.set(title, Object.assign(baseline ?? request, { cause }));
      await this.write(baseline ?? request, {});
    } else if (recorded === cause) this.requests.delete(title);
    else if (!isSpared) this.requests.set(title, request);
  }

  /** Returns why the actor must wait, if it must. One workload's failure does not stop the others. */
  async rollAll(): Promise<Verdict | undefined> {
    const { writer, output, origin } = this.needs;
    const started = performance.now();
    const paused: string[] = [];
    for (const [title, request] of this.requests) {
      if (performance.now() - started > YIELD_AFTER_MS && writer.outdatedBy())
        throw new Stale('a change came in between');
      const roll = (): Promise<void> => this.roll(title, request);
      if (request.workload.spec?.paused) paused.push(title);
      else await (origin.trace?.child(`restart ${request.kind.kind}`, { 'troupe.workload': title }, roll) ?? roll());
      this.requests.delete(title);
    }
    if (!paused.length) return undefined;
    const message = `${paused.join(', ')} must be restarted, but is paused; run "kubectl rollout resume"`;
    output.notice('Warning', 'WorkloadPaused', message);
    return waits({ reason: 'WorkloadPaused', message });
  }

  private async roll(title: string, request: Request): Promise<void> {
    const { writer, output, origin } = this.needs;
    await writer.restartTurn();
    const template = { metadata: { annotations: { [request.annotation]: new Date().toISOString() } } };
    // In one patch with the cause, so that a crash can neither lose the restart nor repeat it.
    if (!(await this.write(request, { spec: { template } })) || !writer.reports) return;
    origin.log.info(`restarted ${title}`);
    if (request.workload.spec?.updateStrategy?.type === 'OnDelete') {
      const message = `${title} updates OnDelete, so its Pods stay until someone deletes them`;
      output.notice('Warning', 'RestartOnDelete', message);
    }
  }

  /** Records the cause, along with `patch`. A failure is left for the end of the run, so that it stops nothing else. */
  private async write(request: Request, patch: object): Promise<boolean> {
    const { kind, workload } = request;
    const { writer, output } = this.needs;
    for (let attempt = 0; ; attempt++) {
      try {
        const current = await this.read(kind, workload.metadata);
        const { cause } = request;
        if (!current || current.metadata.annotations?.[this.record] === cause) return false;
        await writer.merge(kind, current, { ...patch, metadata: { annotations: { [this.record]: cause } } });
        return true;
      } catch (error) {
        // A workload's status changes often.
        if (error instanceof Stale && attempt < 4) continue;
        output.fail(error);
        return false;
      }
    }
  }

  /** Follows controller references up to something that can be rolled. */
  private async workloadOf(target: KubeObject): Promise<Pick<Request, 'kind' | 'workload'> | undefined> {
    const { namespace, name, uid } = target.metadata;
    let link = { apiVersion: target.apiVersion, kind: target.kind, name, uid };
    for (let object: KubeObject | undefined = target, hops = 0; hops < 3; hops++) {
      const kind = [...workloadKinds, ReplicaSet].find((it) => kindId(it) === kindId(link));
      if (!kind && hops) break;
      if (kind) object = await this.read(kind, { ...link, namespace });
      if (!object || object.metadata.deletionTimestamp) return undefined;
      if (kind && kind !== ReplicaSet) return { kind, workload: object };
      const owner = object.metadata.ownerReferences?.find(({ controller }) => controller);
      if (!owner) break;
      link = owner;
    }
    const message = `${titleOf(link, { ...link, namespace })} needs a restart, but only a Deployment, StatefulSet or DaemonSet can be rolled`;
    this.needs.output.notice('Warning', 'RestartUnsupported', message);
    return undefined;
  }

  private async read(
    kind: Kind,
    ref: { name: string; namespace?: string; uid: string },
  ): Promise<Workload | undefined> {
    const object = (await this.needs.reader.lookUp(kind, ref))?.object;
    return object?.metadata.uid === ref.uid ? object : undefined;
  }
}
