import { z } from 'zod';
import { statusOf } from '../actors/describe.js';
import { deliver } from '../actors/mailbox.js';
import type { Messages, Recipient } from '../api/context.js';
import { isController } from '../api/controller.js';
import { shardOf } from '../api/identity.js';
import type { Bus, Incoming } from '../bus/connection.js';
import type { ActorRequest, SnapshotPage, StatusMessage } from '../bus/protocol.js';
import { filterSchema, parseIncoming, Refusal, refusalOf, requestActor, requestServer } from '../bus/requests.js';
import { subjects } from '../bus/subjects.js';
import type { Replica } from './replica.js';

/** With the longest messages, a page stays under NATS's default limit of 1 MiB. */
const PAGE = 250;
const MAX_SNAPSHOTS = 16;
const snapshotSchema = z.object({ v: z.literal(1), filter: filterSchema, actors: z.boolean().default(true) });

/** A replica's requests over NATS: those that it answers, and those that its actors make. */
export class Switchboard {
  /** Messages on their way out. */
  readonly posting = new Set<Promise<unknown>>();
  private readonly serve = requestServer((request) => this.deliver(request));
  private snapshots = 0;

  constructor(
    private readonly replica: Replica,
    private readonly bus: Bus,
    /** Long enough for a shard to move when its Lease runs out. */
    private readonly timeout: number,
  ) {
    const { log, group, metrics } = replica;
    let up: boolean | undefined;
    bus.on('up', () => ((up = true), log.info('connected to NATS')));
    bus.on('down', (reason) => {
      if (up !== false)
        log.warn(`NATS is not connected: ${reason}. Work goes on, without status messages or fast failover.`);
      up = false;
    });
    const refusals = new Set<string>();
    bus.on('refused', (reason) => {
      if (refusals.size < 10 && !refusals.has(reason) && refusals.add(reason)) log.warn(`NATS refused: ${reason}`);
    });
    bus.on('dropped', () => metrics.dropped.inc());
    bus.on('recovered', () => bus.publish(subjects.gap(group), { v: 1, replica: replica.id }));
    bus.subscribe(subjects.snapshot(group), (incoming) => {
      this.snapshot(incoming).catch((error: unknown) => incoming.respond(refusalOf(error)));
    });
  }

  /** Answers for a shard's actors, or for those of an every-replica controller. Returns the function that stops it. */
  answerFor(shard: number | string): () => void {
    return this.bus.subscribe(subjects.actor(this.replica.group, shard), this.serve);
  }

  post(to: Recipient<Messages>, request: Omit<ActorRequest, 'v' | 'id'>, signal?: AbortSignal): Promise<unknown> {
    const { replica, bus, timeout } = this;
    const local = replica.supervisors.find(({ blueprint }) => blueprint.name === to.name)?.blueprint;
    const { for: kind, scope } = local
      ? { ...local.spec, for: local.for }
      : isController(to)
        ? to.spec
        : { for: {}, scope: '' };
    const addressed = 'namespaced' in kind && !kind.namespaced ? { ...request, namespace: '' } : request;
    const shard = scope === 'every-replica' ? to.name : shardOf(to.name, addressed, replica.info().shardCount || 1);
    const sent = requestActor(bus, subjects.actor(replica.group, shard), addressed, { timeout, signal });
    const done = (): unknown => this.posting.delete(sent);
    this.posting.add(sent);
    sent.then(done, done);
    return sent;
  }

  private async deliver(request: ActorRequest): Promise<unknown> {
    const supervisor = this.replica.supervisors.find(({ blueprint }) => blueprint.name === request.controller);
    // During an upgrade, the shard's next holder may have it.
    if (!supervisor) throw new Refusal('Unavailable', `its shard's holder does not run ${request.controller}`);
    return deliver(supervisor, request);
  }

  private async snapshot(incoming: Incoming): Promise<void> {
    const { replica, bus } = this;
    const request = incoming.size ? parseIncoming(incoming, snapshotSchema) : snapshotSchema.parse({ v: 1 });
    let [page, actors] = [0, [] as StatusMessage[]];
    const send = (last: boolean): void => {
      incoming.respond({ v: 1, ...replica.info(), page: page++, last, actors } satisfies SnapshotPage);
      actors = [];
    };
    if (!request.actors) return send(true);
    if (this.snapshots >= MAX_SNAPSHOTS) throw new Refusal('Unavailable', 'too many snapshots are under way');
    this.snapshots++;
    // A shard whose actors have not all begun would look as if they were gone.
    while (replica.supervisors.some(({ starting }) => starting)) await bus.pace();
    for (const actor of replica.actors(request.filter)) {
      if (actors.push(statusOf(actor)) < PAGE) continue;
      send(false);
      await bus.pace();
    }
    send(true);
    this.snapshots--;
  }
}
