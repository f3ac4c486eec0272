import type { Kind } from '../../api/kind.js';
import type { Subresource } from '../../api/subresource.js';
import type { KubeObject, Manifest } from '../../api/types.js';
import { type Entry, toEntry, type Stub } from '../../kube/cache/entry.js';
import { mergePatch, same } from '../../kube/objects/compare.js';
import type { FieldSet } from '../../kube/objects/field-sets.js';
import { overlaid } from '../../kube/objects/manifest-fields.js';
import type { Origin } from '../definition/origin.js';
import type { WouldWrite } from '../ports.js';
import type { Write } from './requests.js';
import { ClusterWriter, type Destination, type WriterNeeds } from './writer.js';

export type DryRunListener = (write: WouldWrite, origin: Origin) => void;

/** Asks the API server what each write would do, and tells that in place of doing it. */
export class DryRunWriter extends ClusterWriter {
  /** The server refuses whatever builds on a change of owner or manager that it has not stored. */
  private readonly reowned = new Map<string, Entry>();

  constructor(
    needs: WriterNeeds,
    private readonly listener: DryRunListener,
  ) {
    super(needs);
  }

  override within(destination: Destination): ClusterWriter {
    return new DryRunWriter({ ...this.needs, ...destination }, this.listener);
  }

  override get reports(): undefined {
    return undefined;
  }

  override async restartTurn(): Promise<void> {}

  override async replace(kind: Kind, desired: Manifest, before: Entry): Promise<Entry> {
    await this.checkReplacement(kind, desired, before.object);
    await this.guard.beforeDestroying();
    this.tell({ action: 'replace', before: before.object });
    return before;
  }

  /** No apply can be tried on managers that were not stored, so its change is tried in the same patch. */
  protected override alongWithManagers(live: KubeObject, desired: Manifest, own: FieldSet): { metadata?: object } {
    return mergePatch(live, overlaid(live, desired, own)) as object;
  }

  protected override async commit(write: Write): Promise<Entry> {
    const { before } = write;
    const reowned = before && this.reowned.get(before.metadata.uid);
    if (reowned) return reowned;
    const entry = toEntry((await this.send(write, true))!);
    const after = entry.object;
    this.tell({ action: before ? 'change' : 'create', before, after });
    const claims = 'managedFields' in ((write.content as Partial<KubeObject>).metadata ?? {});
    if (before && (claims || !same(before.metadata.ownerReferences, after.metadata.ownerReferences))) {
      this.reowned.set(before.metadata.uid, entry);
    }
    return entry;
  }

  protected override async commitCall(write: Write, { name }: Subresource, object: KubeObject): Promise<unknown> {
    const reply = await this.send(write, true);
    if (name === 'eviction') this.tell({ action: 'delete', before: object });
    else if (name !== 'token')
      this.tell({ action: 'change', before: object, after: { ...object, [name]: write.content } });
    return reply;
  }

  protected override async commitDelete(write: Write, before: Stub): Promise<void> {
    await this.send(write, true);
    this.tell({ action: 'delete', before });
  }

  private tell(write: WouldWrite): void {
    this.listener({ ...write, cluster: this.needs.cluster }, this.needs.origin);
  }
}
