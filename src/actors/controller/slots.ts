import { outranks, PRIORITIES, type Priority } from '../../machines/wake.js';

/** Every so many slots go to the least urgent work that waits, however much else there is. */
const LOW_TURN = 4;
const GATHER_MS = 20;
/** About how long all controllers together may spend on starting runs in one turn of the event loop. */
const TURN_MS = 2;

/** `Array.shift` is linear on long arrays. */
class Queue<Item> {
  private front: Item[] = [];
  private back: Item[] = [];

  /** Items for which `waits` has become false are skipped. */
  constructor(private readonly waits: (item: Item) => boolean) {}

  push(item: Item): void {
    this.back.push(item);
  }

  shift(): Item | undefined {
    for (;;) {
      if (!this.front.length) {
        this.front = this.back.reverse();
        this.back = [];
      }
      const item = this.front.pop();
      if (!item || this.waits(item)) return item;
    }
  }
}

/** The orders in which the queues are asked. Of the turns for less urgent work, each priority gets every other one. */
const USUAL: readonly Priority[] = PRIORITIES;
const LOW_TURNS: readonly (readonly Priority[])[] = [
  ['backlog', 'related', 'direct'],
  ['related', 'backlog', 'direct'],
];

/** Bounds one controller's runs. Urgent work goes first, and the rest leaves some slots free for it. */
export class Slots<Item extends object> {
  private static waitingForTurn = 0;
  /** How many slots it has offered. */
  begun = 0;
  private readonly queued = new Map<Item, Priority>();
  private readonly granted = new Map<Item, Priority>();
  private readonly running = { direct: 0, related: 0, backlog: 0 };
  private readonly queues: Record<Priority, Queue<Item>>;
  /** How many slots the backlog may take, and how many all but direct work may. */
  private readonly caps: { backlog: number; indirect: number };
  private scheduled = false;
  private gathering: NodeJS.Timeout | undefined;
  private hold: NodeJS.Timeout | undefined;

  constructor(
    private readonly limit: number,
    /** Offers a slot. Whoever takes it must `free` it. */
    private readonly offer: (item: Item) => boolean,
  ) {
    const queue = (priority: Priority): Queue<Item> => new Queue((item) => this.queued.get(item) === priority);
    this.queues = { direct: queue('direct'), related: queue('related'), backlog: queue('backlog') };
    this.caps = { backlog: Math.max(Math.min(limit - 1, 3), limit - 2, 1), indirect: Math.max(1, limit - 1) };
  }

  get waiting(): number {
    return this.queued.size;
  }

  get taken(): number {
    return this.granted.size;
  }

  /** An item that already waits can only move up. */
  enqueue(item: Item, priority: Priority): void {
    const present = this.queued.get(item);
    if (present && !outranks(priority, present)) return;
    this.queued.set(item, priority);
    this.queues[priority].push(item);
    this.schedule();
  }

  withdraw(item: Item): void {
    this.queued.delete(item);
  }

  /** While much of the backlog is still running, a freed slot waits for others: runs that start together cost less. */
  free(item: Item): void {
    const priority = this.granted.get(item);
    if (!priority) return;
    this.granted.delete(item);
    this.running[priority]--;
    if (priority !== 'backlog' || this.running.backlog <= this.limit / 4) this.schedule();
    else this.gathering ??= setTimeout(() => this.schedule(), GATHER_MS);
  }

  /** Starts nothing from the backlog for a moment. */
  holdBacklog(milliseconds: number): void {
    clearTimeout(this.hold);
    this.hold = setTimeout(() => {
      this.hold = undefined;
      this.schedule();
    }, milliseconds).unref();
  }

  /** On a turn of the event loop of its own, so that a long backlog cannot starve timers and sockets. */
  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    const share = TURN_MS / ++Slots.waitingForTurn;
    setImmediate(() => {
      Slots.waitingForTurn--;
      this.scheduled = false;
      clearTimeout(this.gathering);
      this.gathering = undefined;
      const until = performance.now() + share;
      while (this.taken < this.limit && this.grant()) {
        if (performance.now() > until) return this.schedule();
      }
    });
  }

  private hasRoom(priority: Priority): boolean {
    const { running, caps } = this;
    if (priority === 'direct') return true;
    if (running.related + running.backlog >= caps.indirect) return false;
    return priority === 'related' || (!this.hold && running.backlog < caps.backlog);
  }

  private grant(): boolean {
    const round = Math.floor(this.begun / LOW_TURN);
    const order = this.begun % LOW_TURN === LOW_TURN - 1 ? LOW_TURNS[round % LOW_TURNS.length]! : USUAL;
    for (const priority of order) {
      const item = this.hasRoom(priority) && this.queues[priority].shift();
      if (!item) continue;
      this.begun++;
      this.queued.delete(item);
      this.granted.set(item, priority);
      this.running[priority]++;
      if (!this.offer(item)) this.free(item);
      return true;
    }
    return false;
  }
}
