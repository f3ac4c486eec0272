import type { FenceApi } from './ports.js';
import { type Clock, pause } from '../ports.js';
import { isWhole, listedEpoch, PROBE, rebuilt, swapsFor } from './tenure-list.js';
import type { Tenure } from '../shards/tenure.js';

type Parts = Pick<FenceApi, 'floors' | 'list' | 'raiseFloors' | 'swapEntries' | 'replaceList' | 'leasedEpochs'>;

/** The longest that a shard waits for the claims of others. An edit of the list costs the server several reads of etcd. */
const GATHER_MS = 50;

/** Runs `send` once at a time, after `gather`, so that shards that arrive together share a write. */
function shared(gather: () => Promise<void>, send: () => Promise<void>): () => Promise<void> {
  let sending: Promise<void> | undefined;
  return () => {
    sending ??= gather()
      .then(send)
      .finally(() => (sending = undefined));
    return sending;
  };
}

/** Keeps the floors and the tenure list up with the shards that this replica holds. It never lowers either. */
export class FenceKeeper {
  private readonly tenures = new Map<number, Tenure>();
  private claims = 0;
  private readonly writeFloors: () => Promise<void>;
  private readonly writeList: () => Promise<void>;

  constructor(
    private readonly api: Parts,
    private readonly shardCount: number,
    clock: Clock,
  ) {
    const gather = async (): Promise<void> => {
      const until = clock.now() + GATHER_MS;
      do await pause(clock, 1);
      while (this.claims && clock.now() < until);
    };
    this.writeFloors = shared(gather, () => this.sendFloors());
    this.writeList = shared(gather, () => this.sendList());
  }

  expect(claim: Promise<unknown>): void {
    const settled = (): void => void this.claims--;
    this.claims++;
    claim.then(settled, settled);
  }

  hold(tenure: Tenure): void {
    this.tenures.set(tenure.shard, tenure);
  }

  /** The newest epoch that either part knows. */
  floor(shard: number): number {
    return Math.max(this.api.floors[shard] ?? 0, listedEpoch(this.api.list?.entries ?? [], shard) ?? 0);
  }

  /** Whether the list exists, and lacks something that this replica can give it. */
  get listBehind(): boolean {
    const entries = this.api.list?.entries;
    if (!entries) return false;
    return !isWhole(entries, this.shardCount) || swapsFor(entries, this.held()).length > 0;
  }

  async updateFloors(): Promise<void> {
    while (this.lowFloors().length) await this.writeFloors();
  }

  async updateList(): Promise<void> {
    while (this.listBehind) await this.writeList();
  }

  private held(): Tenure[] {
    return [...this.tenures.values()].filter(({ ended }) => !ended);
  }

  private lowFloors(): (readonly [number | string, number])[] {
    const wanted = [[PROBE, 1] as const, ...this.held().map(({ shard, epoch }) => [shard, epoch] as const)];
    return wanted.filter(([shard, epoch]) => (this.api.floors[shard] ?? 0) < epoch);
  }

  private async sendFloors(): Promise<void> {
    const low = this.lowFloors();
    if (low.length) await this.api.raiseFloors(Object.fromEntries(low));
  }

  private async sendList(): Promise<void> {
    const { api, shardCount } = this;
    if (!api.list) return;
    const { entries, version } = api.list;
    if (isWhole(entries, shardCount)) {
      const swaps = swapsFor(entries, this.held());
      if (swaps.length) await api.swapEntries(swaps);
      return;
    }
    // Not from this replica's tenures, which may be over. The Leases are read after `version` was, so whoever claims
    // a shard later either edits the list first, and fails this write, or edits what this write leaves.
    const leased = await api.leasedEpochs();
    await api.replaceList(rebuilt(entries, leased, shardCount), version);
  }
}
