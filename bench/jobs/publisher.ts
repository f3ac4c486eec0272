/** One ConfigMap in each namespace, as kube-controller-manager's root-ca-certificate-publisher keeps it. */
import { ConfigMap } from 'kube-troupe';
import { type Arena, NAME } from '../arena.js';
import { bare, clientNode, go, troupe } from '../launch.js';
import type { Job } from '../race.js';

export function publisherJob(arena: Arena): Job {
  const { cluster, namespaces } = arena;
  return {
    title: `${namespaces.length} ConfigMaps`,
    size: namespaces.length,
    reset: () => arena.erase(ConfigMap),
    follow: () => arena.follow(),
    spoil: (namespace) => cluster.patch(ConfigMap, { name: NAME, namespace }, { data: { 'ca.crt': 'spoiled' } }),
    contenders: {
      go: {
        repairs: true,
        start: () =>
          go(arena, '--controllers=root-ca-certificate-publisher-controller', `--root-ca-file=${cluster.tls.caFile}`),
      },
      troupe: { repairs: true, start: () => troupe(arena, 'troupe') },
      'troupe-1-slot': { start: () => troupe(arena, 'troupe', { env: { BENCH_SLOTS: '1' } }) },
      // Its backlog may take 33 of them, about as many as the bare loop's writes.
      'troupe-44-slots': { repairs: true, start: () => troupe(arena, 'troupe', { env: { BENCH_SLOTS: '44' } }) },
      'client-node': { repairs: true, start: () => clientNode(arena, 'client-node') },
      'bare-fenced': { start: () => bare(arena, 'bare') },
      bare: { start: () => bare(arena, 'bare', false) },
    },
  };
}
