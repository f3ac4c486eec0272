import { setTimeout as sleep } from 'node:timers/promises';
import { ServiceAccount } from 'kube-troupe';
import { type Cluster, eventually, findProgram } from 'kube-troupe/testing';
import { Child } from '../../src/testing/processes/child.js';

/** kube-controller-manager with default leader election. Its job is to make a deleted ServiceAccount again. */
export async function startPeer(cluster: Cluster, rounds: number) {
  const program = await findProgram('kube-controller-manager', console.log);
  const args = [`--kubeconfig=${cluster.kubeconfig}`, '--controllers=serviceaccount', '--secure-port=0'];
  const account = { namespace: await cluster.namespace({ prefix: 'peer' }), name: 'default' };
  const leaders: Child[] = [];
  const candidates = Array.from({ length: rounds + 1 }, () => {
    const onLine = (line: string): unknown => /successfully acquired lease/i.test(line) && leaders.push(child);
    const child: Child = new Child(program, args, { onLine });
    return child;
  });
  const present = () => eventually(() => cluster.get(ServiceAccount, account));

  async function measure(): Promise<number[]> {
    const times: number[] = [];
    await present();
    while (times.length < rounds) {
      // Or each kill would come at the same point between two renewals.
      await sleep(Math.random() * 2000);
      const struck = performance.now();
      leaders.at(-1)!.kill('SIGKILL');
      await cluster.delete(ServiceAccount, account);
      // The log is cheaper to wait on than the API server, whose time the other measurements need.
      await eventually(() => leaders.length > times.length + 1);
      await present();
      times.push(performance.now() - struck);
      console.log(`peer round ${times.length}: ${Math.round(times.at(-1)!)} ms`);
    }
    return times;
  }
  return { measure, stop: () => candidates.forEach((child) => child.kill('SIGKILL')) };
}
