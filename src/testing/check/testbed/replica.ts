import { type Blueprint, blueprintOf } from '../../../actors/definition/blueprint.js';
import type { ObjectActor } from '../../../actors/object/actor.js';
import { OUTSIDE_WAITS } from '../../../actors/verdict.js';
import { hookOf } from '../../../admission/hooks.js';
import { type Controller, isController } from '../../../api/controller.js';
import { messageOf, UsageError } from '../../../api/errors.js';
import type { KubeObject, Manifest } from '../../../api/types.js';
import { isWebhook } from '../../../api/webhook.js';
import { kindId } from '../../../kube/cache/cache.js';
import { isSelected, matches } from '../../../kube/objects/selector.js';
import { wakes } from '../../../machines/wake.js';
import type { Definition } from '../../../runtime/operator.js';
import { admit } from '../../admit.js';
import { Offence, type World } from '../../simulation/world.js';
import { Unplayable, Violated } from '../laws/violation.js';
import type { Program } from '../project/program.js';
import { optionsFor, type Project } from '../project/project.js';
import { titleOfActor } from '../state/state.js';
import { outsideWork } from '../thread/sandbox.js';
import { MODEL } from './services.js';
import { Spy } from './spy.js';

const RESTING = ['ready', 'waiting', 'backoff'];
/** One failure is injected at most, and conflicts pass sooner. */
const RETRIES = 4;
/** An outside thing takes a few of the model's lags to be made, changed or deleted. */
const LAGS = 24;
const MAX_CALLS = 500;

/** The operator's process: it is started, killed, and given time. */
export class ReplicaRunner {
  readonly spy = new Spy((error) => this.world.accuse(error));
  /** By controller. They outlive a process. */
  readonly standIns = new Map<string, { value: unknown }>();
  /** Whether the process has died, and its timers have yet to be dropped. */
  hasCrashed = false;
  /** Whether it has listed its kinds, and runs actors. */
  isUp = false;
  private program: Program;
  private definitions: Definition[] | undefined;
  private processes = 0;

  constructor(
    private readonly world: World,
    private readonly project: Pick<Project, 'program' | 'earlier' | 'options'>,
    private readonly luck: number,
    startsEarlier: boolean,
  ) {
    this.program = (startsEarlier && project.earlier?.program) || project.program;
    // Real work takes no simulated time, or a run that reads a file would time out.
    world.clock.beforeTimer = () => (this.spy.active > 0 && !world.busy ? outsideWork() : undefined);
  }

  get isEarlier(): boolean {
    return this.program !== this.project.program;
  }

  lineOf = (error: unknown): string | undefined => this.program.lineOf(error);

  async start(): Promise<void> {
    if (this.hasCrashed) await this.stop();
    if (this.isUp) return;
    const { options } = this.project;
    const controllers = (await this.loaded()).filter(isController);
    const blueprints: Blueprint[] = [];
    for (const controller of controllers) {
      const given = optionsFor(controller, options);
      blueprints.push(blueprintOf(this.spy.watched(controller, await this.standInFor(controller)), given));
    }
    await this.world.add(blueprints).catch((error: unknown) => Promise.reject(this.failedStart(error)));
    this.isUp = true;
  }

  /** May be called at any moment. */
  crash(): void {
    this.hasCrashed = true;
    this.isUp = false;
    this.world.crash();
  }

  async stop(): Promise<void> {
    const { clock } = this.world;
    const now = Date.now();
    this.crash();
    this.hasCrashed = false;
    this.definitions = undefined;
    this.spy.active = 0;
    await clock.restart(this.luck * 1000 + ++this.processes);
    clock.set(now + 1);
  }

  async upgrade(): Promise<void> {
    await this.stop();
    this.program = this.project.program;
  }

  /** Lets it work until it has nothing to do, and has tried again what failed. */
  async rest(): Promise<void> {
    const isSettling = ({ state, context }: ObjectActor): boolean =>
      state === 'waiting' && OUTSIDE_WAITS.includes(context.reason);
    for (let retries = RETRIES, lags = LAGS; ; retries--) {
      await this.calm();
      for (; lags && this.world.actors().some(isSettling); lags--) {
        this.world.clock.jump(MODEL.lag);
        await this.calm();
      }
      const isRetrying = ({ state, context }: ObjectActor): boolean =>
        state === 'backoff' && !/^(Timeout|Contested)$/.test(context.reason);
      const next = this.nextAlarm((actor) => isRetrying(actor) && actor.context.alarm!.wake === wakes.retry);
      if (!retries || next === Infinity) return;
      this.world.clock.jump(next);
    }
  }

