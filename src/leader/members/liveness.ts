import type { Bus } from '../../bus/connection.js';
import { subjects } from '../../bus/subjects.js';
import type { GroupMember } from './member.js';
import type { Roster } from './roster.js';

const PING_MS = 100;
/**
 * Once nothing that is watched has changed for so long, no work is waiting for a dead member, and pings slow down.
 * A member that is cut off from the API server takes up to 3.3 s to say so.
 */
const QUIET_AFTER_MS = 5000;
const QUIET_PING_MS = 500;
const SILENCE_MS = 1200;
/** A silent member may be merely busy, so it gets longer to answer a challenge than one whose connection has closed. */
const SILENT_PATIENCE = 3;
/** Each member pings only the next few by name, so that pings grow with the group and not with its square. */
const NEIGHBOURS = 3;

/** In rounds: how often the others are pinged while the nearest answers. Waking costs an idle replica most of its CPU. */
const OTHERS_EVERY = 5;
/** A timer may fire so much before its time, which must not cause a second round. */
const EARLY_MS = 2;

/** The few members that follow `id` by name, going round from the last to the first. */
function neighboursOf(id: string, members: readonly string[]): string[] {
  const sorted = members.toSorted();
  const ring = [...sorted.filter((it) => it > id), ...sorted.filter((it) => it < id)];
  return ring.slice(0, NEIGHBOURS);
}

/** What this member knows of a neighbour on its present connection to NATS. */
interface Contact {
  /** One that is `unreachable` has answered a challenge but no ping, and is left alone until it is heard again. */
  state: 'unheard' | 'heard' | 'unreachable';
  /** When it last answered a ping, or when the first was sent. */
  at: number;
}

/** Pings other members over NATS, and reports those that seem dead. */
export class Liveness {
  private readonly contacts = new Map<string, Contact>();
  /** Unset while there is nobody to ping. */
  private timer: NodeJS.Timeout | undefined;
  private roundAt = 0;
  private changedAt = performance.now();
  private rounds = 0;
  /** The neighbour that has answered its last ping as a member in good health, if any has. */
  private sound: string | undefined;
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
    this.scheduleRound();
  }

  /** Call when a watched object has changed. */
  hurry(): void {
    const { isQuiet } = this;
    this.changedAt = performance.now();
    if (!isQuiet || !this.timer || this.stopped) return;
    clearTimeout(this.timer);
    this.scheduleRound();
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
    clearTimeout(this.timer);
    this.answering?.stop();
  }

  private get isQuiet(): boolean {
    return performance.now() - this.changedAt > QUIET_AFTER_MS;
  }

  /** The others are about to suspect this member, so it answers their challenge before it comes. */
  private disconnected(): void {
    if (!this.contacts.size) return;
    this.contacts.clear();
    this.member.renewNow();
  }

  /** At the same moment as the other members, whose pings then find this process awake. */
  private scheduleRound(): void {
    const every = this.isQuiet ? QUIET_PING_MS : PING_MS;
    const delay = every + EARLY_MS - ((Date.now() + EARLY_MS) % every);
    this.timer = setTimeout(() => this.round(), delay);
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
    for (const known of this.contacts.keys()) if (!ring.includes(known)) this.contacts.delete(known);
    const areHeard = ring.every((it) => this.contacts.get(it)?.state === 'heard');
    const isCalm = ++this.rounds % OTHERS_EVERY && this.sound === ring[0] && areHeard;
    this.sound = undefined;
    if (bus.connected) for (const peer of isCalm ? ring.slice(0, 1) : ring) void this.ping(peer, peer === ring[0]);
    this.timer = undefined;
    if (ring.length) this.scheduleRound();
  }

  private async ping(peer: string, isNearest: boolean): Promise<void> {
    const { bus } = this;
    const sentAt = performance.now();
    const contact = this.contacts.get(peer) ?? { state: 'unheard', at: sentAt };
    this.contacts.set(peer, contact);
    const suspect = async (reason: string, patience?: number): Promise<void> => {
      if (await this.member.suspect(peer, reason, patience)) contact.state = 'unreachable';
    };
    const answer = await bus.request(subjects.ping(this.group, peer), {}, SILENCE_MS);
    if (answer.outcome === 'reply') {
      Object.assign(contact, { state: 'heard', at: performance.now() });
      if ((answer.value as { failing?: boolean } | undefined)?.failing) await suspect('it cannot renew its Lease');
      else if (isNearest) this.sound = peer;
      return;
    }
    // Silence counts only if the server still answers on this connection.
    if (answer.outcome === 'silence') await bus.flush();
    if (answer.outcome === 'disconnected' || this.contacts.get(peer) !== contact) return;
    const isSilent = contact.at <= sentAt && performance.now() - contact.at >= SILENCE_MS;
    // One that has not been heard yet may be about to connect, so "no responders" says no more of it than silence.
    if (contact.state === 'heard' && answer.outcome === 'no-responders') {
      await suspect('it left NATS and its Lease is silent');
    } else if (contact.state !== 'unreachable' && isSilent) {
      await suspect('it answers neither pings nor its Lease', SILENT_PATIENCE);
    }
  }
}
