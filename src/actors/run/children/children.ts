import { hash } from 'node:crypto';
import pMap from 'p-map';
import type { ApplyOptions, ApplyResult } from '../../../api/context.js';
import { hasCode, TerminalError, TroupeError } from '../../../api/errors.js';
import { ENSURED_ANNOTATION, ORPHANING_ANNOTATION, SECRET_OF_ANNOTATION } from '../../../api/identity.js';
import type { External } from '../../../api/external.js';
import type { Kind } from '../../../api/kind.js';
import { keyCheck } from '../../../api/known-keys.js';
import { checkSendable } from '../../../api/sendable.js';
import type { KubeObject, Manifest, ManifestMeta, ObjectMeta, ObjectRef } from '../../../api/types.js';
import { ChartFault } from '../../../chart/fault.js';
import { kindId } from '../../../kube/cache/cache.js';
import { type Entry, hasNewSpec, managerOf, type Stub } from '../../../kube/cache/entry.js';
import { formatJson } from '../../../kube/objects/json.js';
import { keyOf, placed, titleOf } from '../../../kube/objects/paths.js';
import { isSelected, matches } from '../../../kube/objects/selector.js';
import { isSecret } from '../../../telemetry/redact.js';
import { type Blueprint, writableKind } from '../../definition/blueprint.js';
import {
  describeOwner,
  isFree,
  lacksLink,
  lostMarks,
  marked,
  mendedReferences,
  ownerOf,
} from '../../definition/ownership.js';
import { breathe } from '../../time/breathe.js';
import {
  declaredPart,
  extraKeysPatch,
  hasOutgrown,
  isApplied,
  mergePatch,
  same,
} from '../../../kube/objects/compare.js';
import type { FieldSet } from '../../../kube/objects/field-sets.js';
import { repeatsKey } from '../../../kube/objects/manifest-fields.js';
import { isContested, type Streaks } from '../../loops/write-loops.js';
import type { RunOutput } from '../../report/output.js';
import { withStepMark } from './step-marks.js';
import type { Agreements, CachedChild, ClusterReader, Found, Writer } from '../../ports.js';
import { claimBlockingDefaults } from './blocking-defaults.js';
import { Blocked, isNamespaceTerminating } from '../../verdict.js';

export const PARALLEL_WRITES = 16;

const checkOptions = keyCheck<ApplyOptions>({ exclusive: true, replace: true, adopt: true });

const checkMetadata = keyCheck<ManifestMeta>({ name: true, namespace: true, labels: true, annotations: true });

/** Only four keys are sent. Others are expected in a copy of a live object, and otherwise would be lost in silence. */
function checkManifest({ kind, metadata }: Manifest, owner: KubeObject): void {
  const { uid, creationTimestamp, ownerReferences, ...rest } = metadata as ObjectMeta;
  const namesOthers = ownerReferences?.some((reference) => reference.uid !== owner.metadata.uid);
  if (!uid)
    checkMetadata(
      namesOthers ? { ...rest, ownerReferences } : rest,
      `the metadata of the child ${kind} ${metadata.name}`,
    );
}

class Clash extends TroupeError {}

/** Beside a chart: who names these children, and what each child has been applied with in the present state. */
export interface Claim {
  /** Unset for `sync`. */
  step: string | undefined;
  contents: Map<string, { content: unknown; by: string }>;
}

/** What is the same in every cluster. */
export interface Naming {
  owner: KubeObject;
  ownerId: string;
  /** From earlier runs. */
  agreements: Agreements | undefined;
  streaks: Streaks | undefined;
  claim: Claim | undefined;
  output: Pick<RunOutput, 'fail' | 'notice'>;
  /** Throws unless the API server has the owner, and it is not being deleted. */
  confirmOwner(): Promise<void>;
}

