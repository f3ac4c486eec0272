/** An object's record of the member clusters that may have its children. Each is on record before the first is made. */
import { z } from 'zod';
import { Stale, TroupeError } from '../../../api/errors.js';
import type { Kind } from '../../../api/kind.js';
import type { KubeObject } from '../../../api/types.js';
import type { Verdict } from '../../../machines/pace.js';
import type { Blueprint } from '../../definition/blueprint.js';
import type { RunReader, Writer } from '../../ports.js';

const MAX_TRIES = 5;

const recordSchema = z.record(
  z.string().regex(/^[a-z0-9]([-\w.]{0,61}[a-z0-9])?$/i),
  z.looseObject({ id: z.string(), kinds: z.array(z.string()) }),
);

/** `id` is the uid of the cluster's `kube-system` namespace. */
export type RecordedCluster = z.output<typeof recordSchema>[string];

export const clustersKeyOf = (identity: string): string => `troupe.dev/clusters-${identity}`;

/** Such as `Deployment.apps`. */
export const recordedAs = ({ kind, group }: Kind): string => (group ? `${kind}.${group}` : kind);

/** For a controller that has lost its `clusters` while the object has children there. */
export function forgottenClusters(
  { name, identity, clusters, sharded }: Blueprint,
  { metadata }: KubeObject,
): Verdict | undefined {
  const key = !clusters && sharded && metadata.annotations && clustersKeyOf(identity);
  if (!key || metadata.annotations![key] === undefined) return undefined;
  const message = `it has children in member clusters, but ${name} declares no \`clusters\`. Put that back until ctx.prune has deleted them, or remove the annotation ${key} to leave them`;
  return { type: 'stalled', reason: 'UnnamedChildren', message };
}

/** `undefined` if it is damaged. */
function parse(text: string | undefined): Map<string, RecordedCluster> | undefined {
  try {
    return new Map(Object.entries(recordSchema.parse(JSON.parse(text ?? '{}'))));
  } catch {
    return undefined;
  }
}

interface Needs {
  blueprint: Pick<Blueprint, 'for' | 'identity'>;
  owner: KubeObject;
  reader: Pick<RunReader, 'ownObject'>;
  /** Unset in a dry run. */
  writer: Pick<Writer, 'merge'> | undefined;
}

export class ClusterRecord {
  /** By the cluster's name. */
  readonly entries: Map<string, RecordedCluster>;
  /** As the object has it. */
  private text: string | undefined;
  private readonly key: string;
  private isChanged: boolean;
  /** The last write, which is under way or has yet to begin. */
  private saving: Promise<void> = Promise.resolve();

  /** What an earlier run has `remembered` is added, since an object that is replaced loses its annotations. */
  constructor(
    private readonly needs: Needs,
    remembered: string | undefined,
  ) {
    this.key = clustersKeyOf(needs.blueprint.identity);
    this.text = needs.owner.metadata.annotations?.[this.key];
    const stored = parse(this.text);
    if (!stored && remembered === undefined) {
      const message = `the annotation ${this.key} is damaged. Put it back, or remove it and leave the children in clusters that no run uses`;
      throw new TroupeError(message, { reason: 'InvalidRecord' });
    }
    this.entries = stored ?? new Map();
    this.isChanged = !stored;
    if (remembered === this.text) return;
    for (const [name, { id, kinds }] of parse(remembered)!) for (const kind of kinds) this.note(name, id, kind);
  }

  /** Resolves once it is stored. */
  add(name: string, id: string, kind: Kind): Promise<void> {
    this.note(name, id, recordedAs(kind));
    return this.save();
  }

  /** Without `kind`, the whole cluster. Call `save` next. */
  drop(name: string, kind?: string): void {
    const known = this.entries.get(name);
    if (!known) return;
    const kinds = kind ? known.kinds.filter((it) => it !== kind) : [];
    if (kinds.length) this.entries.set(name, { ...known, kinds });
    else this.entries.delete(name);
    this.isChanged = true;
  }

  /** Changes that are made during one write share the next. After a write has failed, every call does. */
  save(): Promise<void> {
    if (this.isChanged) this.saving = this.saving.then(() => (this.isChanged ? this.write() : undefined));
    return this.saving;
  }

  private note(name: string, id: string, kind: string): void {
    const known = this.entries.get(name);
    const kinds = known?.id === id ? known.kinds : [];
    if (kinds.includes(kind)) return;
    this.entries.set(name, { id, kinds: [...kinds, kind].sort() });
    this.isChanged = true;
  }

  format(): string | undefined {
    const sorted = [...this.entries].sort(([a], [b]) => (a < b ? -1 : 1));
    return sorted.length ? JSON.stringify(Object.fromEntries(sorted)) : undefined;
  }

  private async write(): Promise<void> {
    const { blueprint, owner, reader, writer } = this.needs;
    const text = this.format();
    this.isChanged = false;
    for (let tries = 1; writer; tries++) {
      const before = reader.ownObject();
      if (before?.metadata.uid !== owner.metadata.uid) throw new Stale('the object changed');
      const present = before.metadata.annotations?.[this.key];
      // The reply to an earlier try was lost.
      if (present === text) break;
      // The run began with a cache that lacked the last owner's entries.
      if (present !== this.text) throw new Stale('the record of its clusters changed');
      try {
        await writer.merge(blueprint.for, before, { metadata: { annotations: { [this.key]: text ?? null } } });
        break;
      } catch (error) {
        if (!(error instanceof Stale) || tries === MAX_TRIES) throw error;
      }
    }
    this.text = text;
  }
}
