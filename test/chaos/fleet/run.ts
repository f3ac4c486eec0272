import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigMap } from 'kube-troupe';
import { type Cluster, eventually } from 'kube-troupe/testing';
import { Dice } from '../../../src/testing/simulation/dice.js';
import { Spread } from '../../fixtures/spread.js';
import { installGroup } from '../../support/group.js';
import { type DealOptions, strikeAll } from '../dealer.js';
import * as judge from '../judge.js';
import { LEASE_MS, PATIENT, SHARDS } from '../scene.js';
import { takeSeat } from '../seat.js';
import { faultsWith, type Member, spreadOf } from './faults.js';
import { judgeRollouts } from './judge.js';
import { keepRolling } from './rollouts.js';

const GROUP = 'chaos';
const more = ['test/fixtures/spread.js', 'examples/fleet.ts'];
const names = ['lasting', 'moving', 'remade'].flatMap((prefix) => [0, 1, 2, 3, 4, 5].map((index) => prefix + index));

/** The `lasting` ones are in every cluster throughout, the `moving` ones change clusters, and the rest are also deleted. */
function keepSpreading(home: Cluster, members: Member[], dice: Dice): () => Promise<void> {
  let stopped = false;
  async function change(value: string): Promise<unknown> {
    const name = dice.pick(names);
    const namespace = 'default';
    if (dice.chance(0.1)) return dice.pick(members).cluster.delete(ConfigMap, { name: `${name}-0`, namespace });
    if (name.startsWith('remade') && dice.chance(0.4)) return home.delete(Spread, { name, namespace });
    const clusters = name.startsWith('lasting') || dice.chance(0.3) ? undefined : [dice.pick(members).name];
    return home.apply(spreadOf(name, { value, clusters, copies: dice.between(1, 2) }));
  }
  const changing = (async () => {
    for (let count = 0; !stopped; count++) await Promise.allSettled([change(`v${count}`), sleep(120)]);
  })();
  return () => ((stopped = true), changing);
}

async function spreadDifferences(home: Cluster, members: Member[]): Promise<string[]> {
  const owners = await home.list(Spread);
  const found = members.map(async ({ name, cluster }) => {
    const declared = owners
      .filter(({ spec }) => spec.clusters?.includes(name) ?? true)
      .flatMap(({ metadata, spec }) =>
        Array.from({ length: spec.copies }, (_, index) => [`${metadata.name}-${index}`, spec.value]),
      );
    const copies = await cluster.list(ConfigMap, { namespace: 'default' });
    return judge.mismatches(
      `in ${name}, ConfigMap`,
      declared,
      new Map(copies.map((it) => [it.metadata.name, it.data.value])),
    );
  });
  return [...judge.unfinished('Spread', owners, true), ...(await Promise.all(found)).flat()];
}

/** Runs three replicas through faults at home and in two member clusters, and gives the judge's findings. */
export async function runFleetChaos(home: Cluster, clusters: Cluster[], options: DealOptions) {
  const { seed, say } = options;
  const group = await installGroup(home, GROUP, { lease: LEASE_MS / 1000, shards: SHARDS, more });
  const members = await Promise.all(
    clusters.map(async (cluster, index): Promise<Member> => {
      const [name, proxy] = [`member${index + 1}`, await cluster.startProxy()];
      await home.join(name, cluster, { group: GROUP, proxy, labels: { wave: String(index + 1) } });
      return { name, cluster, proxy, thaws: [], turn: Promise.resolve() };
    }),
  );
  const history = { seats: [], servers: [], losses: [] };
  const seats = await Promise.all([0, 1, 2].map((index) => takeSeat(group, index, {}, { thaws: [], losses: [] })));
  const replicas = () => seats.map(({ replica }) => replica);
  await group.fenceIs('proven', replicas());
  const rolling = await keepRolling(home, clusters, 4);
  const stopSpreading = keepSpreading(home, members, new Dice(~seed));
  const serverThaws: number[] = [];
  const dealing = { ...options, faults: faultsWith(members) };
  const struck = await strikeAll({ cluster: home, group, serverThaws }, seats, history, dealing).finally(stopSpreading);

  say?.('waiting for the clusters to settle');
  rolling.endEdits();
  const unmet = async () => [...(await spreadDifferences(home, members)), ...(await rolling.differences())];
  const endState = await eventually(async () => !(await unmet()).length, PATIENT).then(() => [], unmet);
  const rollouts = await rolling.stop();
  await group.balanced(replicas());
  const pokeAll = async () => {
    for (const { metadata } of await home.list(Spread))
      await eventually(() => home.poke('spread', metadata, { group: GROUP, timeout: 5000 }));
  };
  await pokeAll();
  say?.('settled; stopping one replica, which must cause no write in a member');
  const settledAt = Date.now();
  await seats.pop()!.replica.stop();
  await group.balanced(replicas());
  await pokeAll();

  const audits = await Promise.all(clusters.map((it) => it.audit()));
  const logs = group.replicas.flatMap((replica) => replica.logs);
  const user = `system:serviceaccount:troupe-system:${GROUP}-member`;
  const refused = audits.flatMap((audit) => Object.values(judge.refusals(audit))).reduce((a, b) => a + b);
  const offences = [
    ...judge.lateWrites(await home.audit(), serverThaws),
    ...members.flatMap(({ name, thaws }, index) =>
      [
        ...judge.lateWrites(audits[index], thaws),
        ...judge.namelessWrites(
          audits[index].filter(({ resource }) => resource !== 'serviceaccounts'),
          user,
        ),
        ...judge.neededDeletes(audits[index], (it) => it.resource === 'deployments' || /^lasting\d-0$/.test(it.name)),
        ...judge.writesSince(audits[index], settledAt),
      ].map((offence) => `in ${name}, ${offence}`),
    ),
    ...rollouts.flatMap(judgeRollouts),
    ...endState,
    ...judge.printedErrors(logs),
    ...judge.weakenedStamps(logs),
    ...(struck.some((it) => it.includes('writes held')) && !refused
      ? ['writes were held, and no member refused one']
      : []),
  ];
  const ended = (state: string) =>
    new Set(rollouts.flatMap(({ name, chart }) => chart.filter((it) => it.state === state).map((it) => name + it.next)))
      .size;
  const moves = (await group.shards()).reduce((sum, { epoch }) => sum + epoch - 1, 0);
  group.stop();
  const counts = { refused, moves, promoted: ended('promoted'), rolledBack: ended('rolledBack') };
  return { offences, struck, ...counts, evidence: { audits, logs, rollouts } };
}
