import jsonPatch from 'fast-json-patch';
import type { ObjectActor } from '../../../actors/object/actor.js';
import type { KubeObject } from '../../../api/types.js';
import { annotationFor } from '../../../chart/send.js';
import { type Stored, storedOf } from '../../../chart/stored.js';
import { kindId } from '../../../kube/cache/cache.js';
import { same } from '../../../kube/objects/compare.js';
import { formatJson } from '../../../kube/objects/json.js';
import { placed, titleOf } from '../../../kube/objects/paths.js';
import { wakes } from '../../../machines/wake.js';
import { unlessRefused, Unplayable } from '../laws/violation.js';
import type { Sample } from '../project/samples.js';
import { otherData, pathText, shown, valueAt, variedAt } from '../scenarios/edits.js';
import type { Act, Scenario, Step } from '../scenarios/scenario.js';
import { childrenOf, titleOfActor, titleOfItem } from '../state/state.js';
import { MODEL } from '../testbed/services.js';
import type { Testbed } from '../testbed/testbed.js';
import { readinessIn } from './outcome.js';

const DAY = 86_400_000;
const MAX_MOVES = 60;

function durationText(milliseconds: number): string {
  const [size, unit] = (
    [
      [3_600_000, 'h'],
      [60_000, 'min'],
      [1000, 's'],
    ] as const
  ).find(([it]) => milliseconds >= 2 * it) ?? [1, 'ms'];
  return `${Math.round(milliseconds / size)} ${unit}`;
}

/** Carries out the steps of a scenario. Each act gives the sentence that tells of it. */
export class Actions {
  constructor(
    private readonly testbed: Testbed,
    private readonly scenario: Scenario,
    private readonly samples: readonly Sample[],
  ) {}

  async take(act: Step): Promise<string> {
    const { user, replica, workloads } = this.testbed;
    switch (act.do) {
      case 'create':
        return this.testbed.create(act.object, this.sampleOf(act.sample ?? act.object), act.edits);
      case 'edit':
        return user.edit(act.object, act.edits);
      case 'delete':
        return user.delete(act.object);
      case 'copy':
        return this.copy(act.namespace);
      case 'tamper':
        return this.tamper(act);
      case 'poke':
        return this.poke();
      case 'later':
        return this.later();
      case 'restart':
        await replica.stop();
        return 'restart the replica';
      case 'upgrade':
        await replica.upgrade();
        return 'upgrade to the present version';
      case 'succeed':
        workloads.failing.clear();
        return `${this.answer()} succeeded`;
      case 'fail': {
        const images = workloads.fail();
        if (!images.length) throw new Unplayable('no workload is starting');
        return `${this.answer()} failed, since ${images.join(', ')} does not run`;
      }
      case 'send':
        return this.send(this.subject(), act.event);
      case 'timer':
        return this.timer();
      case 'proceed':
      case 'finish':
        return this.drive(act);
    }
  }

  private sampleOf(title: string): Sample {
    const sample = this.samples.find((it) => it.title === title);
    if (!sample) throw new Unplayable(`there is no sample ${title}`);
    return sample;
  }

  private subject(): KubeObject {
    const object = this.testbed.user.find(this.scenario.subject);
    if (!object) throw new Unplayable(`${this.scenario.subject} does not exist`);
    return object;
  }

  private async copy(namespace: string): Promise<string> {
    const home = this.sampleOf(this.scenario.withheld[0]!);
    const isBeside = ({ kind, object, registers }: Sample): boolean =>
      !registers && kindId(kind) !== kindId(home.kind) && object.metadata.namespace === home.object.metadata.namespace;
    const copied = this.samples.filter(isBeside);
    for (const sample of copied) {
      const title = placed(titleOf(sample.kind, { name: sample.object.metadata.name, namespace }), sample.cluster);
      await this.testbed.create(title, sample, sample.kind.custom ? [] : otherData(sample.object));
    }
    return `copy ${copied.map(({ title }) => title).join(', ') || 'nothing'} to the namespace ${namespace}, with other data`;
  }

