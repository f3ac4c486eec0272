import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { ConfigMap } from 'kube-troupe';
import { type Cluster, eventually } from 'kube-troupe/testing';
import { Mirror } from '../fixtures/mirror.js';
import { Dice } from '../support/dice.js';
import { installGroup } from '../support/group.js';
import { deal, faults, type Seat } from './faults.js';
import { differences, lateWrites, neededDeletes, writesSince } from './judge.js';

export interface ChaosOptions {
  seed: number;
  /** However short, every fault strikes once. */
  minutes: number;
  /** How many faults strike at once. Default: 2. */
  together?: number;
  fence?: boolean;
  say?(line: string): void;
}

const LEASE_MS = 4000;
const nodeArgs = ['--import', fileURLToPath(new URL('skewed-clock.js', import.meta.url))];
const NAMES = Array.from({ length: 40 }, (_, index) => `${index % 2 ? 'growing' : 'varying'}${index}`);

async function takeSeat(cluster: Cluster, group, args: string[]): Promise<Seat> {
  const [api, nats] = await Promise.all([cluster.startProxy(), cluster.startNatsProxy()]);
  // As a kubelet would, since a replica cannot start while the API server is down.
  const start = () =>
    eventually(() => group.start({ proxy: api, nats: nats.url, nodeArgs, args }), { timeout: 120_000 });
  const seat: Seat = {
    api,
    nats,
    replica: await start(),
    async replace(signal) {
      seat.replica.kill(signal);
      await seat.replica.exited;
      seat.replica = await start();
    },
  };
  return seat;
}

/** Changes Mirrors, and now and then spoils a copy, until the function that it returns is called. */
function keepChanging(cluster: Cluster, group, dice: Dice): () => Promise<void> {
  const sizes = new Map<string, number>();
  let stopped = false;
  const change = (name: string, value: string): Promise<unknown> => {
    const copy = { namespace: group.namespace, name: `${name}-0` };
    if (dice.chance(0.05)) return cluster.delete(ConfigMap, copy);
    if (dice.chance(0.05)) return cluster.patch(ConfigMap, copy, { data: { value: 'spoilt' } });
    sizes.set(name, Math.min((sizes.get(name) ?? 1) + Number(dice.chance(0.1)), 8));
    return group.set([name], { value, copies: name.startsWith('growing') ? sizes.get(name) : dice.between(1, 4) });
  };
  const changing = (async () => {
    // A change that fails while the API server is down was simply never declared.
    for (let count = 0; !stopped; count++) await Promise.allSettled([change(dice.pick(NAMES), `v${count}`), sleep(60)]);
  })();
  return () => ((stopped = true), changing);
}

/** Runs three replicas through the faults, and gives the judge's findings. The seed fixes the faults, not the timing. */
export async function runChaos(cluster: Cluster, { seed, minutes, together = 2, fence = true, say }: ChaosOptions) {
  const dice = new Dice(seed);
  const group = await installGroup(cluster, 'chaos', { lease: LEASE_MS / 1000, shards: 8 });
  const { namespace } = group;
  await group.set(NAMES, { value: 'start' });
  const seats = await Promise.all([1, 2, 3].map(() => takeSeat(cluster, group, fence ? [] : ['--no-fence'])));
  const replicas = () => seats.map(({ replica }) => replica);
  await group.fenceIs(fence ? 'proven' : 'off', replicas());
  const takenOver = (shard: number, epoch: number) =>
    eventually(async () => (await cluster.writes({ shard })).some((it) => it.epoch! > epoch && it.code < 300));

  const stopChanging = keepChanging(cluster, group, new Dice(~seed));
  const started = performance.now();
  let struck = 0;
  try {
    for (let dealt = 0, sets: string[][] = []; ;) {
      if (!sets.length) [sets, dealt] = [deal(dice, together), dealt + 1];
      if (dealt > 1 && performance.now() - started > minutes * 60_000) break;
      const first = dice.between(0, seats.length - 1);
      const strikes = sets.shift()!.map((name, index) => {
        const seat = seats[(first + index) % seats.length];
        const lasting = dice.between(200, LEASE_MS * 1.5);
        say?.(`${((performance.now() - started) / 1000).toFixed(1).padStart(7)} s  ${name}, at ${seat.replica.member}`);
        return faults[name]({ cluster, seat, dice: new Dice(dice.between(0, 2 ** 30)), lasting, takenOver });
      });
      struck += (await Promise.all(strikes)).length;
      await sleep(dice.between(0, 1000));
    }
  } finally {
    await stopChanging();
  }

  say?.('waiting for the cluster to settle');
  const unmet = async () => differences(await cluster.list(Mirror, { namespace }), await group.copies());
  const runAll = () =>
    Promise.all(
      NAMES.map((name) =>
        eventually(() => cluster.poke('mirror', { namespace, name }, { group: 'chaos', timeout: 5000 })),
      ),
    );
  // Judged before any poke, which would hide a lost wake-up.
  const endState = await eventually(async () => !(await unmet()).length).then(() => [], unmet);
  say?.(`${endState.length} differences are left; waiting for balance`);
  await group.balanced(replicas());
  await runAll();
  say?.('settled; stopping one replica, which must cause no write');
  const settledAt = Date.now();
  // Neither a hand-off nor another run of every actor may write now.
  await seats.pop()!.replica.stop();
  await group.balanced(replicas());
  await runAll();

  const audit = await cluster.audit({ namespace });
  const offences = [...lateWrites(audit), ...endState, ...neededDeletes(audit), ...writesSince(audit, settledAt)];
  return {
    offences,
    faults: struck,
    writes: (await cluster.writes({ namespace })).filter(({ code }) => code < 300).length,
    fenced: audit.filter(({ message }) => message.includes('troupe.dev fence')).length,
    moves: (await group.shards()).reduce((sum, { epoch }) => sum + epoch - 1, 0),
    /** What no replica should ever print. */
    errors: group.replicas.flatMap(({ logs }) => logs).filter(({ level }) => level === 'error' || level === 'raw'),
  };
}
