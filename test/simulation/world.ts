import { stampingGateOf } from '../../src/leader/fence/gate.js';
import type { ShardRecord } from '../../src/leader/ports.js';
import type { Tenure } from '../../src/leader/shards/tenure.js';
import { Dice } from '../../src/testing/simulation/dice.js';
import { Timeline } from './clock.js';
import { SimulatedReplica } from './replica.js';
import { type FenceObjects, SimulatedServer } from './server.js';

export interface Schedule {
  seed: number;
  replicas?: number;
  shards?: number;
  faults?: number;
  /** How far a clock may run fast or slow. Default: a tenth. */
  drift?: number;
  /** Breaks the protocol in each replica, to show that the checks notice. */
  flaw?(replica: SimulatedReplica): void;
}

const DURATION = 10_000;

/** What a write of this tenure would carry now, read from its real gate. `undefined` if the gate would stop it. */
function stampOf(tenure: Tenure, { dead, fence }: SimulatedReplica) {
  const { check, headers } = stampingGateOf(tenure, 'user', fence);
  if (dead) return undefined;
  try {
    check();
  } catch {
    return undefined;
  }
  const extra = (name: string): string | undefined => headers[`impersonate-extra-troupe.dev%2f${name}`];
  return {
    stamped: 'impersonate-user' in headers,
    shard: Number(extra('shard')),
    epoch: Number(extra('epoch')),
    tenure: extra('tenure'),
  };
}

/** A group's Leases and fence in memory, and the judge of who may write. */
export class World {
  readonly time = new Timeline();
  readonly dice: Dice;
  readonly shardCount: number;
  readonly flaw: Schedule['flaw'];
  /** Members by id, and shards by number. */
  readonly leases = new Map();
  readonly drift: number;
  readonly server: SimulatedServer;
  readonly running: Map<Tenure, SimulatedReplica>[];
  readonly violations: string[] = [];
  replicas: SimulatedReplica[] = [];
  revision = 0;
  shardWrites = 0;
  /** Shards that were opened while an earlier owner was still within its deadline. */
  fencedTakeovers = 0;
  /** The highest epoch that the tenure list has had for each shard. Only a deleted Lease excuses a lower one. */
  private readonly listed = new Map<string, number>();
  private readonly deleted = new Set<string>();
  /** Replicas differ in their Lease duration and use of the fence, as during a change of flags. */
  private readonly mixed: boolean;

  constructor({ seed, shards, flaw, drift = 0.1 }: Schedule) {
    this.dice = new Dice(seed);
    this.flaw = flaw;
    this.shardCount = shards ?? this.dice.between(1, 6);
    this.mixed = !shards && this.dice.chance(0.4);
    this.drift = drift;
    const hasList = !this.mixed || this.dice.chance(0.7);
    this.server = new SimulatedServer(this.time, this.dice, hasList, (objects) => this.fenceWritten(objects));
    this.running = Array.from({ length: this.shardCount }, () => new Map());
  }

  start(): SimulatedReplica {
    const { dice, mixed } = this;
    const duration = mixed ? dice.pick([DURATION / 2, DURATION, DURATION * 2]) : DURATION;
    const replica = new SimulatedReplica(this, duration, !mixed || dice.pick([false, true, true]));
    this.replicas.push(replica);
    return replica;
  }

  kill(replica: SimulatedReplica): void {
    replica.dead = true;
    this.replicas = this.replicas.filter((it) => it !== replica);
  }

  write(key: string | number, record: object | undefined): true {
    const lease = { revision: ++this.revision, record };
    this.leases.set(key, lease);
    for (const replica of this.replicas) replica.notify(key, lease);
    return true;
  }

  swap(shard: number, record: ShardRecord): boolean {
    if (this.leases.get(shard)?.record?.version.resourceVersion !== record.version?.resourceVersion) return false;
    this.shardWrites++;
    return this.write(shard, { ...record, version: { uid: '', resourceVersion: String(this.revision) } });
  }

  leasedEpochs(): Map<number, number> {
    const shards = [...this.leases].filter(([key, { record }]) => typeof key === 'number' && record);
    return new Map(shards.map(([shard, { record }]) => [shard, record.epoch]));
  }

  private fenceWritten(objects: FenceObjects): void {
    for (const [shard, text] of objects.list?.entries.map((entry) => entry.split('.')) ?? []) {
      const epoch = Number(text);
      const highest = this.listed.get(shard) ?? 0;
      if (epoch < highest && !this.deleted.has(shard)) {
        this.violations.push(`epoch ${epoch} of shard ${shard} is listed again at ${this.time.now}, after ${highest}`);
      }
      this.listed.set(shard, Math.max(epoch, highest));
    }
    for (const replica of this.replicas) replica.deliver(() => replica.fenceApi?.show(objects));
  }

