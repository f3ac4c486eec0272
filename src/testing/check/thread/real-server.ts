import { ApiError, messageOf, UsageError } from '../../../api/errors.js';
import { KubeClient } from '../../../kube/client/client.js';
import type { Cluster } from '../../cluster/cluster.js';
import type { Document } from '../../cluster/objects.js';
import { poll } from '../../eventually.js';
import { type Answer, ok, refusal } from '../../memory/answers.js';
import type { RawRequest } from '../../memory/request.js';
import { GROUP, HOME } from '../../simulation/names.js';

interface Binding extends Document {
  rules?: { apiGroups?: string[]; resources?: string[]; resourceNames?: string[]; verbs: string[] }[];
}

/** The real API server of a check, with the operator's CRDs and its generated RBAC. */
export class RealServer {
  private constructor(
    private readonly admin: KubeClient,
    private readonly operator: KubeClient,
  ) {}

  static async install(
    cluster: Pick<Cluster, 'apply' | 'kubeconfig' | 'kubeconfigFor'>,
    manifests: object[],
  ): Promise<RealServer> {
    const homes = new Set((manifests as Document[]).flatMap(({ metadata }) => metadata.namespace ?? []));
    const namespaces = [...homes].map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }));
    await cluster.apply([...namespaces, ...(manifests as Document[])]).catch((cause: unknown) => {
      throw new UsageError(`the API server refuses the operator's manifests: ${messageOf(cause)}`, { cause });
    });
    const kubeconfigs = [cluster.kubeconfig, await cluster.kubeconfigFor({ namespace: HOME, name: GROUP })];
    const [admin, operator] = (await Promise.all(kubeconfigs.map((kubeconfig) => KubeClient.load({ kubeconfig })))) as [
      KubeClient,
      KubeClient,
    ];
    for (const client of [admin, operator]) client.warnWith(() => undefined);
    // The authorizer has a cache, which follows a moment later.
    for (const { metadata, rules = [] } of manifests as Binding[]) {
      for (const {
        apiGroups: [group] = [],
        resources: [plural] = [],
        resourceNames: [name] = [],
        verbs: [verb],
      } of rules) {
        const [resource, subresource] = plural?.split('/') ?? [];
        const right = { namespace: metadata.namespace, group, resource, subresource, name, verb };
        if (resource) await poll(async () => (await operator.access(right)).allowed, { what: 'RBAC' });
      }
    }
    return new RealServer(admin, operator);
  }

  async answer({ method, path, headers, body }: RawRequest, isAdmin: boolean): Promise<Answer> {
    const request = { method, path, body, contentType: headers['content-type'], accept: headers.accept };
    try {
      return ok(await (isAdmin ? this.admin : this.operator).request(request));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      return refusal(error.code, error.message, { reason: error.reason, causes: [...error.causes] });
    }
  }

  close(): void {
    this.admin.close();
    this.operator.close();
  }
}
