import { hasCode } from '../../api/errors.js';
import { defineKind, type Kind } from '../../api/kind.js';
import type { KubeObject } from '../../api/types.js';
import { type KubeClient, MERGE_PATCH, type Request } from '../../kube/client/client.js';
import type { Entry } from '../../kube/cache/entry.js';
import { collectionPath, objectPath } from '../../kube/objects/paths.js';
import { microTime } from '../../kube/objects/time.js';
import type { ReportWriter } from '../ports.js';
import { type Status, statusOf } from '../report/status.js';
import { mergePatch, same } from '../../kube/objects/compare.js';
import { editingStatus, mergingStatus, type Write } from './requests.js';

const DISCOVERY_MS = 60_000;

export const EventKind = defineKind<KubeObject & { series?: { count: number } }>({
  apiVersion: 'events.k8s.io/v1',
  kind: 'Event',
  plural: 'events',
  namespaced: true,
});

/** What one controller's runs share for reporting: who they are, and what they have learnt of their CRD. */
export class Reporting {
  /** Whether the CRD keeps the conditions, in which case a change to them needs no dry run. */
  private keepsConditions = false;
  private subresource: { exists: Promise<boolean>; until: number } | undefined;

  constructor(
    readonly controller: string,
    readonly kind: Kind,
    readonly client: Pick<KubeClient, 'get' | 'resources'>,
    readonly replicaId: () => string,
  ) {}

  needsTrial(conditionsDiffer: boolean): boolean {
    return !(conditionsDiffer && this.keepsConditions);
  }

  learn(wanted: Status, stored: Status): void {
    this.keepsConditions = same(stored.conditions, wanted.conditions);
  }

  hasSubresource(): Promise<boolean> {
    if (this.subresource && performance.now() < this.subresource.until) return this.subresource.exists;
    const { apiVersion, plural } = this.kind;
    const exists = this.client.resources(apiVersion).then((resources) => {
      if (!resources.some(({ name }) => name === plural)) throw new Error(`discovery does not list ${plural} yet`);
      return resources.some(({ name }) => name === `${plural}/status`);
    });
    exists.catch(() => (this.subresource = undefined));
    this.subresource = { exists, until: performance.now() + DISCOVERY_MS };
    return exists;
  }
}

/** The writer's ways to the API server. */
interface Channel {
  write(write: Write): Promise<Entry>;
  trial(write: Write): Promise<Entry>;
  /** Gated and waited for, and nothing more. */
  request(request: Request): Promise<unknown>;
}

export function reportWriter(reporting: Reporting, channel: Channel): ReportWriter {
  return {
    hasStatus: () => reporting.hasSubresource(),

    async status(before, wanted: Status, news) {
      const present = statusOf(before);
      const write = mergingStatus(reporting.kind, before, mergePatch(present, wanted));
      if (!news && reporting.needsTrial(!same(present.conditions, wanted.conditions))) {
        const tried = statusOf((await channel.trial(write)).object);
        reporting.learn(wanted, tried);
        if (same(tried, present)) return undefined;
      }
      const { object } = await channel.write(write);
      reporting.learn(wanted, statusOf(object));
      return object;
    },

    async editStatus(before, operations, wanted: Status) {
      const { object } = await channel.write(editingStatus(reporting.kind, before, operations));
      reporting.learn(wanted, statusOf(object));
      return object;
    },

    async event({ apiVersion, kind, metadata }, name, notice, recurs) {
      const ref = { name, namespace: metadata.namespace ?? 'default' };
      const existing = await reporting.client.get(EventKind, ref);
      if (existing) {
        const body = { series: { count: (existing.series?.count ?? 1) + 1, lastObservedTime: microTime() } };
        if (recurs)
          await channel.request({ method: 'PATCH', path: objectPath(EventKind, ref), contentType: MERGE_PATCH, body });
        return;
      }
      const body = {
        ...notice,
        metadata: ref,
        regarding: { apiVersion, kind, name: metadata.name, namespace: metadata.namespace, uid: metadata.uid },
        action: 'Sync',
        eventTime: microTime(),
        reportingController: `troupe.dev/${reporting.controller}`,
        reportingInstance: reporting.replicaId(),
      };
      await channel
        .request({ method: 'POST', path: collectionPath(EventKind, ref.namespace), body })
        .catch((error: unknown) => {
          if (!hasCode(error, 409)) throw error;
        });
    },
  };
}
