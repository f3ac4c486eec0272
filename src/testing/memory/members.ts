/** Member clusters whose API servers are in memory. */
import type { Route, RouteOf } from '../../actors/clusters/ports.js';
import { CLUSTER_LABEL } from '../../api/clusters.js';
import type { KubeObject } from '../../api/types.js';
import type { Gate, KubeClient } from '../../kube/client/client.js';
import type { Tenure } from '../../leader/shards/tenure.js';
import { HOME } from '../simulation/names.js';

export interface MemoryMember {
  client(): KubeClient;
  gateFor(tenure: Tenure): Gate;
  /** Its fence has heard of a tenure. */
  raise?(tenure: Tenure): void;
}

/** The Secret that registers one. */
export function registrationOf(name: string, labels: Readonly<Record<string, string>> = {}): KubeObject {
  const metadata = { name: `cluster-${name}`, namespace: HOME, labels: { ...labels, [CLUSTER_LABEL]: name } };
  return { apiVersion: 'v1', kind: 'Secret', metadata } as unknown as KubeObject;
}

/** A cluster's name is its id too, and its fence is always proven. */
export function memoryRoutes(memberOf: (name: string) => MemoryMember): RouteOf {
  return (name, { metadata }): Route => ({
    fingerprint: metadata.uid,
    connect: async () => memberOf(name).client(),
    identify: (client) => client.request({ path: '/api/v1', retries: 1 }).then(() => name),
    async admit({ onShutOut }) {
      const member = memberOf(name);
      const raised = new WeakSet<Tenure>();
      const raise = (tenure: Tenure): void => {
        if (raised.has(tenure)) return;
        raised.add(tenure);
        member.raise?.(tenure);
        if (tenure.terms.origin !== 'fresh') onShutOut();
      };
      const pass = async (tenure: Tenure): Promise<{ gate: Gate; isFenced: true }> => {
        raise(tenure);
        return { gate: member.gateFor(tenure), isFenced: true };
      };
      return { home: 'home', fence: { state: 'proven', problem: '', raise, pass } };
    },
  });
}
