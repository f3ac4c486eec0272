/** Longer scenarios that mix what the plans try one at a time. */
import fc from 'fast-check';
import type { Plans } from './plans.js';
import { type Scenario, type Step, targetOf, type Trouble } from './scenario.js';
import type { Variant } from './variants.js';

/** What the plans have found to be possible. */
export interface Pool {
  tamperings: Step[];
  troubles: Trouble[];
  /** The member clusters that are used. */
  outages: string[];
  /** For a chart. */
  moves: Step[];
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
