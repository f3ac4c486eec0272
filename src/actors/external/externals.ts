import type { External, FullDriver } from '../../api/external.js';
import type { Logger } from '../../api/types.js';
import type { Tenure } from '../../leader/shards/tenure.js';
import { Calls, type CallsNeeds, type Credentials } from './calls.js';
import { groupTime, Pacer, type ShardShare } from './pacer.js';
import { Service } from './service.js';
import { Source } from './source.js';

export interface ExternalsNeeds extends Pick<CallsNeeds, 'metrics' | 'traces'> {
  /** All that the replica's controllers declare. */
  kinds: readonly External[];
  log: Logger;
  isDry?: boolean;
  /** The test kit's models stand in for the real drivers here. */
  driverOf?(kind: External): FullDriver;
  /** Tells the other replicas that a service has asked for a pause. */
  announcePause?(service: string, milliseconds: number): void;
}

/** All that one replica has to do with services outside Kubernetes. */
export class Externals implements ShardShare {
  shardCount = 1;
  /** Seals the records on objects. Unset where no controller owns an external kind. */
  sealKey: string | undefined;
  private readonly drivers = new Map<string, FullDriver>();
  private readonly services = new Map<string, Service>();
  /** By `setup`, and then by kind and Secret. */
  private readonly sources = new Map<unknown, Map<string, Source>>();
  private readonly tenures = new Map<number, { tenure: Tenure; since: number }>();
  private takenOverAt = -Infinity;

  constructor(private readonly needs: ExternalsNeeds) {
    for (const kind of needs.kinds) this.drivers.set(kind.name, needs.driverOf?.(kind) ?? kind.driver);
    for (const { service } of this.drivers.values()) {
      const alike = [...this.drivers.values()].filter((it) => it.service === service);
      const perSecond = Math.min(...alike.map(({ rate }) => rate?.perSecond ?? Infinity));
      const rate = perSecond < Infinity ? { perSecond, pacer: new Pacer(perSecond, this) } : undefined;
      this.services.set(service, new Service(service, rate));
    }
  }

  /** Call whenever a tenure may have come to admit every controller. */
  opened(tenure: Tenure): void {
    if (tenure.openTo !== 'all' || this.tenures.get(tenure.shard)?.tenure === tenure) return;
    this.tenures.set(tenure.shard, { tenure, since: groupTime() });
    this.takenOverAt = performance.now();
  }

  heldSince(shard: number): number | undefined {
    const held = this.tenures.get(shard);
    return held?.tenure.valid ? held.since : undefined;
  }

  pause(service: string, milliseconds: number, cause: string): void {
    this.services.get(service)?.pause(milliseconds, cause);
  }

  /** For the calls that are about no thing that is followed yet. */
  callsFor(
    kind: string,
    setup: unknown,
    credentials: Credentials | undefined,
  ): Pick<Source, 'driver' | 'service' | 'calls'> {
    const { metrics, traces, announcePause, log } = this.needs;
    const driver = this.drivers.get(kind)!;
    const service = this.services.get(driver.service)!;
    const throttled = (milliseconds: number, cause: string): void => {
      if (!service.isPaused) log.info(`leaving ${service.name} alone for ${milliseconds} ms: ${cause}`);
      service.pause(milliseconds, cause);
      announcePause?.(service.name, milliseconds);
    };
    return {
      driver,
      service,
      calls: new Calls({ driver, service, setup, credentials, metrics, traces, throttled }),
    };
  }

  /** The caller must watch one of the result's polls at once. */
  source(kind: string, setup: unknown, credentials: Credentials | undefined): Source {
    const { log, isDry = false } = this.needs;
    if (!this.sources.has(setup)) this.sources.set(setup, new Map());
    const sources = this.sources.get(setup)!;
    const key = `${kind} ${credentials?.version ?? ''}`;
    if (!sources.has(key)) {
      const more = { credentials, log, isDry, takenOverAt: () => this.takenOverAt, closed: () => sources.delete(key) };
      sources.set(key, new Source({ ...this.callsFor(kind, setup, credentials), ...more }));
    }
    return sources.get(key)!;
  }
}
