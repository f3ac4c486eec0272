import pMap from 'p-map';
import { TroupeError } from '../../../api/errors.js';
import type { Kind } from '../../../api/kind.js';
import type { KubeObject, LabelSelector } from '../../../api/types.js';
import type { Verdict } from '../../../machines/pace.js';
import type { CachedChild, Members, Registered, RunInput, RunPorts, Visit } from '../../ports.js';
import type { RunOutput } from '../../report/output.js';
import { PARALLEL_WRITES } from '../children/children.js';
import { inCluster } from './errors.js';
import { ClusterRecord, clustersKeyOf, recordedAs } from './record.js';

export const PARALLEL_CLUSTERS = 16;
/** A cluster whose Secret has gone stays on record in case that comes back, but not in a record that is longer than this. */
const MAX_RECORDED = 200;
const LISTED = 10;

interface Needs {
  members: Members;
  output: Pick<RunOutput, 'fail' | 'notice'>;
}

function livingChildren({ reader }: Visit, kind: Kind): CachedChild[] {
  return reader
    .children()
    .filter((it) => recordedAs(it.kind) === recordedAs(kind) && !it.object.metadata.deletionTimestamp);
}

/** All that one run has to do with member clusters, beyond the controller's own calls. */
export class MemberRun {
  private record: ClusterRecord | undefined;
  /** Each cluster and kind in which the run has declared a child. */
  private readonly declared = new Set<string>();

  constructor(
    private readonly input: Pick<RunInput, 'blueprint' | 'memory'>,
    private readonly ports: Pick<RunPorts, 'reader' | 'writer'>,
    private readonly needs: Needs,
  ) {}

  /** For the next run. A person may remove a record that has a kind which the controller lacks. */
  get remembered(): string | undefined {
    if (!this.record) return this.input.memory.clusters;
    const kinds = [...this.record.entries.values()].flatMap((it) => it.kinds);
    return kinds.every((it) => this.ownedAs(it)) ? this.record.format() : undefined;
  }

  /** Call first. */
  async open(owner: KubeObject): Promise<void> {
    const { blueprint, memory } = this.input;
    const { reader, writer } = this.ports;
    const record = new ClusterRecord({ blueprint, owner, reader, writer: writer.reports && writer }, memory.clusters);
    this.record = record;
    // A former owner's write may be on its way to any of them, whether or not this run goes there.
    for (const name of record.entries.keys()) this.needs.members.use(name);
    if (record.entries.size > MAX_RECORDED) for (const name of this.unregistered()) record.drop(name);
    await record.save();
  }

  select(selector: LabelSelector | undefined): Registered[] {
    return this.needs.members.select(selector);
  }

  visit(name: string): Promise<Visit> {
    return this.needs.members.visit(name);
  }

  /** Call before a child is made. */
  declare(name: string, { id }: Visit, kind: Kind): Promise<void> {
    this.declared.add(`${name} ${recordedAs(kind)}`);
    return this.record!.add(name, id, kind);
  }

  /** The registered clusters that may have children of the object. */
  withChildren(): string[] {
    const gone = this.unregistered();
    return [...new Set([...this.record!.entries.keys(), ...this.needs.members.holding()])].filter(
      (name) => !gone.includes(name),
    );
  }

  /** Visits a cluster, and resolves once its cache has all the object's children there. */
  async survey(name: string): Promise<Visit> {
    const visit = await this.visit(name);
    for (const kind of this.recordedKinds(name, visit))
      await visit.reader.childrenListed(kind, { unlessMissing: true });
    return visit;
  }

  /** Takes off the record what the API servers confirm to be empty, in clusters that have been surveyed. */
  async tidy(surveyed: ReadonlyMap<string, Visit>): Promise<void> {
    await this.inEach([...surveyed.keys()], async (name) => {
      const visit = surveyed.get(name)!;
      const isEmpty = (kind: Kind): boolean =>
        !this.declared.has(`${name} ${recordedAs(kind)}`) && !livingChildren(visit, kind).length;
      for (const kind of this.recordedKinds(name, visit).filter(isEmpty)) {
        await visit.reader.rereadChildren(kind);
        if (isEmpty(kind)) this.record!.drop(name, recordedAs(kind));
      }
    });
    await this.record!.save();
  }

  /** Deletes the children of an object that is being deleted. A cluster that fails holds up no other. */
  async removeAll(): Promise<void> {
    const { record } = this;
    for (const name of this.unregistered())
      this.needs.output.notice('Warning', 'ChildrenLeft', `the cluster ${name} has no Secret, so its children stay`);
    const names = this.withChildren();
    const cleaned: string[] = [];
    await this.inEach(names, async (name) => {
      const visit = await this.survey(name);
      for (const kind of this.recordedKinds(name, visit)) await visit.reader.rereadChildren(kind);
      const children = visit.reader.children().filter(({ object }) => !object.metadata.deletionTimestamp);
      await pMap(children, ({ kind, object }) => visit.writer.delete(kind, object), { concurrency: PARALLEL_WRITES });
      this.needs.members.checkNoStraggler(name);
      cleaned.push(name);
    });
    if (cleaned.length === names.length) return;
    // So that the object comes to wait only for those that failed.
    for (const name of cleaned) record!.drop(name);
    await record!.save();
  }

  /** The run's failures get what `work` throws. */
  async inEach(names: readonly string[], work: (name: string) => Promise<unknown>): Promise<void> {
    const attempt = (name: string): Promise<unknown> =>
      work(name).catch((error: unknown) => this.needs.output.fail(inCluster(name, error)));
    await pMap(names, attempt, { concurrency: PARALLEL_CLUSTERS });
  }

  /** A verdict has the words of one failure, and must name every cluster that the object waits for. */
  conclude(verdict: Verdict): Verdict {
    const names = this.needs.members.unavailable();
    if (verdict.type === 'synced' || names.every((name) => verdict.message.includes(`cluster ${name} `)))
      return verdict;
    const more = names.length > LISTED ? ` and ${names.length - LISTED} more` : '';
    return {
      ...verdict,
      message: `${verdict.message}; it cannot use the clusters: ${names.slice(0, LISTED).join(', ')}${more}`,
    };
  }

  private unregistered(): string[] {
    return [...this.record!.entries.keys()].filter((name) => !this.needs.members.isRegistered(name));
  }

  private ownedAs(recorded: string): Kind | undefined {
    return this.input.blueprint.clusters!.owns.find((it) => recordedAs(it) === recorded);
  }

  /** If the name has passed to another cluster, the first one's Secret was removed, and it keeps its children. */
  private recordedKinds(name: string, { id }: Visit): Kind[] {
    const { blueprint } = this.input;
    const entry = this.record!.entries.get(name);
    if (entry && entry.id !== id) this.record!.drop(name);
    return (entry?.id === id ? entry.kinds : []).map((recorded) => {
      const kind = this.ownedAs(recorded);
      if (kind) return kind;
      const message = `it has children of the kind ${recorded}, which \`clusters.owns\` lacks. Put that back until ctx.prune has deleted them, or remove the annotation ${clustersKeyOf(blueprint.identity)} to leave them`;
      throw new TroupeError(message, { reason: 'UnnamedChildren' });
    });
  }
}
