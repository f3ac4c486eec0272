import { randomUUID } from 'node:crypto';
import { cp, rm } from 'node:fs/promises';
import type { ControlPlane } from './control-plane.js';

/**
 * A copy of etcd's data at one moment, as `cluster.backUpEtcd` gives it. Use it to test a restore under running
 * replicas.
 *
 * @example
 * ```ts
 * const backup: EtcdBackup = await cluster.backUpEtcd();
 * await cluster.delete(Site, metadata);
 * await backup.restore(); // The site is back.
 * ```
 * @category Faults
 */
export interface EtcdBackup {
  /** Stops etcd and the API servers, puts the data back with its old revision, and starts them again. */
  restore(): Promise<void>;
}

/** @internal */
export async function backUpEtcd(plane: Pick<ControlPlane, 'etcd' | 'etcdData' | 'apiServers'>): Promise<EtcdBackup> {
  const { etcd, etcdData, apiServers } = plane;
  const copy = `${etcdData}-${randomUUID()}`;
  // The copy is then what a crash would have left, from which etcd recovers.
  etcd.freeze();
  await cp(etcdData, copy, { recursive: true }).finally(() => etcd.thaw());
  return {
    async restore() {
      await Promise.all([etcd, ...apiServers].map((server) => server.stop()));
      await rm(etcdData, { recursive: true });
      await cp(copy, etcdData, { recursive: true });
      await etcd.start();
      await Promise.all(apiServers.map((server) => server.start()));
    },
  };
}
