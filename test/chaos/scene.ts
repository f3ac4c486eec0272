import type { ApiServer, Cluster, FaultProxy, Replica, TcpProxy } from 'kube-troupe/testing';
import type { Dice } from '../../src/testing/simulation/dice.js';

export const LEASE_MS = 4000;
export const SHARDS = 8;
export const PATIENT = { timeout: 180_000 };

/** A place in the group, as a Pod of a Deployment has. Its proxies outlive its processes. */
export interface Seat {
  replica: Replica;
  api: FaultProxy;
  nats: TcpProxy;
  /** One Mirror in each shard, which only the faults at this seat change. */
  baits: string[];
  /** Ends the process with this signal, if it still runs, and starts another. */
  replace(signal: NodeJS.Signals): Promise<void>;
  thaw(): void;
}

/** When a process was sent SIGCONT, by `performance.now()`. */
export interface Thaw {
  pid: number;
  at: number;
}

/** What one fault has to work with. */
export interface Scene {
  cluster: Cluster;
  group;
  seat: Seat;
  dice: Dice;
  /** From a moment to well past the Lease. */
  lasting: number;
  /** Gives `strike` one of the API servers, once no other fault is stopping or starting that one. */
  withServer<T>(strike: (server: ApiServer) => Promise<T>): Promise<T>;
  /** When each frozen API server was thawed, in milliseconds since 1970. */
  serverThaws: number[];
}
