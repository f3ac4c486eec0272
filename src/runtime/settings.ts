import { z } from 'zod';
import type { Controller } from '../api/controller.js';
import { UsageError } from '../api/errors.js';
import { issuesOf } from '../api/issues.js';
import type { Webhook } from '../api/webhook.js';
import type { NatsOptions } from '../bus/options.js';
import type { HistoryBounds } from '../bus/protocol.js';

/**
 * What `startReplica` takes: the flags of `troupe run` in camel case, with durations in milliseconds.
 *
 * @example
 * ```ts
 * const options: ReplicaOptions = { controllers: [controller], group: 'sites', httpAddr: '127.0.0.1:8080' };
 * const replica = await startReplica(options);
 * ```
 * @category Embedding
 */
export interface ReplicaOptions {
  /** The controllers and webhooks to run. */
  controllers: readonly (Controller | Webhook)[];
  /** The values of each controller's or webhook's own `options`, by its name. */
  options?: Record<string, Record<string, unknown>>;
  /** The path of a kubeconfig. Default: `KUBECONFIG`, `~/.kube/config`, or the Pod's ServiceAccount. */
  kubeconfig?: string;
  /** The kubeconfig's context. Default: the current one. */
  context?: string;
  /** Where the operator's ServiceAccount and Leases are. Default: `troupe-system`. */
  namespace?: string;
  /**
   * The operator's name, of at most 40 characters. Replicas with the same one share the work. It is the name of their
   * ServiceAccount, and the start of the names of their Leases, roles and NATS subjects. Default: `troupe`.
   */
  group?: string;
  /** The only namespaces to watch. Default: all. */
  watchNamespaces?: readonly string[];
  /** The NATS server on which the replica announces states and takes messages. Default: none. */
  nats?: string | NatsOptions;
  /** How many status messages NATS keeps, if it runs JetStream. `false` makes no stream for them. */
  history?: HistoryBounds | false;
  /**
   * Where to serve `/healthz`, `/readyz` and `/metrics`, as `host:port`. `:8080` means all interfaces. Default:
   * nowhere.
   */
  httpAddr?: string;
  /** Where to serve webhooks and conversions, if there are any. Default: `:9443`. */
  webhookAddr?: string;
  /** The https URL by which the API server reaches `webhookAddr`. Default: the operator's Service. */
  webhookUrl?: string;
  /**
   * A Secret in `namespace` in which something else, such as cert-manager, keeps the webhooks' certificate. Default:
   * the replicas make their own.
   */
  webhookCertSecret?: string;
  /** How long the replicas' own certificate lasts, in milliseconds, from 10 s to 10 years. Default: a year. */
  webhookCertLifetime?: number;
  /**
   * Into how many sets the replicas divide the objects, from 1 to 1,024. Only the operator's first replica decides.
   * Default: 32.
   */
  shards?: number;
  /**
   * How long a replica's Lease lasts without a renewal, in milliseconds. It must be whole seconds, up to an hour.
   * Default: 10 s.
   */
  leaseDuration?: number;
  /**
   * Whether to use the fence, with which the API server refuses the writes of a replica that has been replaced. Without
   * it, a failover waits for Leases to run out. Default: true.
   */
  fence?: boolean;
  /**
   * Keeps the objects that other replicas look after whole in memory too, so that a takeover fetches less. Default:
   * false.
   */
  wholeCache?: boolean;
  /**
   * What the kubeconfigs of member clusters may use of this machine: `program=PATH`, `file=PATH` and `env=NAME`.
   * Default: nothing.
   */
  clusterAllow?: readonly string[];
  /** How many workloads this replica may roll in a second, for `ctx.restart`. Default: 2. */
  restartsPerSecond?: number;
  /** The lowest level that is logged. `debug` adds every change of state. Default: `info`. */
  logLevel?: 'debug' | 'info' | 'warn' | 'error';
  /** How the log is written. Default: `pretty` on a terminal, and otherwise `json`. */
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
