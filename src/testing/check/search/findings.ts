import { LAWS } from '../../../api/checks.js';
import type { Judgement } from '../laws/judge.js';
import type { Mismatch, Rule, Violation } from '../laws/violation.js';
import type { Finding } from '../report.js';
import { madeAtOnce, type Scenario } from '../scenarios/scenario.js';
import { shrunk } from '../scenarios/shrink.js';

const MEANINGS: Record<Rule, string> = {
  ...LAWS,
  invariant: "Each of the controller's own invariants holds after every write.",
  effects: "A controller with effects: 'kubernetes' has no effect but through ctx.",
};

interface Needs {
  inMemory(scenario: Scenario): Promise<Judgement>;
  onRealServer(scenario: Scenario): Promise<Judgement>;
  onFinding(finding: Finding): void;
}

const MAX_DIFFERENCES = 8;
/** Of one law. Then the server in memory is wrong about something that this controller does. */
const MAX_UNCONFIRMED = 5;

function keysOf({ key, mismatches = [] }: Violation): string[] {
  return key ? [key] : mismatches.map(({ kind, path }) => `${kind} ${path}`);
}

function findingOf(scenario: Scenario, { outcome: { story, redactor }, violation }: Judgement): Finding {
  const { law, problem, cause, at, mismatches = [], sides } = violation!;
  const differences = mismatches.slice(0, MAX_DIFFERENCES).map(({ object, path, kind, found, expected }: Mismatch) => {
    const shown = (value: unknown): unknown =>
      kind === 'Secret' && /^data\b/.test(path) && value !== undefined ? '[redacted]' : value;
    return { object, path, found: shown(found), expected: shown(expected) };
  });
  const told = redactor.value({ steps: story, problem, differences });
  return { law, means: MEANINGS[law], controller: scenario.controller, ...told, sides, cause, at, scenario };
}

/** Takes what fails in memory, makes it small, and keeps it if a real server agrees. One of each law is enough. */
export class Findings {
  readonly all: Finding[] = [];
  /** By law: how many failed only in memory. */
  readonly unconfirmed = new Map<Rule, number>();
  private readonly keys = new Set<string>();

  constructor(private readonly needs: Needs) {}

  /** Whether nothing more is to be learnt of this law. */
  isClosed(controller: string, law: Rule): boolean {
    return (
      this.all.some((it) => it.controller === controller && it.law === law) ||
      this.unconfirmed.get(law)! >= MAX_UNCONFIRMED
    );
  }

  /** Resolves to false if a real server does not agree. */
  async take(scenario: Scenario, { violation }: Judgement): Promise<boolean> {
    const { inMemory, onRealServer } = this.needs;
    if (!this.isNew(scenario, violation!)) return true;
    const fails = async (it: Scenario | undefined): Promise<boolean> => Boolean(it && (await inMemory(it)).violation);
    // An object that fails when it is made so needs no edit to show that.
    const start = (await fails(madeAtOnce(scenario))) && !scenario.mustProgress ? madeAtOnce(scenario)! : scenario;
    const least = scenario.mustProgress ? scenario : await shrunk(start, fails);
    const { violation: left = violation! } = await inMemory(least);
    if (!this.isNew(least, left)) return true;
    const confirmed = await onRealServer(least);
    if (confirmed.violation) this.add(least, confirmed, left);
    else this.unconfirmed.set(left.law, (this.unconfirmed.get(left.law) ?? 0) + 1);
    return Boolean(confirmed.violation);
  }

  /** Takes the judgement of a real server. */
  add(scenario: Scenario, judgement: Judgement, inMemory?: Violation): void {
    const violation = judgement.violation!;
    const isNew = this.isNew(scenario, violation);
    for (const key of [violation, inMemory].flatMap((it) => (it ? keysOf(it) : []))) this.keys.add(key);
    if (!isNew) return;
    this.all.push(findingOf(scenario, judgement));
    this.needs.onFinding(this.all.at(-1)!);
  }

  private isNew({ controller }: Scenario, violation: NonNullable<Judgement['violation']>): boolean {
    return !this.isClosed(controller, violation.law) && !keysOf(violation).some((key) => this.keys.has(key));
  }
}
