import { hasCode, messageOf } from '../../api/errors.js';
import type { FenceState } from '../../api/member.js';
import type { Logger } from '../../api/types.js';
import { isCovered, isMatched, titleOfWritten, type Written } from './coverage.js';
import { FenceKeeper } from './keeper.js';
import type { Answer, FenceApi } from './ports.js';
import { type Finding, PROOF_MS, tryFence } from './trial.js';
import { type Clock, type Fence, pause, type Proof, type Stamping } from '../ports.js';
import { entryOf } from './tenure-list.js';
import type { Tenure } from '../shards/tenure.js';

const FIRST_RETRY_MS = 100;
/** In Lease durations: when a server that never says it is ready is believed all the same. */
const BELIEVE_AFTER = 6;
const STRENGTH: Stamping[] = ['none', 'epoch', 'tenure'];
const NO_PROOF: Proof = { policy: false, list: false };

export interface FenceOptions {
  /** `undefined` turns the fence off. */
  api: FenceApi | undefined;
  clock: Clock;
  shardCount: number;
  /** The Lease duration. The fence is tried this often, and a write to it is tried for this long. */
  duration: number;
  /** What each controller writes, by its name. */
  writes: ReadonlyMap<string, readonly Written[]>;
  log: Logger;
  onChange(): void;
}

/** Shuts a shard's earlier owners out, and keeps track of whether the API server enforces that. */
export class GroupFence implements Fence {
  state: FenceState = 'off';
  problem = '';
  private finding: Finding | undefined;
  private readonly keeper: FenceKeeper | undefined;
  private readonly raising = new Map<Tenure, Promise<Proof>>();
  private admission: Promise<Answer> | undefined;
  private checking: Promise<void> | undefined;
  private checkAgain = false;
  private timer: unknown;
  private retryIn = FIRST_RETRY_MS;
  private failures = 0;
  private refusedSince: number | undefined;
  private stopped = false;
  private known = (): void => undefined;

  constructor(private readonly options: FenceOptions) {
    const { api, shardCount, clock } = options;
    this.keeper = api && new FenceKeeper(api, shardCount, clock);
  }

  get stamping(): Stamping {
    return this.finding?.stamping ?? 'none';
  }

  get provable(): boolean {
    return this.finding !== undefined && !this.finding.policyProblem;
  }

  /** Resolves once it is known what writes can carry. A shard that was claimed sooner would go unfenced. */
  start(): Promise<void> {
    if (!this.options.api) return Promise.resolve();
    return new Promise((resolve) => {
      this.known = resolve;
      this.check();
    });
  }

  stop(): void {
    this.stopped = true;
    this.options.clock.clearTimeout(this.timer);
    this.options.api?.stop();
  }

  /** Tries the fence now, since there is reason to think that its state has changed. */
  doubt(): void {
    this.retryIn = FIRST_RETRY_MS;
    if (this.checking) this.checkAgain = true;
    else this.check();
  }

  floor(shard: number): number {
    return this.keeper?.floor(shard) ?? 0;
  }

  beyondPolicy(): Set<string> {
    const rules = this.options.api?.policyRules ?? [];
    const beyond = [...this.options.writes].filter(([, written]) => !written.every((it) => isCovered(rules, it)));
    return new Set(beyond.map(([name]) => name));
  }

  expect(claim: Promise<unknown>): void {
    this.keeper?.expect(claim);
  }

  raise(tenure: Tenure): Promise<Proof> {
    if (!this.keeper || !tenure.terms.stamped) return Promise.resolve(NO_PROOF);
    this.keeper.hold(tenure);
    const proof = this.establish(tenure).finally(() => this.raising.delete(tenure));
    this.raising.set(tenure, proof);
    return proof;
  }

  /** Defined while a tenure's entry is on its way to the list, before which its writes would be refused. */
  listing(tenure: Tenure): Promise<unknown> | undefined {
    return tenure.terms.listed ? this.raising.get(tenure) : undefined;
  }

