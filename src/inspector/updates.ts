/** What the dashboard's server tells its page. */
import type { ReplicaInfo, ShardMessage, StatusMessage } from '../bus/protocol.js';

export interface ReplicaView extends Pick<ReplicaInfo, 'replica' | 'version' | 'phase' | 'fence' | 'controllers'> {
  /** It has stopped answering. */
  silent: boolean;
}

export interface Overview {
  group: string;
  nats: boolean;
  /** The first snapshot is in. */
  loaded: boolean;
  /** The last thing that NATS did not permit, or `''`. */
  refusal: string;
  replicas: ReplicaView[];
  /** By number. `replica` is `''` for a shard that nobody holds. */
  shards: { replica: string; epoch: number }[];
  /** The latest acquisitions, oldest first. */
  moves: ShardMessage[];
}

export interface Update {
  /** Left out while it has not changed. */
  overview?: Overview;
  /** By key; `null` for one that is gone. The first update on a connection has them all. */
  actors: [key: string, status: StatusMessage | null][];
}
