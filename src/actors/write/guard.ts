import { Stale } from '../../api/errors.js';
import type { Wake } from '../../machines/wake.js';
import type { InFlight } from '../time/in-flight.js';
import type { CacheReader } from '../read/reader.js';

type Reads = Pick<CacheReader, 'failure' | 'lagging' | 'rereadAll'>;

/** Decides whether a run's reads are still good enough to write on. */
export class Guard {
  constructor(
    private readonly reads: Reads,
    private readonly outdatedBy: () => Wake | undefined,
    private readonly writes: InFlight,
  ) {}

  /** After a takeover this cache may be behind the last owner's, and must not undo that owner's work. */
  beforeWriting(): Promise<void> | undefined {
    return this.reads.lagging ? this.confirm(true) : undefined;
  }

  /** A controller that caught a failed read may have taken it for an absence, and a deletion cannot be undone. */
  async beforeDestroying(): Promise<void> {
    this.refuseAfterFailure();
    await this.confirm(false);
    this.refuseAfterFailure();
  }

  private refuseAfterFailure(): void {
    if (this.reads.failure) throw this.reads.failure.error;
  }

  private async confirm(onlyLagging: boolean): Promise<void> {
    await this.reads.rereadAll(onlyLagging);
    // The watch can report one of the run's own writes before the reply has said whose it is.
    if (this.outdatedBy()) await this.writes.settled();
    const change = this.outdatedBy();
    if (change) throw new Stale(change.cause.detail ?? 'the object changed');
  }
}
