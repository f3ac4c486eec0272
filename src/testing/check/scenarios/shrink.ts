import fc from 'fast-check';
import { type Scenario, targetOf } from './scenario.js';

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
