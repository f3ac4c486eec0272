/** What a replica asks before it starts, so that a mistake gives one message and not a stream of failures. */
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { ApiError, hasCode, messageOf, UsageError } from '../../api/errors.js';
import type { Logger, PolicyRule } from '../../api/types.js';
import type { KubeClient } from '../../kube/client/client.js';
import { type Grant, rulesByNamespace } from './permissions.js';

const PATIENCE_MS = 30_000;
/** A review is always of one namespace. In one that has no bindings, it shows what is allowed everywhere. */
const NO_NAMESPACE = 'troupe-no-such-namespace';

/** The user that the API server takes this replica for. Waits a while for a server that is restarting. */
export async function whoAmI(client: KubeClient, log: Logger, signal: AbortSignal): Promise<string> {
  const { server, target } = client.credentials;
  const { origin } = server;
  const proxy = target.proxy && new URL(target.proxy).host;
  for (let attempt = 0, until = performance.now() + PATIENCE_MS; ; attempt++) {
    try {
      const status = await client.review<{ userInfo: { username: string } }>(
        'authentication.k8s.io/v1',
        'SelfSubjectReview',
      );
      const user = status.userInfo.username;
      const fields = { server: server.href.replace(/\/$/, ''), context: target.source?.context, proxy, user };
      log.info('reached the API server', Object.fromEntries(Object.entries(fields).filter(([, value]) => value)));
      return user;
    } catch (error) {
      if (hasCode(error, 401))
        throw new UsageError(`${origin} does not accept the kubeconfig's credentials; renew them`);
      // Before Kubernetes 1.28 there is no way to ask.
      if (hasCode(error, 404)) return 'this user';
      const problem = `cannot reach the API server${proxy ? ` through the proxy ${proxy}` : ''}: ${messageOf(error)}`;
      const hopeless = !(error instanceof ApiError) && /certificate/i.test(problem);
      if (hopeless || performance.now() > until)
        throw new UsageError(`${problem}. Check the kubeconfig's server and CA.`);
      if (!attempt) log.warn(`${problem}; trying for ${PATIENCE_MS / 1000} s`);
      await sleep(250, undefined, { signal });
    }
  }
}

function allows(held: PolicyRule, wanted: PolicyRule, verb: string): boolean {
  const covers = (list: string[] = [], item = ''): boolean => list.includes('*') || list.includes(item);
  const resource = wanted.resources![0]!;
  return (
    covers(held.verbs, verb) &&
    covers(held.apiGroups, wanted.apiGroups![0]) &&
    (covers(held.resources, resource) || covers(held.resources, resource.replace(/^.*\//, '*/'))) &&
    (!held.resourceNames?.length || held.resourceNames.includes(wanted.resourceNames?.[0] ?? ''))
  );
}

/** Asks about one verb. An authorizer that fails has not said no. */
async function isAllowed(
  client: KubeClient,
  namespace: string | undefined,
  rule: PolicyRule,
  verb: string,
): Promise<boolean> {
  const [resource, subresource] = rule.resources![0]!.split('/');
  const group = rule.apiGroups![0];
  const name = rule.resourceNames?.[0];
  const { allowed, evaluationError } = await client.access({ namespace, verb, group, resource, subresource, name });
  return allowed || Boolean(evaluationError);
}

async function missing(client: KubeClient, namespace: string | undefined, wanted: PolicyRule[]): Promise<string[]> {
  const { incomplete, resourceRules } = await client.review<{
    incomplete: boolean;
    resourceRules: PolicyRule[] | null;
  }>('authorization.k8s.io/v1', 'SelfSubjectRulesReview', { namespace: namespace ?? NO_NAMESPACE });
  const lackingIn = async (rule: PolicyRule): Promise<string[]> => {
    const unlisted = rule.verbs.filter((verb) => !resourceRules?.some((held) => allows(held, rule, verb)));
    // A webhook authorizer, as on EKS, cannot list what it allows.
    const allowed = incomplete
      ? await Promise.all(unlisted.map((verb) => isAllowed(client, namespace, rule, verb)))
      : [];
    const verbs = unlisted.filter((_, index) => !allowed[index]);
    const resource = [rule.resources![0], rule.apiGroups![0]].filter(Boolean).join('.');
    return verbs.length ? [`${verbs.join(', ')} ${resource}${namespace ? ` in ${namespace}` : ''}`] : [];
  };
  return (await pMap(wanted, lackingIn, { concurrency: 2 })).flat();
}

export async function checkPermissions(client: KubeClient, user: string, grants: Grant[], fix: string): Promise<void> {
  // Roles that were applied a moment ago take a moment to be seen.
  for (let attempt = 0; ; attempt++) {
    const reviews = [...rulesByNamespace(grants)].map(([namespace, rules]) => missing(client, namespace, rules));
    const lacking = (await Promise.all(reviews)).flat();
    if (!lacking.length) return;
    if (attempt === 3) throw new UsageError(`${user} may not: ${lacking.join('; ')}. To grant that, run: ${fix}`);
    await sleep(300);
  }
}
