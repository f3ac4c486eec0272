import type { Bus } from '../../bus/connection.js';
import { subjects } from '../../bus/subjects.js';
import type { GroupMember } from './member.js';
import type { Roster } from './roster.js';

const PING_MS = 100;
const SILENCE_MS = 1200;
/** A silent member may be merely busy, so it gets longer to answer a challenge than one whose connection has closed. */
const SILENT_PATIENCE = 3;
/** Each member pings only the next few by name, so that pings grow with the group and not with its square. */
const NEIGHBOURS = 3;

/** The few members that follow `id` by name, going round from the last to the first. */
function neighboursOf(id: string, members: readonly string[]): string[] {
  const sorted = members.toSorted();
  const ring = [...sorted.filter((it) => it > id), ...sorted.filter((it) => it < id)];
  return ring.slice(0, NEIGHBOURS);
}

/** Pings other members over NATS, and reports those that seem dead. */
export class Liveness {
  /** Members that have answered: on which connection, and when last. */
  private readonly heard = new Map<string, { generation: number; at: number }>();
  /** Unset while there is nobody to ping. */
  private timer: NodeJS.Timeout | undefined;
  private roundAt = 0;
  private confirming: Promise<void> | undefined;
  private stopped = false;
  private answering: { id: string; stop(): void } | undefined;

  constructor(
    private readonly bus: Bus,
    private readonly group: string,
    private readonly member: Pick<GroupMember, 'id' | 'stuck' | 'renewNow' | 'confirm' | 'suspect'>,
    private readonly roster: Pick<Roster, 'members'>,
  ) {
    bus.on('down', () => this.disconnected());
    this.wake();
  }

  /** Call when the roster may have changed. */
  wake(): void {
    if (this.stopped || this.timer) return;
    this.roundAt = performance.now();
    this.timer = setInterval(() => this.round(), PING_MS);
  }

  /** Defined after this process has stood still for long enough to be suspected, until it knows what came of that. */
  afterPause(): Promise<void> | undefined {
    if (this.timer && performance.now() - this.roundAt > SILENCE_MS) {
      this.roundAt = performance.now();
      const confirming = this.member.confirm().then(() => {
        if (this.confirming === confirming) this.confirming = undefined;
      });
      this.confirming = confirming;
    }
    return this.confirming;
  }

  stop(): void {
    this.stopped = true;
    clearInterval(this.timer);
    this.answering?.stop();
  }

  /** The others are about to suspect this member, so it answers their challenge before it comes. */
  private disconnected(): void {
    if (!this.heard.size) return;
    this.heard.clear();
    this.member.renewNow();
  }

  private round(): void {
    const { bus, member, roster } = this;
    const { id } = member;
    void this.afterPause();
    this.roundAt = performance.now();
    if (this.answering?.id !== id) {
      this.answering?.stop();
      const stop = bus.subscribe(subjects.ping(this.group, id), (ping) => {
        ping.respond({ failing: member.stuck });
      });
      this.answering = { id, stop };
    }
    const living = [...roster.members.values()].filter((it) => !it.evicted).map((it) => it.id);
    const ring = neighboursOf(id, living);
    for (const known of this.heard.keys()) if (!ring.includes(known)) this.heard.delete(known);
    if (bus.connected) for (const peer of ring) void this.ping(peer);
    if (ring.length) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private async ping(peer: string): Promise<void> {
    const { bus } = this;
    const { generation } = bus;
    const sentAt = performance.now();
    const answer = await bus.request(subjects.ping(this.group, peer), {}, SILENCE_MS);
    if (answer.outcome === 'reply') {
      this.heard.set(peer, { generation, at: performance.now() });
      if ((answer.value as { failing?: boolean } | undefined)?.failing)
        await this.suspect(peer, 'it cannot renew its Lease');
      return;
    }
    // Silence counts only if the server still answers on this connection.
    if (answer.outcome === 'silence') await bus.flush();
    const last = this.heard.get(peer);
    if (answer.outcome === 'disconnected' || !bus.connected || last?.generation !== bus.generation) return;
    if (answer.outcome === 'no-responders') await this.suspect(peer, 'it left NATS and its Lease is silent');
    else if (last.at < sentAt) await this.suspect(peer, 'it answers neither pings nor its Lease', SILENT_PATIENCE);
  }

  private async suspect(peer: string, reason: string, patience?: number): Promise<void> {
    // One that is alive but out of reach is left alone until it is heard again.
    if (await this.member.suspect(peer, reason, patience)) this.heard.delete(peer);
  }
}
