import { EventEmitter } from 'node:events';
import { followStatus } from '../bus/follow.js';
import type { Observer } from '../bus/observer.js';
import type { ShardMessage, SnapshotPage, StatusMessage } from '../bus/protocol.js';
import { isOver } from '../bus/states.js';
import { clustersOf } from './clusters.js';
import { type Link, RollCall } from './roll-call.js';
import { sightingOf } from './sightings.js';
import { actorKey } from './summary.js';
import { Timelines } from './timelines.js';
import type { Outage, Overview, ReplicaView, Sighting } from './updates.js';

const POLL_MS = 1000;
/** A publish that is still refused is tried again within this time. */
const REFUSAL_MS = 10_000;
const KEPT_MOVES = 200;

/** What a group looks like now, kept up to date from NATS. */
export class LiveView extends EventEmitter<{ actor: [key: string] }> {
  readonly actors = new Map<string, Sighting>();
  readonly timelines = new Timelines();
  private readonly rollCall = new RollCall(Date.now());
  private readonly replicas = new Map<
    string,
    Omit<ReplicaView, 'silent'> & Pick<SnapshotPage, 'clusters' | 'firstId'>
  >();
  private readonly shards = new Map<number, { replica: string; epoch: number }>();
  private readonly moves: ShardMessage[] = [];
  private readonly stops: (() => void)[];
  private shardCount = 0;
  private loaded = false;
  private outage: Outage | undefined;
  private liveSince: string | undefined;
  private link: Link = 'answered';
  /** Each with the time until which it holds. */
  private readonly refusals = new Map<string, number>();

  constructor(private readonly observer: Observer) {
    super();
    this.setMaxListeners(0);
    const following = followStatus(observer, undefined, (status) => this.note(this.narrowed(status)));
    void following.ready.then(() => (this.loaded = true));
    const timer = setInterval(() => this.poll(), POLL_MS);
    // A subscription is made once for each connection.
    const refused = (reason: string): unknown =>
      this.refusals.set(reason, reason.includes('for subscription') ? Infinity : performance.now() + REFUSAL_MS);
    const connected = (): void => this.refusals.clear();
    observer.bus.on('refused', refused).on('up', connected);
    this.stops = [
      following.stop,
      observer.onShards((move) => this.moved(move)),
      () => clearInterval(timer),
      () => observer.bus.off('refused', refused).off('up', connected),
    ];
    this.ask();
  }

  overview(): Overview {
    const replicas = [...this.replicas.values()]
      .map(({ clusters, firstId, ...info }) => ({ ...info, silent: this.rollCall.isSilent(info.replica) }))
      .sort((a, b) => a.replica.localeCompare(b.replica));
    return {
      group: this.observer.group,
      nats: this.observer.bus.connected,
      outage: this.outage,
      liveSince: this.liveSince,
      loaded: this.loaded,
      refusal: [...this.refusals.keys()].at(-1) ?? '',
      replicas,
      clusters: clustersOf(this.answering()),
      shards: Array.from(
        { length: this.shardCount },
        (_, shard) => this.shards.get(shard) ?? { replica: '', epoch: 0 },
      ),
      moves: this.moves,
    };
  }

  /** Whether this actor would have been heard of, if it existed. */
  covers({ shard }: StatusMessage): boolean {
    return this.loaded && !this.outage && (shard === null || Boolean(this.shards.get(shard)?.replica));
  }

  stop(): void {
    for (const stop of this.stops) stop();
  }

  private answering(): Pick<SnapshotPage, 'clusters' | 'apiOutage'>[] {
    return [...this.replicas.values()].filter(({ replica }) => !this.rollCall.isSilent(replica));
  }

  /** It is an outage when no replica that answers reaches the API server. */
  private apiOutage(): Outage | undefined {
    const times = this.answering().map(({ apiOutage }) => apiOutage?.since);
    return times.length && times.every(Boolean) ? { culprit: 'api-server', since: times.sort()[0]! } : undefined;
  }

  /** An object that went unheard was still there for as long as its replica was heard. */
  private narrowed(status: StatusMessage): StatusMessage {
    const until = status.goneAfter && this.rollCall.heardUntil(status.replica);
    if (!until || until < Date.parse(status.goneAfter!)) return status;
    return { ...status, goneAfter: new Date(until).toISOString() };
  }

  private note(status: StatusMessage): void {
    const key = actorKey(status);
    // An every-replica actor is released only when its replica stops, and no other takes its place.
    const stopped = status.state === 'released' && status.shard === null;
    if (stopped) this.timelines.forget(key);
    else this.timelines.note(status);
    if (stopped || isOver(status)) this.actors.delete(key);
    else this.actors.set(key, sightingOf(status, this.actors.get(key)));
    this.emit('actor', key);
  }

  private poll(): void {
    const link = this.observer.bus.connected ? this.link : 'disconnected';
    for (const replica of this.rollCall.endRound(link, Date.now())) this.forget(replica);
    const outage = this.rollCall.outage ?? this.apiOutage();
    if (this.outage && !outage) this.liveSince = new Date().toISOString();
    this.outage = outage;
    for (const [reason, until] of this.refusals) if (until < performance.now()) this.refusals.delete(reason);
    this.ask();
  }

  private ask(): void {
    this.link = 'silent';
    if (!this.observer.bus.connected) return;
    void this.observer.snapshot({ actors: false }, (page) => this.heard(page));
    void this.observer.natsAnswers().then((answers) => answers && (this.link = 'answered'));
  }

  private forget(replica: string): void {
    this.replicas.delete(replica);
    for (const status of this.actors.values()) {
      if (status.shard === null && status.replica === replica) this.note({ ...status, state: 'released' });
    }
  }

  private heard(page: SnapshotPage): void {
    const { replica, firstId = replica, shards, shardCount } = page;
    const { version, phase, fence, apiOutage, controllers, clusters } = page;
    // A process that has rejoined under a new id has not left a silent replica behind.
    for (const it of this.replicas.values())
      if (it.firstId === firstId && it.replica !== replica) this.forget(it.replica);
    this.replicas.set(replica, { replica, firstId, version, phase, fence, apiOutage, controllers, clusters });
    this.rollCall.heard(replica);
    this.shardCount = shardCount || this.shardCount;
    for (const held of this.shards.values()) if (held.replica === replica) held.replica = '';
    for (const { shard, epoch } of shards) this.hold(shard, replica, epoch);
  }

  private moved(move: ShardMessage): void {
    this.hold(move.shard, move.event === 'acquired' ? move.replica : '', move.epoch);
    if (move.event === 'acquired' && this.moves.push(move) > KEPT_MOVES) this.moves.shift();
  }

  private hold(shard: number, replica: string, epoch: number): void {
    const known = this.shards.get(shard);
    // Epochs start again when a group is uninstalled, so only a holder that still answers outranks a lower one.
    if (!known || this.rollCall.isSilent(known.replica) || epoch >= known.epoch)
      this.shards.set(shard, { replica, epoch });
  }
}
