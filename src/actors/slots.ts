export type Lane = 'fresh' | 'backlog';

export interface Queued {
  /** The lane in which it waits. An entry in another lane is stale, and is skipped. */
  lane: Lane | undefined;
  start(release: () => void): void;
}

/** Every so many slots go to the backlog, however much fresh work there is. */
const BACKLOG_TURN = 4;
const GATHER_MS = 20;
/** About how long all controllers together may spend on starting runs in one turn of the event loop. */
const TURN_MS = 4;

/** `Array.shift` is linear on long arrays. */
class Queue {
  private front: Queued[] = [];
  private back: Queued[] = [];

  constructor(private readonly lane: Lane) {}

  push(item: Queued): void {
    this.back.push(item);
  }

  shift(): Queued | undefined {
    for (;;) {
      if (!this.front.length) [this.front, this.back] = [this.back.reverse(), []];
      const item = this.front.pop();
      if (!item || item.lane === this.lane) return item;
    }
  }
}

/** Bounds one controller's runs. Fresh changes go first, and the backlog leaves a share of the slots free for them. */
export class Slots {
  private static waitingForTurn = 0;
  private readonly queues = { fresh: new Queue('fresh'), backlog: new Queue('backlog') };
  private readonly running = { fresh: 0, backlog: 0 };
  private grants = 0;
  private scheduled = false;
  private gathering: NodeJS.Timeout | undefined;
  private hold: NodeJS.Timeout | undefined;

  constructor(private readonly limit: number) {}

  /** An item that already waits can only move up. */
  enqueue(item: Queued, lane: Lane): void {
    if (item.lane === 'fresh' || item.lane === lane) return;
    item.lane = lane;
    this.queues[lane].push(item);
    this.schedule();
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
      while (this.running.fresh + this.running.backlog < this.limit && this.grant()) {
        if (performance.now() > until) return this.schedule();
      }
    });
  }

  /** While much of the backlog is still running, a freed slot waits for others: runs that start together cost less. */
  private freed(lane: Lane): void {
    this.running[lane]--;
    if (lane === 'fresh' || this.running.backlog <= this.limit / 4) this.schedule();
    else this.gathering ??= setTimeout(() => this.schedule(), GATHER_MS);
  }

  private grant(): boolean {
    const { queues, running } = this;
    const backlog = !this.hold && running.backlog < Math.ceil(this.limit * 0.75) ? queues.backlog : undefined;
    const due = this.grants % BACKLOG_TURN === BACKLOG_TURN - 1;
    const item = (due ? backlog?.shift() : undefined) ?? queues.fresh.shift() ?? backlog?.shift();
    if (!item) return false;
    const lane = item.lane!;
    item.lane = undefined;
    this.grants++;
    running[lane]++;
    let held = true;
    item.start(() => {
      if (held) this.freed(lane);
      held = false;
    });
    return true;
  }
}
