/** Two groups do the ConfigMap job at once. One after the other, the drift of the machine's speed would hide a difference. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { TestReplicaOptions } from 'kube-troupe/testing';
import { type Arena, contender } from './arena.js';
import { cpuOf, memoryOf, metricsOf, profiling, sumOf } from './measure.js';

const GROUPS = ['east', 'west'];

export async function installPair({ cluster }: Arena): Promise<void> {
  for (const group of GROUPS) await cluster.install({ controllers: contender('paired'), group });
}

/** They swap in each round. */
export const groupsIn = (round: number): string[] => (round % 2 ? GROUPS.toReversed() : GROUPS);

export async function converge({ cluster, namespaces }: Arena, group: string, options: TestReplicaOptions = {}) {
  const env = { BENCH_NAME: `publisher-${group}`, ...options.env };
  const startedAt = performance.now();
  const replica = await cluster.startReplica({ ...options, group, env, nodeArgs: profiling });
  const synced = async () => sumOf(await metricsOf(replica), /^controller_runtime_reconcile_total.*"success"/);
  while ((await synced()) < namespaces.length) await sleep(1000);
  const seconds = (performance.now() - startedAt) / 1000;
  const result = { seconds, cpu: cpuOf(replica.pid) / namespaces.length, peak: memoryOf(replica.pid, 'VmHWM') };
  await replica.stop();
  return result;
}
