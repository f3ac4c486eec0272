import { newMemberId } from '../leader/members/leases.js';
import { createSink, Log } from '../telemetry/log.js';
import type { Settings } from './settings.js';

/** A replica's id, which changes each time that it rejoins its group, and the log that carries it. */
export class ReplicaIdentity {
  readonly firstId: string;
  readonly log: Log;
  member: { readonly id: string } | undefined;
  readonly replicaId = (): string => this.member?.id ?? this.firstId;

  constructor({ group, logLevel, logFormat }: Pick<Settings, 'group' | 'logLevel' | 'logFormat'>) {
    this.firstId = newMemberId(group);
    this.log = new Log(createSink(logLevel, logFormat), () => ({ replica: this.replicaId() }));
  }
}
