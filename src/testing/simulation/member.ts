import type { Gate, KubeClient } from '../../kube/client/client.js';
import type { Tenure } from '../../leader/shards/tenure.js';
import { refusal } from '../memory/answers.js';
import type { MemoryMember } from '../memory/members.js';
import type { Storage } from '../memory/storage.js';
import type { Dice } from './dice.js';
import { Network, type SentRequest, type Upstream } from './network.js';

/** The world judges each write by its tenure. */
export function simulatedGate(tenure: Tenure): Gate {
  return {
    headers: { shard: String(tenure.shard), epoch: String(tenure.epoch) },
    check: () => tenure.check(),
    uncertain: () => tenure.uncertain(),
  };
}

/** A member cluster, with a network of its own. Its fence knows only the epochs that a replica has brought to it. */
export class SimulatedMember implements MemoryMember {
  readonly storage: Storage;
  readonly network: Network;
  /** Sees each request as it leaves. */
  onSend = (_request: SentRequest): void => undefined;
  private readonly floors: number[] = [];

  constructor(server: Upstream, dice: Dice) {
    this.storage = server.storage;
    this.network = new Network(server, dice);
    this.network.onSend = (request) => {
      const [shard, epoch] = [Number(request.headers.shard), Number(request.headers.epoch)];
      request.refusal = () => (epoch < (this.floors[shard] ?? 0) ? refusal(403) : undefined);
      this.onSend(request);
    };
  }

  client(): KubeClient {
    return this.network.client();
  }

  gateFor(tenure: Tenure): Gate {
    return { ...simulatedGate(tenure), uncertain(): void {} };
  }

  raise({ shard, epoch }: Tenure): void {
    this.floors[shard] = Math.max(this.floors[shard] ?? 0, epoch);
  }

  /** It answers nothing and its watches say nothing, until the function returned is called. */
  freeze(): () => void {
    const ends = [this.network.fail({}, 'hangs'), this.network.stall({})];
    return () => ends.forEach((end) => end());
  }
}
