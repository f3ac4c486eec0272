/** Which cluster each name was first seen to lead to. One Lease has them all, so that replicas agree on who was first. */
import { ClusterRefusal } from '../../actors/clusters/errors.js';
import { clusterNameOf, isFor, registrationsIn } from '../../actors/clusters/registry.js';
import { hasCode } from '../../api/errors.js';
import { Lease, Secret } from '../../api/kinds.js';
import type { KubeObject } from '../../api/types.js';
import type { KubeClient } from '../../kube/client/client.js';
import { collectionPath } from '../../kube/objects/paths.js';
import { formatSelector } from '../../kube/objects/selector.js';
import type { GroupName } from './identity.js';

const PREFIX = 'cluster.troupe.dev/';

/** A pin lasts as long as the Secret with that uid has that name. */
interface Pin {
  secret: string;
  id: string;
}

export async function listRegistrations(client: KubeClient, { group, namespace }: GroupName): Promise<Secret[]> {
  const labelSelector = formatSelector(registrationsIn(namespace).selection.selector);
  const { items } = await client.list(Secret, { namespace, labelSelector, metadataOnly: true });
  return items.filter((it) => isFor(group, it));
}

function pinsIn(lease: KubeObject | undefined): (Partial<Pin> & { name: string })[] {
  return Object.entries(lease?.metadata.annotations ?? {}).flatMap(([key, value]) => {
    const [secret, id] = value.split(' ');
    return key.startsWith(PREFIX) ? { name: key.slice(PREFIX.length), secret, id } : [];
  });
}

export class Pins {
  private readonly ref: { name: string; namespace: string };
  private last: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly client: KubeClient,
    private readonly site: GroupName,
  ) {
    this.ref = { name: `${site.group}-clusters`, namespace: site.namespace };
  }

  /** Throws a `ClusterRefusal` if the name or the cluster is taken. With `isDry`, it stores nothing. */
  pin(name: string, pin: Pin, isDry = false): Promise<void> {
    const attempt = (): Promise<void> =>
      this.attempt(name, pin, isDry).catch((error: unknown) =>
        hasCode(error, 409) ? attempt() : Promise.reject(error),
      );
    const done = this.last.then(attempt);
    this.last = done.catch(() => undefined);
    return done;
  }

  /** The registered name that last led to a cluster, even if its Secret has been made anew since. */
  async nameOf(id: string): Promise<string | undefined> {
    const names = (await listRegistrations(this.client, this.site)).map(clusterNameOf);
    return pinsIn(await this.client.get(Lease, this.ref)).find((it) => it.id === id && names.includes(it.name))?.name;
  }

  private async attempt(name: string, { secret, id }: Pin, isDry: boolean): Promise<void> {
    const { client, ref } = this;
    const lease = await client.get(Lease, ref);
    const pins = pinsIn(lease);
    const own = pins.find((it) => it.name === name && it.secret === secret);
    if (own?.id === id) return;
    if (own) {
      throw new ClusterRefusal(
        `its Secret led to the cluster with the id ${own.id}, and now leads to ${id}. Put it back, or delete it and make it again`,
      );
    }
    const secrets = await listRegistrations(client, this.site);
    const holds = (pin: (typeof pins)[number]): boolean =>
      secrets.some((it) => it.metadata.uid === pin.secret && clusterNameOf(it) === pin.name);
    const twin = pins.find((it) => it.id === id && it.name !== name && holds(it));
    if (twin) throw new ClusterRefusal(`it is the same cluster as ${twin.name}, and may have only one name`);
    if (isDry) return;
    if (!holds({ name, secret, id })) throw new Error('its Secret has changed');
    const lapsed = Object.fromEntries(pins.filter((it) => !holds(it)).map((it) => [PREFIX + it.name, null]));
    const annotations = { ...lapsed, [PREFIX + name]: `${secret} ${id}` };
    const { apiVersion, kind } = Lease;
    const body = { apiVersion, kind, metadata: { ...ref, annotations } };
    if (lease)
      await client.patch(Lease, ref, { metadata: { resourceVersion: lease.metadata.resourceVersion, annotations } });
    else await client.request({ method: 'POST', path: collectionPath(Lease, ref.namespace), body });
  }
}
