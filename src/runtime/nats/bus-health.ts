import type { Logger } from '../../api/types.js';
import type { Bus } from '../../bus/connection.js';

const MAX_REFUSALS_LOGGED = 10;

/** Tells the log when NATS fails and recovers. */
export function reportBusHealth(bus: Bus, log: Logger): void {
  const refusals = new Set<string>();
  /** Those of the present outage. */
  const reasons = new Set<string>();
  const explain = (reason: string): void => {
    if (reasons.has(reason) || reasons.size >= MAX_REFUSALS_LOGGED) return;
    if (reasons.size) log.warn(`NATS still cannot be reached: ${reason}`);
    else log.warn(`NATS is not connected: ${reason}. Work goes on, without status messages or fast failover.`);
    reasons.add(reason);
  };
  bus.on('up', () => {
    reasons.clear();
    log.info('connected to NATS');
  });
  bus.on('down', explain).on('failing', explain);
  bus.on('refused', (reason) => {
    if (refusals.size >= MAX_REFUSALS_LOGGED || refusals.has(reason)) return;
    refusals.add(reason);
    log.warn(`NATS refused: ${reason}`);
  });
}
