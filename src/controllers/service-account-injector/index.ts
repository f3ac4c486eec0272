import { setTimeout as sleep } from 'node:timers/promises';
import { type AdmissionContext, defineWebhook, Pod, Secret, z } from '../../index.js';
import { KubeSphereServiceAccount } from '../service-account/resource.js';
import { type Listed, listedSecrets, POD_ACCOUNT } from '../service-account/tokens.js';
import { mountToken } from './mount.js';

const OBJECT_NAME = /^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/;
/** An account that is applied along with its Pod gets its Secret a moment later. */
const SECRET_WAIT_MS = 2000;
const POLL_MS = 100;

type Live = AdmissionContext<typeof Pod, typeof KubeSphereServiceAccount | typeof Secret>['live'];

/** Never from the cache: one that lags behind a rotation would give a Pod the old Secret, and nothing would roll it again. */
async function tokenOf(name: string, namespace: string | undefined, live: Live): Promise<Listed> {
  const title = `KubeSphere ServiceAccount ${namespace}/${name}`;
  const deadline = performance.now() + SECRET_WAIT_MS;
  for (; performance.now() < deadline; await sleep(POLL_MS)) {
    const account = await live.get(KubeSphereServiceAccount, { name, namespace });
    if (!account) return { fault: `${title} does not exist` };
    const [first] = await listedSecrets({ ...account, secrets: account.secrets?.slice(0, 1) }, live);
    if (first) return first.secret ? first : { fault: `${title} has no token: ${first.fault}` };
  }
  return { fault: `${title} lists no Secret; see that the controller service-account runs` };
}

/**
 * The webhook `service-account-injector`. It mounts a KubeSphere ServiceAccount's token in each new Pod that names the
 * account in the annotation `kubesphere.io/serviceaccount-name`. Run it with the controller `service-account`. Its
 * option `rootCa` also mounts the ConfigMap `kubesphere-root-ca.crt`.
 *
 * @example
 * ```ts
 * import { startReplica } from 'kube-troupe';
 * import serviceAccount from 'kube-troupe/service-account';
 * import injector from 'kube-troupe/service-account-injector';
 *
 * await startReplica({ controllers: [serviceAccount, injector] });
 * ```
 * @category Webhooks
 */
export const serviceAccountInjector = defineWebhook({
  name: 'service-account-injector',
  options: z.object({
    rootCa: z.boolean().default(false).describe('also mount the ConfigMap kubesphere-root-ca.crt'),
  }),
  for: Pod,
  operations: ['CREATE'],
  matchConditions: {
    'names-an-account': `has(object.metadata.annotations) && '${POD_ACCOUNT}' in object.metadata.annotations`,
  },
  // `service-account` rolls workloads there too.
  systemNamespaces: true,
  reads: [KubeSphereServiceAccount, Secret],

  async mutate(pod, ctx) {
    const name = pod.metadata.annotations?.[POD_ACCOUNT];
    if (name === undefined || !pod.spec) return;
    if (!OBJECT_NAME.test(name)) return ctx.deny(`the annotation ${POD_ACCOUNT} must be an account's name`);
    const { secret, fault } = await tokenOf(name, pod.metadata.namespace, ctx.live);
    if (!secret) return ctx.deny(fault);
    mountToken(pod.spec, secret.metadata.name, ctx.options);
  },
});

export default serviceAccountInjector;
