/** A member cluster that is out of reach for a while, and what may not happen because of that. */
import { LEASE_MS } from '../../simulation/replica.js';
import type { World } from '../../simulation/world.js';
import { TAKEN_FOR_GONE } from '../laws/causes.js';
import { Unplayable, type Violation } from '../laws/violation.js';
import type { Outcome } from '../play/outcome.js';
import { titleOfItem } from '../state/state.js';

/** Long enough for a routine probe to fail, and for objects at rest to hear of that. */
const OUTAGE_MS = 2.5 * LEASE_MS;
/** The attempt that hangs has to time out, and a pause follows it. */
const RECONNECT_MS = 1.2 * LEASE_MS;
const LOOK_MS = 2500;

interface Needs {
  world: Pick<World, 'members' | 'pass' | 'invariants'>;
  /** Whether a chart's timer may fire before the outage has ended. */
  isTimerNear(): boolean;
}

/** It begins when it is made. */
export class Outage {
  /** If so, a chart may rightly have taken another way. */
  hasMetTimer = false;
  private readonly thaw: () => void;

  constructor(
    cluster: string,
    private readonly needs: Needs,
  ) {
    const member = needs.world.members.get(cluster);
    if (!member) throw new Unplayable(`there is no cluster ${cluster}`);
    this.thaw = member.freeze();
    needs.world.invariants.push(this.look);
  }

  /** Lets it last a while, and then gives the replica the time to connect again. */
  async end(): Promise<void> {
    const { invariants } = this.needs.world;
    await this.pass(OUTAGE_MS);
    this.thaw();
    await this.pass(RECONNECT_MS);
    invariants.splice(invariants.indexOf(this.look), 1);
  }

  private readonly look = (): void => {
    this.hasMetTimer ||= this.needs.isTimerNear();
  };

  private async pass(milliseconds: number): Promise<void> {
    for (let left = milliseconds; left > 0; left -= LOOK_MS) await this.needs.world.pass(LOOK_MS);
  }
}

/** An object that the undisturbed steps keep throughout was deleted. That it is made again does not undo the harm. */
export function needlessDeletion(found: Outcome, expected: Outcome): Violation | undefined {
  const lost = expected.end.items.find(({ id }) => found.deleted.has(id) && !expected.deleted.has(id));
  return (
    lost && {
      problem: `${titleOfItem(lost)} is deleted on the way. Undisturbed, it stays throughout`,
      cause: TAKEN_FOR_GONE,
      key: `deleted ${lost.object.kind}`,
    }
  );
}
