/** Plays the person and the kubelets for some Fleets, and notes what the judge needs. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Deployment } from 'kube-troupe';
import type { Cluster } from 'kube-troupe/testing';
import { Fleet } from '../../../examples/fleet.js';
import { watchEtcd } from '../etcd.js';
import type { Rollouts } from './judge.js';

const namespace = 'default';
const waves = [{ clusters: { wave: '1' } }, { clusters: { wave: '2' }, approval: true }];

/** Each third image fails, in one wave or the other. */
const failsIn = (image: string): number | undefined => ({ 2: 0, 5: 1 })[Number(/\d+/.exec(image)) % 6];

export async function keepRolling(home: Cluster, members: Cluster[], count: number) {
  const all = Array.from({ length: count }, (_, index): Rollouts => {
    return { name: `app${index}`, chart: [], waves: members.map(() => []), available: new Map(), approved: new Map() };
  });
  const of = (key: string) => all.find(({ name }) => key.endsWith(`/${name}`))!;
  const watches = await Promise.all([
    watchEtcd(home, '/registry/example.com/fleets', (value, key) => {
      const { state, context } = JSON.parse(value.toString()).status?.chart ?? {};
      if (state) of(key).chart.push({ state, next: context.next.image, reached: context.reached });
    }),
    ...members.map((member, wave) =>
      watchEtcd(member, '/registry/deployments', (value, key) =>
        of(key).waves[wave].push({ image: /image-\d+-x/.exec(value.toString('latin1'))![0], at: performance.now() }),
      ),
    ),
  ]);
  const spec = { image: 'image-0-x', replicas: 1, bakeSeconds: 1, deadlineSeconds: 86_400, waves };
  await home.apply(
    all.map(({ name }) => ({ apiVersion: Fleet.apiVersion, kind: 'Fleet', metadata: { name, namespace }, spec })),
  );

  async function kubelet({ name, available }: Rollouts, wave: number): Promise<void> {
    const { metadata, spec, status } = (await members[wave].get(Deployment, { name, namespace })) ?? {};
    if (!metadata || status.observedGeneration === metadata.generation) return;
    const { image } = spec.template.spec.containers[0];
    const up = Number(failsIn(image) !== wave);
    if (up && !wave && !available.has(image)) available.set(image, performance.now());
    const conditions = up ? [] : [{ type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' }];
    const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: up, availableReplicas: up };
    const patch = {
      metadata: { resourceVersion: metadata.resourceVersion },
      status: { observedGeneration: metadata.generation, ...counts, conditions },
    };
    await members[wave].patch(Deployment, metadata, patch, { subresource: 'status' });
  }

  let edits = true;
  const isAtRest = ({ spec, status }) =>
    /^(promoted|rolledBack)$/.test(status?.chart?.state) && status.chart.context.next.image === spec.image;
  async function person({ name, approved }: Rollouts): Promise<void> {
    const fleet = await home.get(Fleet, { name, namespace });
    const { metadata, spec, status } = fleet;
    if (edits && isAtRest(fleet)) {
      const image = spec.image.replace(/\d+/, (number) => String(Number(number) + 1));
      await home.patch(Fleet, metadata, { metadata: { resourceVersion: metadata.resourceVersion }, spec: { image } });
    }
    if (status?.chart?.state !== 'rolling.awaitingApproval') return;
    if (!approved.has(spec.image)) approved.set(spec.image, performance.now());
    await home.chart(Fleet, metadata, { timeout: 2000 }).send('approve', {}, { generation: metadata.generation });
  }

  let stopped = false;
  const repeat = async (work: () => Promise<void>) => {
    // What fails while a server is down is simply tried again.
    while (!stopped) await Promise.allSettled([work(), sleep(400)]);
  };
  const loops = all.flatMap((it) => [
    repeat(() => person(it)),
    ...members.map((_, wave) => repeat(() => kubelet(it, wave))),
  ]);
  return {
    endEdits: () => void (edits = false),
    /** Every Fleet must come to rest with its stable image in every cluster. */
    async differences(): Promise<string[]> {
      return (await home.list(Fleet)).flatMap((fleet) => {
        const { name } = fleet.metadata;
        const images = of(`/${name}`).waves.map((versions) => versions.at(-1)?.image);
        if (!isAtRest(fleet)) return `Fleet ${name} is ${fleet.status?.chart?.state}`;
        return images.every((it) => it === fleet.status.chart.context.stable?.image)
          ? []
          : `Fleet ${name} has ${images}`;
      });
    },
    async stop(): Promise<Rollouts[]> {
      stopped = true;
      await Promise.all(loops);
      for (const watch of watches) watch.checkWhole();
      for (const watch of watches) watch.stop();
      return all;
    },
  };
}
