import type { Supervisor } from '../../actors/controller/supervisor.js';
import type { WriteSummary } from '../../actors/loops/write-loops.js';
import type { ObjectActor } from '../../actors/object/actor.js';
import type { Bus } from '../../bus/connection.js';
import type { ReplicaInfo } from '../../bus/protocol.js';
import type { Metrics } from '../../telemetry/metrics.js';
import type { ReplicaIdentity } from '../identity.js';
import type { Settings } from '../settings.js';
import { Announcer } from './announcer.js';
import { reportBusHealth } from './bus-health.js';
import { Inspection } from './inspection.js';
import { Messenger } from './messenger.js';
import { serveSnapshots } from './snapshots.js';

interface Needs {
  bus: Bus;
  settings: Pick<Settings, 'group' | 'history' | 'leaseDuration'>;
  identity: Pick<ReplicaIdentity, 'log' | 'replicaId' | 'firstId'>;
  supervisors: readonly Supervisor[];
  metrics: Pick<Metrics, 'dropped'>;
  shardCount(): number;
  info(): ReplicaInfo;
}

/** All that a replica says and answers on NATS about its actors. */
export class NatsServices {
  readonly announcer: Announcer;
  readonly messenger: Messenger;
  readonly inspection: Inspection;

  constructor({ bus, settings, identity, supervisors, metrics, shardCount, info }: Needs) {
    const { group, history, leaseDuration } = settings;
    const { log, replicaId, firstId } = identity;
    this.messenger = new Messenger({ bus, group, supervisors, shardCount, timeout: leaseDuration * 1.5 + 2000 });
    this.inspection = new Inspection({ bus, group, supervisors, replicaId, firstId });
    this.announcer = new Announcer({ bus, group, history, supervisors, replicaId, metrics, log });
    serveSnapshots({ bus, answering: () => this.announcer.answering(), group, supervisors, replicaId, info });
    reportBusHealth(bus, log);
  }

  announce(actor: ObjectActor, event: string, writes: readonly WriteSummary[]): void {
    this.announcer.announce(actor, writes);
    this.inspection.objectStepped(actor, event);
  }
}
