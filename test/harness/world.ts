import { advance, restart } from './clock.js';
import { ConfigMap, defineKind, Deployment, Lease, PodTemplate, Secret } from '../../src/index.js';
import { refusal, Server } from '../../src/testing/memory/server.js';
import { matches } from '../../src/testing/requests.js';
import { Dice } from '../support/dice.js';
import { Network } from './network.js';
import { SimulatedReplica } from './replica.js';
import { collectingStorage } from './storage.js';

const Event = defineKind({ apiVersion: 'events.k8s.io/v1', kind: 'Event', plural: 'events', namespaced: true });
const RUNNING = ['syncing', 'restarting', 'finalizing'];

export class Offence extends Error {}

export const isWrite = ({ verb, dryRun }) => !dryRun && /^(create|update|patch|delete)$/.test(verb);

/** Replicas, a server and the network between them, on a simulated clock. Invariants are checked after every step. */
export class World {
  readonly dice;
  readonly storage = collectingStorage();
  readonly network;
  readonly replicas = [];
  readonly logs = [];
  /** Unset where nothing reads them. */
  readonly statuses;
  /** Each throws an `Offence` if it does not hold. */
  readonly invariants = [() => this.checkSlots(), () => this.checkBodies()];
  readonly holds = { reasonFor: () => undefined, forgive() {} };
  /** For the replicas that start after it is set. */
  traces;
  /** For how long a replica that is started keeps the objects of a shard that has left it. */
  linger = 10_000;
  private readonly epochs;
  private readonly holders = [];
  private offence;

  static async create(options = {}) {
    await restart(options.seed ?? 1);
    return new World(options);
  }

  private constructor({ seed = 1, kinds = [], shards = 1, recordStatuses = true }) {
    this.dice = new Dice(seed);
    this.epochs = Array(shards).fill(0);
    this.statuses = recordStatuses ? [] : undefined;
    this.network = new Network(
      new Server(this.storage, [ConfigMap, Secret, Deployment, Lease, Event, PodTemplate, ...kinds]),
      this.dice,
    );
    this.network.onSend = (request) => this.sending(request);
  }

  /** Sees each request as it leaves. */
  onSend = (_request) => {};

  /** For what is noticed inside the product's code, which would catch a throw. */
  accuse(message) {
    this.offence ??= new Offence(message);
  }

  /** The first replica takes every shard. */
  async start(...controllers) {
    const { logs, statuses, holds, traces, linger } = this;
    const ports = {
      client: this.network.client(),
      logs,
      statuses,
      holds,
      traces,
      linger,
      post: (_, request) => this.ask(request),
    };
    const replica = new SimulatedReplica(`replica-${this.replicas.length}`, controllers, ports);
    this.replicas.push(replica);
    await this.finish(replica.warmUp(this.epochs.length, this.replicas.length === 1 ? [...this.epochs.keys()] : []));
    if (this.replicas.length === 1) this.epochs.forEach((_, shard) => replica.open(this.give(shard, replica, 'fresh')));
    return replica;
  }

  /** Resolves when `to` has the shard, and to whether it was drained. */
  async handOver(shard, to) {
    const from = this.holders[shard];
    const drained = await from.drain(shard);
    from.lose(shard);
    to.open(this.give(shard, to, drained ? 'drained' : 'abandoned'));
    return drained;
  }

  /** Takes a shard from its holder at once. Returns the function that lets the new one run. */
  seize(shard, to) {
    this.holders[shard].lose(shard);
    const tenure = this.give(shard, to, 'abandoned');
    return () => tenure.ended || to.open(tenure);
  }

  holderOf(shard) {
    return this.holders[shard];
  }

  /** Delivers a request to an actor, as NATS would. */
  async ask(request) {
    const supervisors = this.replicas.flatMap((it) => it.supervisors);
    const asked = supervisors.filter(({ blueprint }) => blueprint.name === request.controller);
    return Promise.any(asked.map((it) => it.deliver(request))).catch(({ errors }) => Promise.reject(errors[0]));
  }

  pass(milliseconds, done?) {
    return advance(milliseconds, () => this.check(), done);
  }

  /** Gives what `condition` does, once that is truthy. */
  async until(condition, limit = 120_000) {
    await this.pass(limit, condition);
    const value = condition();
    if (!value)
      throw new Offence(`still false after ${limit} ms: ${condition}\n${JSON.stringify(this.statuses?.slice(-3))}`);
    return value;
  }

  async finish(promise) {
    let settled = false;
    void promise.then(
      () => (settled = true),
      () => (settled = true),
    );
    await this.until(() => settled);
    return promise;
  }

  actors() {
    return this.replicas.flatMap(({ supervisors }) => supervisors.flatMap(({ actors }) => [...actors.values()]));
  }

  requests(match = {}) {
    return this.network.sent.filter((request) => matches(match, request));
  }

  writes(match = {}) {
    return this.requests(match).filter(isWrite);
  }

  stop() {
    for (const replica of this.replicas) replica.stop();
  }

  private give(shard, replica, origin) {
    this.holders[shard] = replica;
    return replica.take(shard, ++this.epochs[shard], origin);
  }

  private sending(request) {
    const { tenure } = request.headers;
    if (tenure?.ended) this.accuse(`a write left for shard ${tenure.shard} after its tenure had ended`);
    // The fence.
    if (tenure) request.refusal = () => (tenure.epoch < this.epochs[tenure.shard] ? refusal(403) : undefined);
    this.onSend(request);
  }

  private check() {
    if (this.offence) throw this.offence;
    for (const invariant of this.invariants) invariant();
  }

  private checkBodies() {
    for (const { supervisors } of this.replicas) {
      for (const { actors, kinds } of supervisors) {
        for (const { key, uid } of actors.values())
          if (uid && kinds.lacksBody(key)) throw new Offence(`${key} has an actor, and only a stub in the cache`);
      }
    }
  }

  private checkSlots() {
    for (const { supervisors } of this.replicas) {
      for (const { actors, slots, blueprint } of supervisors) {
        let holders = 0;
        for (const { state, run, key } of actors.values()) {
          if (RUNNING.includes(state) !== Boolean(run))
            throw new Offence(`${key} is ${state} ${run ? 'with' : 'without'} a run`);
          if (state === 'syncing' || state === 'finalizing') holders++;
        }
        if (slots.taken !== holders) throw new Offence(`${slots.taken} slots are taken for ${holders} runs`);
        if (holders > blueprint.concurrency) throw new Offence(`${holders} runs exceed the concurrency`);
      }
    }
  }
}
