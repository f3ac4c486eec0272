import type { WriteSummary } from '../loops/write-loops.js';

/** What one run has changed since its last status message, in Kubernetes and outside, in the order of the replies. */
export class UnannouncedWrites {
  private earlier: WriteSummary[] = [];
  private taken = 0;

  /** `log` is the writer's, which goes on growing. */
  constructor(private readonly log: readonly WriteSummary[]) {}

  add(write: WriteSummary): void {
    this.earlier = [...this.take(), write];
  }

  take(): WriteSummary[] {
    const since = this.log.slice(this.taken).filter(({ verb }) => verb);
    this.taken = this.log.length;
    return this.earlier.splice(0).concat(since);
  }
}
