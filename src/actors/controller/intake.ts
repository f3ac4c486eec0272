import { messageOf } from '../../api/errors.js';
import { CONTROLLER_LABEL, ownerIdOf } from '../../api/identity.js';
import type { Logger } from '../../api/types.js';
import type { Informer } from '../../kube/cache/informer.js';
import { refOf } from '../../kube/objects/paths.js';
import type { Blueprint } from '../definition/blueprint.js';
import type { DeclaredKinds } from '../definition/declared-kinds.js';

/** Shards arrive in bursts, which can share a list. */
const GATHER_MS = 250;
/** The bulk would slow the urgent objects down, so it waits for their runs: at most `times` more pauses of `ms`. */
const YIELD = { ms: 25, times: 20 };
const MAX_RETRY_MS = 5000;
const FAILURES_BEFORE_WARNING = 3;
/** Any more urgent objects than these wait for the bulk. */
const MAX_URGENT = 32;

interface Needs {
  blueprint: Pick<Blueprint, 'identity' | 'for'>;
  kinds: Pick<DeclaredKinds, 'lacksBody' | 'informerOf' | 'objectInformers' | 'childInformers' | 'keysByOwner'>;
  /** Whether the object's shard is still here. */
  isHeld(key: string): boolean;
  /** Whether the object's actor is running, or waits for a slot. */
  isUnderWay(key: string): boolean;
  log: Logger;
}

const pause = (milliseconds: number): Promise<void> =>
  new Promise((resolve) => setTimeout(resolve, milliseconds).unref());

/** Brings the objects of shards that have come, and their children, into a divided cache. It never rejects. */
export class Intake {
  private readonly urgent = new Map<string, Promise<void>>();
  /** What has been urgent since the last bulk began. */
  private readonly ahead = new Set<string>();
  private gathering: { keys: Set<string>; done: Promise<void> } | undefined;
  private last: Promise<void> = Promise.resolve();
  private failures = 0;

  constructor(private readonly needs: Needs) {}

  /** Resolves when each object is whole, gone or elsewhere. Unset if there is nothing to wait for. */
  inBulk(keys: readonly string[]): Promise<void> | undefined {
    const { kinds } = this.needs;
    const lacksChild = (informer: Informer): boolean =>
      this.childrenIn(informer, keys).some((key) => informer.store.lacksBody(key));
    if (!keys.some((key) => kinds.lacksBody(key)) && !kinds.childInformers().some(lacksChild)) return undefined;
    const batch = (this.gathering ??= this.gather());
    for (const key of keys) batch.keys.add(key);
    return batch.done.then(() => this.inBulkIfLacking(keys));
  }

  /** The same for one object that must not wait. Its run fetches its children. */
  atOnce(key: string): Promise<void> {
    const known = this.urgent.get(key);
    if (known) return known;
    if (this.urgent.size >= MAX_URGENT) return this.inBulkIfLacking([key]);
    const done = this.needs.kinds
      .informerOf(key)
      .refresh(key)
      .catch(() => undefined)
      .then(() => {
        this.urgent.delete(key);
        return this.inBulkIfLacking([key]);
      });
    this.urgent.set(key, done);
    this.ahead.add(key);
    return done;
  }

  /** A child that could not be fetched is left to its owner's run, which reports that. */
  private async inBulkIfLacking(keys: readonly string[]): Promise<void> {
    const { kinds, isHeld } = this.needs;
    await this.inBulk(keys.filter((key) => kinds.lacksBody(key) && isHeld(key)));
  }

  private gather(): { keys: Set<string>; done: Promise<void> } {
    const keys = new Set<string>();
    this.last = this.last.then(async () => {
      await pause(Math.min(GATHER_MS * 2 ** this.failures, MAX_RETRY_MS));
      await this.yieldToUrgent();
      this.gathering = undefined;
      await this.load([...keys].filter(this.needs.isHeld));
    });
    return { keys, done: this.last };
  }

  private async yieldToUrgent(): Promise<void> {
    const isAnyUnderWay = (): boolean => this.urgent.size > 0 || [...this.ahead].some(this.needs.isUnderWay);
    for (let times = 0; times < YIELD.times && isAnyUnderWay(); times++) await pause(YIELD.ms);
    this.ahead.clear();
  }

  private async load(keys: string[]): Promise<void> {
    const { blueprint, kinds, log } = this.needs;
    const selector = { matchLabels: { [CONTROLLER_LABEL]: blueprint.identity } };
    const objects = Promise.all(kinds.objectInformers().map(({ bodies }) => bodies.load(keys)));
    const children = kinds.childInformers().map((it) => it.bodies.load(this.childrenIn(it, keys), { selector }));
    const [outcome] = await Promise.allSettled([objects, ...children]);
    if (outcome.status === 'fulfilled') this.failures = 0;
    else if (++this.failures === FAILURES_BEFORE_WARNING) {
      log.warn(`some ${blueprint.for.plural} have no actor until they can be fetched: ${messageOf(outcome.reason)}`);
    }
  }

  private childrenIn(informer: Informer, keys: readonly string[]): string[] {
    const { blueprint, kinds } = this.needs;
    const byOwner = kinds.keysByOwner(informer);
    return keys.flatMap((key) => byOwner.get(ownerIdOf(blueprint.identity, blueprint.for, refOf(key))));
  }
}
