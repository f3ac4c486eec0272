import type { Answer, Stamp } from '../../src/leader/fence/ports.js';
import type { Dice } from '../../src/testing/simulation/dice.js';
import type { Timeline } from './clock.js';

/** The fence's objects at one revision. `list` is absent where it has not been installed. */
export interface FenceObjects {
  revision: number;
  floors: Record<string, number>;
  list?: { entries: string[]; version: string };
}

/** An API server's two checks. Both work from caches that trail what is stored, and a restart empties those. */
export class SimulatedServer {
  stored: FenceObjects;
  enforced: FenceObjects;
  /** Until then it refuses every stamp. */
  startingUntil = 0;
  /** Until then the policy admits everything. */
  private coldUntil = 0;

  constructor(
    private readonly time: Timeline,
    private readonly dice: Dice,
    hasList: boolean,
    private readonly onWrite: (objects: FenceObjects) => void,
  ) {
    this.stored = { revision: 1, floors: {}, list: hasList ? { entries: [], version: '1' } : undefined };
    this.enforced = this.stored;
  }

  get ready(): boolean {
    return this.time.now >= this.startingUntil;
  }

  restart(): void {
    this.startingUntil = this.time.now + this.dice.between(100, 3000);
    this.coldUntil = this.startingUntil + this.dice.pick([0, 29_000]);
  }

  answer({ shard, epoch, tenure }: Stamp): Answer {
    if (!this.ready) return 'no-stamps';
    if (tenure && !this.lists(tenure)) return 'unlisted';
    return this.time.now >= this.coldUntil && epoch < (this.enforced.floors[shard] ?? 0) ? 'below-floor' : 'admitted';
  }

  lists(tenure: string): boolean {
    return Boolean(this.enforced.list?.entries.includes(tenure));
  }

  /** The CRD refuses a write that would lower a floor. */
  raiseFloors(floors: Record<string, number>): boolean {
    const present = this.stored.floors;
    if (Object.entries(floors).some(([shard, epoch]) => epoch < (present[shard] ?? 0))) return false;
    return this.write({ floors: { ...present, ...floors } });
  }

  setList(entries: string[]): true {
    return this.write({ list: { entries, version: String(this.stored.revision + 1) } });
  }

  private write(change: Partial<FenceObjects>): true {
    const objects = { ...this.stored, ...change, revision: this.stored.revision + 1 };
    this.stored = objects;
    this.time.after(this.dice.pick([5, 15, 60]), () => {
      if (objects.revision > this.enforced.revision) this.enforced = objects;
    });
    this.onWrite(objects);
    return true;
  }
}
