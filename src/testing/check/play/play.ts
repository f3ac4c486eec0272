import { UsageError } from '../../../api/errors.js';
import type { KubeObject, Manifest } from '../../../api/types.js';
import { kindId } from '../../../kube/cache/cache.js';
import { wakes } from '../../../machines/wake.js';
import { violationOfThrow } from '../laws/mistakes.js';
import { type Mismatch, unlessRefused, Unplayable, Violated } from '../laws/violation.js';
import type { Project } from '../project/project.js';
import { isDeleted, isQuiet, type Scenario, type Step } from '../scenarios/scenario.js';
import { writesBetween } from '../state/diff.js';
import { counts } from '../state/read.js';
import { type Readiness, says, titleOfItem } from '../state/state.js';
import { Outage } from '../testbed/outage.js';
import type { Testbed } from '../testbed/testbed.js';
import type { SeenRequest } from '../testbed/traffic.js';
import { Actions } from './actions.js';
import { type Fixture, type Outcome, outcomeOf, readinessIn } from './outcome.js';

interface Needs {
  project: Pick<Project, 'samples' | 'operator'>;
  testbed: Testbed;
  fixtures: readonly Fixture[];
  isPatient: boolean;
  /** Hears of each step before it is taken, since the user's code may never return. */
  onStep(story: string[]): void;
  /** Those of the mismatches that no waiver covers. */
  unwaived(mismatches: Mismatch[]): Mismatch[];
}

const HOUR = 3_600_000;
const TIME = /\d{4}-\d\d-\d\d|\d\d:\d\d|\b\d{10,13}\b/;

function restlessCause(step: Step, [first]: Mismatch[], mayHaveMissed: boolean): string {
  const text = `${String(first?.found)} ${String(first?.expected)}`;
  if (step.do === 'restart')
    return 'Something is kept in the process, such as a module variable or what setup made, and a new process lacks it. Derive it from the object, or store it in the status or with ctx.ensure.';
  const isChanged = first?.path && first.found !== undefined && first.expected !== undefined;
  if (isChanged && TIME.test(text))
    return 'The present time goes into what is written. Take a time that stays, such as metadata.creationTimestamp, or set it only when something has changed.';
  if (step.do === 'later')
    return 'What is written depends on the time, and no run was due then. If it should change, ask for that run with ctx.requeueAfter. If not, take a time that stays, such as metadata.creationTimestamp.';
  if (mayHaveMissed)
    return 'The last step did not wake the controller, or its run left work undone. Look at `wake`, at what is cached in the process, and at reads that do not go through ctx.';
  return 'Each run makes something new, such as a random value, a counter or a generated name. Derive it from the object, or make it once with ctx.ensure.';
}

function withModifiers({ down, stale, outage }: Step, sentence: string): string {
  if (outage) return `while the cluster ${outage} is out of reach, ${sentence || 'wait'}`;
  if (down) return `while no replica runs, ${sentence}`;
  return stale ? `${sentence}, of which the replica hears only after one more run` : sentence;
}

/** One scenario on one testbed, from its first step to its end. */
export class Play {
  private readonly story: string[] = [];
  private readonly requests: SeenRequest[][] = [];
  private readonly nearTimers: boolean[] = [];
  private readonly actions: Actions;
  private lastTaken: Manifest | undefined;
  private fixtures: readonly Fixture[];

  constructor(
    private readonly scenario: Scenario,
    private readonly needs: Needs,
  ) {
    this.actions = new Actions(needs.testbed, scenario, needs.project.samples);
    this.fixtures = needs.fixtures;
    needs.testbed.traffic.onBusy = () => needs.onStep(this.story);
  }

  async run(): Promise<Outcome> {
    const { steps } = this.scenario;
    try {
      await this.prepare();
      for (const [at, step] of steps.entries())
        await (isQuiet(step) ? this.takeQuietly(step) : this.take(step, steps[at + 1]));
      await this.conclude();
      return this.outcome();
    } catch (error) {
      if (error instanceof Unplayable) return { ...this.outcome(), unplayable: error.message };
      if (error instanceof Violated) return { ...this.outcome(), violation: error.violation };
      if (error instanceof UsageError) throw error;
      const at = this.needs.testbed.replica.lineOf(error);
      if (!at && !this.needs.testbed.replica.spy.active) throw error;
      return { ...this.outcome(), violation: violationOfThrow(error, 'code outside any run throws', at) };
    }
  }