  /** A second owner can only arise when a tenure opens, since none becomes valid again and no epoch comes back. */
  opened(tenure: Tenure, replica: SimulatedReplica): void {
    const own = { tenure, stamp: stampOf(tenure, replica)! };
    if (tenure.openTo === 'none' || !own.stamp) return;
    const { shard, epoch, terms } = tenure;
    if (replica.fenced && !own.stamp.stamped) {
      this.violations.push(`${terms.member} took the stamps off epoch ${epoch} of shard ${shard}`);
    }
    for (const [other, holder] of this.running[shard]) {
      const rival = { tenure: other, stamp: stampOf(other, holder)! };
      if (other === tenure || !rival.stamp) continue;
      const [older, newer] = other.epoch < epoch ? [rival, own] : [own, rival];
      const belowFloor = older.stamp.stamped && older.stamp.epoch < this.server.enforced.floors[shard];
      // Where both are listed, the older must stay out when a restart opens the policy.
      const listed = newer.stamp.tenure && older.stamp.tenure && this.server.lists(older.stamp.tenure);
      const bothOutside = older.tenure.openTo === 'all' && newer.tenure.openTo === 'all';
      if (belowFloor && !listed && !bothOutside) this.fencedTakeovers++;
      else this.violations.push(`two owners of shard ${shard} at ${this.time.now}: epochs ${other.epoch}, ${epoch}`);
    }
    this.running[shard].set(tenure, replica);
  }

  /** Whether the server takes this tenure's writes, and they carry all that they can. */
  private works(tenure: Tenure, replica: SimulatedReplica): boolean {
    const stamp = stampOf(tenure, replica)!;
    const listable = replica.fenced && Boolean(this.server.stored.list);
    const admitted = !stamp.stamped || this.server.answer(stamp) === 'admitted';
    return tenure.openTo === 'all' && admitted && Boolean(stamp.tenure) === listable;
  }

  /** Whether every shard runs on one living replica, and no replica has two more than another. */
  get balanced(): boolean {
    const owners = this.running.map((tenures) => [...tenures].filter(([it, { dead }]) => !dead && it.valid));
    if (!owners.every((it) => it.length === 1 && this.works(...it[0]))) return false;
    const counts = this.replicas.map((replica) => owners.filter(([[, owner]]) => owner === replica).length);
    return Math.max(...counts) - Math.min(...counts) <= 1 && this.replicas.every((it) => it.member.phase === 'active');
  }

  /** As a failed ping would. The suspect may be in perfect health. */
  suspect({ member }: SimulatedReplica): void {
    const others = this.replicas.filter((it) => it.member !== member && !it.has('paused'));
    if (others.length) void this.dice.pick(others).member.suspect(member.id, 'suspected');
  }

  private disturbServer(): void {
    const { dice, server, replicas } = this;
    const fault = dice.pick(['restart', 'list emptied', 'list emptied', 'shard deleted']);
    const shard = dice.between(0, this.shardCount - 1);
    if (fault === 'restart') {
      server.restart();
      for (const replica of replicas) replica.deliver(() => replica.fenceApi?.listener?.doubted());
    } else if (fault === 'list emptied') {
      // Where there was none, this installs it.
      server.setList([]);
    } else if (!this.mixed && !replicas.some((it) => it.has('stalled'))) {
      // A holder with a stalled watch learns of this from a list, which is KubeLeases' work and has a test of its own.
      this.deleted.add(String(shard));
      this.write(shard, undefined);
    }
  }

  disturb(): void {
    const { dice, time } = this;
    if (!this.replicas.length) return void this.start();
    if (dice.chance(0.3)) this.disturbServer();
    const victim = dice.pick(this.replicas);
    const faults = ['join', 'join', 'crash', 'leave', 'suspect', 'deleted', 'outage', ...Object.keys(victim.until)];
    const fault = dice.pick(faults);
    const end = time.now + dice.between(100, DURATION * 2);
    if (fault === 'join') this.start();
    else if (fault === 'crash') this.kill(victim);
    else if (fault === 'deleted') this.write(victim.member.id, undefined);
    else if (fault === 'outage') for (const { until } of this.replicas) until.cutOff = Math.max(until.cutOff, end);
    else if (fault === 'leave') victim.clock.setTimeout(() => victim.member.stop().then(() => this.kill(victim)), 0);
    else if (fault !== 'suspect') victim.until[fault] = Math.max(victim.until[fault], end);
    if (fault !== 'join' && dice.chance(0.7)) this.suspect(victim);
  }
}

/** Plays one schedule of faults, lets the group settle, and gives the world with whatever went wrong in it. */
export async function simulate(schedule: Schedule): Promise<World> {
  const world = new World(schedule);
  const { dice, time, violations } = world;
  for (let left = schedule.replicas ?? dice.between(2, 4); left; left--) world.start();
  await time.advance(dice.pick([100, 2000, 2000]));
  for (let left = schedule.faults ?? dice.between(2, 8); left; left--) {
    world.disturb();
    await time.advance(dice.between(0, dice.pick([50, 1000, DURATION / 2])));
  }
  // The longest fault, and the longest time that a request can be held up after it.
  const ends = world.replicas.flatMap(({ until, duration }) =>
    Object.values(until).map((end) => end && end + duration),
  );
  await time.advance(Math.max(0, ...ends.map((end) => end - time.now)));

  for (const giveUpAt = time.now + DURATION * 30; time.now < giveUpAt;) {
    if (!world.replicas.length) world.start();
    const before = world.balanced && world.shardWrites;
    await time.advance(DURATION / 2);
    if (before === world.shardWrites && world.balanced) return world;
  }
  violations.push('the shards never came to rest in balance');
  return world;
}