interface Needs extends Naming {
  blueprint: Blueprint;
  /** In a member cluster: the same call's children at home, and what has to precede the making of a child there. */
  member?: { home: Pick<Children, 'name' | 'names'>; record(kind: Kind): Promise<void> };
  reader: Pick<ClusterReader, 'lookUp' | 'namespaceFor' | 'children' | 'childrenListed' | 'poll'>;
  writer: Pick<Writer, 'apply' | 'tryApply' | 'prepareToApply' | 'tryEdit' | 'merge' | 'replace'>;
}

interface Child {
  kind: Kind;
  desired: Manifest;
  existing: Entry | undefined;
}

/** How far the update of one child has come. */
interface Progress {
  /** As the last write left it. */
  current: Entry;
  /** Whether the defaults in the way have been claimed. */
  claimed: boolean;
}

function checkErasesNothing({ kind, desired, existing }: Child): void {
  const mark = existing?.object.metadata.annotations?.[SECRET_OF_ANNOTATION];
  if (!mark || desired.metadata.annotations?.[SECRET_OF_ANNOTATION]) return;
  const message = `${titleOf(kind, desired.metadata)} holds values that a service gave only once, which ctx.apply would erase. Use another name`;
  throw new Clash(message, { reason: 'Clash' });
}

/** These stay in memory, because they derive from Secrets' data. */
function wishDigest(desired: Manifest, { managed }: Entry): string {
  return hash('sha256', formatJson([desired, managed]), 'base64');
}

function fingerprint(desired: Manifest, entry: Entry): string {
  return wishDigest(desired, entry) + hash('sha256', formatJson(declaredPart(entry.object)), 'base64');
}

/** The children that one call of a controller declares in one cluster. */
export class Children {
  /** Set once the call has asked to prune: the kinds that it named for that. */
  pruned: readonly (Kind | External)[] | undefined;
  private readonly named = new Set<string>();
  private ownContents: Claim['contents'] | undefined;
  /** `undefined` for a child whose earlier agreement no longer counts. */
  private readonly agreed = new Map<string, true | string | undefined>();

  constructor(private readonly needs: Needs) {}

  /** What each child, thing or other object has been given: in this call, or in the present state of a chart. */
  get contents(): Claim['contents'] {
    return this.needs.claim?.contents ?? (this.ownContents ??= new Map());
  }

  keep(kind: Kind, ref: ObjectRef): void {
    this.name(this.idOf(kind, { name: ref.name, namespace: this.needs.reader.namespaceFor(kind, ref) }));
  }

  idOf(kind: Kind, ref: ObjectRef): string {
    return placed(`${kindId(kind)} ${keyOf(ref)}`, this.needs.blueprint.cluster);
  }

  /** For messages that do not say which cluster they are about. */
  titleOf(kind: Kind, ref: ObjectRef): string {
    return placed(titleOf(kind, ref), this.needs.blueprint.cluster);
  }

  /** Takes the id of a child or of an outside thing. */
  name(id: string): void {
    if (this.needs.member) this.needs.member.home.name(id);
    else this.named.add(id);
  }

  names(id: string): boolean {
    return this.needs.member?.home.names(id) ?? this.named.has(id);
  }

  /** Otherwise each run would write first the one content and then the other. */
  checkContent(title: string, content: unknown): void {
    const { contents } = this;
    const step = this.needs.claim?.step;
    const by = step ? `the step ${step}` : 'sync';
    const first = contents.get(title);
    if (!first) return void contents.set(title, { content, by });
    if (same(first.content, content)) return;
    throw new ChartFault(
      'TwoContents',
      `${title} is applied with one content by ${first.by}, and with another by ${by}`,
    );
  }

  /** Throws unless the API server would accept this child now. */
  async checkFree(manifest: Manifest): Promise<void> {
    const { kind, desired, existing } = await this.declare(manifest);
    await this.needs.writer.tryApply(kind, desired, existing);
  }

  prune(kinds: readonly (Kind | External)[]): void {
    this.pruned = [...(this.pruned ?? []), ...kinds];
  }