  private async prepare(): Promise<void> {
    const { testbed, project } = this.needs;
    const { withheld, steps } = this.scenario;
    if (this.scenario.earlier) this.story.push('start under the earlier version');
    this.tell(withheld.length > 1 ? `start without ${withheld.slice(1).join(', ')}` : '');
    testbed.user.makeNamespace({ name: 'default' });
    for (const sample of project.samples)
      if (!withheld.includes(sample.title)) await testbed.create(sample.title, sample);
    if (!steps[0]?.down) await testbed.rest(Boolean(steps[0]?.hold));
  }

  private tell(sentence: string): void {
    if (sentence) this.story.push(sentence);
    this.needs.onStep(this.story);
  }

  private async take(step: Step, next?: Step): Promise<void> {
    const { testbed } = this.needs;
    const { replica, traffic, world } = testbed;
    if (step.down && replica.isUp) await replica.stop();
    const own = this.needs.project.operator.blueprints.find(({ name }) => name === this.scenario.controller)!.for;
    const stalls = step.stale && world.networks.map((it) => it.stall(({ resource }) => resource !== own.plural));
    const drives = step.do === 'finish' || step.do === 'proceed';
    // A chart that is driven meets every timer that it sets.
    const isTimerNear = (): boolean => (drives ? testbed.isTimerSet : testbed.isTimerNear);
    const outage = step.outage ? new Outage(step.outage, { world, isTimerNear }) : undefined;
    traffic.beginStep(step.trouble);
    if (drives) await this.start();
    this.tell(withModifiers(step, await this.actions.take(step)));
    if (stalls) {
      for (const actor of world.actors()) actor.wake(wakes.poke);
      await replica.rest();
      for (const catchUp of stalls) catchUp();
    }
    const hold = Boolean(step.hold) || drives;
    if (step.down && next?.down) testbed.clusters.collect();
    else await this.start().then(() => this.rest(hold));
    if (replica.hasCrashed && !next?.down) await this.rest(hold);
    // Nobody has heard whether the controller took that step, so it may decline whatever comes next.
    else if (replica.hasCrashed) this.lastTaken = {} as Manifest;
    if (outage) {
      await outage.end();
      this.tell(`the cluster ${step.outage} comes back`);
      if (step.do === 'finish') this.tell(await this.actions.take(step));
      await this.rest(hold);
    }
    this.requests.push(traffic.requests);
    this.nearTimers.push(testbed.isTimerNear || Boolean(outage?.hasMetTimer));
  }

  /** The objects that were made once are there before the operator first is. */
  private async start(): Promise<void> {
    const { clusters, replica, user, traffic } = this.needs.testbed;
    const uids = new Map(
      clusters
        .admin()
        .storage.everything()
        .map(({ kind, metadata }) => [`${kind} ${metadata.name}`, metadata.uid]),
    );
    for (const { body, name, cluster } of this.fixtures) {
      const admin = clusters.admin(cluster);
      const object = restorable(body, name, uids);
      if (object.metadata.namespace && !cluster) user.makeNamespace({ name: object.metadata.namespace });
      if (admin.storage.get(object, object.metadata)) continue;
      traffic.made.set(unlessRefused(() => admin.create(object)).metadata.uid, { body, isCreated: true });
    }
    this.fixtures = [];
    await replica.start();
  }

  private async rest(hold: boolean): Promise<void> {
    const { testbed } = this.needs;
    try {
      await testbed.rest(hold);
    } finally {
      const { told } = testbed.traffic;
      if (told && this.story.at(-1) !== told) this.tell(told);
    }
    if (testbed.replica.hasCrashed) return;
    if (readinessIn({ end: testbed.lastState }, this.scenario)?.state !== 'stalled')
      this.lastTaken = testbed.user.wishes.get(this.scenario.subject)?.sent;
  }

