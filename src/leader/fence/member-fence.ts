import type { FenceState } from '../../api/member.js';
import type { Gate } from '../../kube/client/client.js';
import type { FenceLevel } from '../../machines/fence.js';
import type { Liveness } from '../members/liveness.js';
import { type Clock, pause } from '../ports.js';
import { Tenure, type TenureTerms } from '../shards/tenure.js';
import type { GroupFence } from './fence.js';
import { stampingGateOf } from './gate.js';

/** Shards come in bursts, which share one write and one proof. */
const GATHER_MS = 10;

export interface Passage {
  gate: Gate;
  /** Whether the next owner can shut this one out, so that no hand-over need wait for a write's answer. */
  isFenced: boolean;
}

interface Needs extends Pick<Liveness, 'afterPause'> {
  /** That of the member cluster, once it has started. */
  fence: Pick<
    GroupFence,
    'state' | 'problem' | 'level' | 'provable' | 'floor' | 'raise' | 'beyondPolicy' | 'listing' | 'doubt'
  >;
  /** The group's ServiceAccount there. */
  user: string;
  clock: Clock;
  /** Aborts when the connection ends. */
  signal: AbortSignal;
  /** An earlier owner may have written there until this moment. */
  onShutOut(): void;
}

interface Raised {
  /** By the tenure at home. */
  gates: Map<Tenure, Gate>;
  proof: FenceLevel;
  /** The controllers that write something which no proven check covers. */
  uncovered: ReadonlySet<string>;
}

interface Batch {
  level: FenceLevel;
  tenures: Tenure[];
  raised: Promise<Raised>;
}

/**
 * Carries the tenures that a replica holds at home into a member cluster's fence. Every takeover counts there as one
 * after a crash, since a drain does not wait for fenced writes to members.
 */
export class MemberFence {
  private readonly batches = new WeakMap<Tenure, Batch>();
  /** Those that have begun without a proof. */
  private readonly unproven = new WeakSet<Tenure>();
  private gathering: Batch | undefined;

  constructor(private readonly needs: Needs) {}

  get state(): FenceState {
    return this.needs.fence.state;
  }

  get problem(): string {
    return this.needs.fence.problem;
  }

  /** Begins to shut out the shard's earlier owners. */
  raise(tenure: Tenure): void {
    this.batchOf(tenure);
  }

  /** Resolves once the controller may act there. It gives `undefined` if it has to wait until the tenure is open to all. */
  async pass(tenure: Tenure, controller: string): Promise<Passage | undefined> {
    const { fence, onShutOut } = this.needs;
    const { gates, proof, uncovered } = await this.batchOf(tenure).raised;
    tenure.check();
    if (fence.provable && fence.floor(tenure.shard) < tenure.epoch) {
      this.batches.delete(tenure);
      throw new Error("its fence has not taken this replica's epoch");
    }
    const isFenced = fence.provable && !uncovered.has(controller);
    if (proof === 'none' || !isFenced) {
      if (tenure.openTo !== 'all') return undefined;
      if (tenure.terms.origin === 'abandoned' && !this.unproven.has(tenure)) onShutOut();
      this.unproven.add(tenure);
    }
    const gate = gates.get(tenure)!;
    return { gate: isFenced ? gate : { ...gate, uncertain: () => tenure.uncertain() }, isFenced };
  }

  private batchOf(tenure: Tenure): Batch {
    const { fence, clock } = this.needs;
    const known = this.batches.get(tenure);
    if (known?.level === fence.level) return known;
    if (this.gathering?.level !== fence.level) {
      const raised = pause(clock, GATHER_MS).then(() => this.raiseAll(batch));
      const batch: Batch = (this.gathering = { level: fence.level, tenures: [], raised });
    }
    this.gathering!.tenures.push(tenure);
    this.batches.set(tenure, this.gathering!);
    return this.gathering!;
  }

  /** Their floors rise in one write, so a server that refuses one's predecessor refuses those of all. */
  private async raiseAll(batch: Batch): Promise<Raised> {
    const { fence, user, afterPause, onShutOut } = this.needs;
    const { tenures, level } = batch;
    if (this.gathering === batch) this.gathering = undefined;
    const inherited = tenures.filter(({ ended, terms }) => !ended && terms.origin !== 'fresh');
    const prover = inherited.find(({ shard, epoch }) => fence.floor(shard) < epoch) ?? inherited[0];
    const shadows = tenures.map((it) => this.shadowOf(it, { level, origin: it === prover ? 'abandoned' : 'drained' }));
    const proofs = await Promise.all(shadows.map((it) => fence.raise(it)));
    if (prover) onShutOut();
    const proof = prover ? proofs[tenures.indexOf(prover)]! : 'none';
    const gates = new Map(
      tenures.map((it, index) => [it, stampingGateOf(shadows[index]!, user, fence, { afterPause })]),
    );
    const listHolds = proof === 'tenure' || (!prover && fence.state === 'proven');
    return { gates, proof, uncovered: listHolds ? new Set() : fence.beyondPolicy() };
  }

  /** The same shard and epoch, with the stamps that this cluster takes. It ends with the tenure or the connection. */
  private shadowOf(tenure: Tenure, terms: Pick<TenureTerms, 'level' | 'origin'>): Tenure {
    const { signal } = this.needs;
    const deadline = (): number => (tenure.valid ? Infinity : -Infinity);
    const shadow = new Tenure({ ...tenure.terms, ...terms }, () => 0, deadline);
    for (const source of [tenure.signal, signal]) {
      if (source.aborted) shadow.end();
      else source.addEventListener('abort', () => shadow.end(), { signal: shadow.signal });
    }
    return shadow;
  }
}