  private async establish(tenure: Tenure): Promise<Proof> {
    const { api, clock, duration, log } = this.options;
    const keeper = this.keeper!;
    const giveUpAt = clock.now() + duration;
    let writtenAt: number | undefined;
    for (let wait = 5; !tenure.ended; wait = Math.min(wait * 1.5, 100)) {
      try {
        await Promise.all([api!.policyRules && keeper.updateFloors(), tenure.terms.listed && keeper.updateList()]);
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
    return NO_PROOF;
  }

  /** `undefined` if the server has yet to see what was written. */
  private async prove({ shard, epoch, terms }: Tenure): Promise<Proof | undefined> {
    const api = this.options.api!;
    const tenure = terms.listed ? entryOf(shard, epoch) : undefined;
    if (terms.origin !== 'abandoned') {
      // There is nobody to shut out.
      if (!tenure) return NO_PROOF;
      // Entries that were listed together pass together, and a write that is refused after all is sent again.
      this.admission ??= api.attempt({ shard, epoch, tenure }).finally(() => (this.admission = undefined));
      return (await this.admission) === 'admitted' ? NO_PROOF : undefined;
    }
    const answer = await api.attempt({ shard, epoch: epoch - 1, tenure });
    if (answer === 'admitted' && !this.provable) return NO_PROOF;
    if (answer !== 'below-floor') return undefined;
    const list =
      Boolean(tenure) && (await api.attempt({ shard, epoch, tenure: entryOf(shard, epoch - 1) })) === 'unlisted';
    if (this.state === 'proven' ? !list : !this.provable) this.doubt();
    return { policy: true, list };
  }

  private check(): void {
    const { clock, duration } = this.options;
    if (this.stopped || !this.keeper) return;
    clock.clearTimeout(this.timer);
    this.checking = this.examine().then(() => {
      this.checking = undefined;
      const settled = this.state === 'proven' && !this.failures && !this.checkAgain;
      // No watch tells of a new binding or authorizer, so even a proven fence is tried again.
      const wait = settled ? duration : this.retryIn;
      this.retryIn = settled ? FIRST_RETRY_MS : Math.min(this.retryIn * 1.5, duration);
      this.checkAgain = false;
      if (!this.stopped) this.timer = clock.setTimeout(() => this.check(), wait);
    });
  }

  private async examine(): Promise<void> {
    try {
      this.finding = await this.find();
    } catch (error) {
      this.options.log.debug(`trying the fence failed: ${messageOf(error)}`);
      // One lost request is no news.
      if (++this.failures > 1)
        this.report('unproven', 'it cannot be tried, since the API server fails or refuses its requests');
      return;
    }
    this.failures = 0;
    const { stamping, policyProblem, listProblem } = this.finding;
    const problem = policyProblem ?? listProblem ?? this.missingRules();
    if (stamping === 'none') this.report('off', problem);
    else this.report(problem ? 'unproven' : 'proven', problem);
    this.options.onChange();
    this.known();
  }

  /** A starting server refuses every stamp. To believe it would be to take the stamps off just when they are needed. */
  private async find(): Promise<Finding> {
    const { clock, duration } = this.options;
    const api = this.options.api!;
    const listener = { moved: () => this.moved(), doubted: () => this.doubt() };
    const trial = (): Promise<Finding> => tryFence({ api, keeper: this.keeper!, clock, listener }, this.stamping);
    let finding = await trial();
    if (STRENGTH.indexOf(finding.stamping) < STRENGTH.indexOf(this.finding?.stamping ?? 'tenure')) {
      this.refusedSince ??= clock.now();
      const refusedFor = clock.now() - this.refusedSince;
      const isReady = async (): Promise<boolean> => refusedFor > duration * BELIEVE_AFTER || api.serverReady();
      // Behind a balancer, the server that says it is ready need not be the one that refused.
      const early = this.finding && !finding.unlisted && refusedFor < duration / 2;
      if (early || !(await isReady())) throw new Error('the API server may be starting');
      finding = await trial();
      if (!(await isReady())) throw new Error('the API server is starting');
    }
    this.refusedSince = undefined;
    return finding;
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

  private report(state: FenceState, problem: string): void {
    const { log, onChange } = this.options;
    if (this.stopped || (state === this.state && problem === this.problem)) return;
    this.state = state;
    this.problem = problem;
    const cost = this.provable ? '' : ' Failover waits for Leases to run out.';
    const remedy = this.failures ? '' : ' Compare the cluster with "troupe manifests".';
    if (state === 'proven') log.info('the fence is proven');
    else log.warn(`the fence is ${state}: ${problem}.${cost}${remedy}`);
    onChange();
  }
}
