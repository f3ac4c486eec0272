/** The cluster in memory that one `runOnce` sees. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type Blueprint, kindsOf } from '../actors/definition/blueprint.js';
import { EventKind } from '../actors/write/reports.js';
import { UsageError } from '../api/errors.js';
import type { Kind } from '../api/kind.js';
import { PodTemplate } from '../api/kinds.js';
import { keyCheck } from '../api/known-keys.js';
import type { KubeObject } from '../api/types.js';
import { BEGUN_ANNOTATION } from '../chart/begun.js';
import { annotationFor } from '../chart/send.js';
import { storedOf } from '../chart/stored.js';
import { kindId } from '../kube/cache/cache.js';
import type { KubeClient } from '../kube/client/client.js';
import { formatJson, parseJson } from '../kube/objects/json.js';
import { titleOf } from '../kube/objects/paths.js';
import type { Exchange, Reply } from '../kube/http/transport.js';
import { memoryClient } from './memory/client.js';
import { merged } from './memory/documents.js';
import { type MemoryRequest, parseRequest } from './memory/request.js';
import { Server } from './memory/server.js';
import { Storage } from './memory/storage.js';
import type { Document } from './objects.js';
import { type Accepted, isWrite, type RunOptions } from './run-report.js';

const checkOptions = keyCheck<RunOptions>({
  objects: true,
  options: true,
  setup: true,
  edit: true,
  deleting: true,
  send: true,
  generation: true,
  advance: true,
  inbox: true,
  answer: true,
  kinds: true,
});

/** The events were sent before the time that `advance` lets pass. */
function sentAll(given: KubeObject, { send = [], generation, advance = 0 }: RunOptions): object {
  const time = Date.now() - advance;
  let object = given;
  for (const { type, ...fields } of send) {
    const { annotations } = annotationFor(object, { type, fields, generation, time });
    object = merged(object, { metadata: { annotations } });
  }
  return { metadata: { annotations: object.metadata.annotations } };
}

/** The object with what has happened to it since its last run. */
function overtaken(given: KubeObject, { finalizer }: Blueprint, { deleting, advance }: RunOptions): KubeObject {
  let object = given;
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

/** Like the status, that annotation is a part of the chart's state, and no write of the controller's. */
function marksAsBegun({ verb, body }: MemoryRequest): boolean {
  const annotations = (body as Partial<KubeObject> | undefined)?.metadata?.annotations ?? {};
  return verb === 'patch' && Object.keys(annotations).join() === BEGUN_ANNOTATION;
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
    checkOptions(options, 'runOnce');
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
    const edited = this.storage.patch(kind, metadata, options.edit ?? {})!;
    this.object = this.storage.patch(kind, metadata, sentAll(edited, options))!;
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
    if (code < 300 && isWrite(request) && !marksAsBegun(request))
      this.accepted.push({ kind: this.server.kindOf(request)!, request, reply: body });
    return { status: code, text: formatJson(body) };
  }
}
