/** Runs a controller once with no cluster: the real run, reader and writer, over an API server in memory. */
import { MemberAccess } from '../../actors/clusters/access.js';
import { Hooks } from '../../actors/controller/hooks.js';
import { type Blueprint, blueprintOf, externalsOf } from '../../actors/definition/blueprint.js';
import { DeclaredKinds } from '../../actors/definition/declared-kinds.js';
import { newOrigin } from '../../actors/definition/origin.js';
import { ownerOf } from '../../actors/definition/ownership.js';
import type { Externals } from '../../actors/external/externals.js';
import { Follower } from '../../actors/external/follower.js';
import { recordKeyOf } from '../../actors/external/record.js';
import { rivalOf } from '../../actors/external/rivals.js';
import type { Post, RunInput, RunResult } from '../../actors/ports.js';
import { CacheReader } from '../../actors/read/reader.js';
import { statusOf } from '../../actors/report/status.js';
import { ANCHOR_ANNOTATION } from '../../actors/run/children/orphaning.js';
import { clustersKeyOf } from '../../actors/run/clusters/record.js';
import { run } from '../../actors/run/run.js';
import { Lifetime } from '../../actors/time/lifetime.js';
import { EventKind, Reporting } from '../../actors/write/reports.js';
import { ClusterWriter } from '../../actors/write/writer.js';
import { CLUSTER_LABEL } from '../../api/clusters.js';
import type { Controller } from '../../api/controller.js';
import { UsageError } from '../../api/errors.js';
import { ownerIdOf } from '../../api/identity.js';
import { issuesOf } from '../../api/issues.js';
import type { KubeObject } from '../../api/types.js';
import { BEGUN_ANNOTATION } from '../../chart/begun.js';
import { storedOf } from '../../chart/stored.js';
import { kindId } from '../../kube/cache/cache.js';
import { keyOf } from '../../kube/objects/paths.js';
import { dryRunTenure } from '../../leader/shards/tenure.js';
import type { Verdict } from '../../machines/pace.js';
import { wakes } from '../../machines/wake.js';
import { ClusterAccess } from '../../runtime/cluster.js';
import { createSink, Log } from '../../telemetry/log.js';
import { Metrics } from '../../telemetry/metrics.js';
import { alwaysRedact } from '../../telemetry/redact.js';
import { Replay } from '../capture/replay.js';
import type { Document } from '../cluster/objects.js';
import type { Accepted } from '../memory/cluster.js';
import { getterOf } from '../memory/storage.js';
import { HOME } from '../simulation/names.js';
import { arrange, type Arranged } from './arrange.js';
import { RunMembers } from './members.js';
import { deletedIn, eventOf, type RunOptions, type RunReport, type SentMessage, writeOf } from './report.js';
import { servicesFor } from './services.js';

const VERDICTS: Record<Verdict['type'], RunReport<unknown>['verdict']> = {
  synced: 'ready',
  waits: 'waiting',
  stalled: 'stalled',
  stale: 'failed',
  failed: 'failed',
  finalized: 'finalized',
};

const ignore = (): void => undefined;

function inboxOf({ name, spec }: Blueprint, letters: RunOptions['inbox'] = []): RunInput['inbox'] {
  return letters.map(({ type, input }) => {
    const parsed = spec.messages?.[type]?.input.safeParse(input);
    if (!parsed) throw new UsageError(`${name} takes no message ${JSON.stringify(type)}`);
    if (parsed.error) throw new UsageError(`not a valid ${type} message: ${issuesOf(parsed.error)}`);
    return { type, input: parsed.data, hops: 0 };
  });
}

function postTo(messages: SentMessage[], answer: RunOptions['answer']): Post {
  return async (_, { type, controller, namespace, name, message, input }) => {
    const sent = { controller, name, ...(namespace && { namespace }), type: message!, input };
    messages.push(sent);
    if (type !== 'ask') return undefined;
    if (!answer) throw new UsageError(`give runOnce an \`answer\`, for the question ${message}`);
    return answer(sent);
  };
}

