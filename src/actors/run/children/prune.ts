/** The one place that decides which children and outside things go when `sync` or a step has returned. */
import pMap from 'p-map';
import type { External } from '../../../api/external.js';
import { ENSURED_ANNOTATION } from '../../../api/identity.js';
import type { Kind } from '../../../api/kind.js';
import type { Stub } from '../../../kube/cache/entry.js';
import { kindId } from '../../../kube/cache/cache.js';
import { isSelected } from '../../../kube/objects/selector.js';
import type { Verdict } from '../../../machines/pace.js';
import { allegedThings } from '../../external/record.js';
import { type Children, PARALLEL_WRITES } from './children.js';
import type { RunOutput } from '../../report/output.js';
import { stepsOf, withoutStepMark } from './step-marks.js';
import type { Writer } from '../../ports.js';
import { SYNCED, verdictOf } from '../../verdict.js';

const HOLD_DATA = [
  ' PersistentVolumeClaim',
  ' PersistentVolume',
  ' Namespace',
  'apiextensions.k8s.io CustomResourceDefinition',
];
const LISTED = 10;

interface Needs {
  output: Pick<RunOutput, 'failures' | 'fail'>;
  /** The names of the chart's steps. */
  steps: readonly string[];
}

/** A child or an outside thing that a call has not named. */
export interface Unnamed {
  id: string;
  title: string;
  /** As the code is likely to call it. */
  kind: string;
  /** Those that have named it before. */
  steps: readonly string[];
  /** Making it again would not bring back what it holds. */
  holdsData: boolean;
  isOutside: boolean;
  isOf(kind: Kind | External): boolean;
  /** Takes one of its `steps` off it. */
  release(step: string): Promise<unknown>;
  remove(): Promise<void>;
}

/** How one call of `sync` or a step went. */
export interface Prunable {
  /** But for the failures in the run's output. */
  verdict: Verdict;
  /** Whether the code holds that it has named all its children. */
  complete: boolean;
  /** Why it may have decided on less than it needed. */
  doubt: { error: unknown } | undefined;
  /** Those that the call named. */
  children: Children;
  unnamed(): Unnamed[];
  /** Unset unless the controller has member clusters. */
  inMembers: { unnamed(): Promise<Unnamed[]>; tidy(): Promise<void> } | undefined;
}

/** A step that has returned, and the children that `sync` named in the same state. */
interface AfterStep {
  name: string;
  synced: Pick<Children, 'names'> | undefined;
}

function holdsData(child: Stub): boolean {
  const isEnsuredSecret = child.metadata.annotations?.[ENSURED_ANNOTATION] !== undefined;
  return HOLD_DATA.includes(kindId(child)) || isEnsuredSecret || allegedThings(child).some(({ adopted }) => !adopted);
}

export function unnamedChildren(children: Children, writer: Pick<Writer, 'delete' | 'merge'>): Unnamed[] {
  return children.unnamed().map(({ kind, object }) => ({
    id: children.idOf(kind, object.metadata),
    title: children.titleOf(kind, object.metadata),
    kind: kind.kind,
    steps: stepsOf(object),
    holdsData: holdsData(object),
    isOutside: false,
    isOf: (it) => 'selection' in it && kindId(it) === kindId(object) && isSelected(it, object),
    release: (step) => writer.merge(kind, object, withoutStepMark(object, step)),
    remove: () => writer.delete(kind, object),
  }));
}

function titlesOf(children: readonly Unnamed[]): string {
  const titles = children.map(({ title }) => title).sort();
  return titles.slice(0, LISTED).join(', ') + (titles.length > LISTED ? ` and ${titles.length - LISTED} more` : '');
}

function unnamedVerdict(
  children: readonly Unnamed[],
  guarded: readonly Unnamed[],
  step: AfterStep | undefined,
): Verdict {
  const kinds = [...new Set(guarded.map(({ kind }) => kind))].join(', ');
  const message =
    `${step ? `the step ${step.name}` : 'sync'} returned without naming ${titlesOf(children)}. ` +
    'Return ctx.wait(…) if its work is not done, call ctx.keep(kind, { name }) for a child that must stay, ' +
    `or call ctx.prune(${kinds}) to delete ${kinds ? 'them and their data' : 'them'}`;
  return { type: 'stalled', reason: 'UnnamedChildren', message };
}

/** Deletes what the call asked to, and gives its verdict, but for the failures in the run's output. */
export async function prune(invocation: Prunable, needs: Needs, step?: AfterStep): Promise<Verdict> {
  const { verdict, complete, inMembers } = invocation;
  if (!complete || needs.output.failures.size) return verdict;
  const elsewhere = inMembers ? await inMembers.unnamed() : [];
  if (needs.output.failures.size) return verdict;
  const pruned = await pruneAmong([...invocation.unnamed(), ...elsewhere], invocation, needs, step);
  if (inMembers) await inMembers.tidy();
  return pruned;
}

async function pruneAmong(
  all: readonly Unnamed[],
  { verdict, doubt, children }: Prunable,
  { output, steps }: Needs,
  step: AfterStep | undefined,
): Promise<Verdict> {
  const fail = (error: unknown): void => output.fail(error);
  const holders = (child: Unnamed): string[] => child.steps.filter((it) => steps.includes(it));
  const unnamed = all.filter((child) => (step ? holders(child).includes(step.name) : !holders(child).length));
  if (!unnamed.length) return verdict;
  if (doubt) {
    const failed = verdictOf(doubt.error);
    return { ...failed, message: `${failed.message}; so nothing is done about ${titlesOf(unnamed)}` };
  }

  const isShared = (child: Unnamed): boolean =>
    Boolean(step && (holders(child).length > 1 || step.synced?.names(child.id)));
  for (const child of unnamed.filter(isShared)) await child.release(step!.name).catch(fail);
  const unwanted = unnamed.filter((child) => !isShared(child));
  // A step that this chart lacks may be one of a newer version, which still wants its children.
  const isGuarded = (child: Unnamed): boolean => child.holdsData || (!step && child.steps.length > 0);
  // A step's end is explicit, so it needs no call of ctx.prune.
  const asked = children.pruned ?? (step && []);
  const goes = (child: Unnamed): boolean => asked !== undefined && (!isGuarded(child) || asked.some(child.isOf));
  const going = unwanted.filter(goes);
  try {
    // An outside thing may need those that were made before it, and a child with its credentials.
    for (const thing of going.filter(({ isOutside }) => isOutside)) await thing.remove();
    const inside = going.filter(({ isOutside }) => !isOutside);
    await pMap(inside, (child) => child.remove().catch(fail), { concurrency: PARALLEL_WRITES });
  } catch (error) {
    fail(error);
  }
  const left = unwanted.filter((child) => !goes(child));
  return left.length && verdict === SYNCED ? unnamedVerdict(left, left.filter(isGuarded), step) : verdict;
}
