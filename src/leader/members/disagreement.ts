import type { Logger } from '../../api/types.js';
import type { MemberRecord } from '../ports.js';

/** Warns once when members have run different controllers or namespaces for longer than a rollout takes. */
export class Disagreement {
  private since: number | undefined;
  private reported = false;

  constructor(
    private readonly patience: number,
    private readonly log: Logger,
  ) {}

  review(active: readonly MemberRecord[], now: number): void {
    const setups = new Set(active.map((it) => `${it.controllers} in ${it.namespaces || 'all namespaces'}`));
    if (setups.size <= 1) {
      this.since = undefined;
      this.reported = false;
      return;
    }
    this.since ??= now;
    if (this.reported || now - this.since < this.patience) return;
    this.reported = true;
    this.log.warn(
      `members differ, so some objects have no actor: ${[...setups].join('; ')}. ` +
        'Give every replica the same --controllers and --watch-namespaces, or a --group of its own.',
    );
  }
}
