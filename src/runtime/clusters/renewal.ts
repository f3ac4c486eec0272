/** Renews the ServiceAccount tokens in member clusters' Secrets when half their life has passed, used or not. */
import pMap from 'p-map';
import { visit } from 'yaml';
import { z } from 'zod';
import { clusterNameOf } from '../../actors/clusters/registry.js';
import { hasCode, messageOf } from '../../api/errors.js';
import { Secret, ServiceAccount } from '../../api/kinds.js';
import type { Logger, ObjectRef } from '../../api/types.js';
import type { KubeClient } from '../../kube/client/client.js';
import { documentsOf } from '../../kube/config/kubeconfig-file.js';
import type { Target } from '../../kube/config/target.js';
import { objectPath } from '../../kube/objects/paths.js';
import type { Sample } from '../../telemetry/metrics.js';
import { kubeconfigIn } from './kubeconfig.js';

const PARALLEL = 8;

/** In seconds, and one that a `Date` can hold. */
const timeSchema = z.number().min(0).max(1e12);
const claimsSchema = z.object({
  iat: timeSchema,
  exp: timeSchema,
  'kubernetes.io': z.object({ namespace: z.string(), serviceaccount: z.object({ name: z.string() }) }),
});

interface Expiring extends z.output<typeof claimsSchema> {
  target: Target;
  /** What has been logged of it. */
  complaint?: string;
}

interface Needs {
  /** The home cluster's. */
  client: Pick<KubeClient, 'patch'>;
  secrets(): Secret[];
  /** Throws for a Secret that is refused. */
  targetOf(secret: Secret): Target;
  connect(cluster: string, target: Target): Promise<KubeClient>;
  /** The milliseconds between looks. */
  interval: number;
  log: Logger;
}

export async function requestToken(client: KubeClient, account: ObjectRef, expirationSeconds: number): Promise<string> {
  const request = { method: 'POST', path: `${objectPath(ServiceAccount, account)}/token`, timeout: 10_000, retries: 1 };
  const reply = await client.request<{ status: { token: string } }>({
    ...request,
    body: { spec: { expirationSeconds } },
  });
  return reply.status.token;
}

function withToken(kubeconfig: Buffer, old: string, token: string): string {
  const documents = documentsOf(kubeconfig);
  for (const document of documents)
    visit(document, { Scalar: (_, node) => void (node.value === old && (node.value = token)) });
  return documents.map((it) => it.toString({ lineWidth: 0 })).join('');
}

/** Every replica looks, and the first to write a Secret decides. */
export class Renewal {
  private readonly known = new WeakMap<Secret, Expiring | undefined>();
  private timer: NodeJS.Timeout | undefined;
  private stopped = false;

  constructor(private readonly needs: Needs) {}

  async keep(): Promise<void> {
    const { secrets, interval } = this.needs;
    await pMap(secrets(), (it) => this.renewIfDue(it), { concurrency: PARALLEL });
    if (!this.stopped) this.timer = setTimeout(() => void this.keep(), interval * (1 + Math.random() / 4)).unref();
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.timer);
  }

  /** The seconds that each token has left. */
  expiries(): Sample[] {
    return this.needs.secrets().flatMap((secret): Sample[] => {
      const { exp } = this.tokenIn(secret) ?? {};
      return exp ? [[{ cluster: clusterNameOf(secret) }, exp - Date.now() / 1000]] : [];
    });
  }

  /** `undefined` for any other credentials, and for a Secret that is refused, which the registry reports. */
  private tokenIn(secret: Secret): Expiring | undefined {
    if (this.known.has(secret)) return this.known.get(secret);
    try {
      const target = this.needs.targetOf(secret);
      const claims = Buffer.from(target.user.token!.split('.')[1]!, 'base64url').toString();
      this.known.set(secret, { ...claimsSchema.parse(JSON.parse(claims)), target });
    } catch {
      this.known.set(secret, undefined);
    }
    return this.known.get(secret);
  }

  private async renewIfDue(secret: Secret): Promise<void> {
    const { client, connect, log } = this.needs;
    const found = this.tokenIn(secret);
    if (!found || this.stopped || Date.now() / 1000 < (found.iat + found.exp) / 2) return;
    const { target, iat, exp, 'kubernetes.io': account } = found;
    const cluster = clusterNameOf(secret);
    try {
      const member = await connect(cluster, target);
      const ref = { namespace: account.namespace, name: account.serviceaccount.name };
      const token = await requestToken(member, ref, exp - iat).finally(() => member.close());
      const { key, bytes } = kubeconfigIn(secret)!;
      const { resourceVersion } = secret.metadata;
      const stringData = { [key]: withToken(bytes, target.user.token!, token) };
      await client.patch(Secret, secret.metadata, { metadata: { resourceVersion }, stringData });
      log.info("renewed the cluster's token", { cluster });
    } catch (error) {
      const complaint = `the cluster's token cannot be renewed, and ends at ${new Date(exp * 1000).toISOString()}: ${messageOf(error)}`;
      if (!hasCode(error, 409) && complaint !== found.complaint) log.warn(complaint, { cluster });
      found.complaint = complaint;
    }
  }
}
