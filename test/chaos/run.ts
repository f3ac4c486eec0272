import { setTimeout as sleep } from 'node:timers/promises';
import { ClusterRole } from 'kube-troupe';
import { type Cluster, eventually, isWrite } from 'kube-troupe/testing';
import { FastLap, SlowLap } from '../fixtures/laps.js';
import { Dice } from '../../src/testing/simulation/dice.js';
import { Cloud } from '../support/cloud.js';
import { installGroup } from '../support/group.js';
import { judgeCharts } from './chart-judge.js';
import { startWitness } from './chart-witness.js';
import { type DealOptions, strikeAll } from './dealer.js';
import * as judge from './judge.js';
import { startLedger } from './ledger-service.js';
import { type History, judgeMembers } from './member-judge.js';
import { LEASE_MS, PATIENT, SHARDS, type Thaw } from './scene.js';
import { takeSeat } from './seat.js';
import { accounts, entries, fluentBits, laps, mirrors, secretCopies, sites, type Workload } from './workloads.js';

export interface ChaosOptions extends DealOptions {
  fence?: boolean;
  tenureList?: boolean;
  /** How many objects have a thing outside Kubernetes. Default: 12. */
  sites?: number;
}

const GROUP = 'chaos';
const SEATS = 3;
const fixtures = ['ledger', 'laps', 'networks'].map((name) => new URL(`../fixtures/${name}.js`, import.meta.url));
const more = ['secret-sync', 'service-account', 'fluent-bit', ...fixtures];

/** Changes owners, deletes some and spoils children, until stopped. It then gives the number that were made again. */
function keepChanging(cluster: Cluster, workloads: Workload[], dice: Dice, pause = 80): () => Promise<number> {
  const owners = workloads.flatMap((workload) => workload.names.map((name) => ({ workload, name, deleted: false })));
  let stopped = false;
  let remade = 0;
  const change = async (value: string): Promise<unknown> => {
    const owner = dice.pick(owners);
    const { workload, name } = owner;
    if (workload.spoil && dice.chance(0.1)) return workload.spoil(name, dice);
    const deletes = name.startsWith('remade') && dice.chance(0.4);
    if (deletes) workload.deletes?.(name);
    if (deletes) await cluster.delete(workload.kind, { name, namespace: workload.namespace });
    else await workload.change(name, value, dice);
    if (owner.deleted && !deletes) remade++;
    owner.deleted = deletes;
  };
  const changing = (async () => {
    // A change that fails while the API server is down was simply never declared.
    for (let count = 0; !stopped; count++) await Promise.allSettled([change(`v${count}`), sleep(pause)]);
  })();
  return async () => {
    stopped = true;
    await changing;
    return remade;
  };
}

async function differencesOf(cluster: Cluster, workloads: Workload[]): Promise<string[]> {
  const found = workloads.map(async ({ controller, kind, differences }) => {
    const owners = await cluster.list(kind);
    return [...judge.unfinished(kind.kind, owners, controller !== 'service-account'), ...(await differences(owners))];
  });
  return (await Promise.all(found)).flat();
}

async function runEveryActor(cluster: Cluster, workloads: Workload[]): Promise<void> {
  for (const { controller, kind } of workloads) {
    const poke = ({ metadata }) =>
      eventually(() => cluster.poke(controller, metadata, { group: GROUP, timeout: 5000 }));
    await Promise.all((await cluster.list(kind)).map(poke));
  }
}

