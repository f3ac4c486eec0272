import { setTimeout as sleep } from 'node:timers/promises';
import type { Supervisor } from '../../actors/controller/supervisor.js';
import type { Post } from '../../actors/ports.js';
import { InFlight } from '../../actors/time/in-flight.js';
import type { Messages, Recipient } from '../../api/context.js';
import { identityOf, isController } from '../../api/controller.js';
import { shardOf } from '../../api/identity.js';
import type { Bus } from '../../bus/connection.js';
import type { ActorRequest } from '../../bus/protocol.js';
import { Refusal, requestActor, requestServer } from '../../bus/requests.js';
import { subjects } from '../../bus/subjects.js';

const LAST_POSTS_MS = 2000;

interface Needs {
  bus: Bus;
  group: string;
  supervisors: readonly Pick<Supervisor, 'blueprint' | 'deliver'>[];
  shardCount(): number;
  /** Long enough for a shard to move when its Lease runs out. */
  timeout: number;
}

/** Carries requests to actors over NATS: those that this replica answers, and those that its actors make. */
export class Messenger {
  private readonly posts = new InFlight();
  private readonly serve = requestServer((request) => this.deliver(request));

  constructor(private readonly needs: Needs) {}

  /** Answers for a shard's actors, or for those of an every-replica controller. Returns the function that stops it. */
  answerFor(shard: number | string): () => void {
    const { bus, group } = this.needs;
    return bus.subscribe(subjects.actor(group, shard), this.serve);
  }

  readonly post: Post = (to, request, signal) => {
    const { bus, group, shardCount, timeout } = this.needs;
    const { identity, sharded, namespaced } = this.shapeOf(to);
    const addressed = namespaced ? request : { ...request, namespace: '' };
    const shard = sharded ? shardOf(identity, addressed, shardCount() || 1) : to.name;
    return this.posts.add(requestActor(bus, subjects.actor(group, shard), addressed, { timeout, signal }));
  };

  /** Gives the messages that are on their way out a moment to arrive. */
  async flush(): Promise<void> {
    await Promise.race([this.posts.settled(), sleep(LAST_POSTS_MS, undefined, { ref: false })]);
  }

  /** Of a controller that this replica does not run, the `for` kind may be unknown. It is then taken as namespaced. */
  private shapeOf(to: Recipient<Messages>): { identity: string; sharded: boolean; namespaced: boolean } {
    const local = this.supervisorOf(to.name)?.blueprint;
    if (local) return { identity: local.identity, sharded: local.sharded, namespaced: local.for.namespaced };
    if (!isController(to)) return { identity: to.name, sharded: true, namespaced: true };
    const { scope, for: kind } = to.spec;
    return {
      identity: identityOf(to.spec),
      sharded: scope !== 'every-replica',
      namespaced: typeof kind === 'function' || kind.namespaced,
    };
  }

  private async deliver(request: ActorRequest): Promise<unknown> {
    const supervisor = this.supervisorOf(request.controller);
    // During an upgrade, the shard's next holder may have it.
    if (!supervisor) throw new Refusal('Unavailable', `its shard's holder does not run ${request.controller}`);
    return supervisor.deliver(request);
  }

  private supervisorOf(controller: string): Needs['supervisors'][number] | undefined {
    return this.needs.supervisors.find(({ blueprint }) => blueprint.name === controller);
  }
}