  /** Those of one kind that exist now, named or not. */
  async list(kind: Kind): Promise<Found[]> {
    const { reader } = this.needs;
    const isOfKind = ({ object }: CachedChild): boolean => kindId(object) === kindId(kind) && isSelected(kind, object);
    const whole = async (child: CachedChild): Promise<Found[]> => {
      const entry = await reader.lookUp(child.kind, child.object.metadata);
      return entry?.object.metadata.uid === child.object.metadata.uid ? [{ ...child, object: entry.object }] : [];
    };
    await reader.childrenListed(kind);
    const found = await pMap(reader.children().filter(isOfKind), whole, { concurrency: PARALLEL_WRITES });
    return found.flat().sort((a, b) => (keyOf(a.object.metadata) < keyOf(b.object.metadata) ? -1 : 1));
  }

  async apply(manifest: Manifest, options: ApplyOptions = {}): Promise<Found> {
    checkOptions(options, 'ctx.apply');
    const child = await this.declare(manifest, options);
    checkErasesNothing(child);
    const result = child.existing ? await this.update(child, child.existing, options) : await this.create(child);
    return { kind: child.kind, object: result.object };
  }

  async applyAll(manifests: readonly Manifest[], options?: ApplyOptions): Promise<ApplyResult<Found>> {
    const { output } = this.needs;
    checkOptions(options, 'ctx.applyAll');
    const result: ApplyResult<Found> = { applied: [], clashes: [], failures: [] };
    const attempt = async (manifest: Manifest): Promise<Found | Error> => {
      await breathe();
      return this.apply(manifest, options).catch((error: Error) => error);
    };
    (await pMap(manifests, attempt, { concurrency: PARALLEL_WRITES })).forEach((outcome, index) => {
      const { name, namespace } = manifests[index]!.metadata;
      if (!(outcome instanceof Error)) return void result.applied.push(outcome);
      if (outcome instanceof Clash) {
        result.clashes.push({ name, namespace });
        output.notice('Warning', outcome.reason, outcome.message);
      } else result.failures.push({ name, namespace, error: outcome });
      output.fail(outcome);
    });
    return result;
  }

  async ensure(manifest: Manifest): Promise<Found> {
    const annotations = { ...manifest.metadata.annotations, [ENSURED_ANNOTATION]: 'true' };
    const child = await this.declare(
      isSecret(manifest) ? { ...manifest, metadata: { ...manifest.metadata, annotations } } : manifest,
    );
    const { kind, desired } = child;
    const live = (child.existing ?? (await this.create(child))).object;
    const watched = matches(kind.selection.selector, live.metadata.labels);
    const metadata = {
      ...lostMarks(desired, live, this.needs.owner),
      labels: watched ? undefined : selectingLabels(kind, desired, live),
    };
    if (same(metadata, {})) return { kind, object: live };
    return { kind, object: (await this.needs.writer.merge(kind, live, { metadata })).object };
  }

  /** The children that have not been named. */
  unnamed(): CachedChild[] {
    return this.needs.reader
      .children()
      .filter(
        ({ kind, object: { metadata } }) => !metadata.deletionTimestamp && !this.names(this.idOf(kind, metadata)),
      );
  }

  /** For the next run. What is known of a child stays for as long as the child does. */
  agreements(): Agreements | undefined {
    const { agreements: earlier, reader } = this.needs;
    const all = new Map<string, true | string>();
    if (earlier) {
      for (const { object } of reader.children()) {
        const agreement = earlier.get(object.metadata.uid);
        if (agreement) all.set(object.metadata.uid, agreement);
      }
    }
    for (const [uid, agreement] of this.agreed) {
      if (agreement) all.set(uid, agreement);
      else all.delete(uid);
    }
    return all.size ? all : undefined;
  }

