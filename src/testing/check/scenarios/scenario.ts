/** A scenario is plain JSON, so that it can be shrunk, played on either server, and saved as a test. */
import type { Law } from '../../../api/checks.js';

export type Path = (string | number)[];

/** Sets a field, or removes it if there is neither `value` nor `vary`. */
export interface Edit {
  /** The keys and indexes that lead to the field. */
  path: Path;
  /** The field's new value. */
  value?: unknown;
  /** Gives the field a value near its present one. A scenario thus never holds a secret value. */
  vary?: true;
  /** The schema leaves the value to the user, who may get it wrong. It is not so for a choice or a switch. */
  free?: true;
}

/** Names one of the replica's requests during a step: the `nth` of those with this verb and resource. */
export interface Mark {
  /** The verb and the resource. */
  request: string;
  /** Which of those requests is meant. */
  nth: number;
}

export interface Trouble extends Mark {
  /** What goes wrong at that request. */
  type: 'crash-before' | 'crash-after' | 'refused' | 'reply-lost';
}

/** An object is named by its title, such as `Secret shop/db`. Edits always start from its sample. */
export type Act =
  | { do: 'create'; object: string; sample?: string; edits?: Edit[] }
  | { do: 'edit'; object: string; edits: Edit[] }
  | { do: 'delete'; object: string }
  /** Makes the samples that are beside the subject in another namespace too, with other data. */
  | { do: 'copy'; namespace: string }
  /** Changes a field of the subject's `nth` child of a kind, or deletes the child. */
  | { do: 'tamper'; kind: string; nth: number; path?: Path }
  | { do: 'poke' | 'later' | 'restart' | 'upgrade' }
  /** What becomes of the workloads that are starting. Images that have failed go on failing until one succeeds. */
  | { do: 'succeed' | 'fail' }
  | { do: 'send'; event: { type: string } }
  | { do: 'timer' }
  /** Lets workloads succeed and timers fire until a chart is somewhere new. */
  | { do: 'proceed' }
  /** The same until every chart is ready, with an event for each state that needs one. */
  | { do: 'finish'; events: Record<string, { type: string }> };

export type Step = Act & {
  /** It happens while no replica runs. */
  down?: true;
  /** The replica's watches of other kinds than the subject's are behind until it has come to rest once. */
  stale?: true;
  /** Workloads stay as they are afterwards, and no time passes. */
  hold?: true;
  trouble?: Trouble;
  /** This member cluster is out of reach meanwhile, and for a while after. */
  outage?: string;
};

/** The steps of one of the check's scenarios, as plain JSON. */
export interface Scenario {
  /** The name of the controller that is tested. */
  controller: string;
  /** The object that the scenario is about. */
  subject: string;
  /** Another object of its kind, which must stay apart. */
  second?: string;
  /** The samples that do not exist at first, the subject's own before the others. All others do. */
  withheld: string[];
  /** Decides how long each request takes. Default: 1. */
  timing?: number;
  /** It starts under the earlier version. */
  earlier?: true;
  /** The chart is somewhere from which it must be able to go on. */
  mustProgress?: true;
  /** What happens, in order. */
  steps: Step[];
}

const QUIET = ['poke', 'later', 'restart'];
const CHART_MOVES = ['send', 'timer', 'proceed', 'succeed', 'fail'];

export const isQuiet = (step: Step): boolean => QUIET.includes(step.do) && !step.outage;
export const held = (step: Step): Step => ({ ...step, hold: true });

export const targetOf = (step: Step): string | undefined => ('object' in step ? step.object : undefined);

export function editsOf({ steps }: Scenario): Edit[] {
  return steps.flatMap((step) => ('edits' in step ? (step.edits ?? []) : []));
}

export function isDeleted({ steps }: Scenario, object: string): boolean {
  return steps.findLast((step) => targetOf(step) === object)?.do === 'delete';
}

/** The laws that a scenario puts to the test, the most particular first. */
export function lawsOf(scenario: Scenario): Law[] {
  const { subject, second, steps, mustProgress } = scenario;
  const later = steps.slice(steps.findIndex((step) => targetOf(step) === subject) + 1);
  const isForEdit = (step: Step, at: number): boolean =>
    step.do === 'create' && Boolean(step.sample) && later[at + 1]?.do === 'edit';
  const tested: Record<Law, unknown> = {
    progresses: mustProgress,
    'keeps-apart': second,
    cleans: isDeleted(scenario, subject),
    recovers: steps.some(({ trouble, outage }) => trouble ?? outage),
    repairs: later.some((step) => step.do === 'tamper'),
    follows: later.some((step, at) => (targetOf(step) ?? subject) !== subject && !isForEdit(step, at)),
    forgets: later.some((step) => targetOf(step) === subject || step.do === 'upgrade'),
    rests: later.some(isQuiet),
    accepts: true,
  };
  return (Object.keys(tested) as Law[]).filter((law) => tested[law]);
}

export const lawOf = (scenario: Scenario): Law => lawsOf(scenario)[0]!;

/** The same wishes, all made before the controller starts. */
export function unseen({ earlier, timing, ...scenario }: Scenario): Scenario {
  const isWish = (step: Step): boolean => targetOf(step) !== undefined || step.do === 'copy';
  const wishes = scenario.steps
    .filter(isWish)
    .map(({ trouble, outage, hold, stale, ...act }): Step => ({ ...act, down: true }));
  const finish = scenario.steps.findLast((step) => step.do === 'finish');
  if (!finish) return { ...scenario, steps: wishes };
  return { ...scenario, steps: [...wishes.map(held), finish] };
}

/** The subject made at once as it is in the end, if only its edits lie between. Many scenarios share such a one. */
export function madeAtOnce({ timing, ...scenario }: Scenario): Scenario | undefined {
  const { subject, steps } = scenario;
  const own = steps.filter((step) => targetOf(step) === subject);
  const others = steps.filter((step) => !own.includes(step) && !CHART_MOVES.includes(step.do));
  const [first, last] = [own[0], own.at(-1)];
  if (scenario.earlier || first?.do !== 'create' || last?.do !== 'edit') return undefined;
  if (others.some((step) => step.do !== 'create' && step.do !== 'finish')) return undefined;
  const { trouble, outage, down, edits, hold, ...create } = first;
  const finish = others.filter((step) => step.do === 'finish').slice(-1);
  const made: Step = {
    ...create,
    ...(last.edits.length > 0 && { edits: last.edits }),
    ...(finish[0] && { hold: true }),
  };
  return { ...scenario, steps: [...others.filter((step) => step.do === 'create'), made, ...finish] };
}

export const isDisturbed = (step: Step): boolean =>
  Boolean(step.trouble ?? step.outage ?? step.stale ?? step.do === 'tamper');

export const hasOutage = ({ steps }: Scenario): boolean => steps.some(({ outage }) => outage);

export function undisturbed(scenario: Scenario): Scenario {
  const steps = scenario.steps
    .filter((step) => step.do !== 'tamper')
    .map(({ trouble, outage, stale, ...step }) => step);
  return { ...scenario, steps };
}

/** One of two objects, without the other. */
export function alone({ second, ...scenario }: Scenario, subject: string): Scenario {
  const other = subject === second ? scenario.subject : second;
  return { ...scenario, subject, steps: scenario.steps.filter((step) => targetOf(step) !== other) };
}
