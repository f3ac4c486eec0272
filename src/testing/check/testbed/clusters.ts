import type { KubeObject } from '../../../api/types.js';
import { Admin } from '../../memory/admin.js';
import { collect } from '../../memory/collector.js';
import type { Server } from '../../memory/server.js';
import type { Revision } from '../../memory/storage.js';
import { Unplayable } from '../laws/violation.js';

/** An object, and the member cluster that has it. At home there is no `cluster`. */
export interface Located<T = KubeObject> {
  object: T;
  cluster: string | undefined;
}

/** The home cluster and the members of one scenario, as their administrator sees them. */
export class Clusters {
  /** The changes in all of them, in order. */
  readonly history: (Revision & Pick<Located, 'cluster'>)[] = [];
  private readonly admins = new Map<string | undefined, Admin>();

  constructor(home: Server, members: ReadonlyMap<string, Server>) {
    for (const [cluster, server] of [[undefined, home] as const, ...members]) {
      this.admins.set(cluster, new Admin(server));
      server.storage.watchers.add((change) => this.history.push({ ...change, cluster }));
    }
  }

  /** Without a name, the home's. */
  admin(cluster?: string): Admin {
    const admin = this.admins.get(cluster);
    if (!admin) throw new Unplayable(`there is no cluster ${cluster}`);
    return admin;
  }

  everything(): Located[] {
    return [...this.admins].flatMap(([cluster, { storage }]) =>
      storage.everything().map((object) => ({ object, cluster })),
    );
  }

  /** Lets each garbage collector work. */
  collect(): void {
    for (const admin of this.admins.values()) collect(admin);
  }
}