  /** `applies` is unset for a child that is only ensured. */
  private async declare(manifest: Manifest, applies?: ApplyOptions): Promise<Child> {
    const { blueprint, owner, ownerId, claim, member, reader } = this.needs;
    const kind = writableKind(blueprint, manifest, 'owns');
    const { selector } = kind.selection;
    checkSendable(manifest, `the child ${manifest.kind} ${manifest.metadata?.name}`);
    checkManifest(manifest, owner);
    this.keep(kind, manifest.metadata);
    const desired = marked(manifest, reader.namespaceFor(kind, manifest.metadata), owner, ownerId, blueprint);
    const title = titleOf(kind, desired.metadata);
    if (!matches(selector, desired.metadata.labels)) {
      throw new TerminalError(`${title} lacks the labels by which this controller watches its ${kind.plural}`);
    }
    if (claim && applies) this.checkContent(this.titleOf(kind, desired.metadata), desired);
    if (member) await member.record(kind);
    const isOurs = (found: Stub): boolean =>
      ownerOf(blueprint, found) === ownerId || Boolean(applies?.adopt && isFree(found));
    const existing = await reader.lookUp(kind, desired.metadata, isOurs);
    if (!existing || (existing.whole && isOurs(existing.object) && !existing.object.metadata.deletionTimestamp)) {
      const linked = existing && lacksLink(desired, existing.object) ? await this.relinked(desired) : desired;
      return { kind, desired: claim ? withStepMark(linked, existing?.object, claim.step) : linked, existing };
    }
    // No event will say that an object outside the selector has gone.
    if (!matches(selector, existing.object.metadata.labels)) reader.poll();
    if (isOurs(existing.object)) {
      const message = `${title} is being deleted, and will be made again when it is gone`;
      throw new Blocked(message, { reason: 'ChildTerminating' });
    }
    throw new Clash(`${title} exists and ${describeOwner(blueprint, existing.object)}, so it is left alone`, {
      reason: 'Clash',
    });
  }

  /** An orphaning may have taken the ownerReference off. With it back, the garbage collector would delete the child. */
  private async relinked(desired: Manifest): Promise<Manifest> {
    const { uid, annotations, deletionTimestamp } = this.needs.owner.metadata;
    if (!deletionTimestamp) await this.needs.confirmOwner();
    if (annotations?.[ORPHANING_ANNOTATION] !== uid) return desired;
    return { ...desired, metadata: { ...desired.metadata, ownerReferences: undefined } as ManifestMeta };
  }

  private async create({ kind, desired }: Child): Promise<Entry> {
    try {
      return await this.created(kind, desired, await this.needs.writer.apply(kind, desired, undefined));
    } catch (error) {
      if (!isNamespaceTerminating(error)) throw error;
      // Nothing may be watching that namespace, and it could come back.
      this.needs.reader.poll();
      const message = `${titleOf(kind, desired.metadata)} cannot be made, since its namespace is being deleted`;
      throw new Blocked(message, { reason: 'NamespaceTerminating' });
    }
  }

  /** A manifest that no later change could be made with must fail now, with the server's own words. */
  private async created(kind: Kind, desired: Manifest, entry: Entry): Promise<Entry> {
    this.remember(desired, entry);
    const isDoubtful = this.agreed.get(entry.object.metadata.uid) !== true && entry.managed !== undefined;
    if (isDoubtful && repeatsKey(desired, JSON.parse(entry.managed!) as FieldSet)) {
      this.agreed.set(entry.object.metadata.uid, undefined);
      await this.needs.writer.tryApply(kind, desired, entry);
    }
    return entry;
  }

  /** A change that the server refuses is tried without the defaults in its way, and only then as a replacement. */
  private async update(child: Child, existing: Entry, { exclusive = [], replace }: ApplyOptions): Promise<Entry> {
    const { blueprint, writer } = this.needs;
    const { kind, desired } = child;
    const progress: Progress = { current: existing, claimed: false };
    const tryEdit = (operations: object[]): Promise<KubeObject> =>
      writer.tryEdit(kind, progress.current.object, operations);
    for (; ; progress.claimed = true) {
      try {
        return await this.change(child, progress, exclusive);
      } catch (error) {
        this.agreed.set(existing.object.metadata.uid, undefined);
        if (!hasCode(error, 400, 403, 422)) throw error;
        // What forbids even an empty change, such as a missing right, has nothing against this one.
        const live = await tryEdit([]).catch((other: unknown) => {
          if (!hasCode(other, 400, 403, 422)) throw other;
          if (error.code === 403) throw error;
        });
        const managedFields =
          live &&
          !progress.claimed &&
          (await claimBlockingDefaults(desired, live, managerOf(blueprint.identity), tryEdit));
        if (managedFields)
          progress.current = await writer.merge(kind, progress.current.object, { metadata: { managedFields } });
        else if (replace) return this.created(kind, desired, await writer.replace(kind, desired, progress.current));
        else throw error;
      }
    }
  }

