import { hash } from 'node:crypto';
import type { ActorAddress, ActorFilter, StatusMessage } from './protocol.js';

const MAX_NAME = 1024;

/** Percent-encodes what a subject cannot hold: white space, wildcards, and dots that would leave an empty token. */
function escape(text: string): string {
  const escaped = text.replace(/[^!-~]+|[%*>]|^\.|\.$|\.(?=\.)/g, (found) =>
    Buffer.from(found).toString('hex').toUpperCase().replace(/../g, '%$&'),
  );
  return escaped.length > MAX_NAME ? `%%${hash('sha256', text)}` : escaped;
}

function token(text: string): string {
  return escape(text).replaceAll('.', '%2E') || '_';
}

export function statusSubject(group: string, { controller, namespace, name }: ActorAddress): string {
  return `${group}.status.${controller}.${namespace || '_'}.${escape(name)}`;
}

export function statusPattern(group: string, { controller, namespace, name }: ActorFilter = {}): string {
  const part = (text: string | undefined): string => (text === undefined ? '*' : token(text));
  return `${group}.status.${part(controller)}.${part(namespace)}.${name ? escape(name) : '>'}`;
}

export const subjects = {
  shards: (group: string): string => `${group}.shards`,
  snapshot: (group: string): string => `${group}.snapshot`,
  /** A replica lost status messages, so its subscribers need a new snapshot. */
  gap: (group: string): string => `${group}.gap`,
  /** Replicas' probes, which show whether the stream stores. */
  history: (group: string): string => `${group}.history`,
  /** Actors that run on every replica have no shard, and are reached by their controller's name. */
  actor: (group: string, shard: number | string): string => `${group}.actor.${shard}`,
  writes: (group: string): string => `${group}.writes`,
  /** A service outside Kubernetes has asked one replica for a pause. */
  pause: (group: string): string => `${group}.pause`,
  inspect: (group: string): string => `${group}.inspect`,
  inspection: (group: string, listener: string): string => `${group}.inspect.${listener}`,
  /** Under its own root: a subscriber to `<group>.>` would hide "no responders". */
  ping: (group: string, member: string): string => `${group}-ping.${token(member)}`,
};

export function isSelected(filter: ActorFilter | undefined, address: ActorAddress): boolean {
  const { controller = address.controller, namespace = address.namespace, name = address.name } = filter ?? {};
  return controller === address.controller && namespace === address.namespace && name === address.name;
}

export function addressKey({ controller, namespace, name }: ActorAddress): string {
  return `${controller}/${namespace}/${name}`;
}

/** A controller that runs on every replica has one actor on each for the same object. */
export function actorIdOf(status: StatusMessage): string {
  return status.shard === null ? `${addressKey(status)}@${status.replica}` : addressKey(status);
}
