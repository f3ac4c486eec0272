import type { Holds } from '../../actors/controller/services.js';
import type { Traces } from '../../actors/controller/traces.js';
import type { Blueprint } from '../../actors/definition/blueprint.js';
import type { ObjectActor } from '../../actors/object/actor.js';
import { announcementOf } from '../../actors/object/announcement.js';
import type { External, FullDriver } from '../../api/external.js';
import type { LogFields } from '../../api/types.js';
import type { ActorRequest, StatusMessage } from '../../bus/protocol.js';
import { Refusal } from '../../bus/requests.js';
import type { Tenure, TenureTerms } from '../../leader/shards/tenure.js';
import type { LogSink } from '../../telemetry/log.js';
import { refusal } from '../memory/answers.js';
import { memoryRoutes, registrationOf } from '../memory/members.js';
import type { Storage } from '../memory/storage.js';
import type { Clock } from './clock.js';
import { Dice } from './dice.js';
import { SimulatedMember } from './member.js';
import { Network, type SentRequest, type Upstream } from './network.js';
import { SimulatedReplica } from './replica.js';

interface WorldOptions {
  seed?: number;
  shards?: number;
  recordStatuses?: boolean;
}

/** An invariant does not hold, or something did not happen in time. */
export class Offence extends Error {}

/** Replicas, a server and the network between them, on a simulated clock. Invariants are checked after every step. */
export class World {
  readonly dice: Dice;
  readonly storage: Storage;
  readonly network: Network;
  /** The home's, and then each member's. */
  readonly networks: Network[];
  /** The member clusters, by name. */
  readonly members = new Map<string, SimulatedMember>();
  /** Those that have not crashed. */
  readonly replicas: SimulatedReplica[] = [];
  readonly logs: LogFields[] = [];
  /** Unset where nothing reads them. */
  readonly statuses: StatusMessage[] | undefined;
  /** Each throws if it does not hold. */
  readonly invariants: (() => void)[] = [];
  readonly holds: Holds = { reasonFor: () => undefined, forgive(): void {} };
  /** For the replicas that start after it is set. */
  traces: Traces | undefined;
  /** For how long a replica that is started keeps the objects of a shard that has left it. */
  linger = 10_000;
  /** Gives a replica that starts its stand-in for a driver. Default: the real one. */
  driverOf = ({ driver }: External): FullDriver => driver;
  /** Sees each request as it leaves. */
  onSend = (_request: SentRequest): void => undefined;
  private readonly epochs: number[];
  private readonly holders: SimulatedReplica[] = [];
  private offence: Error | undefined;

  constructor(
    readonly clock: Clock,
    server: Upstream,
    { seed = 1, shards = 1, recordStatuses = true }: WorldOptions,
  ) {
    this.dice = new Dice(seed);
    this.storage = server.storage;
    this.epochs = Array<number>(shards).fill(0);
    this.statuses = recordStatuses ? [] : undefined;
    this.network = new Network(server, this.dice);
    this.networks = [this.network];
    this.network.onSend = (request) => this.sending(request);
  }

  /** For what is noticed inside the product's code, which would catch a throw. */
  accuse(offence: string | Error): void {
    this.offence ??= typeof offence === 'string' ? new Offence(offence) : offence;
  }

  /** Registers a member cluster. The home's server must have Secrets. */
  join(name: string, server: Upstream, labels?: Record<string, string>): SimulatedMember {
    this.storage.set(registrationOf(name, labels));
    return this.attach(name, server);
  }

  /** The same for one whose Secret the caller makes. */
  attach(name: string, server: Upstream): SimulatedMember {
    const member = new SimulatedMember(server, this.dice);
    this.members.set(name, member);
    this.networks.push(member.network);
    return member;
  }

  /** Whether a request, a reply or an event is on its way, to or from any cluster. */
  get busy(): boolean {
    return this.networks.some(({ busy }) => busy);
  }

