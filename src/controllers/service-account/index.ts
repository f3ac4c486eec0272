import { DaemonSet, defineController, Deployment, Pod, Secret, StatefulSet } from '../../index.js';
import { KubeSphereServiceAccount } from './resource.js';
import { isStale, isUpToDate, listedSecrets, tokenSecret } from './tokens.js';

export { KubeSphereServiceAccount };

/**
 * The controller `service-account`. It gives each KubeSphere ServiceAccount a token Secret, and rolls the workloads
 * whose Pods lack it. The Secret starts empty, and KubeSphere's issuer fills it. It has no options.
 *
 * @example
 * ```ts
 * import { startReplica } from 'kube-troupe';
 * import serviceAccount from 'kube-troupe/service-account';
 *
 * await startReplica({ controllers: [serviceAccount] });
 * ```
 * @category Controllers
 */
export const serviceAccount = defineController({
  name: 'service-account',
  for: KubeSphereServiceAccount,
  reads: [
    Pod.select({ fields: ['spec.volumes.name', 'spec.volumes.projected', 'status.phase'] }),
    ...[Deployment, StatefulSet, DaemonSet].map((kind) => kind.select({ fields: ['spec.template.spec.volumes'] })),
  ],
  owns: [Secret],
  patches: [KubeSphereServiceAccount],
  restarts: true,
  effects: 'kubernetes',
  finalizer: 'finalizers.kubesphere.io/serviceaccount',

  async sync(account, ctx) {
    const { name, namespace } = account.metadata;
    if (!account.secrets?.length) {
      const { metadata } = await ctx.ensure(tokenSecret(account));
      account = await ctx.patch(account, { secrets: [{ name: metadata.name, namespace }] });
      ctx.event('Normal', 'Synced', `Created the token Secret ${namespace}/${metadata.name}`);
    }

    const listed = await listedSecrets(account, ctx);
    for (const { secret, fault } of listed) {
      if (secret) ctx.keep(Secret, secret.metadata);
      else ctx.event('Warning', 'InvalidSecret', fault);
    }

    const token = listed[0]?.secret?.metadata.name;
    if (token) {
      const stale = (await ctx.list(Pod, { namespace })).filter((pod) => isStale(pod, name, token));
      for (const pod of stale) {
        await ctx.restart(pod, token, {
          annotation: 'kubesphere.io/restartedAt',
          unless: (workload) => isUpToDate(workload, token),
        });
      }
    }

    const faults = listed.flatMap(({ fault }) => fault ?? []);
    if (faults.length) return ctx.wait('InvalidSecret', faults.join('; '));
    // A token that the account no longer lists is revoked.
    return ctx.prune(Secret);
  },

  async finalize(account, ctx) {
    if (ctx.orphaning) return;
    for (const { secret } of await listedSecrets(account, ctx)) if (secret) await ctx.delete(secret);
  },
});

export default serviceAccount;