  private async change(child: Child, progress: Progress, exclusive: readonly string[]): Promise<Entry> {
    const { writer, owner, streaks } = this.needs;
    const { kind, desired } = child;
    const existing = progress.current;
    const ownerReferences = mendedReferences(existing.object, owner);
    const extraKeys = extraKeysPatch(desired, existing.object, exclusive);
    const mayBeSettled = !extraKeys && !ownerReferences && !progress.claimed;
    if (mayBeSettled && (await this.isSettled(child, existing))) return existing;
    // An apply would add a second controller reference beside the old one.
    if (ownerReferences) {
      const metadata = { ...(extraKeys?.metadata as object), ownerReferences };
      progress.current = await writer.merge(kind, existing.object, { ...extraKeys, metadata });
    }
    if (hasOutgrown(desired, progress.current))
      progress.current = await writer.prepareToApply(kind, desired, progress.current.object);
    if (!isApplied(desired, progress.current)) {
      const contested = isContested(streaks, this.titleOf(kind, desired.metadata));
      progress.current = await writer.apply(kind, desired, progress.current, contested);
    }
    // An apply cannot remove what another manager holds. It goes first, so that a renamed key changes in one step.
    const left = extraKeysPatch(desired, progress.current.object, exclusive);
    return this.remember(desired, left ? await writer.merge(kind, progress.current.object, left) : progress.current);
  }

  /** Where the values only seem to differ, because the server normalises or a webhook edits, a dry run decides. */
  private async isSettled({ kind, desired }: Child, existing: Entry): Promise<boolean> {
    const { uid } = existing.object.metadata;
    if (isApplied(desired, existing)) {
      this.agreed.set(uid, true);
      return true;
    }
    if (hasOutgrown(desired, existing)) return false;
    const agreement = this.agreed.has(uid) ? this.agreed.get(uid) : this.needs.agreements?.get(uid);
    // It matched before, and since then the manifest has changed or someone has taken a field: the difference is real.
    if (agreement === true || (agreement && !agreement.startsWith(wishDigest(desired, existing)))) return false;
    if (agreement === fingerprint(desired, existing)) return true;
    // The child then nearly always does differ, and an apply that changes nothing costs what a dry run would.
    if (hasNewSpec(this.needs.owner)) return false;
    const tried = await this.needs.writer.tryApply(kind, desired, existing);
    const hasItsFields = existing.outline !== undefined || tried.managed === existing.managed;
    const settled = hasItsFields && same(declaredPart(tried.object), declaredPart(existing.object));
    if (settled) this.remember(desired, existing);
    return settled;
  }

  private remember(desired: Manifest, entry: Entry): Entry {
    const agreement = isApplied(desired, entry) || fingerprint(desired, entry);
    this.agreed.set(entry.object.metadata.uid, agreement);
    return entry;
  }
}

/** The merge patch of labels that brings a child back into the watch. */
function selectingLabels({ selection: { selector } }: Kind, desired: Manifest, live: KubeObject): unknown {
  const keys = [
    ...Object.keys(selector?.matchLabels ?? {}),
    ...(selector?.matchExpressions ?? []).map(({ key }) => key),
  ];
  const picked = (labels: Record<string, string> = {}): object =>
    Object.fromEntries(keys.map((key) => [key, labels[key]]));
  return mergePatch(picked(live.metadata.labels), picked(desired.metadata.labels));
}
