import { ApiError, hasCode } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import { ClusterRole, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding } from '../../api/kinds.js';
import type { KubeObject, Logger } from '../../api/types.js';
import { type Gate, isAbsent, type KubeClient } from '../../kube/client/client.js';
import { wholeOf } from '../../kube/cache/entry.js';
import { Informer } from '../../kube/cache/informer.js';
import { collectionPath, keyOf } from '../../kube/objects/paths.js';
import type { AdmissionRule } from './coverage.js';
import { answerOf, fenceHeaders, FenceKind, type FenceObject, policyName, serviceAccountUser } from './policy.js';
import type { Answer, FenceApi, FenceListener, Stamp } from './ports.js';
import { readGroup } from '../members/lease-format.js';
import { entriesIn, keeperName, listName, type Swap, TENURE_EXTRA, tenureRule } from './tenure-list.js';

const QUICK = { timeout: 2000, retries: 0 };

interface Match {
  resourceRules?: AdmissionRule[];
  excludeResourceRules?: AdmissionRule[];
  namespaceSelector?: object;
  objectSelector?: object;
}

function sendingAs(headers: Record<string, string>): Gate {
  return { headers, check() {}, uncertain() {} };
}

function leavesOut({ excludeResourceRules, namespaceSelector, objectSelector }: Match = {}): boolean {
  return [excludeResourceRules, namespaceSelector, objectSelector].some((it) => Object.keys(it ?? {}).length > 0);
}

/** Each shard's epoch, by a consistent read of the group's Leases. */
export async function leasedEpochs(
  client: KubeClient,
  { group, namespace }: { group: string; namespace: string },
): Promise<Map<number, number>> {
  const { shards } = await readGroup(client, namespace, group);
  return new Map(shards.map(({ shard, epoch }) => [shard, epoch]));
}

/** The fence's objects on the API server: the Fence, the policy with its binding, and the tenure list. */
export class KubeFenceApi implements FenceApi {
  private readonly informers: Record<'fence' | 'policy' | 'binding' | 'list', Informer>;
  private readonly started = new Set<Informer>();
  private listener: FenceListener | undefined;
  private stopped = false;
  private readonly ref: { name: string; namespace: string };

  constructor(
    private readonly client: KubeClient,
    /** The ServiceAccount that the fence is named after. At home, that is the group's name. */
    private readonly group: string,
    private readonly namespace: string,
    log: Logger,
    readonly leasedEpochs: FenceApi['leasedEpochs'],
  ) {
    this.ref = { name: group, namespace };
    // The fence reports its own state, of which a failing watch is only one cause.
    const debug = log.debug.bind(log);
    const quiet = { debug, info: debug, warn: debug, error: debug };
    const onBreak = (): void => this.listener?.doubted();
    const informerOf = (kind: Kind, name: string, namespace?: string): Informer =>
      new Informer({ kind: kind.select({ name }), namespace, client, stream: client, log: quiet, onBreak });
    this.informers = {
      fence: informerOf(FenceKind, group, namespace),
      policy: informerOf(ValidatingAdmissionPolicy, policyName(group)),
      binding: informerOf(ValidatingAdmissionPolicyBinding, policyName(group)),
      list: informerOf(ClusterRole, listName(group)),
    };
  }

  get floors(): Record<string, number> {
    return this.cached<FenceObject>('fence')?.spec.floors ?? {};
  }

  get policyRules(): AdmissionRule[] | undefined {
    const policy = this.cached<{ spec?: { matchConstraints?: Match } }>('policy');
    const binding = this.cached<{ spec?: { matchResources?: Match } }>('binding');
    if (!policy || !binding) return undefined;
    const matched = policy.spec?.matchConstraints;
    const bound = binding.spec?.matchResources;
    // Troupe writes none of these, and cannot tell which of its objects they would leave out.
    if (leavesOut(matched) || leavesOut(bound) || bound?.resourceRules?.length) return [];
    return matched?.resourceRules ?? [];
  }

  get list(): FenceApi['list'] {
    const role = this.cached<ClusterRole>('list');
    return role && { entries: entriesIn(role.rules), version: role.metadata.resourceVersion };
  }

