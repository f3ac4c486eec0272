/** Sees charts from outside: every version of their objects as etcd stores it, and each step that begins. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Cluster } from 'kube-troupe/testing';
import { watchEtcd } from './etcd.js';

export interface Version {
  object;
  /** When this process heard of it, which is after it was stored: by `process.hrtime`, and by `Date`. */
  heard: bigint;
  time: number;
}

export interface Beginning {
  key: string;
  began: bigint;
  pid: number;
  /** By `performance.now()`. */
  at: number;
}

const PREFIX = '/registry/laps.troupe.dev';

export async function startWitness(cluster: Cluster) {
  const histories = new Map<string, Version[]>();
  const beginnings: Beginning[] = [];
  const server = createServer(({ url }, response) => {
    const { key, began, pid } = Object.fromEntries(new URL(url!, 'http://witness').searchParams);
    beginnings.push({ key, began: BigInt(began), pid: Number(pid), at: performance.now() });
    // Long enough for faults to strike during a step.
    setTimeout(() => response.end(), 100);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');

  const watch = await watchEtcd(cluster, PREFIX, (value) => {
    const object = JSON.parse(value.toString());
    const version = { object, heard: process.hrtime.bigint(), time: Date.now() };
    histories.set(object.metadata.uid, [...(histories.get(object.metadata.uid) ?? []), version]);
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    beginnings,
    histories(): Version[][] {
      watch.checkWhole();
      return [...histories.values()];
    },
    stop() {
      watch.stop();
      server.close().closeAllConnections();
    },
  };
}
