/** What the dashboard's server tells its page. */
import type { ClusterInfo, RecordedStatus, ReplicaInfo, ShardMessage, StatusMessage } from '../bus/protocol.js';
import type { Entry } from './story.js';
import type { Trouble } from './summary.js';

/** Every stream says something this often, so that a page can tell a quiet server from a hung one. */
export const HEARTBEAT_MS = 1000;

export interface ReplicaView extends Pick<
  ReplicaInfo,
  'replica' | 'version' | 'phase' | 'fence' | 'controllers' | 'apiOutage'
> {
  /** It has stopped answering. */
  silent: boolean;
}

/** Why the view is no longer being kept up to date. */
export interface Outage {
  culprit: 'dashboard' | 'nats-disconnected' | 'nats-silent' | 'replicas' | 'api-server';
  /** When it last was. */
  since: string;
}

/** Without the API server, replicas still say what they do. In any other outage, the view is the last known one. */
export function isUnheard(outage: Outage | undefined): boolean {
  return outage !== undefined && outage.culprit !== 'api-server';
}

export interface Overview {
  group: string;
  nats: boolean;
  /** If it `isUnheard`, the rest is as it was last known. */
  outage?: Outage;
  /** When the last outage ended. */
  liveSince?: string;
  /** The first snapshot is in. */
  loaded: boolean;
  /** What NATS does not permit, or `''`. */
  refusal: string;
  replicas: ReplicaView[];
  clusters: ClusterInfo[];
  /** By number. `replica` is `''` for a shard that nobody holds. */
  shards: { replica: string; epoch: number }[];
  /** The latest acquisitions, oldest first. */
  moves: ShardMessage[];
}

/** The last state in which an object stayed. */
export interface Rest extends Pick<StatusMessage, 'state' | 'reason'> {
  /** Through the runs and moves that have left it as it was. */
  since: string;
  trouble?: Trouble;
  /** Set with `trouble`. */
  why?: string;
}

/** An object's last message, with what the dashboard remembers from before it. */
export interface Sighting extends StatusMessage {
  rest?: Rest;
}

export interface Update {
  /** Left out while it has not changed. */
  overview?: Overview;
  /** By key; `null` for one that is gone. The first update on a connection has them all. */
  actors: [key: string, status: Sighting | null][];
}

export interface Past {
  /** Oldest first. */
  entries: Entry[];
  /** When the group's history begins, or why there is none. */
  begins?: string;
  problem?: string;
  /** The last message of an object that has been deleted. */
  gone?: RecordedStatus | undefined;
}
