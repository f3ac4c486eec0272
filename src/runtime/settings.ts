import { z } from 'zod';
import type { Controller } from '../api/controller.js';
import { UsageError } from '../api/errors.js';
import { issuesOf } from '../api/issues.js';
import type { Webhook } from '../api/webhook.js';
import type { NatsOptions } from '../bus/options.js';
import type { HistoryBounds } from '../bus/protocol.js';

/** The flags of `troupe run`, for a program that runs a replica itself. */
export interface ReplicaOptions {
  controllers: readonly (Controller | Webhook)[];
  /** Each controller's options, by its name. */
  options?: Record<string, Record<string, unknown>>;
  kubeconfig?: string;
  /** Default: the kubeconfig's current one. */
  context?: string;
  /** Default: `troupe-system`. */
  namespace?: string;
  /** Default: `troupe`. */
  group?: string;
  watchNamespaces?: readonly string[];
  nats?: string | NatsOptions;
  /** What to keep of status messages where NATS has JetStream. `false` makes no stream. */
  history?: HistoryBounds | false;
  /** Where to serve probes and metrics, as `host:port`. Default: nowhere. */
  httpAddr?: string;
  /** Where to serve webhooks and conversions, if there are any. Default: `:9443`. */
  webhookAddr?: string;
  /** The https URL by which the API server reaches `webhookAddr`. Default: the group's Service. */
  webhookUrl?: string;
  /** A Secret in `namespace` that someone else keeps a certificate in. Default: the replicas make their own. */
  webhookCertSecret?: string;
  /** Of the replicas' own certificate, in milliseconds. Default: a year. */
  webhookCertLifetime?: number;
  /** Only the group's first replica decides. Default: 32. */
  shards?: number;
  /** In milliseconds, and a whole number of seconds. Default: 10 s. */
  leaseDuration?: number;
  /** Default: true. */
  fence?: boolean;
  /** Keep the objects of other replicas' shards whole too, so that a takeover fetches less. Default: false. */
  wholeCache?: boolean;
  /** What member clusters' kubeconfigs may use of this machine: `program=PATH`, `file=PATH` and `env=NAME`. */
  clusterAllow?: readonly string[];
  /** Default: 2. */
  restartsPerSecond?: number;
  logLevel?: 'debug' | 'info' | 'warn' | 'error';
  logFormat?: 'json' | 'pretty';
}

const label = z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'must be lower-case letters, digits and dashes');

export const boundsSchema = z.strictObject({
  age: z.int('must be a duration from 10m to 10y').min(600_000).max(3.2e11).optional(),
  size: z
    .int('must be a size from 1Mi, such as 512Mi')
    .min(2 ** 20)
    .optional(),
  perObject: z.int('must be a whole number from 10').min(10).optional(),
});

/** The flags are checked by it too. */
export const settingsSchema = z.object({
  webhookAddr: z.string().default(':9443'),
  webhookUrl: z
    .url({ protocol: /^https$/, error: 'must be an https URL', abort: true })
    .refine((text) => !/[?#@]/.test(text), 'must have no user, query or fragment')
    .optional(),
  webhookCertLifetime: z
    .number('must be a duration from 10s to 10y')
    .min(10_000)
    .max(3.2e11)
    .default(365 * 86_400_000),
  namespace: label.default('troupe-system'),
  group: label.max(40).default('troupe'),
  watchNamespaces: z
    .array(label)
    .default([])
    .transform((names) => [...new Set(names)]),
  shards: z.int('must be a whole number from 1 to 1024').min(1).max(1024).optional(),
  leaseDuration: z
    .number('must be whole seconds, from 1s to 1h')
    .min(1000)
    .max(3_600_000)
    .multipleOf(1000)
    .default(10_000),
  history: z.union([boundsSchema, z.literal(false)]).default({}),
  fence: z.boolean().default(true),
  clusterAllow: z
    .array(z.string().regex(/^(program|file|env)=./, 'must be program=PATH, file=PATH or env=NAME'))
    .default([]),
  restartsPerSecond: z.number('must be a number above 0').positive().default(2),
});

export type Settings = z.output<typeof settingsSchema> & ReplicaOptions;

export function settingsOf(options: ReplicaOptions): Settings {
  const parsed = settingsSchema.safeParse(options);
  if (parsed.error) throw new UsageError(issuesOf(parsed.error));
  return { ...options, ...parsed.data };
}
