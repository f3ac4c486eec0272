/** The memory that the main thread and the watchdog share: a count of heartbeats, and whose code is running. */
import type { Origin } from '../../actors/definition/origin.js';

const BEATS = 0;
const LENGTH = 1;
const HEADER_BYTES = 8;
const NAME_BYTES = 2048;

/** Its `generation` is the one that blocked. Some kinds have none. */
export type Suspect = Pick<Origin, 'controller' | 'key' | 'uid' | 'generation'>;

export class Pulse {
  private readonly header: Int32Array;
  private readonly name: Buffer;

  constructor(readonly memory = new SharedArrayBuffer(HEADER_BYTES + NAME_BYTES)) {
    this.header = new Int32Array(memory, 0, 2);
    this.name = Buffer.from(memory, HEADER_BYTES);
  }

  get beats(): number {
    return Atomics.load(this.header, BEATS);
  }

  beat(): void {
    Atomics.add(this.header, BEATS, 1);
  }

  turnTo(suspect: Suspect | undefined): void {
    Atomics.store(this.header, LENGTH, 0);
    if (!suspect) return;
    const { controller, uid, generation = '', key } = suspect;
    Atomics.store(this.header, LENGTH, this.name.write(`${controller} ${uid} ${generation} ${key}`));
    Atomics.notify(this.header, LENGTH);
  }

  /** Resolves once a controller's code runs, or at once if some is running. */
  async busy(): Promise<void> {
    await Atomics.waitAsync(this.header, LENGTH, 0).value;
  }

  /** `''` while no controller's code runs. A thread that is not stuck may be caught changing it. */
  sample(): string {
    return this.name.toString('utf8', 0, Atomics.load(this.header, LENGTH));
  }
}

export function suspectIn(sample: string): Suspect {
  const [controller = '', uid = '', generation, ...key] = sample.split(' ');
  return { controller, uid, generation: Number(generation) || undefined, key: key.join(' ') };
}