/** Runs three replicas through the faults, and gives the judge's findings. The seed fixes the faults, not the timing. */
export async function runChaos(cluster: Cluster, options: ChaosOptions) {
  const { seed, fence = true, tenureList = true, say } = options;
  const group = await installGroup(cluster, GROUP, { lease: LEASE_MS / 1000, shards: SHARDS, more });
  if (!tenureList) await cluster.delete(ClusterRole, { name: `${GROUP}-tenures` });
  const ledger = await startLedger();
  const builtIn = await Promise.all([secretCopies, accounts, fluentBits].map((make) => make(cluster)));
  const witness = await startWitness(cluster);
  const inside = [
    mirrors(cluster, group.namespace),
    entries(cluster, group.namespace, ledger),
    laps(cluster, group.namespace, FastLap, 'fast-lap', witness.url),
    laps(cluster, group.namespace, SlowLap, 'slow-lap', witness.url),
    ...builtIn,
  ];
  const cloud = new Cloud();
  const { url, stop: stopCloud } = await cloud.listen();
  const outside = sites(cluster, group.namespace, cloud, options.sites ?? 12);
  const workloads = [...inside, outside];
  const changes = new Dice(~seed);
  const weather = new Dice(seed + 1);
  cloud.faultFor = ({ verb }) =>
    weather.chance(0.002)
      ? 'throttled'
      : weather.chance(verb === 'observe' ? 0.02 : 0.15)
        ? weather.pick(['dropped', 'dropped', 'down'])
        : undefined;
  await Promise.all(workloads.flatMap(({ names, change }) => names.map((name) => change(name, 'start', changes))));

  const thaws: Thaw[] = [];
  const history: History = { seats: [], servers: [], losses: [] };
  const args = fence ? [] : ['--no-fence'];
  const env = { NETWORKS: JSON.stringify({ url, poll: 5000, timeout: 2000, rate: { perSecond: 200 } }) };
  const seats = await Promise.all(
    Array.from({ length: SEATS }, (_, index) =>
      takeSeat(group, index, { args, env }, { thaws, losses: history.losses }),
    ),
  );
  const replicas = () => seats.map(({ replica }) => replica);
  await group.fenceIs(!fence ? 'off' : tenureList ? 'proven' : 'unproven', replicas());
  // Each Site is changed every few seconds, so that some settle in between and some do not.
  const changers = [
    keepChanging(cluster, inside, changes),
    keepChanging(cluster, [outside], weather, 100 + 4000 / outside.names.length),
  ];
  const stopChanging = async () => (await Promise.all(changers.map((stop) => stop()))).reduce((a, b) => a + b);
  const serverThaws: number[] = [];
  const struck = await strikeAll({ cluster, group, serverThaws }, seats, history, options).finally(stopChanging);
  const remade = await stopChanging();

  say?.('waiting for the cluster to settle');
  cloud.faultFor = () => undefined;
  for (const replica of replicas()) replica.kill('SIGWINCH');
  const unmet = async () => {
    for (const { mend } of workloads) await mend?.();
    return differencesOf(cluster, workloads);
  };
  // Judged before any poke, which would hide a lost wake-up.
  const endState = await eventually(async () => !(await unmet()).length, PATIENT).then(() => [], unmet);
  say?.(`${endState.length} differences are left; waiting for balance`);
  await group.balanced(replicas());
  await runEveryActor(cluster, workloads);
  say?.('settled; stopping one replica, which must cause no write');
  const settledAt = Date.now();
  // Neither a hand-off nor another run of every actor may write now.
  await seats.pop()!.replica.stop();
  await group.balanced(replicas());
  await runEveryActor(cluster, workloads);

  const audit = await cluster.audit();
  const refused = judge.refusals(audit);
  const heldWrites = struck.some((name) => name.startsWith('writes held'));
  const untried = fence && heldWrites && !Object.values(refused).some(Boolean);
  const charts = judgeCharts(witness.histories(), witness.beginnings, thaws);
  const setting = { seats: SEATS, servers: cluster.apiServers.length, aftermath: LEASE_MS };
  const { exposures, overloads, offences: evictions } = judgeMembers(history, setting, { audit, serverThaws });
  const logs = group.replicas.flatMap((replica) => replica.logs);
  const offences = [
    ...judge.lateWrites(audit, serverThaws),
    ...judge.namelessWrites(audit, `system:serviceaccount:troupe-system:${GROUP}`, GROUP),
    ...judge.lateCalls(ledger.calls, thaws),
    ...charts.offences,
    ...evictions,
    ...endState,
    ...judge.neededDeletes(audit, (entry) => workloads.some(({ needs }) => needs(entry))),
    ...judge.writesSince(audit, settledAt),
    ...judge.printedErrors(logs),
    ...(fence && tenureList ? judge.weakenedStamps(logs) : []),
    ...(untried ? ['writes were held past a takeover, and the fence refused none'] : []),
  ];
  const writes: Record<string, number> = {};
  for (const { resource } of audit.filter((it) => it.member && isWrite(it) && it.code < 300)) {
    writes[resource] = (writes[resource] ?? 0) + 1;
  }
  const moves = (await group.shards()).reduce((sum, { epoch }) => sum + epoch - 1, 0);
  group.stop();
  ledger.stop();
  witness.stop();
  stopCloud();
  const done = (verb: string) => cloud.calls(verb).filter((call) => call.done).length;
  const things = {
    created: done('create'),
    updated: done('update'),
    deleted: done('delete'),
    faults: cloud.log.filter(({ fault }) => fault).length,
  };
  const counts = { refused, writes, moves, remade, calls: ledger.calls.length, charts: charts.counts, things };
  return {
    offences,
    struck,
    ...counts,
    exposures,
    overloads,
    evidence: { audit, logs, serverThaws, history, cloud: cloud.log },
  };
}
