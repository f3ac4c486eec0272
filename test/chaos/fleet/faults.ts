/** Each fault of an API server or of the way to it also strikes a member cluster. */
import { ConfigMap } from 'kube-troupe';
import { type Cluster, eventually, type FaultProxy } from 'kube-troupe/testing';
import { Spread } from '../../fixtures/spread.js';
import { faults as atHome } from '../faults.js';
import { type Scene, SHARDS } from '../scene.js';

export interface Member {
  name: string;
  cluster: Cluster;
  /** All replicas share it. */
  proxy: FaultProxy;
  thaws: number[];
  /** The last fault that stops or starts its API server. */
  turn: Promise<unknown>;
}

const OF_SERVERS = Object.keys(atHome).filter((name) => /API server|replies|watches|^writes held/.test(name));

export const faultNames = [
  // A clock that is an hour behind would hold a bake for that long.
  ...Object.keys(atHome).filter((name) => !/clock|^writes held/.test(name)),
  ...OF_SERVERS.map((name) => `member: ${name}`),
];

export const spreadOf = (name: string, spec: object) => ({
  apiVersion: Spread.apiVersion,
  kind: 'Spread',
  metadata: { name, namespace: 'default' },
  spec: { plain: true, ...spec },
});

/** The scene with a member in the home's place, and Spreads for its baits. */
function sceneIn(member: Member, scene: Scene): Scene {
  const { cluster: home, group, seat } = scene;
  const baits = Array.from({ length: SHARDS }, (_, shard) =>
    group.nameIn(shard, 'spread', `${seat.baits[0]}${member.name}`, 'default'),
  );
  const set = (names: string[], spec: object) =>
    home.apply(names.map((it) => spreadOf(it, { ...spec, clusters: [member.name] })));
  async function converges([name]: string[], value: string) {
    await set([name], { value });
    await eventually(
      async () =>
        (await member.cluster.get(ConfigMap, { name: `${name}-0`, namespace: 'default' }))?.data.value === value,
    );
  }
  const hold = (match) => {
    const isOwn = ({ member }) => seat.replica.logs.some(({ replica }) => replica === member);
    return member.proxy.hold((request) => match(request) && isOwn(request));
  };
  return {
    ...scene,
    group: { set, converges },
    seat: Object.create(seat, { api: { value: { ...member.proxy, hold } }, baits: { value: baits } }),
    serverThaws: member.thaws,
    withServer: (use) => (member.turn = member.turn.then(() => use(member.cluster.apiServers[0]))) as Promise<never>,
  };
}

export function faultsWith(members: Member[]): typeof atHome {
  const inMember = (name: string) => (scene: Scene) => atHome[name](sceneIn(scene.dice.pick(members), scene));
  return Object.fromEntries(faultNames.map((name) => [name, atHome[name] ?? inMember(name.replace('member: ', ''))]));
}
