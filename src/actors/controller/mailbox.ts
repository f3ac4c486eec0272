import { messageOf } from '../../api/errors.js';
import { issuesOf } from '../../api/issues.js';
import type { ActorRequest } from '../../bus/protocol.js';
import { Refusal } from '../../bus/requests.js';
import { keyOf } from '../../kube/objects/paths.js';
import { wakes } from '../../machines/wake.js';
import type { MemberClusters } from '../clusters/registry.js';
import type { Blueprint } from '../definition/blueprint.js';
import type { DeclaredKinds } from '../definition/declared-kinds.js';
import type { ObjectActor } from '../object/actor.js';
import { describe } from '../object/describe.js';
import { isLetGo } from '../report/terminating.js';
import type { Router } from './router.js';
import type { Runs } from './runs.js';
import type { Holds } from './services.js';
import type { HeldShards } from './shards.js';

const MAX_INBOX = 100;

interface Needs {
  blueprint: Blueprint;
  kinds: DeclaredKinds;
  shards: Pick<HeldShards, 'covers'>;
  router: Pick<Router, 'actorFor'>;
  runs: Pick<Runs, 'answer'>;
  holds: Pick<Holds, 'reasonFor'>;
  clusters: Pick<MemberClusters, 'childrenOf'> | undefined;
  replicaId(): string;
}

/** Answers the requests that reach one controller's actors over NATS. */
export class Mailbox {
  constructor(private readonly needs: Needs) {}

  async deliver(request: ActorRequest): Promise<unknown> {
    const { blueprint, kinds, clusters, replicaId } = this.needs;
    if (request.type === 'send' || request.type === 'ask') return this.deliverMessage(request);
    const key = this.keyIn(request);
    if (kinds.lacksBody(key)) await this.fetch(key);
    const actor = this.actorAt(key);
    if (request.type === 'poke') return actor.wake(wakes.poke);
    const elsewhere = clusters?.childrenOf(blueprint.name, actor.ownerId) ?? [];
    return describe(actor, replicaId(), [...kinds.childrenOf(actor.ownerId), ...elsewhere]);
  }

  private async deliverMessage(request: ActorRequest): Promise<unknown> {
    const { blueprint, kinds, runs, holds } = this.needs;
    const { type, message = '', hops = 0, traceparent } = request;
    const { messages = {}, answer: handlers = {} } = blueprint.spec;
    if (!Object.hasOwn(type === 'ask' ? handlers : messages, message)) {
      throw new Refusal('Invalid', `${blueprint.name} takes no ${type} of ${JSON.stringify(message)}`);
    }
    const parsed = messages[message]!.input.safeParse(request.input);
    if (parsed.error) throw new Refusal('Invalid', `not a valid ${message} message: ${issuesOf(parsed.error)}`);
    const key = this.keyIn(request);
    // A sender may have made the object a moment ago, ahead of this replica's watch.
    if (kinds.lacksBody(key) || (!kinds.objectAt(key) && kinds.canSee(key))) await this.fetch(key);
    const actor = this.actorAt(key);
    if (!actor.uid) throw new Refusal('NotFound', `${key} is gone`);
    if (isLetGo(blueprint, kinds.objectAt(key)!)) throw new Refusal('NotFound', `${key} is being deleted`);
    if (type === 'ask') {
      const heldBack = holds.reasonFor(blueprint.name, actor.uid);
      if (heldBack) throw new Refusal('Failed', heldBack);
      return runs.answer(actor, message, parsed.data, traceparent);
    }
    if (actor.context.inbox.length >= MAX_INBOX) {
      throw new Refusal('Unavailable', `its inbox is full, at ${MAX_INBOX} messages`);
    }
    actor.step({ type: 'LETTER', letter: { type: message, input: parsed.data, hops, traceparent } });
    return actor.wake(hops ? wakes.reply : wakes.message);
  }

  private async fetch(key: string): Promise<void> {
    const { kinds } = this.needs;
    await kinds
      .informerOf(key)
      .refresh(key)
      .catch((error: unknown) => {
        throw new Refusal('Unavailable', `it could not be read: ${messageOf(error)}`);
      });
    if (kinds.lacksBody(key)) throw new Refusal('Unavailable', 'its shard is changing hands');
  }

  private keyIn({ name, namespace }: ActorRequest): string {
    return this.covered(keyOf({ name, namespace: this.needs.blueprint.for.namespaced ? namespace : undefined }));
  }

  private covered(key: string): string {
    if (!this.needs.shards.covers(key)) throw new Refusal('Unavailable', 'its shard is changing hands');
    return key;
  }

  private actorAt(key: string): ObjectActor {
    const { blueprint, router } = this.needs;
    const actor = router.actorFor(this.covered(key));
    if (!actor) throw new Refusal('NotFound', `${blueprint.name} has no actor for ${blueprint.for.kind} ${key}`);
    return actor;
  }
}
