/** What a check gives, and the same in words. */
import type { Law } from '../../api/checks.js';
import { formatJson } from '../../kube/objects/json.js';
import type { Difference, Rule } from './breach.js';
import { shown } from './editing.js';
import type { Scenario } from './scenario.js';

/** A law that is broken. It has been seen on a real API server. */
export interface Finding {
  law: Rule;
  /** The law in one sentence. */
  means: string;
  controller: string;
  /** The fewest that were found to break it. */
  steps: string[];
  problem: string;
  differences: Difference[];
  /** What `found` and `expected` stand for in those. */
  sides?: [string, string] | undefined;
  /** The likely one. */
  cause: string;
  /** The line of your code that threw, if one did. */
  at?: string | undefined;
  /** Give it to `check` as `replay`. */
  scenario: Scenario;
}

/** @internal */
export type Summary = Omit<CheckReport, 'seed' | 'seconds'>;

export interface CheckReport {
  /** Empty if every law holds. */
  findings: Finding[];
  /** How many were judged for each law. */
  scenarios: Record<Law, number>;
  /** How many were played, with those that they were compared with. */
  plays: { inMemory: number; onRealServer: number };
  waivers: string[];
  /** The states, fields and laws of which the check can say nothing. */
  unreached: string[];
  /** The first, and how many were tried. */
  seed: number;
  seeds: number;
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
export function reportLines({
  findings,
  scenarios,
  plays,
  waivers,
  unreached,
  seed,
  seeds,
  seconds,
}: CheckReport): string[] {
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
