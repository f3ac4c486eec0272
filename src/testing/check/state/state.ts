/** All that exists at one moment of a play, and what each actor says. */
import type { ObjectActor } from '../../../actors/object/actor.js';
import type { KubeObject } from '../../../api/types.js';
import { placed, titleOf } from '../../../kube/objects/paths.js';
import type { Scenario } from '../scenarios/scenario.js';

/** What an actor says of its object. */
export interface Readiness {
  state: 'ready' | 'waiting' | 'stalled' | 'failing';
  reason: string;
  message: string;
  /** The resource of which the server has refused a write, if that is what the message says. */
  refused: string | undefined;
}

export interface Item {
  /** Tells it from any other in one play. */
  id: string;
  object: KubeObject;
  /** The member cluster that has it. */
  cluster?: string | undefined;
  /** A person made it. */
  isGiven: boolean;
  /** `ctx.ensure` or `ctx.create` made it, so its content may stay as it first was. */
  isMadeOnce: boolean;
  /** It stands for an outside thing, or for what a stand-in holds. */
  isOutside: boolean;
  /** The actors that answer for it, as its own or as a child, each by `actorKey`. */
  actors: string[];
}

export interface ClusterState {
  items: Item[];
  readiness: Map<string, Readiness>;
}

export const actorKey = (controller: string, title: string): string => `${controller} ${title}`;
export const titleOfItem = ({ object, cluster }: Pick<Item, 'object' | 'cluster'>): string =>
  placed(titleOf(object, object.metadata), cluster);

/** Those of one kind, in the order of their making. */
export function childrenOf({ items }: ClusterState, { controller, subject }: Scenario, kind?: string): Item[] {
  const key = actorKey(controller, subject);
  return items.filter((it) => !it.isGiven && it.actors.includes(key) && (kind ?? it.object.kind) === it.object.kind);
}

export interface Refused {
  resource: string;
  message: string;
}

/** A message without the words that say in which member cluster it arose. */
export const withoutCluster = (message: string): string => message.replace(/^in the cluster \S+: /, '');

export function titleOfActor({ host, ref }: ObjectActor): string {
  return titleOf(host.blueprint.for, ref);
}

export function readinessOf({ state, context }: ObjectActor, refusals: readonly Refused[]): Readiness {
  const { reason, message, lastError } = context;
  const isStalled = lastError?.message === message;
  // A message is cut short, and may be redacted further on.
  const refused = refusals.findLast((it) => message.includes(it.message.slice(0, 60)))?.resource;
  if (state === 'ready') return { state, reason, message, refused: undefined };
  return { state: state !== 'waiting' ? 'failing' : isStalled ? 'stalled' : 'waiting', reason, message, refused };
}

export function says({ state, reason, message }: Readiness): string {
  return state === 'ready' ? 'is Ready' : `is ${state}, with ${reason}: ${message}`;
}