  /** Nothing may be written. While the controller waits, or has a deadline of its own, only a second write shows a fault. */
  private async takeQuietly(step: Step, isLast = false): Promise<void> {
    const { testbed, unwaived } = this.needs;
    if (!testbed.replica.isUp) await this.rest(true);
    const { history } = testbed.clusters;
    const waits = (): Readiness[] => [...testbed.lastState.readiness.values()].filter(({ state }) => state !== 'ready');
    const [wait] = waits();
    const hasAlarm = testbed.mayWake(testbed.world.actors());
    for (let tries = wait || hasAlarm ? 2 : 1; tries--;) {
      const [before, from, isTimerNear] = [testbed.lastState, history.length, testbed.isTimerNear];
      const told = this.story.length;
      await this.take({ ...step, hold: true });
      const written = history
        .slice(from)
        .map(({ before, after, cluster }) => ({ object: (after ?? before)!, cluster }))
        .filter(({ object }) => counts(object));
      const all = writesBetween(before.items, testbed.lastState.items);
      const mismatches = unwaived(all);
      if (isTimerNear || testbed.replica.isEarlier || (all.length ? !mismatches.length : !written.length)) {
        if (isLast) this.story.length = told;
        return;
      }
      if (wait && !hasAlarm && !waits().length) {
        throw new Violated({
          problem: `only that run made it Ready, and nothing would have caused one. Until then it ${says(wait)}`,
          cause:
            'It waits or stalls for something that Troupe cannot watch, such as a failed request or an outside service. Let the error be thrown, or call ctx.requeueAfter.',
          key: `unwoken ${wait.reason}`,
        });
      }
      if (tries) continue;
      const titles = [...new Set(written.map(titleOfItem))].join(', ');
      throw new Violated({
        problem: `that run changed ${titles || 'the stand-in'}${all.length ? '' : ', and changed it back'}`,
        cause: restlessCause(step, mismatches, isLast && this.scenario.steps.length > 1),
        mismatches,
        sides: ['after it', 'before'],
        ...(!all.length && { key: 'undone' }),
      });
    }
  }

  /** A deletion may wait for a person, as long as there is something that one can do. */
  private async seeDeletionThrough(): Promise<void> {
    const { user } = this.needs.testbed;
    const { subject } = this.scenario;
    const wish = user.wishes.get(subject)!;
    if (user.find(subject) && wish.edits.length) await this.take({ do: 'edit', object: subject, edits: [] });
    const others = [...user.wishes].filter(
      ([title, { sample }]) => title !== subject && !sample.registers && kindId(sample.kind) !== ' Namespace',
    );
    for (const [title] of others.reverse())
      if (user.find(subject) && user.find(title)) await this.take({ do: 'delete', object: title });
    const left = user.find(subject);
    if (!left) return;
    const readiness = readinessIn({ end: this.needs.testbed.lastState }, this.scenario);
    throw new Violated({
      law: 'cleans',
      problem: `${subject} never goes: it has the finalizers ${left.metadata.finalizers?.join(', ')}${readiness ? `, and ${says(readiness)}` : ''}`,
      cause:
        'finalize waits for something that will not come. What it reads may be gone already or never have been made, and a child goes only after its owner, unless finalize deletes it. A finalizer that an earlier version set needs `formerly`.',
      key: 'undeletable',
    });
  }

  private async conclude(): Promise<void> {
    const { testbed } = this.needs;
    const { steps, subject } = this.scenario;
    const hold = Boolean(steps.at(-1)?.hold) || /^(finish|proceed)$/.test(steps.at(-1)?.do ?? '');
    testbed.traffic.beginStep(undefined);
    if (!testbed.replica.isUp) await this.start().then(() => this.rest(hold));
    if (isDeleted(this.scenario, subject)) await this.seeDeletionThrough();
    const pause = testbed.replica.nextAlarm(
      ({ state, context }) => state === 'ready' && context.alarm!.wake !== wakes.timer,
    );
    if (this.needs.isPatient && !hold && pause <= HOUR) {
      testbed.world.clock.jump(pause * 1.25);
      await this.rest(false);
    }
    await this.takeQuietly({ do: 'poke' }, true);
  }

  private outcome(): Outcome {
    const { story, requests, lastTaken, nearTimers } = this;
    return outcomeOf(this.needs.testbed, this.scenario.subject, { story, requests, lastTaken, nearTimers });
  }
}

/** What was sent to make an object, for another cluster in which its owners have other uids. */
function restorable(body: Manifest, name: string, uids: ReadonlyMap<string, string>): Manifest {
  const { resourceVersion, generateName, ownerReferences, ...metadata } = body.metadata as KubeObject['metadata'] & {
    generateName?: string;
  };
  const owners = ownerReferences?.map((it) => ({ ...it, uid: uids.get(`${it.kind} ${it.name}`) ?? it.uid }));
  return { ...body, metadata: { ...metadata, name, ...(owners && { ownerReferences: owners }) } };
}
