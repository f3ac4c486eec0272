import type { Outage } from './updates.js';

/** Counted in rounds, so that a pause of this process is blamed on nobody. */
const SILENT_AFTER = 2;
const FORGET_AFTER = 60;
/** By then, a snapshot has made up for what was missed. */
const CAUGHT_UP_AFTER = 10;

/** How NATS took the last round's question. */
export type Link = 'answered' | 'silent' | 'disconnected';

interface Answers {
  missed: number;
  silent: boolean;
  /** Rounds in a row. */
  answered: number;
  /** The start of the last round that it answered. */
  askedAt?: number;
  /** What `askedAt` was when its answers broke off. */
  brokeAt?: number;
}

/**
 * Judges who has stopped answering. A replica's silence counts only in a round that NATS answered, and is held against
 * it only once another replica is heard: until then the view is out of date as a whole.
 */
export class RollCall {
  outage: Outage | undefined;
  private readonly replicas = new Map<string, Answers>();
  private readonly present = new Set<string>();
  private natsMissed = 0;
  private allMissed = 0;

  private roundAt: number;

  constructor(private heardAt: number) {
    this.roundAt = heardAt;
  }

  heard(replica: string): void {
    this.present.add(replica);
    this.replicas.set(replica, { answered: 0, ...this.replicas.get(replica), missed: 0, silent: false });
  }

  /** If it has lately gone unheard: the time until which all that it said was heard. */
  heardUntil(replica: string): number | undefined {
    return this.replicas.get(replica)?.brokeAt;
  }

  isSilent(replica: string): boolean {
    return this.replicas.get(replica)?.silent ?? true;
  }

  /** Gives the replicas that have been silent for so long that they are forgotten. */
  endRound(link: Link, now: number): string[] {
    const someone = this.present.size > 0;
    const reached = someone || link === 'answered';
    this.natsMissed = reached ? 0 : this.natsMissed + 1;
    this.allMissed = someone ? 0 : this.allMissed + Number(reached);
    if (someone) this.heardAt = now;
    for (const [name, replica] of this.replicas) {
      this.noteBreak(replica, this.present.has(name));
      if (reached && !this.present.has(name)) replica.missed++;
      if (someone) replica.silent = replica.missed >= SILENT_AFTER;
    }
    this.present.clear();
    this.roundAt = now;
    const culprit = this.culprit(link);
    this.outage = culprit && { culprit, since: new Date(this.heardAt).toISOString() };
    const forgotten = [...this.replicas].filter(([, { missed }]) => someone && missed > FORGET_AFTER);
    for (const [name] of forgotten) this.replicas.delete(name);
    return forgotten.map(([name]) => name);
  }

  private noteBreak(replica: Answers, isPresent: boolean): void {
    replica.answered = isPresent ? replica.answered + 1 : 0;
    if (isPresent) replica.askedAt = this.roundAt;
    else replica.brokeAt ??= replica.askedAt;
    if (replica.answered > CAUGHT_UP_AFTER) replica.brokeAt = undefined;
  }

  private culprit(link: Link): Outage['culprit'] | undefined {
    if (link === 'disconnected') return 'nats-disconnected';
    if (this.natsMissed >= SILENT_AFTER) return 'nats-silent';
    if (this.allMissed >= SILENT_AFTER) return 'replicas';
    // NATS is back, and the replicas get a moment to find it.
    return this.natsMissed || this.allMissed ? this.outage?.culprit : undefined;
  }
}
