import { hash } from 'node:crypto';
import { messageOf } from '../api/errors.js';
import type { Kind } from '../api/kind.js';
import type { Condition } from '../api/resource.js';
import type { KubeObject } from '../api/types.js';
import { isInvalid, type KubeClient } from '../kube/client.js';
import { mergePatch, same } from './compare.js';
import type { Verdict } from './outcome.js';
import type { Run } from './run.js';
import type { Writes } from './writes.js';

export type Status = Record<string, unknown> & { conditions?: Condition[]; observedGeneration?: number };

function statusOf(object: KubeObject): Status {
  return (object as { status?: Status }).status ?? {};
}

/** `Ready`, `Reconciling` and `Stalled`, as `kubectl wait` and GitOps tools read them. Other conditions stay. */
export function nextStatus(present: Status, fields: Status, verdict: Verdict, generation: number | undefined): Status {
  const ready = verdict.next === 'ready';
  const truths = { Ready: ready, Reconciling: !ready && !verdict.stalled, Stalled: Boolean(verdict.stalled) };
  const reason = verdict.reason.replace(/[^\w,:]/g, '') || 'Unknown';
  const ours = Object.entries(truths).map(([type, truth]) => ({
    type,
    status: truth ? 'True' : 'False',
    reason,
    message: truth || type === 'Ready' ? verdict.message : '',
    observedGeneration: generation,
  }));
  const conditions = new Map((present.conditions ?? []).map((condition) => [condition.type, condition]));
  for (const condition of [...(fields.conditions ?? []), ...ours]) {
    const last = conditions.get(condition.type);
    const since = last?.status === condition.status ? last.lastTransitionTime : undefined;
    const lastTransitionTime = since ?? `${new Date().toISOString().slice(0, 19)}Z`;
    conditions.set(condition.type, { ...condition, lastTransitionTime });
  }
  return { ...present, ...fields, observedGeneration: generation, conditions: [...conditions.values()] };
}

function fingerprint(wanted: Status, stored: Status): string {
  const timeless = (key: string, value: unknown): unknown => (key === 'lastTransitionTime' ? undefined : value);
  return hash('sha256', JSON.stringify([wanted, stored], timeless), 'base64');
}

/** Writes the status of one controller's objects, on a CRD that may prune it or have no place for it. */
export class StatusWriter {
  /** Whether the CRD keeps our conditions, in which case a change to them needs no dry run. */
  private keepsConditions = false;
  private subresource: { exists: Promise<boolean>; until: number } | undefined;

  constructor(
    private readonly kind: Kind,
    private readonly client: KubeClient,
  ) {}

  /** `undefined` if the object already has this status. */
  wanted(run: Run, verdict: Verdict): Status | undefined {
    const present = statusOf(run.latest());
    const wanted = nextStatus(present, run.redactor.value(run.statusFields), verdict, run.object.metadata.generation);
    return same(wanted, present) ? undefined : wanted;
  }

  async write(run: Run, writes: Writes, wanted: Status): Promise<void> {
    const { actor, reads, log } = run;
    const present = statusOf(run.latest());
    if (actor.prunedStatus && actor.prunedStatus === fingerprint(wanted, present)) return;
    // Without the subresource, a status write would raise the generation that it reports.
    if (!(await this.hasSubresource())) return;
    if (present.conditions) await reads.confirmIfLagging();
    const patch = { status: mergePatch(present, wanted) } as object;
    const send = async (trial: boolean): Promise<Status> => {
      const stored = statusOf(
        (await writes.merge(this.kind, run.latest(), patch, { subresource: 'status', trial })).object,
      );
      this.keepsConditions = same(stored.conditions, wanted.conditions);
      return stored;
    };
    let stored = present;
    try {
      const differs = this.keepsConditions && !same(present.conditions, wanted.conditions);
      if (differs || !same(await send(true), present)) stored = await send(false);
    } catch (error) {
      if (!isInvalid(error)) throw error;
      log.warn(`the CRD refuses this status: ${messageOf(error)}`);
    }
    actor.prunedStatus = same(stored, wanted) ? undefined : fingerprint(wanted, stored);
  }

  private hasSubresource(): Promise<boolean> {
    if (this.subresource && performance.now() < this.subresource.until) return this.subresource.exists;
    const { apiVersion, plural } = this.kind;
    const exists = this.client.resources(apiVersion).then((resources) => {
      if (!resources.some(({ name }) => name === plural)) throw new Error(`discovery does not list ${plural} yet`);
      return resources.some(({ name }) => name === `${plural}/status`);
    });
    exists.catch(() => (this.subresource = undefined));
    this.subresource = { exists, until: performance.now() + 60_000 };
    return exists;
  }
}
