/** The one place that decides which children go when `sync` or a step has returned. */
import pMap from 'p-map';
import { ENSURED_ANNOTATION } from '../../../api/identity.js';
import type { Kind } from '../../../api/kind.js';
import type { Stub } from '../../../kube/cache/entry.js';
import { kindId } from '../../../kube/cache/cache.js';
import { titleOf } from '../../../kube/objects/paths.js';
import { isSelected } from '../../../kube/objects/selector.js';
import type { Verdict } from '../../../machines/pace.js';
import { type Children, PARALLEL_WRITES } from './children.js';
import type { RunOutput } from '../../report/output.js';
import { stepMarksOf, markOf, withoutStepMark } from './step-marks.js';
import type { CachedChild, Writer } from '../../ports.js';
import { SYNCED, verdictOf } from '../../verdict.js';

const HOLD_DATA = [
  ' PersistentVolumeClaim',
  ' PersistentVolume',
  ' Namespace',
  'apiextensions.k8s.io CustomResourceDefinition',
];
const LISTED = 10;

interface Needs {
  writer: Pick<Writer, 'delete' | 'merge'>;
  output: Pick<RunOutput, 'failures' | 'fail'>;
  /** The names of the chart's steps. */
  steps: readonly string[];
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
}

/** A step that has returned, and the children that `sync` named in the same state. */
interface AfterStep {
  name: string;
  synced: Pick<Children, 'names'> | undefined;
}

/** Applying its manifest again would not bring back what it holds. */
function holdsData(child: Stub): boolean {
  return HOLD_DATA.includes(kindId(child)) || child.metadata.annotations?.[ENSURED_ANNOTATION] !== undefined;
}

function titlesOf(children: readonly CachedChild[]): string {
  const titles = children.map(({ kind, object }) => titleOf(kind, object.metadata)).sort();
  return titles.slice(0, LISTED).join(', ') + (titles.length > LISTED ? ` and ${titles.length - LISTED} more` : '');
}

function unnamedVerdict(
  children: readonly CachedChild[],
  guarded: readonly CachedChild[],
  step: AfterStep | undefined,
): Verdict {
  const kinds = [...new Set(guarded.map(({ kind }) => kind.kind))].join(', ');
  const message =
    `${step ? `the step ${step.name}` : 'sync'} returned without naming ${titlesOf(children)}. ` +
    'Return ctx.wait(…) if its work is not done, call ctx.keep(kind, { name }) for a child that must stay, ' +
    `or call ctx.prune(${kinds}) to delete ${kinds ? 'them and their data' : 'them'}`;
  return { type: 'stalled', reason: 'UnnamedChildren', message };
}

/** One failure does not stop the others. */
export async function removeAll(
  children: readonly CachedChild[],
  writer: Pick<Writer, 'delete'>,
  output: Pick<RunOutput, 'fail'>,
): Promise<void> {
  const remove = ({ kind, object }: CachedChild): Promise<void> =>
    writer.delete(kind, object).catch((error: unknown) => output.fail(error));
  await pMap(children, remove, { concurrency: PARALLEL_WRITES });
}

/** Deletes what the call asked to, and gives its verdict, but for the failures in the run's output. */
export async function prune(
  invocation: Prunable,
  { writer, output, steps }: Needs,
  step?: AfterStep,
): Promise<Verdict> {
  const { verdict, complete, doubt, children } = invocation;
  if (!complete || output.failures.size) return verdict;
  const marks = steps.map(markOf);
  const stepsOf = ({ object }: CachedChild): string[] => stepMarksOf(object).filter((mark) => marks.includes(mark));
  const unnamed = children
    .unnamed()
    .filter((child) => (step ? stepsOf(child).includes(markOf(step.name)) : !stepsOf(child).length));
  if (!unnamed.length) return verdict;
  if (doubt) {
    const failed = verdictOf(doubt.error);
    return { ...failed, message: `${failed.message}; so nothing is done about ${titlesOf(unnamed)}` };
  }

  const isShared = (child: CachedChild): boolean =>
    Boolean(step && (stepsOf(child).length > 1 || step.synced?.names(child)));
  for (const { kind, object } of unnamed.filter(isShared)) {
    await writer.merge(kind, object, withoutStepMark(object, step!.name)).catch((error: unknown) => output.fail(error));
  }
  const unwanted = unnamed.filter((child) => !isShared(child));
  // A step that this chart lacks may be one of a newer version, which still wants its children.
  const isGuarded = ({ object }: CachedChild): boolean =>
    holdsData(object) || (!step && stepMarksOf(object).length > 0);
  // A step's end is explicit, so it needs no call of ctx.prune.
  const asked: readonly Kind[] | undefined = children.pruned ?? (step && []);
  const isNamed = ({ object }: CachedChild): boolean =>
    asked!.some((it) => kindId(it) === kindId(object) && isSelected(it, object));
  const goes = (child: CachedChild): boolean => asked !== undefined && (!isGuarded(child) || isNamed(child));
  await removeAll(unwanted.filter(goes), writer, output);
  const left = unwanted.filter((child) => !goes(child));
  return left.length && verdict === SYNCED ? unnamedVerdict(left, left.filter(isGuarded), step) : verdict;
}
