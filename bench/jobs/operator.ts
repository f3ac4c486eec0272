/** Custom resources of 4 KB, each with two reads, two children, a finalizer and a status. */
import { randomBytes } from 'node:crypto';
import { Deployment, Service } from 'kube-troupe';
import { type Arena, HOME, homeOf } from '../arena.js';
import { APPS } from '../contenders/operator/job.js';
import { App } from '../contenders/operator/troupe.js';
import { bare, clientNode, troupe } from '../launch.js';
import type { Progress } from '../progress.js';
import type { Job } from '../race.js';

const text = (length: number): string => randomBytes(length / 2).toString('hex');

export const refOf = (index: number): { name: string; namespace: string } => ({
  name: `a${index}`,
  namespace: homeOf(index),
});

export function appOf(index: number): object {
  const options = Array.from({ length: 28 }, (_, option) => ({
    name: `OPTION_${option}`,
    value: text(24),
    description: text(64),
  }));
  const spec = { image: 'app:1', replicas: 2, options };
  return { apiVersion: `${APPS.group}/${APPS.version}`, kind: 'App', metadata: refOf(index), spec };
}

export function inputsOf(index: number): object[] {
  const metadata = refOf(index);
  return [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { mode: 'normal', owner: 'shop', settings: text(512) } },
    { apiVersion: 'v1', kind: 'Secret', metadata, stringData: { PASSWORD: text(32), TOKEN: text(64) } },
  ];
}

export function followApps(arena: Arena, count: number): Promise<Progress> {
  const path = `/apis/${APPS.group}/${APPS.version}/apps`;
  return arena.follow({ path, id: /"name":"(a\d+)"/, right: '"reason":"Synced"', total: () => count });
}

/** The inputs of the first `from` objects are there already. */
export async function operatorJob(arena: Arena, size: number, from = 0): Promise<Job> {
  await arena.populate(from, size, inputsOf);
  return {
    title: `${size} operator objects`,
    size,
    async reset() {
      for (const kind of [App, Deployment, Service]) await arena.erase(kind, HOME);
      await arena.populate(0, size, (index) => [appOf(index)]);
    },
    follow: () => followApps(arena, size),
    contenders: {
      troupe: { start: () => troupe(arena, 'operator/troupe') },
      'client-node': { start: () => clientNode(arena, 'operator/client-node') },
      'bare-fenced': { start: () => bare(arena, 'operator/bare') },
    },
  };
}
