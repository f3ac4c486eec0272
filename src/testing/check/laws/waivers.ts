/** What authors have said differs on purpose. */
import type { Blueprint } from '../../../actors/definition/blueprint.js';
import type { Waiver } from '../../../api/checks.js';
import { pathText } from '../scenarios/edits.js';
import { editsOf, type Scenario } from '../scenarios/scenario.js';
import type { Mismatch, Rule } from './violation.js';

type Waiving = Pick<Blueprint, 'name' | 'spec'>;

function waiversOf(blueprints: readonly Waiving[], controller: string, law: Rule): Waiver[] {
  const all = blueprints.find(({ name }) => name === controller)?.spec.check?.waive ?? [];
  return all.filter((waiver) => [waiver.law].flat().some((it) => it === law));
}

function isWithin(path: string, above: string): boolean {
  return path.startsWith(above) && (/\W$/.test(above) || !/^\w/.test(path.slice(above.length)));
}

/** Whether the law is waived as a whole, or for a field that the scenario edits. */
export function isWaived(blueprints: readonly Waiving[], scenario: Scenario, law: Rule): boolean {
  const edited = editsOf(scenario).map(({ path }) => pathText(path));
  return waiversOf(blueprints, scenario.controller, law).some(
    ({ kind, path }) => !kind && (!path || edited.some((it) => isWithin(it, path))),
  );
}

/** A waiver of an object's own controller counts, or else one of the scenario's. */
export function unwaived(
  blueprints: readonly Waiving[],
  scenario: Scenario,
  law: Rule,
  mismatches: Mismatch[],
): Mismatch[] {
  return mismatches.filter((mismatch) => {
    const covers = ({ kind, path }: Waiver): boolean =>
      (kind?.kind ?? mismatch.kind) === mismatch.kind && (!path || isWithin(mismatch.path, path));
    return !waiversOf(blueprints, mismatch.controller ?? scenario.controller, law).some(covers);
  });
}

export function waiverTexts(blueprints: readonly Waiving[]): string[] {
  return blueprints.flatMap(({ name, spec }) =>
    (spec.check?.waive ?? []).map(({ law, kind, path, reason }) => {
      const where = [path, kind?.kind].filter(Boolean).join(' of ');
      return `${name} waives ${[law].flat().join(' and ')}${where && ` for ${where}`}: ${reason}`;
    }),
  );
}