  /** The milliseconds until the first of these actors runs by itself. */
  nextAlarm(test: (actor: ObjectActor) => boolean = () => true): number {
    const waits = this.world.actors().flatMap((actor) => {
      const { alarm } = actor.context;
      return alarm && test(actor) ? Math.max(0, actor.history.at(-1)!.time + alarm.delay - Date.now()) : [];
    });
    return Math.min(...waits);
  }

  /** Runs the operator's webhooks on one of its own objects. */
  admit = async (given: Manifest, old: KubeObject | undefined): Promise<Manifest> => {
    const { world, project } = this;
    let object = given;
    for (const webhook of (await this.loaded()).filter(isWebhook)) {
      const options = optionsFor(webhook, project.options);
      const { for: kind, spec, operations, objectSelector } = hookOf(webhook, options);
      const isSent =
        kindId(kind) === kindId(object) && !spec.subresource && operations.includes(old ? 'UPDATE' : 'CREATE');
      if (!isSent || !isSelected(kind, object) || !matches(objectSelector, object.metadata.labels)) continue;
      const review = this.spy.during(() =>
        admit(webhook, object, { old, options, objects: world.storage.everything() }),
      );
      const {
        allowed,
        message,
        object: mutated,
      } = await world.finish(review).catch((error: unknown) => ({ allowed: false, message: messageOf(error), object }));
      if (!allowed)
        throw new Unplayable(`the webhook ${webhook.name} refuses ${object.kind} ${object.metadata.name}: ${message}`);
      object = mutated;
    }
    return object;
  };

  /** A `setup` that fails at once lacks something of its surroundings. One that fails only after a restart has a bug. */
  private failedStart(error: unknown): unknown {
    if (error instanceof Offence) {
      const cause = 'It awaits something that never comes, and no replica can start before it returns.';
      return new Violated({ law: 'accepts', problem: 'setup does not return', cause, key: 'setup' });
    }
    if (this.processes || error instanceof Violated || error instanceof UsageError) return error;
    return new UsageError(`setup fails at ${this.lineOf(error) ?? 'its start'}: ${messageOf(error)}`, { cause: error });
  }

  private async loaded(): Promise<Definition[]> {
    return (this.definitions ??= await this.program.start());
  }

  /** An earlier version is given the present one's. */
  private async standInFor({ name, spec }: Controller): Promise<{ value: unknown } | undefined> {
    if (this.standIns.has(name)) return this.standIns.get(name);
    const present = this.isEarlier
      ? (await this.project.program.start()).filter(isController).find((it) => it.name === name)
      : { name, spec };
    const setup = present?.spec.check?.setup;
    if (!setup) return undefined;
    const { options } = blueprintOf(present, this.project.options[name]);
    this.standIns.set(name, { value: await this.world.finish(this.spy.during(() => setup({ options }))) });
    return this.standIns.get(name);
  }

  private async calm(): Promise<void> {
    const { world, spy } = this;
    const limit = spy.calls + MAX_CALLS;
    const isBusy = ({ state, context }: ObjectActor): boolean =>
      !RESTING.includes(state) && !(context.lingering && state === 'pending');
    const supervisors = world.replicas.flatMap((it) => it.supervisors);
    const isCalm = (): boolean => !world.busy && !supervisors.some((it) => it.behind) && !world.actors().some(isBusy);
    const longest = Math.max(0, ...supervisors.map(({ blueprint }) => blueprint.timeout));
    await world.pass(longest * 3 + 600_000, () => isCalm() || spy.calls > limit);
    if (isCalm()) return;
    throw new Violated({
      problem: `${titleOfActor(world.actors().find(isBusy) ?? world.actors()[0]!)} runs again and again, and never comes to rest`,
      cause: 'Each run writes something that wakes the next, such as a counter or a time in the status or in a child.',
      key: 'Contested',
    });
  }
}
