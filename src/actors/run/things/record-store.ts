import { Stale } from '../../../api/errors.js';
import type { Kind } from '../../../api/kind.js';
import type { KubeObject } from '../../../api/types.js';
import type { Follower } from '../../external/follower.js';
import { type Entry, formatRecord, parseRecord, type ThingRecord, titleOfEntry } from '../../external/record.js';
import type { RunReader, Writer } from '../../ports.js';

const MAX_TRIES = 5;

interface Needs {
  kind: Kind;
  /** As the run was given it. */
  owner: KubeObject;
  ownerId: string;
  /** That of the record. */
  annotation: string;
  sealKey: string | undefined;
  follower: Pick<Follower, 'record' | 'notes'>;
  reader: Pick<RunReader, 'ownObject'>;
  /** Unset in a dry run. */
  writer: Pick<Writer, 'merge'> | undefined;
}

/** One run's hold on its object's record. */
export class RecordStore {
  /** As the object has it. */
  private text: string | undefined;

  constructor(private readonly needs: Needs) {
    this.text = needs.owner.metadata.annotations?.[needs.annotation];
  }

  get entries(): readonly Entry[] {
    return this.needs.follower.record.things;
  }

  /** Only this actor writes the record, so it puts back one that `kubectl replace` has dropped or GitOps has reset. */
  async open(): Promise<void> {
    const { ownerId, sealKey, follower } = this.needs;
    const known = follower.record;
    let stored: ThingRecord | undefined;
    try {
      stored = parseRecord(this.text, ownerId, sealKey);
    } catch (error) {
      if (!known.things.length) throw error;
    }
    if (stored && (!known.things.length || stored.revision >= known.revision)) follower.record = stored;
    else await this.save(known.things, false);
  }

  find(title: string): Entry | undefined {
    return this.entries.find((it) => titleOfEntry(it) === title);
  }

  /** An intent is stored only while the object still asks for it. Anything else is a fact, whatever has changed. */
  put(entry: Entry, isIntent = false): Promise<void> {
    const at = this.entries.indexOf(this.find(titleOfEntry(entry))!);
    return this.save(at < 0 ? [...this.entries, entry] : this.entries.with(at, entry), isIntent);
  }

  async drop(title: string): Promise<void> {
    const rest = this.entries.filter((it) => titleOfEntry(it) !== title);
    await this.save(rest, false);
    this.needs.follower.notes.delete(title);
  }

  private async save(things: readonly Entry[], isIntent: boolean): Promise<void> {
    const { ownerId, sealKey, follower } = this.needs;
    const record = { revision: things.length && follower.record.revision + 1, things };
    const text = things.length ? formatRecord(ownerId, record, sealKey) : undefined;
    for (let tries = 1; ; tries++) {
      try {
        await this.write(text, isIntent);
        break;
      } catch (error) {
        if (!(error instanceof Stale) || tries === MAX_TRIES) throw error;
      }
    }
    this.text = text;
    follower.record = record;
  }

  private async write(text: string | undefined, isIntent: boolean): Promise<void> {
    const { kind, owner, annotation, reader, writer } = this.needs;
    if (!writer) return;
    const before = reader.ownObject();
    const { uid, generation, deletionTimestamp, annotations } = before?.metadata ?? {};
    const isEdited = generation !== owner.metadata.generation || deletionTimestamp !== owner.metadata.deletionTimestamp;
    if (uid !== owner.metadata.uid || (isIntent && isEdited)) throw new Stale('the object changed');
    // The reply to an earlier try was lost.
    if (annotations?.[annotation] === text) return;
    if (annotations?.[annotation] !== this.text) throw new Stale('the record of its things changed');
    await writer.merge(kind, before!, { metadata: { annotations: { [annotation]: text ?? null } } });
  }
}