async function runIn(
  { cluster: { client }, object: { metadata } }: Arranged,
  input: Pick<RunInput, 'blueprint' | 'setup' | 'inbox' | 'ownerId' | 'stalled'>,
  {
    post,
    externals,
    fleet,
    log,
    replay,
  }: { post: Post; externals: Externals; fleet: RunMembers; log: Log; replay?: Replay },
): Promise<RunResult> {
  const { blueprint, ownerId } = input;
  const key = keyOf(metadata);
  const cluster = new ClusterAccess(client, { watchNamespaces: [], leaseDuration: 0 }, log);
  const { cache } = cluster;
  const kinds = new DeclaredKinds(blueprint, cache);
  const registry = fleet.registry(cache, log);
  const tenure = dryRunTenure('test');
  const follower = new Follower(ignore);
  // A run's own timeout keeps no process alive.
  const alive = setInterval(ignore, blueprint.timeout);
  try {
    await cluster.warmUp();
    registry?.listen();
    const origin = newOrigin(blueprint.name, key, metadata.uid, log);
    const lifetime = new Lifetime();
    const reader = new CacheReader(kinds, { key, ownerId }, { touched: ignore });
    const writer = new ClusterWriter({
      cache,
      gate: blueprint.sharded ? cluster.gateFor(tenure) : undefined,
      identity: blueprint.identity,
      lifetime,
      origin,
      reader,
      reads: reader,
      heard: () => undefined,
      restartTurn: async () => undefined,
      reporting: new Reporting(blueprint.name, blueprint.for, client, () => 'test'),
    });
    const observer = {
      machineEntered: ignore,
      restarting: ignore,
      waitsOutside: ignore,
      wroteOutside: ignore,
      usedLate: ignore,
    };
    const goesOutside = externalsOf(blueprint).length || metadata.annotations?.[recordKeyOf(blueprint.identity)];
    const rival = (claim: string): string | undefined =>
      rivalOf({ blueprint, kinds, sealKey: externals.sealKey }, key, claim);
    const outside = goesOutside ? { externals, follower, rivalOf: rival, dryRun: undefined } : undefined;
    const controller = blueprint.name;
    const members =
      registry &&
      new MemberAccess({ registry, controller, ownerId, tenure, reader, writer, lifetime, freeSlot: ignore });
    const wake = metadata.deletionTimestamp ? wakes.deleted : wakes.changed;
    const first = {
      wake,
      attempt: 0,
      epoch: 1,
      memory: {},
      peers: [],
      namespace: metadata.namespace ?? HOME,
    };
    const result = await run(
      { ...input, ...first, object: kinds.objectAt(key) },
      { reader, writer, observer, origin, lifetime, post, outside, members },
    );
    replay?.checkReads(reader.topics);
    return result;
  } finally {
    clearInterval(alive);
    follower.dispose();
    registry?.stop();
    cache.stop();
  }
}

function outcomeOf<T>(
  { cluster: { storage, accepted }, object: first }: Arranged,
  isChild: (object: KubeObject) => boolean,
  ownAnnotations: readonly string[],
): Omit<
  RunReport<T>,
  'verdict' | 'reason' | 'message' | 'messages' | 'requeueAfter' | 'things' | 'calls' | 'clusters'
> {
  const isOwn = (object: Partial<KubeObject> | undefined): boolean => object?.metadata?.uid === first.metadata.uid;
  const isEvent = ({ kind }: Accepted): boolean => kind === EventKind;
  const isAnchor = ({ reply }: Pick<Accepted, 'reply'>): boolean =>
    reply.metadata?.annotations?.[ANCHOR_ANNOTATION] !== undefined;
  // Like the status, these annotations are Troupe's own state, and no write of the controller's.
  const isOwnStatus = ({ request: { subresource, body }, reply }: Accepted): boolean =>
    isOwn(reply) &&
    (subresource === 'status' || ownAnnotations.includes(Object.keys(body?.metadata?.annotations ?? {}).join()));
  const object = storage.history.findLast(({ after }) => isOwn(after))!.after as T & KubeObject;
  return {
    writes: accepted.filter((it) => !isEvent(it) && !isOwnStatus(it) && !isAnchor(it)).map(writeOf),
    pruned: deletedIn(storage).filter(isChild),
    status: statusOf(object),
    state: storedOf(object)?.state,
    events: accepted.filter(isEvent).map(eventOf),
    object,
    objects: storage
      .everything()
      .filter((it) => !isOwn(it) && kindId(it) !== kindId(EventKind) && !isAnchor({ reply: it }))
      .filter((it) => !it.metadata.labels?.[CLUSTER_LABEL]),
    get: getterOf(storage, first.metadata.namespace),
  };
}

