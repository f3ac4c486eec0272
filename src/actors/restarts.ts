import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RestartOptions } from '../api/context.js';
import type { Kind } from '../api/kind.js';
import { ReplicaSet } from '../api/kinds.js';
import type { KubeObject } from '../api/types.js';
import { kindId } from '../kube/cache.js';
import { titleOf } from '../kube/paths.js';
import { workloadKinds } from './blueprint.js';
import { Stale, type Verdict, waiting } from './outcome.js';
import type { Run } from './run.js';

type Workload = KubeObject & { spec?: { paused?: boolean; updateStrategy?: { type?: string } } };

interface Request {
  kind: Kind;
  workload: Workload;
  cause: string;
  annotation: string;
}

/** A long queue of restarts makes way for a change after this long, and the next run takes up the rest. */
const YIELD_AFTER_MS = 5000;

/** Spaces a replica's restarts evenly. */
export function restartLimiter(perSecond: number): (signal: AbortSignal) => Promise<void> {
  let next = 0;
  return async (signal) => {
    const wait = next - performance.now();
    next = Math.max(next, performance.now()) + 1000 / perSecond;
    if (wait > 0) await sleep(wait, undefined, { signal });
  };
}

/** The workloads that one run wants rolled. A workload itself records the last cause from each object that asked. */
export class Restarts {
  private readonly requests = new Map<string, Request>();
  private readonly baselines = new Map<string, string>();
  private readonly record: string;

  constructor(private readonly run: Run) {
    this.record = `troupe.dev/restart-${run.actor.ownerId.slice(0, 16)}`;
  }

  get titles(): string[] {
    return [...this.requests.keys()];
  }

  async request(target: KubeObject, given: string, options: RestartOptions = {}): Promise<void> {
    const { supervisor, reads, redactor } = this.run;
    if (!supervisor.blueprint.spec.restarts)
      throw new TypeError('ctx.restart needs `restarts: true` in the definition');
    if (redactor.text(given) !== given)
      throw new TypeError("a restart's cause is stored on the workload, so it must not hold a secret value");
    const found = await this.workloadOf(target);
    if (!found) return;
    const [kind, workload] = found;
    const title = titleOf(kind, workload.metadata);
    const cause = given.length > 253 ? hash('sha256', given) : given;
    const request = { kind, workload, cause, annotation: options.annotation ?? 'troupe.dev/restartedAt' };
    const recorded = workload.metadata.annotations?.[this.record] ?? this.baselines.get(title);
    if (recorded === undefined && options.baseline) {
      this.baselines.set(title, cause);
      await reads.confirmIfLagging();
      await this.write(request, {});
    } else if (recorded === cause) this.requests.delete(title);
    else if (!options.unless?.(reads.handOut(workload))) this.requests.set(title, request);
  }

  /** Returns why the actor must wait, if it must. One workload's failure does not stop the others. */
  async carryOut(signal: AbortSignal): Promise<Verdict | undefined> {
    const { services, reads } = this.run;
    const started = performance.now();
    const paused: string[] = [];
    await reads.confirmIfLagging();
    for (const [title, request] of this.requests) {
      if (performance.now() - started > YIELD_AFTER_MS && reads.outdated()) throw new Stale('a change came in between');
      if (request.workload.spec?.paused) paused.push(title);
      else {
        if (!services.plan) await services.restartTurn(signal);
        await this.roll(title, request);
      }
    }
    if (!paused.length) return undefined;
    const message = `${paused.join(', ')} must be restarted, but is paused; run "kubectl rollout resume"`;
    this.run.events.add('Warning', 'WorkloadPaused', message);
    return waiting('WorkloadPaused', message);
  }

  private async roll(title: string, request: Request): Promise<void> {
    const { events, log, services } = this.run;
    const template = { metadata: { annotations: { [request.annotation]: new Date().toISOString() } } };
    // In one patch with the cause, so that a crash can neither lose the restart nor repeat it.
    if (!(await this.write(request, { spec: { template } })) || services.plan) return;
    log.info(`restarted ${title}`);
    if (request.workload.spec?.updateStrategy?.type === 'OnDelete') {
      events.add(
        'Warning',
        'RestartOnDelete',
        `${title} updates OnDelete, so its Pods stay until someone deletes them`,
      );
    }
  }

  /** Records the cause, along with `patch`. A failure is left for the end of the run, so that it stops nothing else. */
  private async write({ kind, workload, cause }: Request, patch: object): Promise<boolean> {
    for (let attempt = 0; ; attempt++) {
      try {
        const current = await this.read(kind, workload.metadata);
        if (!current || current.metadata.annotations?.[this.record] === cause) return false;
        await this.run.writes.merge(kind, current, { ...patch, metadata: { annotations: { [this.record]: cause } } });
        return true;
      } catch (error) {
        // A workload's status changes often.
        if (error instanceof Stale && attempt < 4) continue;
        this.run.children.errors.push(error);
        return false;
      }
    }
  }

  /** Follows controller references up to something that can be rolled. */
  private async workloadOf(target: KubeObject): Promise<[Kind, Workload] | undefined> {
    const { namespace } = target.metadata;
    let link = {
      apiVersion: target.apiVersion,
      kind: target.kind,
      name: target.metadata.name,
      uid: target.metadata.uid,
    };
    for (let object: KubeObject | undefined = target, hops = 0; hops < 3; hops++) {
      const kind = [...workloadKinds, ReplicaSet].find((it) => kindId(it) === kindId(link));
      if (!kind && hops) break;
      if (kind) object = await this.read(kind, { ...link, namespace });
      if (!object || object.metadata.deletionTimestamp) return undefined;
      if (kind && kind !== ReplicaSet) return [kind, object];
      const owner = object.metadata.ownerReferences?.find(({ controller }) => controller);
      if (!owner) break;
      link = owner;
    }
    const message = `${titleOf(link, { ...link, namespace })} needs a restart, but only a Deployment, StatefulSet or DaemonSet can be rolled`;
    this.run.events.add('Warning', 'RestartUnsupported', message);
    return undefined;
  }

  private async read(
    kind: Kind,
    ref: { name: string; namespace?: string; uid: string },
  ): Promise<Workload | undefined> {
    const { reads } = this.run;
    const { informer, key } = reads.locate(kind, ref);
    const object = (await reads.entry(informer, key, 'child'))?.object;
    return object?.metadata.uid === ref.uid ? object : undefined;
  }
}
