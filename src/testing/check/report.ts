/** What a check gives, and the same in words. */
import type { Law } from '../../api/checks.js';
import { formatJson } from '../../kube/objects/json.js';
import type { Difference, Rule } from './laws/violation.js';
import { shown } from './scenarios/edits.js';
import type { Scenario } from './scenarios/scenario.js';

/**
 * One bug that `check` has found, and has seen on a real API server. A report has at most one for each law and
 * controller.
 *
 * @example
 * ```ts
 * const summaryOf = ({ controller, law, problem }: Finding) => `${controller} breaks ${law}: ${problem}`;
 * ```
 * @category Finding bugs
 */
export interface Finding {
  /**
   * The law that is broken. It is `invariant` for one of your own invariants, and `effects` for a call that breaks the
   * promise of `effects: 'kubernetes'`.
   */
  law: Rule;
  /** That law in one sentence. */
  means: string;
  /** The name of the controller that breaks it. */
  controller: string;
  /** The fewest steps that were found to break it, in words. */
  steps: string[];
  /** What goes wrong. */
  problem: string;
  /** The fields and objects that are not as they should be. */
  differences: Difference[];
  /** What `found` and `expected` stand for in those differences, such as `now` and `made at once`. */
  sides?: [string, string] | undefined;
  /** The likely cause, and what to do about it. */
  cause: string;
  /** The line of your code that threw, if one did. */
  at?: string | undefined;
  /** The steps as data. Give it to `check` as `replay` to play them again. */
  scenario: Scenario;
}

/** @internal */
export type Summary = Omit<CheckReport, 'seed' | 'seconds'>;

/**
 * What `check` gives, and what `troupe check --json` prints. It holds no value of a Secret.
 *
 * @example
 * ```ts
 * const report: CheckReport = await check({ controllers: 'src/controller.ts', samples: 'sample.yaml' });
 * console.log(report.unreached.join('\n'));
 * ```
 * @category Finding bugs
 */
export interface CheckReport {
  /** The bugs that were found. It is empty if every law that was tried holds. */
  findings: Finding[];
  /** How many scenarios were judged for each law. */
  scenarios: Record<Law, number>;
  /** How many scenarios were played on each server, with those that they were compared with. */
  plays: { inMemory: number; onRealServer: number };
  /** The controllers' waivers, in words and with their reasons. */
  waivers: string[];
  /** The states, fields and laws of which the check can say nothing. */
  unreached: string[];
  /** The first seed. */
  seed: number;
  /** How many seeds were tried. */
  seeds: number;
  /** How long the check took. */
  seconds: number;
}

function differenceLines({ object, path, found, expected }: Difference, [now, other]: [string, string]): string[] {
  const width = Math.max(now.length, other.length) + 2;
  const side = (name: string, value: unknown): string =>
    `  ${`${name}:`.padEnd(width)}${value === undefined ? 'absent' : path ? shown(value) : 'exists'}`;
  return [path ? `${object}, ${path}` : object, side(now, found), side(other, expected)];
}

function findingLines({ law, means, controller, steps, problem, differences, sides, cause, at }: Finding): string[] {
  const section = (title: string, lines: string[]): string[] => [
    '',
    `  ${title}`,
    ...lines.map((line) => `    ${line}`),
  ];
  const path = differences[0]?.path;
  const told = [...problem.replace(/^[a-z]/, (it) => it.toUpperCase()).split('\n'), ...(at ? [`at ${at}`] : [])];
  return [
    `${controller} breaks ${law === 'invariant' ? 'an invariant' : law === 'effects' ? 'its promise' : `the law "${law}"`}: ${means}`,
    ...section(
      'Steps',
      steps.map((step, place) => `${place + 1}. ${step}`),
    ),
    ...section('What goes wrong', [...told, ...differences.flatMap((it) => differenceLines(it, sides!))]),
    ...section('Likely cause', [cause]),
    ...(path && /^(forgets|follows)$/.test(law)
      ? section('If it is on purpose', [
          `check: { waive: [{ law: '${law}', path: ${JSON.stringify(path)}, reason: '…' }] }`,
        ])
      : []),
    '',
  ];
}

/** @internal */
export function reportLines(report: CheckReport): string[] {
  const { findings, scenarios, plays, waivers, unreached, seed, seeds, seconds } = report;
  const list = (title: string, lines: string[]): string[] =>
    lines.length ? [title, ...lines.map((it) => `  - ${it}`), ''] : [];
  const counts = Object.entries(scenarios).flatMap(([law, count]) => (count ? `${law} ${count}` : []));
  const verdict = findings.length
    ? `${findings.length} ${findings.length > 1 ? 'laws are' : 'law is'} broken`
    : 'Every law that was tried holds';
  return [
    // The padding of a long name.
    ...findings.flatMap(findingLines).map((line) => line.replace(/x{20,}/g, (it) => `x…(${it.length} times)`)),
    ...list('Waived', waivers),
    ...list('Not reached', unreached),
    ...(counts.length ? [`Scenarios: ${counts.join(', ')}`] : []),
    `${verdict}. ${plays.inMemory} plays in memory and ${plays.onRealServer} on a real API server took ${seconds} s, with the ${seeds > 1 ? `seeds ${seed} to ${seed + seeds - 1}` : `seed ${seed}`}.`,
  ];
}

/** @internal A file for `node --test`, with a test for each finding. It plays the same steps on a real API server. */
export function testFileFor(findings: readonly Finding[], options: object): string {
  const tests = findings.map(({ controller, law, steps, scenario }) => {
    const comments = steps.map((step) => `// ${step.replace(/[\r\n\u2028\u2029]/g, ' ')}`);
    const replay = JSON.stringify(JSON.parse(formatJson(scenario)), null, 2).replaceAll('\n', '\n  ');
    return `${comments.join('\n')}\ntest(${JSON.stringify(`${controller}: ${law}`)}, async () => {\n  await check({ ...options, replay: ${replay} });\n});\n`;
  });
  const head = "import { test } from 'node:test';\nimport { check } from 'kube-troupe/testing';\n";
  return [head, `const options = ${JSON.stringify(options, null, 2)};\n`, ...tests].join('\n');
}
