/** The cluster in memory that one `runOnce` sees. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type Blueprint, kindsOf } from '../actors/definition/blueprint.js';
import { EventKind } from '../actors/ports/reports.js';
import { UsageError } from '../api/errors.js';
import type { Kind } from '../api/kind.js';
import { PodTemplate } from '../api/kinds.js';
import type { KubeObject } from '../api/types.js';
import { EVENT_PREFIX } from '../chart/events.js';
import { nextId } from '../chart/send.js';
import { storedOf } from '../chart/stored.js';
import { kindId } from '../kube/cache.js';
import type { KubeClient } from '../kube/client.js';
import { formatJson, parseJson } from '../kube/json.js';
import { titleOf } from '../kube/paths.js';
import type { Exchange, Reply } from '../kube/transport.js';
import { memoryClient } from './memory/client.js';
import { merged } from './memory/documents.js';
import { parseRequest } from './memory/request.js';
import { Server } from './memory/server.js';
import { Storage } from './memory/storage.js';
import type { Document } from './objects.js';
import { type Accepted, isWrite, type RunOptions } from './run-report.js';

/** The object with what has happened to it since its last run. */
function overtaken(
  given: KubeObject,
  { finalizer }: Blueprint,
  { deleting, send = [], advance }: RunOptions,
): KubeObject {
  let object = given;
  for (const event of send) {
    object = merged(object, { metadata: { annotations: { [EVENT_PREFIX + nextId(object)]: JSON.stringify(event) } } });
  }
  if (advance !== undefined) {
    const stored = storedOf(object);
    if (!stored) throw new UsageError('`advance` needs the `object` of an earlier run, which has its chart stored');
    const nearer = (deadline: string): string => new Date(Date.parse(deadline) - advance).toISOString();
    const timers = stored.timers?.map((timer) => ({ ...timer, deadline: nearer(timer.deadline) }));
    object = merged(object, { status: { chart: { timers } } });
  }
  if (!deleting) return object;
  const finalizers = [...new Set([...(object.metadata.finalizers ?? []), ...(finalizer ? [finalizer] : [])])];
  return merged(object, { metadata: { finalizers, deletionTimestamp: new Date().toISOString() } });
}

export class Scene {
  readonly storage = new Storage(randomUUID);
  readonly client: KubeClient = memoryClient((exchange) => this.send(exchange));
  readonly accepted: Accepted[] = [];
  /** The run's, as it was first stored. */
  readonly object: KubeObject;
  private readonly kinds: Kind[];
  private readonly server: Server;

  constructor(blueprint: Blueprint, given: Document, options: RunOptions) {
    const { name, for: kind, subresources } = blueprint;
    if (kindId(given) !== kindId(kind)) throw new UsageError(`${name} is for ${kind.kind}, and not for ${given.kind}`);
    this.kinds = [
      ...kindsOf(blueprint),
      ...subresources.map((it) => it.kind),
      ...(options.kinds ?? []),
      EventKind,
      PodTemplate,
    ];
    this.server = new Server(this.storage, this.kinds);
    const { metadata } = this.load(overtaken(given as KubeObject, blueprint, options), 'default');
    this.object = this.storage.patch(kind, metadata, options.edit ?? {})!;
    for (const other of options.objects ?? []) this.load(other, this.object.metadata.namespace ?? 'default');
  }

  private load(given: Document, home: string): KubeObject {
    const { name, namespace = home } = given.metadata;
    if (!name) throw new UsageError(`a ${given.kind} that was given has no name`);
    const namespaced = this.kinds.find((kind) => kindId(kind) === kindId(given))?.namespaced;
    const object = merged(parseJson<KubeObject>(formatJson(given)), { metadata: namespaced ? { namespace } : {} });
    if (this.storage.get(object, object.metadata))
      throw new UsageError(`${titleOf(object, object.metadata)} is given twice`);
    return this.storage.load(object);
  }

  private async send(exchange: Exchange): Promise<Reply> {
    exchange.beforeSend?.();
    const request = parseRequest(exchange);
    // Nobody else writes, and a run sees its own writes in their replies.
    if (request.verb === 'watch') {
      await once(exchange.signal!, 'abort');
      throw exchange.signal!.reason;
    }
    const { code, body } = this.server.answer(request);
    if (code < 300 && isWrite(request))
      this.accepted.push({ kind: this.server.kindOf(request)!, request, reply: body });
    return { status: code, text: formatJson(body) };
  }
}
