import { randomBytes } from 'node:crypto';
import { shardOf } from '../api/identity.js';
import { Bus } from './connection.js';
import type { NatsOptions } from './options.js';
import type * as wire from './protocol.js';
import { isVersion1 } from './protocol.js';
import { Refusal, requestActor } from './requests.js';
import { statusPattern, subjects } from './subjects.js';

export interface Snapshot {
  replicas: wire.ReplicaInfo[];
  actors: wire.StatusMessage[];
}

/** Nothing says how many replicas there are, so a snapshot ends when the answers do: sooner if they look whole. */
const QUIET_MS = { whole: 200, partial: 1500, unfinished: 5000 };
const INSPECT_RENEW_MS = 2000;
const ROUND_TRIP_MS = 1000;

/** Whether one of the replicas that answered a snapshot would have had an actor. If none would, it may well exist. */
export function coversIn(replicas: readonly wire.ReplicaInfo[]): (status: wire.StatusMessage) => boolean {
  const held = new Set(replicas.flatMap(({ shards }) => shards.map(({ shard }) => shard)));
  return ({ shard }) => (shard === null ? replicas.length > 0 : held.has(shard));
}

/** A group of replicas, seen from outside through NATS alone. Each `on…` returns the function that stops it. */
export class Observer {
  constructor(
    readonly bus: Bus,
    readonly group: string,
  ) {}

  /** Throws if NATS cannot be reached now. Once connected, it reconnects for ever. */
  static async connect(nats: NatsOptions, group = 'troupe'): Promise<Observer> {
    return new Observer(await Bus.connect(nats), group);
  }

  close(): Promise<void> {
    return this.bus.close();
  }

  /** A frozen server stays connected for some seconds, and its silence looks like the replicas'. */
  natsAnswers(): Promise<boolean> {
    return this.bus.answersWithin(ROUND_TRIP_MS);
  }

  /** Changes only. `followStatus` gives the present state too. */
  onStatus(filter: wire.ActorFilter | undefined, handle: (message: wire.StatusMessage) => void): () => void {
    return this.on(statusPattern(this.group, filter), 'state', handle);
  }

  onShards(handle: (message: wire.ShardMessage) => void): () => void {
    return this.on(subjects.shards(this.group), 'shard', handle);
  }

  onInspection(filter: wire.ActorFilter | undefined, handle: (event: wire.InspectionEvent) => void): () => void {
    const request: wire.InspectRequest = { v: 1, listener: randomBytes(8).toString('hex'), filter };
    const stop = this.on(subjects.inspection(this.group, request.listener), 'chart', handle);
    const renew = (): void => this.bus.publish(subjects.inspect(this.group), request);
    const timer = setInterval(renew, INSPECT_RENEW_MS);
    // A replica that takes a shard may not have heard of this listener yet.
    const stopShards = this.onShards(({ event }) => event === 'acquired' && renew());
    renew();
    return () => {
      clearInterval(timer);
      stopShards();
      stop();
    };
  }

  /** `onPage` sees each page as it arrives, in order with the status messages of its replica. */
  snapshot(
    request: Omit<wire.SnapshotRequest, 'v'> = {},
    onPage?: (page: wire.SnapshotPage) => void,
  ): Promise<Snapshot> {
    const finished = new Map<string, wire.ReplicaInfo>();
    const unfinished = new Set<string>();
    const actors: wire.StatusMessage[] = [];
    return new Promise((resolve) => {
      const finish = (): void => {
        stop();
        resolve({ replicas: [...finished.values()].sort((a, b) => a.replica.localeCompare(b.replica)), actors });
      };
      let timer = setTimeout(finish, QUIET_MS.partial);
      const stop = this.bus.gather(subjects.snapshot(this.group), { v: 1, ...request }, (reply) => {
        if (!isVersion1<wire.SnapshotPage>(reply, 'actors')) return;
        const { v, page, last, chart, actors: more, ...replica } = reply;
        onPage?.(reply);
        actors.push(...more);
        unfinished.add(replica.replica);
        if (last && unfinished.delete(replica.replica)) finished.set(replica.replica, replica);
        const held = [...finished.values()].reduce((sum, { shards }) => sum + shards.length, 0);
        clearTimeout(timer);
        const wait = unfinished.size ? 'unfinished' : held >= replica.shardCount ? 'whole' : 'partial';
        timer = setTimeout(finish, QUIET_MS[wait]);
      });
    });
  }

  /** Throws a `Refusal`, with the code `NotFound` if the object has no actor. */
  async describe(address: wire.ActorAddress, timeout = 5000): Promise<wire.Description> {
    return (await this.request('describe', address, timeout)) as wire.Description;
  }

  /** For a controller that runs on every replica. Each of them answers, and this waits for the one that is named. */
  describeOn(replica: string, { controller, namespace, name }: wire.ActorAddress): Promise<wire.Description> {
    const request: wire.ActorRequest = { v: 1, type: 'describe', controller, namespace, name };
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        stop();
        reject(new Refusal('Unavailable', `${replica} does not answer for it`));
      }, QUIET_MS.unfinished);
      const stop = this.bus.gather(subjects.actor(this.group, controller), request, (answer) => {
        const reply = answer as wire.ActorReply<Partial<wire.Description> | null> | undefined;
        if (!reply?.ok || reply.value?.status?.replica !== replica) return;
        clearTimeout(timer);
        stop();
        resolve(reply.value as wire.Description);
      });
    });
  }

  /** The states and transitions of a controller's chart. */
  chartOf(controller: string): Promise<object> {
    return new Promise((resolve, reject) => {
      void this.snapshot({ actors: false, chartOf: controller }, ({ chart }) => chart && resolve(chart)).then(() =>
        reject(new Refusal('NotFound', `no replica that answers has the chart of ${controller}`)),
      );
    });
  }

  /** Resolves when the actor has been woken, not when it has run. */
  async poke(address: wire.ActorAddress, timeout = 5000): Promise<void> {
    await this.request('poke', address, timeout);
  }

  private async request(type: 'describe' | 'poke', address: wire.ActorAddress, timeout: number): Promise<unknown> {
    const { controller, namespace, name } = address;
    const replica = await new Promise<wire.ReplicaInfo>((resolve, reject) => {
      const found = (page: wire.SnapshotPage): unknown => page.controllers.includes(controller) && resolve(page);
      void this.snapshot({ actors: false }, found).then(async ({ replicas }) => {
        const known = [...new Set(replicas.flatMap(({ controllers }) => controllers))].join(', ');
        if (known) reject(new Refusal('NotFound', `no replica runs a controller ${controller}; there are: ${known}`));
        else if (!(await this.natsAnswers())) reject(new Refusal('Unavailable', 'NATS does not answer'));
        else reject(new Refusal('Unavailable', `no replica of the group ${this.group} answers on NATS`));
      });
    });
    const identity = new Map(Object.entries(replica.formerNames ?? {})).get(controller) ?? controller;
    const shard = replica.unsharded.includes(controller) ? controller : shardOf(identity, address, replica.shardCount);
    return requestActor(
      this.bus,
      subjects.actor(this.group, shard),
      { type, controller, namespace, name },
      { timeout },
    );
  }

  private on<T>(subject: string, key: keyof T & string, handle: (message: T) => void): () => void {
    return this.bus.subscribe(subject, (incoming) => {
      const message = incoming.json();
      if (isVersion1<T>(message, key)) handle(message);
    });
  }
}
