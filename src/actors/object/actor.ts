import { ownerIdOf } from '../../api/identity.js';
import type { ActorState, Cause, KubeObject, ObjectRef } from '../../api/types.js';
import { refOf } from '../../kube/objects/paths.js';
import type { News } from '../../kube/cache/topics.js';
import { ShardLost, type Tenure } from '../../leader/shards/tenure.js';
import type { EventOf, ObjectContext, ObjectEvent, ObjectInput, Result } from '../../machines/object-context.js';
import { firstStep, nextStep, type Snapshot, type Step } from '../../machines/object-step.js';
import type { Effect } from '../../machines/object.js';
import type { Priority, Wake } from '../../machines/wake.js';
import type { Blueprint } from '../definition/blueprint.js';
import type { Follower } from '../external/follower.js';
import type { WriteSummary } from '../loops/write-loops.js';
import type { ReadBy, Topic, Watcher } from '../read/tracking.js';

/** A state that an actor has entered. */
export interface Entered {
  state: ActorState;
  reason: string;
  cause: Cause;
  time: number;
}

/** A run that is under way, as its actor sees it. */
export interface ActiveRun {
  /** What it has read so far. */
  readonly topics: ReadonlyMap<Topic, ReadBy>;
  /** The versions that it has written so far. */
  readonly written: ReadonlySet<string>;
  readonly startedAt: number;
  /** What its log lines have, to find its trace by. */
  readonly logFields?: object;
  /** Gives the writes that have changed something since it was last asked. */
  takeWrites(): readonly WriteSummary[];
  /** It may read, write and track nothing more. */
  cancel(reason: Error): void;
}

/** What carries out the chart's effects for all the actors of one controller. */
export interface ActorHost {
  readonly blueprint: Pick<Blueprint, 'name' | 'identity' | 'for' | 'chart' | 'writesStatus'>;
  /** What the cache has under this key. Unset also for a stub, which an actor may see as it is released. */
  objectAt(key: string): KubeObject | undefined;
  askForSlot(actor: ObjectActor, priority: Priority): void;
  leaveQueue(actor: ObjectActor): void;
  freeSlot(actor: ObjectActor): void;
  /** The run reports back with events. */
  startRun(actor: ObjectActor): ActiveRun;
  reportResult(actor: ObjectActor, result: Result): void;
  /** The actor has entered a state, or its controller's chart has. */
  announce(actor: ObjectActor, event: string, writes: readonly WriteSummary[]): void;
  /** Something that the actor reads has changed. */
  touched(actor: ObjectActor, topic: Topic, news: News): void;
  /** Hears of every wake, whatever comes of it. */
  woken?(actor: ObjectActor, wake: Wake): void;
  ended(actor: ObjectActor): void;
}

const HISTORY = 16;
const NO_TOPICS: readonly Topic[] = [];
const NO_WRITES: readonly WriteSummary[] = [];
let lastSeq = 0;

/** That of the latest announcement of any actor. */
export const latestSeq = (): number => lastSeq;

/**
 * One object's actor: a snapshot of the object chart, which only `step` changes. Its other fields are what the
 * chart's effects hold, and decide nothing.
 */
export class ObjectActor implements Snapshot, Watcher {
  readonly ownerId: string;
  state!: ActorState;
  context!: ObjectContext;
  /** Orders its announcements. */
  seq = 0;
  previousSeq = 0;
  /** The last of its chart's transitions that it has announced. */
  declare announcedTransition?: string;
  /** Oldest first. Replaced and not grown, since an array that grows keeps spare room. */
  history: readonly Entered[] = [];
  /** What its last run read. */
  topics = NO_TOPICS;
  run: ActiveRun | undefined;
  /** Set by the first run that has to do with things outside Kubernetes. */
  declare follower?: Follower;
  /** Set once a run's code has used its `ctx` after it had returned. */
  declare lateUse?: Error;
  private timer: NodeJS.Timeout | undefined;
  /** Set during a step: the events that its effects have sent. */
  private sent: ObjectEvent[] | undefined;

