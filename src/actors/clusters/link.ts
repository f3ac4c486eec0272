import { setMaxListeners } from 'node:events';
import type { TerminalError } from '../../api/errors.js';
import { Cache } from '../../kube/cache/cache.js';
import type { KubeClient } from '../../kube/client/client.js';
import type { Tenure } from '../../leader/shards/tenure.js';
import type { Wake } from '../../machines/wake.js';
import type { Log } from '../../telemetry/log.js';
import { type Blueprint, blueprintIn } from '../definition/blueprint.js';
import { OwnedKinds } from '../definition/owned-kinds.js';
import { ownerOf } from '../definition/ownership.js';
import { reactionTo } from '../read/tracking.js';
import { ClusterRefusal } from './errors.js';
import type { Admitted, Route } from './ports.js';
import { Pulse } from './pulse.js';

export interface LinkNeeds {
  name: string;
  route: Route;
  /** Those that declare `clusters`. */
  blueprints: readonly Blueprint[];
  watchNamespaces: readonly string[];
  leaseDuration: number;
  log: Log;
  tenures(): Iterable<Tenure>;
  onChild(controller: string, ownerId: string, wake: Wake): void;
  onOverdue(sentAt: number): void;
  onSuspicion(isSuspect: boolean): void;
  /** The cluster has stopped answering, or is refused. The caller closes the link. */
  onLoss(cause: unknown): void;
}

/** What a link has once the cluster has let it in. */
export interface Connected {
  /** The uid of its `kube-system` namespace. */
  id: string;
  cache: Cache;
  fence: Admitted['fence'];
  /** By controller. */
  kinds: ReadonlyMap<string, OwnedKinds>;
}

/** One connection to a member cluster. It is never mended: the next one begins with an empty cache. */
export class Link {
  /** Rejects with the reason for closing. */
  readonly ready: Promise<Connected>;
  readonly pulse: Pulse;
  connected: Connected | undefined;
  closedBy: TerminalError | undefined;
  private client: KubeClient | undefined;
  private id: string | undefined;
  private readonly closing = new AbortController();

  constructor(private readonly needs: LinkNeeds) {
    const { leaseDuration: interval, onOverdue, onSuspicion, onLoss } = needs;
    this.pulse = new Pulse({ probe: () => this.identify(), interval, onOverdue, onSuspicion, onLoss });
    this.ready = this.pulse.unlessStopped(() =>
      this.open().catch((cause: unknown) => {
        if (!this.closedBy) onLoss(cause);
        throw this.closedBy;
      }),
    );
    this.ready.catch(() => undefined);
  }

  /** Whatever is under way there ends with `reason`. */
  close(reason: TerminalError): void {
    this.closedBy ??= reason;
    this.pulse.stop(reason);
    this.closing.abort(reason);
    this.connected?.cache.stop(reason);
    this.client?.close();
  }

  /** A login plugin may hang as a server does, so the first probe includes it. */
  private async identify(): Promise<void> {
    const { route } = this.needs;
    if (!this.client) {
      this.client = await route.connect();
      this.client.identity.around = this.pulse.around;
      if (this.closedBy) this.client.close();
    }
    const id = await route.identify(this.client);
    if (id !== (this.id ??= id)) throw new ClusterRefusal('its address now leads to another cluster');
  }

  private async open(): Promise<Connected> {
    const { name, route, blueprints, watchNamespaces, log, tenures } = this.needs;
    const { signal } = this.closing;
    setMaxListeners(0, signal);
    await this.pulse.probe();
    signal.throwIfAborted();
    if (!this.id) throw new Error('it turns requests away for its load');
    const [client, id] = [this.client!, this.id];
    const cache = new Cache(client, watchNamespaces, log, name);
    const onShutOut = (): void => cache.informers.forEach(({ started, lag }) => started && lag.catchUpTo(Infinity));
    const { home, fence } = await route.admit({ client, id, signal, onShutOut });
    signal.throwIfAborted();
    const kinds = new Map(blueprints.map((it) => [it.name, OwnedKinds.inMember(blueprintIn(it, name, home), cache)]));
    void cache.start();
    for (const owned of kinds.values()) this.tellOwners(owned);
    for (const tenure of tenures()) fence.raise(tenure);
    return (this.connected = { id, cache, fence, kinds });
  }

  private tellOwners(kinds: OwnedKinds): void {
    const { blueprint } = kinds;
    for (const informer of kinds.childInformers()) {
      void informer.settled.then(() =>
        informer.listeners.push((change) => {
          for (const ownerId of new Set([change.before, change.after].map((it) => it && ownerOf(blueprint, it))))
            if (ownerId) this.needs.onChild(blueprint.name, ownerId, reactionTo('child', informer, change, 'related'));
        }),
      );
    }
  }
}
