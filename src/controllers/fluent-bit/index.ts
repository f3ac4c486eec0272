import {
  ApiError,
  ClusterRole,
  ClusterRoleBinding,
  DaemonSet,
  defineController,
  Role,
  RoleBinding,
  Secret,
  Service,
  ServiceAccount,
  z,
} from '../../index.js';
import {
  bindingOf,
  daemonSetOf,
  GET_PODS,
  RBAC_GROUP,
  roleOf,
  selectorOf,
  serviceAccountOf,
  serviceOf,
} from './children.js';
import { FluentBit, unsupportedFields } from './resource.js';

export { FluentBit };

/** The rules that the API server would not let Troupe grant, if that is what `error` says. */
function refusedRules(error: unknown): string | undefined {
  if (!(error instanceof ApiError) || error.code !== 403) return undefined;
  return /not currently held:\s*(.+)/s.exec(error.message)?.[1]?.replaceAll('\n', ', ');
}

/**
 * The controller `fluent-bit`. For each FluentBit it runs Fluent Bit on every node: a DaemonSet, its account and
 * rights, and a Service. Fluent Bit's configuration comes from a Secret of yours.
 *
 * Its options are `logPath` (default: `/var/lib/docker/containers`), `namespaced` for a Role in place of a ClusterRole,
 * and `escalate`, which lets `rbacRules` grant rights that Troupe does not hold.
 *
 * @example
 * ```ts
 * import { startReplica } from 'kube-troupe';
 * import fluentBit from 'kube-troupe/fluent-bit';
 *
 * await startReplica({ controllers: [fluentBit], options: { 'fluent-bit': { namespaced: true } } });
 * ```
 * @category Controllers
 */
export const fluentBit = defineController({
  name: 'fluent-bit',
  options: z.object({
    namespaced: z.boolean().default(false).describe('give Fluent Bit a Role in place of a ClusterRole'),
    logPath: z.string().min(1).default('/var/lib/docker/containers').describe("where nodes keep containers' logs"),
    escalate: z.boolean().default(false).describe('let rbacRules grant rights that Troupe does not hold'),
  }),
  for: FluentBit,
  reads: [Secret],
  owns: ({ namespaced }) => [
    ServiceAccount,
    DaemonSet,
    Service,
    ...(namespaced ? [Role, RoleBinding] : [ClusterRole, ClusterRoleBinding]),
  ],
  rules: ({ namespaced, escalate }) => {
    const resources = [namespaced ? 'roles' : 'clusterroles'];
    return escalate ? [GET_PODS, { apiGroups: [RBAC_GROUP], resources, verbs: ['escalate', 'bind'] }] : [GET_PODS];
  },
  effects: 'kubernetes',
  finalizer: 'fluentbit.fluent.io',

  async sync(object, ctx) {
    const { metadata, spec } = object;
    if (!(await ctx.get(Secret, { name: spec.fluentBitConfigName }))) {
      const message = `Secret ${metadata.namespace}/${spec.fluentBitConfigName} does not exist`;
      ctx.event('Warning', 'ConfigMissing', message);
      return ctx.wait('ConfigMissing', message);
    }

    await ctx.apply(serviceAccountOf(object));
    try {
      await ctx.apply(roleOf(object, ctx.options.namespaced));
      await ctx.apply(bindingOf(object, ctx.options.namespaced), { replace: true });
    } catch (error) {
      const rules = refusedRules(error);
      if (!rules) throw error;
      const message = `Troupe may not grant ${rules}: give it these rights, or install it with --fluent-bit-escalate`;
      ctx.event('Warning', 'RuleRefused', message);
      // Troupe does not watch its own rights.
      ctx.requeueAfter(60_000);
      return ctx.wait('RuleRefused', message);
    }

    const selector = selectorOf(object, await ctx.get(DaemonSet, metadata));
    await ctx.apply(daemonSetOf(object, selector, ctx.options.logPath), { replace: true });
    if (!spec.disableService) await ctx.apply(serviceOf(object, selector));

    const unsupported = unsupportedFields(spec);
    if (!unsupported.length) return ctx.prune();
    const message = `the rest of the spec is applied, but Troupe does not support ${unsupported.join(', ')}; correct or remove that`;
    ctx.event('Warning', 'UnsupportedFields', message);
    return ctx.wait('UnsupportedFields', message, { prune: true });
  },
});

export default fluentBit;