  /** A replica that is alone takes every shard. */
  async add(blueprints: readonly Blueprint[]): Promise<SimulatedReplica> {
    const { logs, statuses, holds, traces, linger } = this;
    const id = `replica-${this.replicas.length}`;
    const sink: LogSink = {
      enabled: (level) => level !== 'debug',
      write: (level, message, fields) => logs.push({ level, message, ...fields }),
    };
    const replica: SimulatedReplica = new SimulatedReplica(id, blueprints, {
      client: this.network.client(),
      routeOf: memoryRoutes((name) => this.members.get(name)!),
      sink,
      holds,
      traces,
      linger,
      driverOf: this.driverOf,
      announcePause: (service, milliseconds) =>
        this.replicas.forEach(
          (it) => it !== replica && it.externals.pause(service, milliseconds, 'another replica says so'),
        ),
      announce: (actor, _, writes) => statuses?.push(announcementOf(actor, id, writes)),
      post: (_, request) => this.ask(request as ActorRequest),
    });
    const shards = this.replicas.push(replica) === 1 ? [...this.epochs.keys()] : [];
    await this.finish(replica.warmUp(this.epochs.length, shards));
    for (const shard of shards) replica.open(this.give(shard, replica, 'fresh'));
    return replica;
  }

  /** Every replica dies on the spot: none of its code hears of that. Call `clock.restart` next, to drop their timers. */
  crash(): void {
    for (const network of this.networks) network.sever();
    this.replicas.length = 0;
  }

  /** Resolves when `to` has the shard, and to whether it was drained. */
  async handOver(shard: number, to: SimulatedReplica): Promise<boolean> {
    const from = this.holderOf(shard);
    const drained = await from.drain(shard);
    from.lose(shard);
    to.open(this.give(shard, to, drained ? 'drained' : 'abandoned'));
    return drained;
  }

  /** Takes a shard from its holder at once. Returns the function that lets the new one run. */
  seize(shard: number, to: SimulatedReplica): () => unknown {
    this.holderOf(shard).lose(shard);
    const tenure = this.give(shard, to, 'abandoned');
    return () => tenure.ended || to.open(tenure);
  }

  holderOf(shard: number): SimulatedReplica {
    return this.holders[shard]!;
  }

  /** Delivers a request to an actor, as NATS would. */
  async ask(request: ActorRequest): Promise<unknown> {
    const supervisors = this.replicas.flatMap((it) => it.supervisors);
    const asked = supervisors.filter(({ blueprint }) => blueprint.name === request.controller);
    if (!asked.length) throw new Refusal('Unavailable', `no replica runs ${request.controller}`);
    const replies = asked.map((it) => it.deliver(request));
    return Promise.any(replies).catch(({ errors }: AggregateError) => Promise.reject(errors[0]));
  }

  pass(milliseconds: number, done?: () => unknown): Promise<void> {
    return this.clock.advance(milliseconds, () => this.check(), done);
  }

  /** Gives what `condition` does, once that is truthy. */
  async until<T>(condition: () => T, limit = 120_000): Promise<T> {
    await this.pass(limit, condition);
    const value = condition();
    if (value) return value;
    throw new Offence(
      `still false after ${limit} ms: ${String(condition)}\n${JSON.stringify(this.statuses?.slice(-3))}`,
    );
  }

  async finish<T>(promise: Promise<T>): Promise<T> {
    let settled = false;
    const settle = (): unknown => (settled = true);
    promise.then(settle, settle);
    await this.until(() => settled);
    return promise;
  }

  actors(): ObjectActor[] {
    return this.replicas.flatMap(({ supervisors }) => supervisors.flatMap(({ actors }) => [...actors.values()]));
  }

  stop(): void {
    for (const replica of this.replicas) replica.stop();
  }

  private give(shard: number, replica: SimulatedReplica, origin: TenureTerms['origin']): Tenure {
    this.holders[shard] = replica;
    return replica.take(shard, ++this.epochs[shard]!, origin);
  }

  private sending(request: SentRequest): void {
    if (request.headers.shard) {
      const [shard, epoch] = [Number(request.headers.shard), Number(request.headers.epoch)];
      if (!this.replicas.some(({ tenures }) => tenures.get(shard)?.epoch === epoch))
        this.accuse(`a write left for shard ${shard} after its tenure had ended`);
      // The fence.
      request.refusal = () => (epoch < this.epochs[shard]! ? refusal(403) : undefined);
    }
    this.onSend(request);
  }

  private check(): void {
    if (this.offence) throw this.offence;
    for (const invariant of this.invariants) invariant();
  }
}
