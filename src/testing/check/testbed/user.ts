import { ApiError, hasCode, messageOf } from '../../../api/errors.js';
import { issuesOf } from '../../../api/issues.js';
import type { KubeObject, Manifest } from '../../../api/types.js';
import { kindId } from '../../../kube/cache/cache.js';
import { mergePatch, same } from '../../../kube/objects/compare.js';
import { placed, refOf, titleOf } from '../../../kube/objects/paths.js';
import { Unplayable } from '../laws/violation.js';
import type { Sample } from '../project/samples.js';
import { changesIn, edited } from '../scenarios/edits.js';
import type { Edit } from '../scenarios/scenario.js';
import { idOf } from '../state/read.js';
import type { Clusters } from './clusters.js';

/** One of a person's objects. */
export interface Wish {
  sample: Sample;
  /** The sample under this object's name. */
  base: Manifest;
  edits: readonly Edit[];
  /** As it was last sent. */
  sent: Manifest;
}

/** Gives the object as the operator's webhooks leave it, or throws their refusal. */
type Admit = (object: Manifest, old: KubeObject | undefined) => Promise<Manifest>;

/** Someone who makes, edits and deletes objects. Each method gives a sentence that says what was done. */
export class User {
  readonly wishes = new Map<string, Wish>();
  /** By `idOf`. */
  readonly removed = new Set<string>();

  constructor(
    private readonly clusters: Pick<Clusters, 'admin'>,
    private readonly admit: Admit,
  ) {}

  find(title: string): KubeObject | undefined {
    const wish = this.wishes.get(title);
    return wish && this.clusters.admin(wish.sample.cluster).storage.get(wish.base, wish.base.metadata);
  }

  /** `hasStatus`: the sample's own status is stored too. */
  async create(title: string, sample: Sample, edits: readonly Edit[] = [], hasStatus = false): Promise<string> {
    const { cluster } = sample;
    const admin = this.clusters.admin(cluster);
    const ref = refOf(title.slice(title.indexOf(' ') + 1, title.length - placed('', cluster).length));
    const { ownerReferences: owners, ...metadata } = sample.object.metadata;
    const ownerReferences = owners?.flatMap((owner) => {
      const live = admin.storage.get(owner, { ...ref, name: owner.name });
      return live ? { ...owner, uid: live.metadata.uid } : [];
    });
    const base = {
      ...sample.object,
      metadata: { ...metadata, ...ref, ...(ownerReferences?.length && { ownerReferences }) },
    };
    await this.attempt(title, async () => {
      const sent = await this.accepted(sample, edited(base, edits), undefined);
      if (ref.namespace) this.makeNamespace({ name: ref.namespace }, cluster);
      if (kindId(base) === ' Namespace') this.makeNamespace(sent.metadata, cluster);
      else admin.create(sent);
      if (hasStatus && sample.status) admin.patch(sent, { status: sample.status }, 'status');
      this.wishes.set(title, { sample, base, edits, sent });
    });
    const changes = changesIn(base, edited(base, edits), edits).join(', ');
    return `create ${title}${title === sample.title ? '' : `, a copy of ${sample.title}`}${changes && `, with ${changes}`}`;
  }

  async edit(title: string, edits: readonly Edit[]): Promise<string> {
    const [wish, live] = [this.wishes.get(title), this.find(title)];
    if (!wish || !live) throw new Unplayable(`${title} does not exist`);
    const [before, after] = [edited(wish.base, wish.edits), edited(wish.base, edits)];
    if (same(before, after)) throw new Unplayable(`the edit of ${title} changes nothing`);
    await this.attempt(title, async () => {
      const sent = await this.accepted(wish.sample, after, live);
      this.clusters.admin(wish.sample.cluster).patch(live, mergePatch(wish.sent, sent) as object);
      this.wishes.set(title, { ...wish, edits, sent });
    });
    return `edit ${title}: ${changesIn(before, after, [...wish.edits, ...edits]).join(', ')}`;
  }

  async delete(title: string): Promise<string> {
    const live = this.find(title);
    if (!live) throw new Unplayable(`${title} does not exist`);
    const { cluster } = this.wishes.get(title)!.sample;
    await this.attempt(title, () => this.clusters.admin(cluster).delete(live));
    this.removed.add(idOf(live, cluster));
    return `delete ${title}`;
  }

  /** A real server has some namespaces already. */
  makeNamespace(metadata: Manifest['metadata'], cluster?: string): void {
    const admin = this.clusters.admin(cluster);
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata };
    if (admin.storage.get(namespace, metadata) && Object.keys(metadata).length === 1) return;
    try {
      admin.create(namespace);
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      admin.patch(namespace, { metadata });
    }
  }

  private accepted({ kind, cluster }: Sample, object: Manifest, old: KubeObject | undefined): Promise<Manifest> {
    let fault: string | undefined;
    try {
      const { error } = kind.custom?.schema.safeParse(object) ?? {};
      fault = error && issuesOf(error);
    } catch (error) {
      fault = messageOf(error);
    }
    if (fault) throw new Unplayable(`${titleOf(kind, object.metadata)} does not pass its schema: ${fault}`);
    return cluster ? Promise.resolve(object) : this.admit(object, old);
  }

  private async attempt(title: string, write: () => unknown): Promise<void> {
    try {
      await write();
    } catch (error) {
      throw error instanceof ApiError ? new Unplayable(`the API server refuses ${title}: ${error.message}`) : error;
    }
  }
}
