import { Worker } from 'node:worker_threads';
import { followOrigins } from '../../actors/definition/origin.js';
import { messageOf } from '../../api/errors.js';
import type { Logger } from '../../api/types.js';
import type { Target } from '../../kube/config/target.js';
import { defaultFormat } from '../../telemetry/log.js';
import type { Settings } from '../settings.js';
import { Pulse } from './pulse.js';
import type { WatchdogData } from './watchdog-thread.js';

export interface Watchdog {
  /** Says which member a strike is to name. */
  follow(member: string): void;
  stop(): void;
}

/** Starts the thread that names an object whose code blocks this one, in the log and in a Lease. */
export function startWatchdog(
  settings: Pick<Settings, 'group' | 'namespace' | 'logLevel' | 'logFormat'>,
  target: Target,
  controllers: readonly string[],
  log: Logger,
): Watchdog {
  const { group, namespace, logLevel, logFormat = defaultFormat() } = settings;
  const pulse = new Pulse();
  const workerData: WatchdogData = { memory: pulse.memory, group, namespace, target, logLevel, logFormat };
  const worker = new Worker(new URL(import.meta.resolve('./watchdog-thread.js')), { workerData, execArgv: [] });
  worker.on('error', (error) => {
    log.warn(`the watchdog has stopped, so an object that blocks this replica is not named: ${messageOf(error)}`);
  });
  worker.on('message', () => pulse.beat());
  worker.unref();
  // A program may run replicas of several groups.
  const unfollow = followOrigins((it) => pulse.turnTo(it && controllers.includes(it.controller) ? it : undefined));
  return {
    follow: (member) => worker.postMessage(member),
    stop() {
      unfollow();
      void worker.terminate();
    },
  };
}
