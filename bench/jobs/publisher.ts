/** One ConfigMap in each namespace, as kube-controller-manager's root-ca-certificate-publisher keeps it. */
import { cpSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ConfigMap } from 'kube-troupe';
import type { TestReplicaOptions } from 'kube-troupe/testing';
import { builtRelease } from '../../test/support/release.js';
import { type Arena, contender, NAME } from '../arena.js';
import { bare, clientNode, go, troupe } from '../launch.js';
import type { Job } from '../race.js';

/** The last release's command, and a copy of the job in its folder, where `kube-troupe` means that release. */
async function released(): Promise<TestReplicaOptions> {
  const { cli, controllers } = await builtRelease('b5f0a86');
  const folder = dirname(controllers);
  for (const name of ['troupe', 'job']) cpSync(contender(name), join(folder, `${name}.js`));
  return { cli, controllers: join(folder, 'troupe.js') };
}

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
      release: { repairs: true, start: async () => troupe(arena, 'troupe', await released()) },
      'troupe-1-slot': { start: () => troupe(arena, 'troupe', { env: { BENCH_SLOTS: '1' } }) },
      // Its backlog may take 33 of them, about as many as the bare loop's writes.
      'troupe-44-slots': { repairs: true, start: () => troupe(arena, 'troupe', { env: { BENCH_SLOTS: '44' } }) },
      'client-node': { repairs: true, start: () => clientNode(arena, 'client-node') },
      'bare-fenced': { start: () => bare(arena, 'bare') },
      bare: { start: () => bare(arena, 'bare', false) },
    },
  };
}