  async watch(listener: FenceListener): Promise<void> {
    this.listener = listener;
    const { fence, policy, binding } = this.informers;
    await Promise.all([fence, policy, binding].map((informer) => this.start(informer)));
  }

  async readList(): Promise<boolean> {
    const { list } = this.informers;
    const role = await list.refresh(listName(this.group)).catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
    });
    // Only now, because the watch of a list that was never installed would be refused for ever.
    if (role) await this.start(list);
    return Boolean(role);
  }

  async raiseFloors(floors: Record<string, number>): Promise<void> {
    const { apiVersion, kind } = FenceKind;
    const spec = { floors };
    const whole = { apiVersion, kind, metadata: { name: this.group }, spec };
    const reply = this.cached('fence')
      ? this.client.patch(FenceKind, this.ref, { spec }, QUICK)
      : this.client.request({ method: 'POST', path: collectionPath(FenceKind, this.namespace), body: whole, ...QUICK });
    await this.observe(this.informers.fence, keyOf(this.ref), reply);
  }

  /** Each entry is compared alone, so that the new owners of different shards do not conflict. */
  swapEntries(swaps: readonly Swap[]): Promise<void> {
    const operations = swaps.flatMap(({ index, from, to }) => {
      const path = `/rules/0/resourceNames/${index}`;
      return [
        { op: 'test', path, value: from },
        { op: 'replace', path, value: to },
      ];
    });
    return this.editList(operations);
  }

  replaceList(entries: string[], resourceVersion: string): Promise<void> {
    return this.editList({ metadata: { resourceVersion }, rules: [tenureRule(entries)] });
  }

  async attempt(stamp: Stamp): Promise<Answer> {
    const gate = sendingAs(fenceHeaders(serviceAccountUser(this.namespace, this.group), stamp));
    try {
      await this.client.patch(FenceKind, this.ref, {}, { ...QUICK, query: { dryRun: 'All' }, gate });
      return 'admitted';
    } catch (error) {
      // The stamp was let through if the Fence turned out to be missing or forbidden.
      if (hasCode(error, 403, 404)) return answerOf(error) ?? 'admitted';
      throw error;
    }
  }

  async whyAllowed(name: string): Promise<string> {
    const extra = { group: 'authentication.k8s.io', resource: 'userextras', subresource: TENURE_EXTRA };
    const { reason } = await this.client.access({ ...extra, verb: 'impersonate', name }, QUICK);
    return reason || 'the authorizer gives no reason';
  }

  async serverReady(): Promise<boolean> {
    try {
      await this.client.text({ path: '/readyz', accept: '*/*', ...QUICK });
      return true;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      // A proxy may not pass this path on.
      return error.code === 404;
    }
  }

  /** Forgets what it has seen, after etcd has gone back to a backup. */
  relist(): void {
    for (const informer of this.started) informer.relist();
  }

  stop(): void {
    this.stopped = true;
    for (const informer of this.started) informer.stop();
  }

  private cached<T = KubeObject>(part: keyof KubeFenceApi['informers']): T | undefined {
    const { store } = this.informers[part];
    const [key] = store.keys();
    return key === undefined ? undefined : (wholeOf(store.get(key))!.object as T);
  }

  private async start(informer: Informer): Promise<void> {
    if (this.stopped || this.started.has(informer)) return;
    this.started.add(informer);
    informer.start();
    await informer.settled;
    const holdsEpochs = informer === this.informers.fence || informer === this.informers.list;
    informer.listeners.push(({ before, after }) => {
      if (holdsEpochs && before && after) this.listener?.moved();
      else this.listener?.doubted();
    });
  }

  private editList(body: object): Promise<void> {
    const name = listName(this.group);
    const gate = sendingAs({ 'impersonate-user': serviceAccountUser(this.namespace, keeperName(this.group)) });
    return this.observe(this.informers.list, name, this.client.patch(ClusterRole, { name }, body, { ...QUICK, gate }));
  }

  private async observe(informer: Informer, key: string, reply: Promise<KubeObject>): Promise<void> {
    try {
      informer.observe(await reply);
    } catch (error) {
      if (!hasCode(error, 409, 422) && !isAbsent(error)) throw error;
      await informer.refresh(key);
      throw new Error(`the ${informer.kind.kind} ${key} had changed`, { cause: error });
    }
  }
}
