import type { FenceApi, FenceListener, Stamp } from '../../src/leader/fence/ports.js';
import type { Swap } from '../../src/leader/fence/tenure-list.js';
import type { FenceObjects, SimulatedServer } from './server.js';

/** One replica's view of the simulated server, for the real fence code. */
export class SimulatedFenceApi implements FenceApi {
  readonly policyRules = [];
  listener: FenceListener | undefined;
  private seen: FenceObjects;

  constructor(
    private readonly server: SimulatedServer,
    private readonly request: <T>(serve: () => T) => Promise<T>,
    private readonly epochs: () => Map<number, number>,
  ) {
    this.seen = server.stored;
  }

  get floors() {
    return this.seen.floors;
  }

  get list() {
    return this.seen.list;
  }

  show(objects: FenceObjects): void {
    if (objects.revision <= this.seen.revision) return;
    this.seen = objects;
    this.listener?.moved();
  }

  async watch(listener: FenceListener): Promise<void> {
    this.listener = listener;
  }

  async readList(): Promise<boolean> {
    const objects = await this.request(() => this.server.ready && this.server.stored);
    if (objects) this.show(objects);
    return Boolean(objects && this.list);
  }

  raiseFloors(floors: Record<string, number>): Promise<void> {
    return this.write(() => this.server.raiseFloors(floors));
  }

  swapEntries(swaps: readonly Swap[]): Promise<void> {
    return this.write(() => {
      const entries = [...this.server.stored.list!.entries];
      if (swaps.some(({ index, from }) => entries[index] !== from)) return false;
      for (const { index, to } of swaps) entries[index] = to;
      return this.server.setList(entries);
    });
  }

  replaceList(entries: string[], version: string): Promise<void> {
    return this.write(() => this.server.stored.list!.version === version && this.server.setList(entries));
  }

  leasedEpochs(): Promise<Map<number, number>> {
    return this.request(this.epochs);
  }

  attempt(stamp: Stamp) {
    return this.request(() => this.server.answer(stamp));
  }

  async whyAllowed(): Promise<string> {
    return 'simulated';
  }

  serverReady(): Promise<boolean> {
    return this.request(() => this.server.ready);
  }

  stop(): void {
    this.listener = undefined;
  }

  private async write(serve: () => boolean): Promise<void> {
    const { applied, objects } = await this.request(() => ({ applied: serve(), objects: this.server.stored }));
    this.show(objects);
    if (!applied) throw new Error('it had changed');
  }
}
