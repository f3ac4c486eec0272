import { setTimeout as sleep } from 'node:timers/promises';
import { Dice } from '../../src/testing/simulation/dice.js';
import { faults as atHome, SPARING } from './faults.js';
import type { History, Span } from './member-judge.js';
import { LEASE_MS, type Scene, type Seat } from './scene.js';

export interface DealOptions {
  seed: number;
  /** However short, every fault strikes once. */
  minutes: number;
  /** How many faults strike at once. Default: 2. */
  together?: number;
  faults?: typeof atHome;
  /** The names of the faults. Default: all. */
  only?: string[];
  say?(line: string): void;
}

/** Each of these faults once, in sets that strike together. No pair is kept apart. */
function deal(dice: Dice, names: readonly string[], together: number): string[][] {
  const deck = [...names];
  const draw = (): string => deck.splice(dice.between(0, deck.length - 1), 1)[0];
  const sets: string[][] = [];
  while (deck.length) sets.push(Array.from({ length: Math.min(together, deck.length) }, draw));
  return sets;
}

async function noting<T>(spans: Span[], victim: number, fault: () => Promise<T>): Promise<T> {
  const from = Date.now();
  return fault().finally(() => spans.push({ victim, from, to: Date.now() }));
}

/** Deals faults until the time is up, and gives the names of those that struck. */
export async function strikeAll(
  stage: Pick<Scene, 'cluster' | 'group' | 'serverThaws'>,
  seats: Seat[],
  history: History,
  options: DealOptions,
): Promise<string[]> {
  const { seed, minutes, together = 2, faults = atHome, only = Object.keys(faults), say } = options;
  const { apiServers } = stage.cluster;
  const dice = new Dice(seed);
  const turns = apiServers.map((): Promise<unknown> => Promise.resolve());
  const started = performance.now();
  const struck: string[] = [];

  async function strike(name: string, seat: Seat): Promise<void> {
    const lasting = dice.between(200, LEASE_MS * 1.5);
    const server = dice.between(0, turns.length - 1);
    const withServer: Scene['withServer'] = (use) =>
      (turns[server] = turns[server].then(() => noting(history.servers, server, () => use(apiServers[server]))));
    say?.(`${((performance.now() - started) / 1000).toFixed(1).padStart(7)} s  ${name}, at ${seat.replica.member}`);
    const scene = { ...stage, seat, dice: new Dice(dice.between(0, 2 ** 30)), lasting, withServer };
    await noting(SPARING.includes(name) ? [] : history.seats, seats.indexOf(seat), () => faults[name](scene));
    struck.push(name);
  }

  const sets: string[][] = [];
  while (struck.length < only.length || performance.now() - started < minutes * 60_000) {
    if (!sets.length) sets.push(...deal(dice, only, together));
    const first = dice.between(0, seats.length - 1);
    await Promise.all(sets.shift()!.map((name, index) => strike(name, seats[(first + index) % seats.length])));
    await sleep(dice.between(0, 1000));
  }
  return struck;
}
