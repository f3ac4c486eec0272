import { currentOrigin } from '../../../actors/definition/origin.js';
import { formatJson } from '../../../kube/objects/json.js';
import { Server } from '../../memory/server.js';
import { Storage } from '../../memory/storage.js';
import type { Clock } from '../../simulation/clock.js';
import { Dice } from '../../simulation/dice.js';
import { violationOfThrow } from '../laws/mistakes.js';
import { Violated } from '../laws/violation.js';
import { unwaived } from '../laws/waivers.js';
import type { Project } from '../project/project.js';
import type { Scenario } from '../scenarios/scenario.js';
import { Mirror, type Relay } from '../testbed/mirror.js';
import { Testbed } from '../testbed/testbed.js';
import { type OutsideCall, refusalOf } from '../thread/sandbox.js';
import type { Fixture, Outcome } from './outcome.js';
import { Play } from './play.js';

/** What a play is given besides its scenario. */
export interface PlayOptions {
  /** With another, times, uids, versions and random numbers are all others. */
  luck?: number;
  failing?: readonly string[];
  fixtures?: readonly Fixture[];
  /** At the end, time passes until a controller that looks again by itself has done so. */
  isPatient?: boolean;
}

interface Needs {
  project: Project;
  clock: Clock;
  /** The real time at which the check began. */
  today: number;
  /** Set for a real server. */
  relay: Relay | undefined;
  onStep(scenario: Scenario, story: string[]): void;
}

/** Moves every part of a date. */
const LUCK_MS = 34_567_891_234;
const REMEMBERED = 3000;

/** The home's `place` is 0. A member is taken to have every namespace. */
function memoryServer({ kinds, crds }: Project, luck: number, place = 0): Server {
  const dice = new Dice(luck + place * 1000);
  const storage = new Storage(() => dice.uuid());
  storage.version += luck * 1234;
  return new Server(storage, kinds, { crds, namespaces: !place });
}

/** Plays scenarios on one kind of server, each on a testbed of its own, and remembers how the latest have ended. */
export class Player {
  plays = 0;
  private readonly outcomes = new Map<string, Outcome>();
  private testbed: Testbed | undefined;

  constructor(private readonly needs: Needs) {}

  async play(scenario: Scenario, options: PlayOptions = {}): Promise<Outcome> {
    const { outcomes } = this;
    const { subject, withheld, earlier, timing, steps } = scenario;
    const key = formatJson([scenario.controller, subject, withheld, earlier, timing, steps, options]);
    const outcome = outcomes.get(key) ?? (await this.playAnew(scenario, options));
    outcomes.delete(key);
    outcomes.set(key, outcome);
    if (outcomes.size > REMEMBERED) outcomes.delete(outcomes.keys().next().value!);
    return outcome;
  }

  /** The user's code has tried to reach something outside. */
  onOutsideCall(call: OutsideCall): void {
    const { testbed, needs } = this;
    const blueprint = needs.project.operator.blueprints.find(({ name }) => name === currentOrigin()?.controller);
    const at = testbed?.replica.lineOf(call);
    const cause =
      "Remove `effects: 'kubernetes'`. With it, another replica takes over at once, while this one may still be calling out.";
    const problem = `${blueprint?.name} promises that every effect goes through ctx, but tries to ${call.message}`;
    testbed?.world.accuse(
      blueprint?.fenced ? new Violated({ law: 'effects', problem, cause, at, key: 'effects' }) : refusalOf(call, at),
    );
  }

  /** The user's code has thrown where nothing catches it. */
  onUncaught(error: unknown): void {
    this.testbed?.world.accuse(
      new Violated(violationOfThrow(error, 'work that nothing awaits throws', this.testbed.replica.lineOf(error))),
    );
  }

  private async playAnew(
    scenario: Scenario,
    { luck = 0, failing = [], fixtures = [], isPatient = false }: PlayOptions,
  ): Promise<Outcome> {
    const { project, clock, today, relay, onStep } = this.needs;
    await clock.restart(luck * 1000);
    clock.set(relay ? today + luck * 3_723_000 : today - (today % 86_400_000) + 43_200_000 + luck * LUCK_MS);
    const server = relay ? new Mirror(project.kinds, relay) : memoryServer(project, luck);
    const { timing = 1, earlier: startsEarlier = false } = scenario;
    const members = new Map(project.members.names.map((name, at) => [name, memoryServer(project, luck, at + 1)]));
    const testbed = new Testbed(clock, server, project, { timing, luck, startsEarlier, members });
    for (const image of failing) testbed.workloads.failing.add(image);
    this.testbed = testbed;
    this.plays++;
    try {
      return await new Play(scenario, {
        project,
        testbed,
        fixtures,
        isPatient,
        onStep: (story) => onStep(scenario, story),
        unwaived: (mismatches) => unwaived(project.operator.blueprints, scenario, 'rests', mismatches),
      }).run();
    } finally {
      this.testbed = undefined;
      testbed.world.crash();
      if (server instanceof Mirror) server.wipe();
    }
  }
}