  private tamper({ kind, nth, path }: Extract<Act, { do: 'tamper' }>): string {
    const { clusters, services, world } = this.testbed;
    const { object, cluster, isOutside } = childrenOf(this.testbed.lastState, this.scenario, kind)[nth] ?? {};
    if (!object || (path && valueAt(object, path) === undefined)) throw new Unplayable('there is no such child');
    const title = titleOfItem({ object, cluster });
    const admin = clusters.admin(cluster);
    if (isOutside) {
      // Deleting the thing is how a person ends some stalls, such as Immutable.
      if (readinessIn({ end: this.testbed.lastState }, this.scenario)?.state === 'stalled')
        throw new Unplayable('the object is stalled');
      services.delete(kind, object.metadata.uid);
      world.clock.jump(MODEL.lag + MODEL.poll);
      return `delete the ${title} in its service`;
    }
    const pointer = path?.map((key) => `/${jsonPatch.escapePathComponent(String(key))}`).join('');
    const value = path && variedAt(object, path);
    unlessRefused(() => (path ? admin.patch(object, [{ op: 'replace', path: pointer, value }]) : admin.delete(object)));
    if (!path) return `delete the child ${title}`;
    return `change ${pathText(path)} of the child ${title}${kind === 'Secret' ? '' : ` to ${shown(value)}`}`;
  }

  private poke(): string {
    for (const actor of this.testbed.world.actors()) actor.wake(wakes.poke);
    return 'run once more, with nothing changed';
  }

  /** What a controller does when it has asked to be called is on purpose. So this stops short of that. */
  private later(): string {
    const pause = Math.max(0, Math.min(DAY + 3_723_000, this.testbed.replica.nextAlarm() - 2000));
    this.testbed.world.clock.jump(pause);
    this.poke();
    return `run once more, ${durationText(pause)} later`;
  }

  private answer(): string {
    const answered = this.testbed.workloads.answer();
    if (!answered.length) throw new Unplayable('no workload is starting');
    return answered.map(titleOfItem).join(', ');
  }

  private send(object: KubeObject, { type, ...fields }: { type: string }): string {
    const { annotations } = annotationFor(object, { type, fields });
    this.testbed.sent.push({ type, object });
    this.testbed.clusters.admin().patch(object, { metadata: { annotations } });
    return `send ${type}${Object.keys(fields).length ? ` ${formatJson(fields)}` : ''} to ${titleOf(object, object.metadata)}`;
  }

  private timer(test: (actor: ObjectActor) => boolean = (it) => titleOfActor(it) === this.scenario.subject): string {
    const pause = this.testbed.replica.nextAlarm(test);
    if (pause === Infinity) throw new Unplayable('no timer is set');
    this.testbed.world.clock.jump(pause);
    return `let ${durationText(pause)} pass`;
  }

  /** Several moves, with a rest after each but the last. */
  private async drive(act: Extract<Act, { do: 'proceed' | 'finish' }>): Promise<string> {
    const { testbed } = this;
    const moves: string[] = [];
    const visited = new Set(testbed.chartStates());
    let polls = 0;
    for (let last: unknown; moves.length < MAX_MOVES;) {
      await testbed.rest(true);
      if (testbed.replica.hasCrashed) continue;
      const moving = testbed.world.actors().filter((actor) => testbed.isMoving(actor));
      const chartOf = (actor: ObjectActor): Stored | undefined => storedOf(actor.charted);
      if (act.do === 'proceed' && testbed.chartStates().some((state) => !visited.has(state))) break;
      const now = moving.map((actor) => chartOf(actor)?.revision);
      polls = same(now, last) ? polls + 1 : 0;
      last = now;
      const asking =
        act.do === 'finish' && !polls && moving.find((actor) => Object.hasOwn(act.events, chartOf(actor)?.state ?? ''));
      if (testbed.workloads.starting) {
        moves.push(`${this.answer()} became ready`);
        // The chart has had no other chance yet.
        last = undefined;
      } else if (asking) moves.push(this.send(asking.charted!, act.events[chartOf(asking)!.state]!));
      else if (!testbed.mayWake(moving) || polls > 8) break;
      else moves.push(testbed.poll(moving, polls) ?? this.timer((it) => moving.includes(it)));
    }
    return moves.length ? `let the chart go on: ${moves.join('; ')}` : '';
  }
}
