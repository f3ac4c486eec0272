/** Longer scenarios that mix what the plans try one at a time, and the shrinking of one that fails. */
import fc from 'fast-check';
import type { Plans } from './plans.js';
import { type Scenario, type Step, targetOf, type Trouble } from './scenario.js';
import type { Variant } from './variants.js';

/** What the plans have found to be possible. */
export interface Pool {
  tamperings: readonly Step[];
  troubles: readonly Trouble[];
  /** The member clusters that are used. */
  outages: readonly string[];
  /** For a chart. */
  moves: readonly Step[];
}

const oneOf = <T>(items: readonly T[]): fc.Arbitrary<T>[] => (items.length ? [fc.constantFrom(...items)] : []);

export function randomScenarios(
  plans: Plans,
  { tamperings, troubles, outages, moves }: Pool,
  seed: number,
  count: number,
): Scenario[] {
  const plain = plans.variants.filter(({ needs }) => !needs.length);
  const joined = (variants: Variant[]): Variant => ({ edits: variants.flatMap(({ edits }) => edits), needs: [] });
  const variant = fc.subarray(plain, { maxLength: Math.min(3, plain.length) }).map(joined);
  const edit = variant.map((it) => plans.edit(it)[0]!);
  const changes = plans.subject.blueprint.chart
    ? moves
    : [...plans.reads, ...plans.registrations].flatMap((read) => plans.changesOf(read));
  const modifier = fc.oneof(
    { weight: 3, arbitrary: fc.constant({}) },
    { weight: 1, arbitrary: fc.constant({ down: true as const }) },
    ...oneOf(troubles).map((it) => ({ weight: 2, arbitrary: it.map((trouble) => ({ trouble })) })),
    ...oneOf(outages).map((it) => ({ weight: 1, arbitrary: it.map((outage) => ({ outage })) })),
  );
  const modified = (step: fc.Arbitrary<Step>): fc.Arbitrary<Step> =>
    fc.tuple(step, modifier).map(([it, how]) => ('down' in how && !targetOf(it) ? it : { ...it, ...how }));
  const first = modified(variant.map((it) => plans.create(it)[0]!));
  const middle = fc.array(modified(fc.oneof(edit, edit, ...oneOf(changes), ...oneOf(changes))), {
    minLength: 1,
    maxLength: 3,
  });
  const last = fc.constantFrom<Step[]>(
    [],
    [],
    [{ do: 'restart' }],
    [plans.deletion],
    ...tamperings.slice(0, 2).map((it) => [it]),
  );
  const steps = fc.tuple(first, middle, last).map(([one, some, end]) => [one, ...some, ...end]);
  return fc
    .sample(steps, { seed, numRuns: count, unbiased: true })
    .map((it, at) => plans.scenario(it, { timing: seed * count + at }));
}

const MODIFIERS = ['down', 'stale', 'trouble', 'outage'] as const;

/** The parts that a scenario can do without: each step, each edit, and each thing that goes wrong. */
function partsOf({ subject, steps }: Scenario): string[] {
  const start = steps.findIndex((step) => targetOf(step) === subject);
  return steps.flatMap((step, at) => [
    ...(at === start || step.do === 'upgrade' ? [] : [`${at}`]),
    ...MODIFIERS.flatMap((modifier) => (step[modifier] ? `${at} ${modifier}` : [])),
    ...('edits' in step ? (step.edits ?? []) : []).map((_, place) => `${at} edit ${place}`),
  ]);
}

function withOnly({ second, ...scenario }: Scenario, dropped: ReadonlySet<string>): Scenario {
  const steps = scenario.steps.flatMap((given, at) => {
    const step = { ...given };
    for (const modifier of MODIFIERS) if (dropped.has(`${at} ${modifier}`)) delete step[modifier];
    if ('edits' in step) step.edits = step.edits!.filter((_, place) => !dropped.has(`${at} edit ${place}`));
    return dropped.has(`${at}`) ? [] : step;
  });
  return { ...scenario, ...(second && steps.some((step) => targetOf(step) === second) && { second }), steps };
}

/** The least of a scenario that still fails. */
export async function shrunk(scenario: Scenario, fails: (smaller: Scenario) => Promise<boolean>): Promise<Scenario> {
  const parts = partsOf(scenario);
  const built = (kept: string[]): Scenario => withOnly(scenario, new Set(parts.filter((it) => !kept.includes(it))));
  const property = fc.asyncProperty(fc.subarray(parts), async (kept) => !(await fails(built(kept))));
  const { counterexample, errorInstance } = await fc.check(property, { examples: [[parts]], numRuns: 1, seed: 1 });
  // A throw is no failure of the scenario.
  if (errorInstance instanceof Error && !errorInstance.message.startsWith('Property failed')) throw errorInstance;
  return counterexample ? built(counterexample[0]!) : scenario;
}
