/** How a replica connects to a member cluster, makes sure which it is, and takes up its fence. */
import { setTimeout as sleep } from 'node:timers/promises';
import { ClusterRefusal } from '../../actors/clusters/errors.js';
import type { Admission, Admitted, Route } from '../../actors/clusters/ports.js';
import type { Blueprint } from '../../actors/definition/blueprint.js';
import { hasCode, messageOf } from '../../api/errors.js';
import type { Secret } from '../../api/kinds.js';
import type { ObjectRef } from '../../api/types.js';
import { KubeClient } from '../../kube/client/client.js';
import type { Target } from '../../kube/config/target.js';
import { KubeFenceApi, leasedEpochs } from '../../leader/fence/api.js';
import { GroupFence } from '../../leader/fence/fence.js';
import { MemberFence } from '../../leader/fence/member-fence.js';
import { serviceAccountUser } from '../../leader/fence/policy.js';
import { systemClock } from '../../leader/ports.js';
import type { Log } from '../../telemetry/log.js';
import type { Metrics } from '../../telemetry/metrics.js';
import type { Membership } from '../membership.js';
import { writtenInMembers } from '../installation/permissions.js';
import type { Settings } from '../settings.js';
import { claimAccount, clusterIdOf, defaultAccountOf, HOME_ID_ANNOTATION, homeOf, shortHome } from './identity.js';
import { kubeconfigIn, memberTarget } from './kubeconfig.js';
import { Pins } from './pins.js';

const FIRST_TRIAL_MS = 15_000;
/** In Lease durations. A hundred clusters would otherwise keep an idle replica busy. */
const TRIALS_APART = 3;
/** A Lease holds an epoch in 32 bits, so no member may push one near that. */
const MAX_FLOOR = 2 ** 30;

interface Needs {
  settings: Pick<Settings, 'group' | 'namespace' | 'fence' | 'leaseDuration' | 'clusterAllow'>;
  /** The home cluster's. */
  client: KubeClient;
  blueprints: readonly Blueprint[];
  /** Unset in a dry run. */
  membership(): Pick<Membership, 'member' | 'shardCount' | 'afterPause'> | undefined;
  metrics: Pick<Metrics, 'requests' | 'memberRequests'>;
  log: Log;
}

export class Routes {
  /** Set before any is used. */
  homeId = '';
  /** By shard: the newest epoch that any member's fence has shown. After a loss of the Leases, epochs go on from there. */
  readonly floors: number[] = [];
  private readonly pins: Pins;

  constructor(private readonly needs: Needs) {
    this.pins = new Pins(needs.client, needs.settings);
  }

  readonly routeOf = (name: string, secret: Secret): Route => {
    const target = memberTarget(secret, this.needs.settings.clusterAllow);
    const { uid, annotations } = secret.metadata;
    const home = homeOf(annotations?.[HOME_ID_ANNOTATION] || this.homeId, this.needs.settings);
    return {
      fingerprint: `${uid} ${home} ${secret.data![kubeconfigIn(secret)!.key]}`,
      connect: () => this.connect(name, target),
      identify: (client) =>
        clusterIdOf(client, 1).catch((error: unknown) => {
          throw hasCode(error, 403) ? new ClusterRefusal(`${error.message}; run "troupe join" again`) : error;
        }),
      admit: async (admission) => {
        await this.pins.pin(name, { secret: uid, id: admission.id }, !this.needs.membership());
        return { home: shortHome(home), fence: await this.fenceIn(name, home, admission) };
      },
    };
  };

  async connect(cluster: string, target: Target): Promise<KubeClient> {
    const { metrics, log, client: atHome } = this.needs;
    const { member, trace } = atHome.identity;
    const client = await KubeClient.to(target).catch((error: unknown) => {
      // A login plugin that has failed may work the next time.
      throw target.user.exec ? error : new ClusterRefusal(messageOf(error));
    });
    const { host } = client.credentials.server;
    client.warnWith((text) => log.warn(text, { cluster }));
    client.identity.member = member;
    client.identity.trace = trace && ((request) => trace({ ...request, cluster }));
    client.identity.onReply = (method, code) => {
      metrics.requests.inc({ code, method, host });
      metrics.memberRequests.inc({ cluster, code, method });
    };
    return client;
  }

  /** The one that it logs in as or, for an administrator such as Cluster API's, the one that the manifests make. */
  private async accountIn(client: KubeClient, home: string): Promise<Required<ObjectRef> | undefined> {
    const { group, namespace } = this.needs.settings;
    const { userInfo } = await client.review<{ userInfo: { username: string } }>(
      'authentication.k8s.io/v1',
      'SelfSubjectReview',
    );
    const [, ownNamespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(userInfo.username) ?? [];
    const own = name ? { namespace: ownNamespace!, name } : undefined;
    const holder = own && (await claimAccount(client, own, home));
    if (holder === home) return own;
    if (holder) {
      throw new ClusterRefusal(
        `its ServiceAccount ${name} serves the group ${holder}; run "troupe join" for an account of this group's own. If this is that group in a new home, annotate the cluster's Secret with ${HOME_ID_ANNOTATION}=${holder.split('/')[0]}`,
      );
    }
    const usual = { namespace, name: defaultAccountOf(group) };
    return (await claimAccount(client, usual, home)) === home ? usual : undefined;
  }

  private async fenceIn(cluster: string, home: string, admission: Admission): Promise<Admitted['fence']> {
    const { settings, blueprints, client: atHome } = this.needs;
    const { client, signal, onShutOut } = admission;
    const membership = this.needs.membership();
    const log = this.needs.log.child({ cluster });
    const account = membership && settings.fence ? await this.accountIn(client, home) : undefined;
    const epochs = (): Promise<Map<number, number>> => leasedEpochs(atHome, settings);
    const fence: GroupFence = new GroupFence({
      api: account && new KubeFenceApi(client, account.name, account.namespace, log, epochs),
      clock: systemClock,
      shardCount: membership?.shardCount ?? 1,
      duration: settings.leaseDuration * TRIALS_APART,
      writes: new Map(blueprints.map((it) => [it.name, writtenInMembers(it)])),
      log,
      onChange: () => this.noteFloors(fence),
    });
    if (membership && settings.fence && !account) {
      fence.problem =
        'it has no account from "troupe join" or "troupe manifests --member" that these credentials can use';
      log.warn(`the fence is off: ${fence.problem}. Failover there waits for Leases to run out.`);
    }
    signal.throwIfAborted();
    signal.addEventListener('abort', () => fence.stop());
    const isLate = await Promise.race([fence.start(), sleep(FIRST_TRIAL_MS, true, { signal, ref: false })]);
    if (isLate) throw new Error('it fails the requests that try its fence');
    const user = account ? serviceAccountUser(account.namespace, account.name) : '';
    const afterPause = (): Promise<void> | undefined => membership?.afterPause();
    return new MemberFence({ fence, user, clock: systemClock, signal, onShutOut, afterPause });
  }

  private noteFloors(fence: GroupFence): void {
    const { member, shardCount } = this.needs.membership()!;
    for (let shard = 0; shard < shardCount; shard++) {
      const floor = fence.floor(shard);
      if (floor < MAX_FLOOR) this.floors[shard] = Math.max(this.floors[shard] ?? 0, floor);
    }
    member.fenceChanged();
  }
}