/**
 * Runs a controller or its chart once for `object`, in a few milliseconds, and reports what it did. It is the real run,
 * over an API server in memory. What the controller throws becomes the report's `verdict`, and is not thrown.
 *
 * What the run writes gets the commoner defaults, loses the fields that its schema lacks, and is refused if it is
 * invalid. The objects that you give are stored as you wrote them. There are no webhooks, quotas, RBAC or garbage
 * collector, so test those with `startCluster`.
 *
 * `object` may be the path of a file from `troupe capture`. This then throws if the run needs something that the file
 * lacks, and says what to give.
 *
 * @example
 * ```ts
 * const first = await runOnce(controller, site);
 * assert.equal(first.verdict, 'ready', first.message);
 *
 * const next = await runOnce(controller, first.object, { objects: first.objects });
 * assert.deepEqual(next.writes, []);
 * ```
 * @category Without a cluster
 */
export async function runOnce<T extends Document = KubeObject>(
  controller: Controller,
  object: T | string | URL,
  given: RunOptions = {},
): Promise<RunReport<T>> {
  const blueprint = blueprintOf(controller, given.options);
  const { name, spec, options } = blueprint;
  const replay = typeof object === 'string' || object instanceof URL ? new Replay(blueprint, object, given) : undefined;
  const arranged = replay?.arranged ?? arrange(blueprint, object as T, given);
  const fleet = new RunMembers(blueprint, arranged, given);
  const inbox = inboxOf(blueprint, given.inbox);
  const log = new Log(createSink('warn'), () => ({ controller: name }));
  const ownerId = ownerIdOf(blueprint.identity, blueprint.for, arranged.object.metadata);
  const messages: SentMessage[] = [];
  const { externals, outcome } = servicesFor(blueprint, given, log);
  const report = (said: Pick<RunReport<T>, 'verdict' | 'reason' | 'message'>, soonest = Infinity): RunReport<T> => ({
    ...said,
    ...outcomeOf<T>(arranged, (it) => ownerOf(blueprint, it) === ownerId, [
      BEGUN_ANNOTATION,
      recordKeyOf(blueprint.identity),
      clustersKeyOf(blueprint.identity),
    ]),
    clusters: fleet.outcome(ownerId),
    ...outcome(),
    messages,
    requeueAfter: soonest < Infinity ? soonest : undefined,
  });
  const hooks = new Hooks(blueprint, log);
  if (!hooks.wouldWant(arranged.object)) return report({ verdict: 'ignored', reason: '', message: '' });
  const stopping = new AbortController();
  const context = {
    options,
    namespace: HOME,
    log,
    signal: stopping.signal,
    metrics: new Metrics().own,
    sensitive: alwaysRedact,
  };
  const isGiven = 'setup' in given;
  const setup = isGiven ? given.setup : await spec.setup?.(context);
  try {
    const input = { blueprint, setup, inbox, ownerId, stalled: hooks.filterFailure(arranged.object) };
    const ports = { post: postTo(messages, given.answer), externals, fleet, log, replay };
    const { verdict, requeueIn, dueIn = Infinity } = await runIn(arranged, input, ports);
    const { type, reason, message } = verdict;
    return report({ verdict: VERDICTS[type], reason, message }, Math.min(requeueIn, dueIn));
  } finally {
    stopping.abort();
    if (!isGiven) await spec.teardown?.(setup);
  }
}
