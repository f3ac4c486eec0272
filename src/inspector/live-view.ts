import { EventEmitter } from 'node:events';
import { followStatus } from '../bus/follow.js';
import type { Observer } from '../bus/observer.js';
import type { ShardMessage, SnapshotPage, StatusMessage } from '../bus/protocol.js';
import { actorKey } from './summary.js';
import type { Overview, ReplicaView } from './updates.js';

const POLL_MS = 1000;
/** Counted in polls, so that a pause of this process or of NATS is not blamed on the replicas. */
const SILENT_AFTER = 2;
const FORGET_AFTER = 60;
const KEPT_MOVES = 200;

/** What a group looks like now, kept up to date from NATS. */
export class LiveView extends EventEmitter<{ actor: [key: string] }> {
  readonly actors = new Map<string, StatusMessage>();
  private readonly replicas = new Map<string, { info: Omit<ReplicaView, 'silent'>; missed: number }>();
  private readonly shards = new Map<number, { replica: string; epoch: number }>();
  private readonly moves: ShardMessage[] = [];
  private readonly stops: (() => void)[];
  private shardCount = 0;
  private loaded = false;
  private refusal = '';

  constructor(private readonly observer: Observer) {
    super();
    this.setMaxListeners(0);
    const following = followStatus(observer, undefined, (status) => this.note(status));
    void following.ready.then(() => (this.loaded = true));
    const timer = setInterval(() => this.poll(), POLL_MS);
    const refused = (reason: string): unknown => (this.refusal = reason);
    observer.bus.on('refused', refused);
    this.stops = [
      following.stop,
      observer.onShards((move) => this.moved(move)),
      () => clearInterval(timer),
      () => observer.bus.off('refused', refused),
    ];
    this.poll();
  }

  overview(): Overview {
    const replicas = [...this.replicas.values()].map(({ info, missed }) => ({
      ...info,
      silent: missed > SILENT_AFTER,
    }));
    return {
      group: this.observer.group,
      nats: this.observer.bus.connected,
      loaded: this.loaded,
      refusal: this.refusal,
      replicas,
      shards: Array.from(
        { length: this.shardCount },
        (_, shard) => this.shards.get(shard) ?? { replica: '', epoch: 0 },
      ),
      moves: this.moves,
    };
  }

  stop(): void {
    for (const stop of this.stops) stop();
  }

  private note(status: StatusMessage): void {
    const key = actorKey(status);
    // An every-replica actor is released only when its replica stops, and no other takes its place.
    if (status.state === 'gone' || (status.state === 'released' && status.shard === null)) this.actors.delete(key);
    else this.actors.set(key, status);
    this.emit('actor', key);
  }

  private poll(): void {
    if (!this.observer.bus.connected) return;
    for (const [name, replica] of this.replicas) {
      if (++replica.missed > FORGET_AFTER) this.forget(name);
    }
    void this.observer.snapshot({ actors: false }, (page) => this.heard(page));
  }

  private forget(replica: string): void {
    this.replicas.delete(replica);
    for (const status of this.actors.values()) {
      if (status.shard === null && status.replica === replica) this.note({ ...status, state: 'gone' });
    }
  }

  private heard({ replica, version, phase, fence, controllers, shards, shardCount }: SnapshotPage): void {
    this.replicas.set(replica, { info: { replica, version, phase, fence, controllers }, missed: 0 });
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
    const answers = (this.replicas.get(known?.replica ?? '')?.missed ?? Infinity) <= SILENT_AFTER;
    if (!known || !answers || epoch >= known.epoch) this.shards.set(shard, { replica, epoch });
  }
}