  constructor(
    readonly host: ActorHost,
    readonly key: string,
    /** `''` if the object is gone and only its children are left to sweep. */
    readonly uid: string,
    /** `undefined` for a controller that runs on every replica. */
    readonly tenure: Tenure | undefined,
  ) {
    this.ownerId = ownerIdOf(host.blueprint.identity, host.blueprint.for, this.ref);
  }

  get ref(): ObjectRef {
    return refOf(this.key);
  }

  /** The cached object, for those who look at its chart. Unset if the controller has none. */
  get charted(): KubeObject | undefined {
    const object = this.host.blueprint.chart && this.host.objectAt(this.key);
    return object?.metadata.uid === this.uid ? object : undefined;
  }

  start(input: ObjectInput): void {
    this.take(firstStep(input), undefined);
  }

  /** An event that is sent during a step is taken after it. */
  step(event: ObjectEvent): void {
    if (this.sent) return void this.sent.push(event);
    this.sent = [event];
    try {
      for (const next of this.sent) this.take(nextStep(this, next), next);
    } finally {
      this.sent = undefined;
    }
  }

  /** The echo of a write that the present run is known to have made is no wake. */
  wake(wake: Wake): void {
    if (wake.version && this.run?.written.has(wake.version)) return;
    this.host.woken?.(this, wake);
    this.step({ type: 'WAKE', wake });
  }

  touched(topic: Topic, news: News): void {
    this.host.touched(this, topic, news);
  }

  /** Each effect sees the actor as it was when the chart named it, since one step can pass through two states. */
  private take({ state, context, effects }: Step, event: ObjectEvent | undefined): void {
    const { run } = this;
    for (const due of effects) {
      this.state = due.state;
      this.context = due.context;
      this.execute(due.effect, event, run);
    }
    this.state = state;
    this.context = context;
  }

  /** `run` is the one that the step began with. */
  private execute(effect: Effect, event: ObjectEvent | undefined, run: ActiveRun | undefined): void {
    const { host, state, context } = this;
    switch (effect) {
      case 'announce': {
        const entered = { state, reason: context.reason, cause: context.wake.cause, time: Date.now() };
        this.history = this.history.slice(1 - HISTORY).concat(entered);
        return this.announce(event?.type ?? 'xstate.init', run);
      }
      case 'announceStep':
        return this.announce('step', run);
      case 'askForSlot':
        return context.open && !context.lingering ? host.askForSlot(this, context.priority) : host.leaveQueue(this);
      case 'leaveQueue':
        return host.leaveQueue(this);
      case 'startRun':
        this.run = host.startRun(this);
        return;
      case 'freeSlot':
        return host.freeSlot(this);
      case 'reportResult':
        return host.reportResult(this, (event as EventOf<'RESULT'>).result);
      case 'watchReads':
        return this.watchReads();
      case 'setTimer':
        if (context.alarm) this.timer = setTimer(this, context.alarm.delay);
        return;
      case 'clearTimer':
        clearTimeout(this.timer);
        this.timer = undefined;
        return;
      case 'dispose':
        return this.dispose();
    }
  }

  private announce(event: string, run: ActiveRun | undefined): void {
    this.previousSeq = this.seq;
    this.seq = ++lastSeq;
    this.host.announce(this, event, run?.takeWrites() ?? NO_WRITES);
  }

  /** The run has subscribed the actor to all that it read. This drops the rest. */
  private watchReads(): void {
    const read = this.run!.topics;
    for (const topic of this.topics) if (!read.has(topic)) topic.unwatch(this);
    this.topics = read.size ? [...read.keys()] : NO_TOPICS;
    this.run = undefined;
  }

  private dispose(): void {
    const { run } = this;
    run?.cancel(new ShardLost(this.state === 'gone' ? 'the object is gone' : 'the shard has left this replica'));
    for (const topic of new Set([...this.topics, ...(run?.topics.keys() ?? [])])) topic.unwatch(this);
    this.topics = NO_TOPICS;
    this.run = undefined;
    this.follower?.dispose();
    this.host.ended(this);
  }
}

/** In a function of its own, so that the timer keeps nothing but the actor alive. */
function setTimer(actor: ObjectActor, delay: number): NodeJS.Timeout {
  return setTimeout(() => actor.step({ type: 'TIMER' }), delay).unref();
}
