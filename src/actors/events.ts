import { hash } from 'node:crypto';
import { hasCode, messageOf } from '../api/errors.js';
import { defineKind } from '../api/kind.js';
import type { KubeObject } from '../api/types.js';
import { MERGE_PATCH } from '../kube/client.js';
import { collectionPath, objectPath } from '../kube/paths.js';
import { microTime } from '../kube/time.js';
import type { Run } from './run.js';
import type { Writes } from './writes.js';

const EventKind = defineKind<KubeObject & { series?: { count: number } }>({
  apiVersion: 'events.k8s.io/v1',
  kind: 'Event',
  plural: 'events',
  namespaced: true,
});

const MAX_NOTE_BYTES = 1024;
const MAX_PER_RUN = 20;
const NONE: readonly string[] = [];

interface Notice {
  type: string;
  reason: string;
  note: string;
}

export function clip(text: string, bytes: number): string {
  if (Buffer.byteLength(text) <= bytes) return text;
  return `${text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes - 3)).read)}...`;
}

/** One run's Events. An Event's name is a hash of its object and content, so that no replica sends it twice. */
export class Events {
  private readonly notices: Notice[] = [];

  constructor(private readonly run: Run) {}

  add(type: string, reason: string, note: string): void {
    this.notices.push({ type, reason, note });
  }

  /** With `alreadySent`, it only remembers them: the last owner sent them, though they may have expired since. */
  async send(writes: Writes, alreadySent: boolean): Promise<void> {
    const { actor, redactor, object, log } = this.run;
    const earlier = actor.events;
    const names: string[] = [];
    // In a fixed order, so that every run picks the same ones.
    for (const notice of this.notices.sort((a, b) => a.note.localeCompare(b.note)).slice(0, MAX_PER_RUN)) {
      notice.note = clip(redactor.text(notice.note), MAX_NOTE_BYTES);
      const name = `troupe.${hash('sha256', JSON.stringify([actor.ownerId, object.metadata.uid, notice])).slice(0, 32)}`;
      if (names.includes(name)) continue;
      try {
        if (!alreadySent && !earlier?.includes(name)) await this.write(writes, name, notice, earlier !== undefined);
        names.push(name);
      } catch (error) {
        // An Event is a courtesy, and cannot even be made in a namespace that is being deleted.
        log.debug(`could not send the Event ${notice.reason}: ${messageOf(error)}`);
      }
    }
    actor.events = names.length ? names : NONE;
  }

  private async write(writes: Writes, name: string, notice: Notice, recurs: boolean): Promise<void> {
    const { services, supervisor, object } = this.run;
    const { apiVersion, kind, metadata } = object;
    const ref = { name, namespace: metadata.namespace ?? 'default' };
    const existing = await services.cache.client.get(EventKind, ref);
    if (existing) {
      const series = { count: (existing.series?.count ?? 1) + 1, lastObservedTime: microTime() };
      const path = objectPath(EventKind, ref);
      if (recurs) await writes.request({ method: 'PATCH', path, contentType: MERGE_PATCH, body: { series } });
      return;
    }
    const body = {
      ...notice,
      metadata: ref,
      regarding: { apiVersion, kind, name: metadata.name, namespace: metadata.namespace, uid: metadata.uid },
      action: 'Sync',
      eventTime: microTime(),
      reportingController: `troupe.dev/${supervisor.blueprint.name}`,
      reportingInstance: services.replicaId(),
    };
    await writes
      .request({ method: 'POST', path: collectionPath(EventKind, ref.namespace), body })
      .catch((error: unknown) => {
        if (!hasCode(error, 409)) throw error;
      });
  }
}
