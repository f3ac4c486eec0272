/** Fills the cluster in memory that one `runOnce` sees. */
import { type Blueprint, kindsOf } from '../../actors/definition/blueprint.js';
import { EventKind } from '../../actors/write/reports.js';
import { UsageError } from '../../api/errors.js';
import { PodTemplate, Secret } from '../../api/kinds.js';
import { keyCheck } from '../../api/known-keys.js';
import type { KubeObject } from '../../api/types.js';
import { annotationFor } from '../../chart/send.js';
import { storedOf } from '../../chart/stored.js';
import { kindId } from '../../kube/cache/cache.js';
import type { Document } from '../cluster/objects.js';
import { QuietCluster } from '../memory/cluster.js';
import { merged } from '../memory/documents.js';
import type { RunOptions } from './report.js';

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
  things: true,
  service: true,
  clusters: true,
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

export function withTimersNearer(object: KubeObject, milliseconds: number): KubeObject {
  const nearer = (deadline: string): string => new Date(Date.parse(deadline) - milliseconds).toISOString();
  const timers = storedOf(object)?.timers?.map((timer) => ({ ...timer, deadline: nearer(timer.deadline) }));
  return timers ? merged(object, { status: { chart: { timers } } }) : object;
}

/** The object with what has happened to it since its last run. */
function overtaken(given: KubeObject, { finalizer }: Blueprint, { deleting, advance }: RunOptions): KubeObject {
  let object = given;
  if (advance !== undefined) {
    if (!storedOf(object))
      throw new UsageError('`advance` needs the `object` of an earlier run, which has its chart stored');
    object = withTimersNearer(object, advance);
  }
  if (!deleting) return object;
  const finalizers = [...new Set([...(object.metadata.finalizers ?? []), ...(finalizer ? [finalizer] : [])])];
  return merged(object, { metadata: { finalizers, deletionTimestamp: new Date().toISOString() } });
}

export interface Arranged {
  cluster: QuietCluster;
  /** The run's, as it was first stored. */
  object: KubeObject;
}

/** One of `options.objects` takes the place of the `captured` object of its name. */
export function arrange(
  blueprint: Blueprint,
  given: Document,
  options: RunOptions,
  captured?: readonly KubeObject[],
): Arranged {
  checkOptions(options, 'runOnce');
  const { name, for: kind, subresources } = blueprint;
  if (kindId(given) !== kindId(kind)) throw new UsageError(`${name} is for ${kind.kind}, and not for ${given.kind}`);
  const others = [...subresources.map((it) => it.kind), ...(options.kinds ?? []), EventKind, PodTemplate, Secret];
  const cluster = new QuietCluster([...kindsOf(blueprint), ...others]);
  const subject = overtaken(given as KubeObject, blueprint, options);
  if (captured) cluster.restore(subject);
  const { metadata } = captured ? subject : cluster.load(subject);
  const edited = cluster.storage.patch(kind, metadata, options.edit ?? {})!;
  const object = cluster.storage.patch(kind, metadata, sentAll(edited, options))!;
  for (const other of options.objects ?? []) cluster.load(other, metadata.namespace);
  for (const other of captured ?? []) if (!cluster.storage.get(other, other.metadata)) cluster.restore(other);
  return { cluster, object };
}
