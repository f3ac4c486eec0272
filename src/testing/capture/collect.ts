/** Reads again, with the caller's rights, what an actor says that it has read and owns. */
import pMap from 'p-map';
import { hasCode, messageOf, UsageError } from '../../api/errors.js';
import { CONTROLLER_LABEL } from '../../api/identity.js';
import type { Kind } from '../../api/kind.js';
import type { KubeObject } from '../../api/types.js';
import type { Description, ReadRef } from '../../bus/protocol.js';
import { formatRef } from '../../inspector/summary.js';
import { PARALLEL_READS } from '../../kube/cache/bodies.js';
import { versionId } from '../../kube/cache/cache.js';
import { toEntry } from '../../kube/cache/entry.js';
import type { KubeClient } from '../../kube/client/client.js';
import { nameSelector } from '../../kube/objects/selector.js';
import { askedBy, type Capture, covers, type Gap, idOf, type Read } from './format.js';

const MAX_LISTED = 1000;

interface Answer {
  read: Read;
  /** Unset if it could not be read. */
  objects?: KubeObject[];
  gap?: Gap;
}

type Collected = Pick<Capture, 'object' | 'objects' | 'kinds' | 'reads'> & { gaps: Gap[] };

/** As a replica's cache holds it, without the annotation that may repeat even a Secret's former values. */
function asCached(raw: KubeObject, keepsManagers = raw.metadata.labels?.[CONTROLLER_LABEL] !== undefined): KubeObject {
  const { apiVersion, kind, metadata, ...body } = toEntry(raw).object;
  const { managedFields } = raw.metadata as { managedFields?: unknown };
  return { apiVersion, kind, metadata: { ...metadata, ...(keepsManagers && { managedFields }) }, ...body };
}

export class Collector {
  private readonly lookUps = new Map<string, Promise<Kind>>();
  private readonly kinds: Capture['kinds'] = [];

  constructor(private readonly client: Pick<KubeClient, 'discover' | 'get' | 'list'>) {}

  async collect(description: Description): Promise<Collected> {
    const object = await this.subjectOf(description);
    const isAtHome = ({ apiVersion, cluster }: ReadRef): boolean => Boolean(apiVersion && !cluster);
    const ask = (refs: ReadRef[], areChildren: boolean): Promise<Answer[]> =>
      pMap(refs.filter(isAtHome), (ref) => this.answerTo(ref, areChildren), { concurrency: PARALLEL_READS });
    const answers = [...(await ask(description.owns, true)), ...(await ask(description.reads, false))];
    const objects = new Map(answers.flatMap((it) => it.objects ?? []).map((it) => [idOf(it), it]));
    objects.delete(idOf(object));
    // A list is answered in parts where the replica watches several namespaces.
    const failed = answers.filter((it) => !it.objects);
    const whole = answers.filter(({ read }) => !failed.some((it) => covers(it.read, read) && covers(read, it.read)));
    return {
      object,
      objects: [...objects.values()],
      kinds: this.kinds.toSorted((a, b) => versionId(a).localeCompare(versionId(b))),
      reads: [...new Map(whole.map(({ read }) => [JSON.stringify(read), read])).values()],
      gaps: answers.flatMap(({ gap }) => gap ?? []),
    };
  }

  private async subjectOf({ apiVersion, status }: Description): Promise<KubeObject> {
    if (!apiVersion)
      throw new UsageError(`the replica ${status.replica} is of a release that cannot be captured; upgrade it first`);
    const { kind, namespace, name, uid } = status;
    const title = formatRef({ kind, namespace, name });
    const object = await this.kindOf({ apiVersion, kind })
      .then((it) => this.client.get(it, { namespace, name }))
      .catch((cause: unknown) => {
        throw new Error(`cannot read ${title}: ${messageOf(cause)}`, { cause });
      });
    if (object?.metadata.uid === uid) return asCached(object, true);
    throw new UsageError(`the actor's ${title} has been deleted, or --kubeconfig and --context name another cluster`);
  }

  private kindOf(read: Read): Promise<Kind> {
    const discover = async (): Promise<Kind> => {
      const found = await this.client.discover(read.apiVersion, read.kind);
      const { apiVersion, kind, plural, namespaced } = found;
      this.kinds.push({ apiVersion, kind, plural, namespaced });
      return found;
    };
    if (!this.lookUps.has(versionId(read))) this.lookUps.set(versionId(read), discover());
    return this.lookUps.get(versionId(read))!;
  }

  private async answerTo(ref: ReadRef, isChild: boolean): Promise<Answer> {
    const read = askedBy(ref);
    const title = formatRef(read);
    try {
      const objects = (await this.fetch(ref, read)).map((it) => asCached(it));
      const wasFound = isChild || ref.found;
      if (wasFound === undefined || wasFound === objects.length > 0) return { read, objects };
      const what = `${title} as the replica sees it: it ${wasFound ? 'is gone now' : 'exists, and the replica has not seen it'}`;
      return { read, objects, gap: { what } };
    } catch (error) {
      // The server's own words name the caller, and the file may be shared.
      const why = hasCode(error, 403) ? `you may not ${ref.name ? 'get' : 'list'} it` : messageOf(error);
      return { read, gap: { what: `${title}: ${why}`, read, needs: isChild ? 'objects' : undefined } };
    }
  }

  /** An index's key is not told, so such a list is read without it. A replay files the objects again. */
  private async fetch({ name, watch }: ReadRef, read: Read): Promise<KubeObject[]> {
    const kind = await this.kindOf(read);
    const namespace = read.namespace ?? watch?.namespace;
    if (name) return [(await this.client.get(kind, { namespace, name })) ?? []].flat();
    const request = { namespace, labelSelector: read.selector, fieldSelector: nameSelector(read.name) };
    let count = 0;
    const { items } = await this.client.list(kind, request, (item) => {
      if (++count > MAX_LISTED) throw new Error(`there are more than ${MAX_LISTED}`);
      return item;
    });
    return items;
  }
}
