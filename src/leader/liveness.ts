import type { Bus } from '../bus/connection.js';
import { subjects } from '../bus/subjects.js';
import type { GroupMember } from './member.js';
import type { Roster } from './roster.js';

const PING_MS = 100;
const SILENCE_MS = 1200;
/** A silent member may be merely busy, so it gets longer to answer a challenge than one whose connection has closed. */
const SILENT_PATIENCE = 3;
/** Each member pings only the next few by name, so that pings grow with the group and not with its square. */
const NEIGHBOURS = 3;

/** Pings other members over NATS, and reports those that seem dead to the judge. */
export class Liveness {
  /** Members that have answered: on which connection, and when last. */
  private readonly heard = new Map<string, { generation: number; at: number }>();
  private readonly timer = setInterval(() => this.round(), PING_MS);
  private answering: { id: string; stop(): void } | undefined;

  constructor(
    private readonly bus: Bus,
    private readonly group: string,
    private readonly member: GroupMember,
    private readonly roster: Roster,
  ) {
    // The others are about to suspect this member, so it answers their challenge before it comes.
    bus.on('down', () => this.heard.size && (this.heard.clear(), member.heartbeat?.renewNow()));
  }

  stop(): void {
    clearInterval(this.timer);
    this.answering?.stop();
  }

  private round(): void {
    const { bus, member, roster } = this;
    const { id } = member;
    if (this.answering?.id !== id) {
      this.answering?.stop();
      const stop = bus.subscribe(subjects.ping(this.group, id), (ping) => {
        ping.respond({ failing: member.heartbeat?.failing ?? true });
      });
      this.answering = { id, stop };
    }
    const others = [...roster.members.values()].filter((it) => !it.evicted && it.id !== id).map((it) => it.id);
    const ring = [...others.filter((it) => it > id).sort(), ...others.filter((it) => it < id).sort()].slice(
      0,
      NEIGHBOURS,
    );
    for (const known of this.heard.keys()) if (!ring.includes(known)) this.heard.delete(known);
    if (bus.connected) for (const peer of ring) void this.ping(peer);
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
    if (await this.member.judge?.suspect(peer, reason, patience)) this.heard.delete(peer);
  }
}
