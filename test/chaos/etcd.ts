import { once } from 'node:events';
import { request } from 'node:http';
import { createInterface } from 'node:readline';
import type { Cluster } from 'kube-troupe/testing';

/** Gives every version under a prefix as etcd stores it. A watch through an API server would lose some in a restart. */
export async function watchEtcd(cluster: Cluster, prefix: string, take: (value: Buffer, key: string) => void) {
  const watch = request(`${cluster.etcdUrl}/v3/watch`, { method: 'POST' });
  watch.end(JSON.stringify({ create_request: { key: btoa(`${prefix}/`), range_end: btoa(`${prefix}0`) } }));
  const [stream] = await once(watch, 'response');
  const lines = createInterface({ input: stream });
  let broken = false;
  lines.on('error', () => (broken = true)).on('close', () => (broken = true));
  lines.on('line', (line) => {
    for (const { kv } of JSON.parse(line).result.events ?? [])
      if (kv.value) take(Buffer.from(kv.value, 'base64'), atob(kv.key));
  });
  return {
    checkWhole(): void {
      if (broken) throw new Error('the watch on etcd ended, so versions may be missing');
    },
    stop: () => void watch.destroy(),
  };
}
