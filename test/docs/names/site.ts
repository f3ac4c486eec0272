/** What the manual's short examples take for granted: a Site, its controller's `ctx`, and a service. */
import {
  ConfigMap,
  type ContextOf,
  defineController,
  defineExternal,
  defineResource,
  Deployment,
  Job,
  type ObjectOf,
  PersistentVolumeClaim,
  Pod,
  Secret,
  Service,
  ServiceAccount,
  type Wait,
  z,
} from 'kube-troupe';
import type { Cluster } from 'kube-troupe/testing';
import type { ActorLogic, AnyEventObject, createMachine, Snapshot } from 'xstate';

export const Site = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Site',
  spec: z.object({
    image: z.string(),
    host: z.string().optional(),
    secret: z.string(),
    size: z.int(),
    region: z.string(),
    regions: z.array(z.string()),
    data: z.record(z.string(), z.string()),
  }),
  status: z.object({ url: z.string(), network: z.string(), available: z.int() }),
});

type NetworkState = { size: number; up: boolean };

export interface Cloud {
  observe(id: string): Promise<NetworkState | undefined>;
  get(id: string, signal?: AbortSignal): Promise<NetworkState | undefined>;
  create(fields: { size?: number; tag: string }, signal?: AbortSignal): Promise<{ id: string; token: string }>;
  search(query: { tag: string }, signal?: AbortSignal): Promise<{ id: string }[]>;
  resize(id: string, size: number, signal?: AbortSignal): Promise<void>;
  remove(id: string, signal?: AbortSignal): Promise<void>;
}
export declare const cloud: Cloud;

export const Network = defineExternal({
  name: 'network',
  spec: z.object({ size: z.int() }),
  observe: (id) => cloud.get(id),
  create: async (spec, { key }) => (await cloud.create({ ...spec, tag: key })).id,
  delete: (id) => cloud.remove(id),
});

export const declared = {
  for: Site,
  reads: [Pod],
  owns: [ConfigMap, Secret, Deployment, Service, Job, PersistentVolumeClaim, Network],
  patches: [Deployment],
  scales: [Deployment],
  statuses: [Pod],
  tokens: [ServiceAccount],
  evicts: true,
  restarts: true,
  clusters: { owns: [ConfigMap], reads: [Deployment] },
} as const;

export const controller = defineController({ name: 'site', ...declared, sync() {} });

export declare const ctx: ContextOf<typeof declared>;
export declare const site: ObjectOf<typeof Site>;
export declare const metadata: (typeof site)['metadata'];
export declare const spec: (typeof site)['spec'];
export declare const deployment: Deployment;
export declare const pod: Pod;
export declare const cluster: Cluster;
export declare const anyChart: typeof createMachine;
export declare const test: typeof import('node:test').test;
export declare const assert: {
  [Name in 'equal' | 'deepEqual' | 'ok' | 'match' | 'rejects']: (...values: unknown[]) => Promise<void>;
};
export declare const logIn: (key: string) => Cloud;
export declare const isKnownTeam: (name: string) => boolean;
export declare class FakeBuckets {
  names(): string[];
}
export declare const connectToBuckets: (url: string) => FakeBuckets;
export declare const machine: ActorLogic<Snapshot<Wait | undefined>, AnyEventObject, object>;
