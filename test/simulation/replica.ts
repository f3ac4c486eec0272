import { GroupFence } from '../../src/leader/fence/fence.js';
import { GroupMember } from '../../src/leader/members/member.js';
import { type Clock, type Leases, pause, type Workload } from '../../src/leader/ports.js';
import { Roster } from '../../src/leader/members/roster.js';
import type { Tenure } from '../../src/leader/shards/tenure.js';
import { SimulatedFenceApi } from './fence-api.js';
import type { World } from './world.js';

const quiet = { debug() {}, info() {}, warn() {}, error() {} };

/** The real member, shard charts and fence, in a process that can be paused, killed and cut off. */
export class SimulatedReplica {
  readonly member: GroupMember;
  readonly roster: Roster;
  readonly clock: Clock;
  readonly fence: GroupFence;
  readonly fenceApi: SimulatedFenceApi | undefined;
  dead = false;
  /** Until when each fault lasts. */
  readonly until = { paused: 0, cutOff: 0, lossy: 0, slow: 0, stalled: 0, refusedShards: 0 };
  /** The version of each Lease that the roster has. */
  private readonly seen = new Map<string | number, number>();
  private lastEvent = 0;

  constructor(
    private readonly world: World,
    readonly duration: number,
    /** False for a replica with `--no-fence`. */
    readonly fenced: boolean,
  ) {
    const { time, dice } = world;
    // Clocks share neither an origin nor a pace.
    const pace = 1 + world.drift * dice.pick([-1, 0, 1]);
    const offset = dice.between(0, 1e7);
    this.clock = {
      now: () => time.now * pace + offset,
      setTimeout: (run, delay) => this.after(delay > 0 ? Math.max(1, delay / pace) : 0, run),
      clearTimeout: (timer) => void (timer && ((timer as { run: unknown }).run = undefined)),
    };
    this.roster = new Roster(this.clock);
    const request = <T>(serve: () => T): Promise<T> => this.request(serve);
    this.fenceApi = fenced ? new SimulatedFenceApi(world.server, request, () => world.leasedEpochs()) : undefined;
    const common = { clock: this.clock, shardCount: world.shardCount, duration, log: quiet };
    const onChange = (): void => this.member.fenceChanged();
    this.fence = new GroupFence({ ...common, api: this.fenceApi, writes: new Map(), onChange });
    for (const key of world.leases.keys()) this.show(key, world.leases.get(key));
    this.member = new GroupMember({
      ...common,
      roster: this.roster,
      fence: this.fence,
      leases: this.leases(),
      workload: this.workload(),
      warm: Promise.all([pause(this.clock, dice.between(0, 500)), this.fence.start()]),
    });
    world.flaw?.(this);
    this.member.start();
  }

  has(fault: keyof SimulatedReplica['until']): boolean {
    return this.until[fault] > this.world.time.now;
  }

  notify(key: string | number, lease): void {
    this.deliver(() => this.show(key, lease));
  }

  /** A watch delivers in order, but late. */
  deliver(event: () => void): void {
    const { time, dice } = this.world;
    const { stalled, cutOff, paused } = this.until;
    this.lastEvent = Math.max(this.lastEvent, stalled, cutOff, paused, time.now + 5 * dice.between(1, 3));
    this.after(this.lastEvent - time.now, event);
  }

  private after(delay: number, run: () => void): unknown {
    const handle: { run: (() => void) | undefined } = { run };
    const fire = (): void => {
      if (this.dead || !handle.run) return;
      if (this.has('paused')) this.world.time.after(this.until.paused - this.world.time.now, fire);
      else handle.run();
    };
    this.world.time.after(delay, fire);
    return handle;
  }

  private show(key: string | number, lease): void {
    if (!lease || lease.revision <= (this.seen.get(key) ?? 0)) return;
    this.seen.set(key, lease.revision);
    if (typeof key === 'number' && lease.record) this.roster.putShard(key, lease.record);
    else if (typeof key === 'number') this.roster.removeShard(key);
    else if (lease.record) this.roster.putMember(lease.record);
    else this.roster.removeMember(key);
  }

  /** A request may be lost, be carried out long after its sender has given up or died, or lose its reply. */
  private request<T>(serve: () => T, key?: string | number): Promise<T> {
    const { time, dice, leases } = this.world;
    const lost = (): boolean => this.has('cutOff') || (this.has('lossy') && dice.chance(0.3));
    const delay = (): number => (this.has('slow') ? dice.between(0, this.duration) : 5 * dice.between(1, 3));
    return new Promise((resolve, reject) => {
      const timeout = this.after(this.duration / 2, () => reject(new Error('no answer')));
      if (lost()) return;
      time.after(delay(), () => {
        const result = serve();
        const lease = leases.get(key!);
        if (lost()) return;
        this.after(delay(), () => {
          this.clock.clearTimeout(timeout);
          if (result) this.show(key!, lease);
          resolve(result);
        });
      });
    });
  }

  private leases(): Leases {
    const { world, duration } = this;
    const edit = (id: string, change: (record) => object | false): Promise<boolean> =>
      this.request(() => {
        const record = world.leases.get(id)?.record;
        const changed = record && change(record);
        return Boolean(changed) && world.write(id, { ...record, ...changed });
      }, id);
    const fresh = { evicted: false, challenged: false, renewTime: '', duration, controllers: '', namespaces: '' };
    return {
      newId: () => `member-${world.dice.between(0, 1e9)}`,
      register: async (id, report) => void (await this.request(() => world.write(id, { id, ...fresh, ...report }), id)),
      renew: (id, report) =>
        edit(id, ({ evicted }) => !evicted && { ...report, challenged: false, renewTime: String(world.revision) }),
      reconnect() {},
      challenge: async (id) => void (await edit(id, () => ({ challenged: true }))),
      evict: (id, renewTime) =>
        edit(id, (it) => !it.evicted && (renewTime ?? it.renewTime) === it.renewTime && { evicted: true }),
      remove: async (id) => void (await this.request(() => world.leases.get(id)?.record && world.write(id, undefined))),
      writeShard: (shard, record) => this.request(() => !this.has('refusedShards') && world.swap(shard, record), shard),
    };
  }

  private workload(): Workload {
    const { world } = this;
    const opened = (tenure: Tenure): void => world.opened(tenure, this);
    return {
      acquired: opened,
      opened,
      // A tenure counts as writing until it has ended.
      drain: () => pause(this.clock, world.dice.between(0, 50)).then(() => world.dice.chance(0.95)),
      ended: (tenure) => void world.running[tenure.shard].delete(tenure),
    };
  }
}
