import { type Actor, createActor, type SnapshotFrom } from 'xstate';
import { hasCode, messageOf } from '../../api/errors.js';
import type { FenceState } from '../../api/member.js';
import type { Logger } from '../../api/types.js';
import { type FenceEffects, type FenceLevel, fenceMachine, type Trial } from '../../machines/fence.js';
import { isCovered, isMatched, titleOfWritten, type WrittenResource } from './coverage.js';
import { FenceKeeper } from './keeper.js';
import type { Answer, FenceApi } from './ports.js';
import { PROOF_MS, tryFence } from './trial.js';
import { type Clock, type Fence, pause } from '../ports.js';
import { entryOf } from './tenure-list.js';
import type { Tenure } from '../shards/tenure.js';

export interface FenceOptions {
  /** `undefined` turns the fence off. */
  api: FenceApi | undefined;
  clock: Clock;
  shardCount: number;
  /** The Lease duration. The fence is tried this often, and a write to it is tried for this long. */
  duration: number;
  /** What each controller writes, by its name. */
  writes: ReadonlyMap<string, readonly WrittenResource[]>;
  /** The newest epoch of a shard that another cluster's fence knows. */
  floorElsewhere?(shard: number): number;
  log: Logger;
  onChange(): void;
}

/** Shuts a shard's earlier owners out, and keeps track of whether the API server enforces that. */
export class GroupFence implements Fence, FenceEffects {
  state: FenceState = 'off';
  problem = '';
  readonly duration: number;
  private readonly actor: Actor<typeof fenceMachine>;
  private readonly keeper: FenceKeeper | undefined;
  private readonly raising = new Map<Tenure, Promise<FenceLevel>>();
  private admission: Promise<Answer> | undefined;

  constructor(private readonly options: FenceOptions) {
    const { api, shardCount, clock, duration } = options;
    this.duration = duration;
    this.keeper = api && new FenceKeeper(api, shardCount, clock);
    this.actor = createActor(fenceMachine, { input: this, clock });
  }

  get level(): FenceLevel {
    return this.actor.getSnapshot().context.trial?.level ?? 'none';
  }

  get provable(): boolean {
    return this.actor.getSnapshot().context.trial?.provable ?? false;
  }

  /** Resolves once it is known what writes can carry. A shard that was claimed sooner would go unfenced. */
  start(): Promise<void> {
    if (!this.options.api) return Promise.resolve();
    return new Promise((resolve) => {
      this.actor.subscribe((snapshot) => {
        this.stepped(snapshot);
        if (snapshot.context.trial) resolve();
      });
      this.actor.start();
    });
  }

  stop(): void {
    this.actor.stop();
    this.options.api?.stop();
  }

  /** Tries the fence now, since there is reason to think that its state has changed. */
  doubt(): void {
    if (this.actor.getSnapshot().status === 'active') this.actor.send({ type: 'DOUBT' });
  }

  floor(shard: number): number {
    return Math.max(this.keeper?.floor(shard) ?? 0, this.options.floorElsewhere?.(shard) ?? 0);
  }

  beyondPolicy(): Set<string> {
    const rules = this.options.api?.policyRules ?? [];
    const beyond = [...this.options.writes].filter(([, written]) => !written.every((it) => isCovered(rules, it)));
    return new Set(beyond.map(([name]) => name));
  }

  expect(claim: Promise<unknown>): void {
    this.keeper?.expect(claim);
  }

  raise(tenure: Tenure): Promise<FenceLevel> {
    if (!this.keeper || tenure.terms.level === 'none') return Promise.resolve('none');
    this.keeper.hold(tenure);
    const proof = this.establish(tenure).finally(() => this.raising.delete(tenure));
    this.raising.set(tenure, proof);
    return proof;
  }

  /** Defined while a tenure's entry is on its way to the list, before which its writes would be refused. */
  listing(tenure: Tenure): Promise<unknown> | undefined {
    return tenure.terms.level === 'tenure' ? this.raising.get(tenure) : undefined;
  }

  now(): number {
    return this.options.clock.now();
  }

