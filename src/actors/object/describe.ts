/** What an actor says of itself over NATS. */
import type { ActorAddress, Description, ReadRef, StatusMessage, ThingDescription } from '../../bus/protocol.js';
import { describeChart } from '../../chart/describe.js';
import { chartStateOf, enteredAt, revisionOf } from '../../chart/stored.js';
import { refOf } from '../../kube/objects/paths.js';
import { formatSelector } from '../../kube/objects/selector.js';
import { adviceFor } from '../../reasons/catalogue.js';
import { isRegistration } from '../clusters/registry.js';
import type { Follower } from '../external/follower.js';
import { titleOfEntry } from '../external/record.js';
import type { CachedChild } from '../ports.js';
import { conditionOf } from '../report/status.js';
import type { Topic } from '../read/tracking.js';
import type { ObjectActor } from './actor.js';

const MAX_LISTED = 200;

/** Under load, many transitions share a millisecond. */
let formatted = { time: 0, text: '' };

function iso(time: number): string {
  if (time !== formatted.time) formatted = { time, text: new Date(time).toISOString() };
  return formatted.text;
}

export function addressOf({ host, ref }: ObjectActor): ActorAddress {
  return { controller: host.blueprint.name, namespace: ref.namespace ?? '', name: ref.name };
}

/** In `backoff`: when the next attempt is due. */
export function retryTime({ state, context, history }: ObjectActor): number | undefined {
  return state === 'backoff' ? history.at(-1)!.time + context.alarm!.delay : undefined;
}

/** The `Ready` condition knows of the time before this actor began. */
export function notReadySince({ host, key, uid, state, context }: ObjectActor): number | undefined {
  if (state === 'ready' || !host.blueprint.writesStatus) return context.notReadySince;
  const object = host.objectAt(key);
  const ready = object?.metadata.uid === uid ? conditionOf(object, 'Ready') : undefined;
  const stored = ready?.status === 'False' ? Date.parse(ready.lastTransitionTime ?? '') : NaN;
  return Number.isNaN(stored) ? context.notReadySince : Math.min(stored, context.notReadySince ?? Infinity);
}

/** `replica` stands for the holder where there is no tenure. */
export function statusOf(actor: ObjectActor, replica: string): StatusMessage {
  const { host, tenure, history, state, context } = actor;
  const { name, namespace = '' } = actor.ref;
  const retryAt = retryTime(actor);
  const since = notReadySince(actor);
  const { charted } = actor;
  const step = context.step ?? chartStateOf(charted);
  return {
    v: 1,
    controller: host.blueprint.name,
    kind: host.blueprint.for.kind,
    namespace,
    name,
    uid: actor.uid,
    generation: context.generation ?? null,
    state,
    previous: context.step !== undefined ? state : (history.at(-2)?.state ?? null),
    reason: context.reason,
    message: context.message,
    attempt: context.attempt,
    cause: context.wake.cause,
    replica: tenure?.terms.member ?? replica,
    shard: tenure?.shard ?? null,
    epoch: tenure?.epoch ?? 0,
    seq: actor.seq,
    after: actor.previousSeq || undefined,
    time: iso(history.at(-1)!.time),
    notReadySince: since === undefined ? undefined : new Date(since).toISOString(),
    notReadyLonger: (context.cameUnready && since !== undefined && since === context.notReadySince) || undefined,
    retryAt: retryAt ? iso(retryAt) : undefined,
    step,
    stepSince: step && enteredAt(charted, step),
    revision: revisionOf(charted),
  };
}

export function readOf({ source, id, list }: Topic): ReadRef {
  const { cluster, namespace } = source;
  const { kind, apiVersion }: ReadRef = isRegistration(source.kind) ? { kind: 'Cluster' } : source.kind;
  if (!list) return { kind, apiVersion, cluster, ...refOf(id), found: Boolean(source.store.get(id)) };
  const { name, selector } = source.kind.selection;
  return {
    kind,
    apiVersion,
    cluster,
    namespace: list.namespace,
    selector: formatSelector(list.selector),
    indexed: list.indexKey ? true : undefined,
    watch: { namespace, name, selector: formatSelector(selector) || undefined },
  };
}

function thingsOf({ record, notes, polls }: Follower): ThingDescription[] {
  return record.things.map((entry) => {
    const { kind, name, id, phase, adopted, deleting } = entry;
    const { last, failure } = [...polls.keys()].find((it) => it.kind === kind && it.id === id) ?? {};
    const { shown } = notes.get(titleOfEntry(entry)) ?? {};
    const observed = last && {
      time: new Date(Date.now() - (performance.now() - last.askedAt)).toISOString(),
      found: last.value !== undefined,
      state: shown?.state === last.value ? shown?.text : undefined,
    };
    const said = deleting ? 'deleting' : adopted ? 'adopted' : phase === 'creating' ? phase : 'created';
    return { kind, name, id, phase: said, observed, error: failure?.message };
  });
}

/** What is only read may be a secret value, so its state is not shown. */
function thingsReadBy({ polls }: Follower): ReadRef[] {
  return [...polls].flatMap(([{ kind, id, last }, isRead]) =>
    isRead ? { kind, name: id, found: last && last.value !== undefined } : [],
  );
}

export function describe(actor: ObjectActor, replica: string, children: readonly CachedChild[]): Description {
  const { lastError, isCustom } = actor.context;
  const status = statusOf(actor, replica);
  const { chart } = actor.host.blueprint;
  const owned = new Set(children.map(({ object }) => object.metadata.uid));
  const topics = [...new Set([...actor.topics, ...(actor.run?.topics.keys() ?? [])])];
  const { follower } = actor;
  const isChild = ({ source, id }: Topic): boolean => owned.has(source.store.get(id)?.object.metadata.uid ?? '');
  const objects = topics.filter((it) => !isChild(it) && (it.list ?? !isRegistration(it.source.kind)));
  const reads = [...(follower ? thingsReadBy(follower) : []), ...objects.map(readOf)];
  return {
    status,
    advice: adviceFor({ ...status, isCustom: isCustom && status.state === 'waiting' }),
    apiVersion: actor.host.blueprint.for.apiVersion,
    lastError: lastError ? { message: lastError.message, time: iso(lastError.time) } : null,
    reads: reads.slice(0, MAX_LISTED),
    owns: children.slice(0, MAX_LISTED).map(({ kind, cluster, object: { metadata } }) => ({
      kind: kind.kind,
      apiVersion: kind.apiVersion,
      cluster,
      namespace: metadata.namespace,
      name: metadata.name,
    })),
    things: follower?.record.things.length ? thingsOf(follower) : undefined,
    omitted: { reads: Math.max(0, reads.length - MAX_LISTED), owns: Math.max(0, children.length - MAX_LISTED) },
    transitions: actor.history.map((entered) => ({ ...entered, time: iso(entered.time) })),
    chart: chart && describeChart(chart, actor.charted),
  };
}
