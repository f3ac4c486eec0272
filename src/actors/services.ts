import type { AnyActorRef } from 'xstate';
import type { Recipient, Messages } from '../api/context.js';
import type { KubeObject } from '../api/types.js';
import type { ActorRequest } from '../bus/protocol.js';
import type { Cache } from '../kube/cache.js';
import type { Tenure } from '../leader/tenure.js';
import type { Log } from '../telemetry/log.js';
import type { Metrics } from '../telemetry/metrics.js';
import type { ObjectActor } from './actor.js';

/** A write that `--dry-run` held back. Secret values in it are not yet masked. */
export interface PlannedWrite {
  action: 'create' | 'change' | 'replace' | 'delete';
  before?: KubeObject;
  after?: KubeObject;
}

/** What a replica gives its actors. */
export interface Services {
  cache: Cache;
  log: Log;
  metrics: Metrics;
  namespace: string;
  signal: AbortSignal;
  /** For how many milliseconds a change to an object elsewhere counts as fresh after a takeover. */
  freshFor: number;
  replicaId(): string;
  headersFor(tenure: Tenure): Record<string, string>;
  /** Sees each refused write, which may say something about the fence. */
  refused(error: unknown): void;
  /** An actor entered a state, or its controller's own machine did. */
  announce(actor: ObjectActor, event: string): void;
  inspectMachine(actor: ObjectActor, machine: AnyActorRef): void;
  post(to: Recipient<Messages>, request: Omit<ActorRequest, 'v' | 'id'>, signal?: AbortSignal): Promise<unknown>;
  /** Resolves when this replica may roll another workload. */
  restartTurn(signal: AbortSignal): Promise<void>;
  /** Set in a dry run, in which nothing is written. */
  plan?(actor: ObjectActor, write: PlannedWrite, redact: <T>(value: T) => T): void;
}