  async probe(): Promise<Trial> {
    const { api, clock } = this.options;
    const listener = { moved: () => this.moved(), doubted: () => this.doubt() };
    const trial = await tryFence({ api: api!, keeper: this.keeper!, clock, listener }, this.level);
    return { ...trial, problem: trial.problem || this.missingRules() };
  }

  async probeIfReady(): Promise<Trial> {
    const api = this.options.api!;
    if (!(await api.serverReady())) throw new Error('the API server may be starting');
    const trial = await this.probe();
    if (!(await api.serverReady())) throw new Error('the API server is starting');
    return trial;
  }

  logFailure(cause: unknown): void {
    this.options.log.debug(`trying the fence failed: ${messageOf(cause)}`);
  }

  private async establish(tenure: Tenure): Promise<FenceLevel> {
    const { api, clock, duration, log } = this.options;
    const keeper = this.keeper!;
    const giveUpAt = clock.now() + duration;
    let writtenAt: number | undefined;
    for (let wait = 5; !tenure.ended; wait = Math.min(wait * 1.5, 100)) {
      try {
        await Promise.all([
          api!.policyRules && keeper.updateFloors(),
          tenure.terms.level === 'tenure' && keeper.updateList(),
        ]);
        writtenAt ??= clock.now();
        const proof = await this.prove(tenure);
        if (proof) return proof;
        if (clock.now() - writtenAt > PROOF_MS) break;
      } catch (error) {
        log.debug(`raising the fence of shard ${tenure.shard} failed: ${messageOf(error)}`);
        if (hasCode(error, 403, 404) || clock.now() > giveUpAt) break;
      }
      await pause(clock, wait);
    }
    if (!tenure.ended) this.doubt();
    return 'none';
  }

  /** `undefined` if the server has yet to see what was written. */
  private async prove({ shard, epoch, terms }: Tenure): Promise<FenceLevel | undefined> {
    const api = this.options.api!;
    const tenure = terms.level === 'tenure' ? entryOf(shard, epoch) : undefined;
    if (terms.origin !== 'abandoned') {
      // There is nobody to shut out.
      if (!tenure) return 'none';
      // Entries that were listed together pass together, and a write that is refused after all is sent again.
      this.admission ??= api.attempt({ shard, epoch, tenure }).finally(() => (this.admission = undefined));
      return (await this.admission) === 'admitted' ? 'none' : undefined;
    }
    const answer = await api.attempt({ shard, epoch: epoch - 1, tenure });
    if (answer === 'admitted' && !this.provable) return 'none';
    // The list alone would miss a write that is past authorization, and waits in the server's queue.
    if (answer !== 'below-floor') return undefined;
    const list =
      Boolean(tenure) && (await api.attempt({ shard, epoch, tenure: entryOf(shard, epoch - 1) })) === 'unlisted';
    if (this.state === 'proven' ? !list : !this.provable) this.doubt();
    return list ? 'tenure' : 'epoch';
  }

  private stepped({ value, context }: SnapshotFrom<typeof fenceMachine>): void {
    const state = 'resting' in value && value.resting;
    if (state === 'failing') {
      this.report('unproven', 'it cannot be tried, since the API server fails or refuses its requests', '');
    } else if (state === 'proven' || state === 'unproven' || state === 'off') {
      this.report(state, context.trial!.problem, ' Compare the cluster with "troupe manifests".');
      this.options.onChange();
    }
  }

  private moved(): void {
    if (this.keeper!.listBehind && !this.raising.size) this.doubt();
    this.options.onChange();
  }

  private missingRules(): string {
    const rules = this.options.api!.policyRules ?? [];
    const missing = [...this.options.writes.values()].flat().filter((it) => !isMatched(rules, it));
    return missing.length ? `its policy leaves out ${[...new Set(missing.map(titleOfWritten))].join(', ')}` : '';
  }

  private report(state: FenceState, problem: string, remedy: string): void {
    const { log, onChange } = this.options;
    if (state === this.state && problem === this.problem) return;
    this.state = state;
    this.problem = problem;
    const cost = this.provable ? '' : ' Failover waits for Leases to run out.';
    if (state === 'proven') log.info('the fence is proven');
    else log.warn(`the fence is ${state}: ${problem}.${cost}${remedy}`);
    onChange();
  }
}
