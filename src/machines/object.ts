import { assign, setup } from 'xstate';
import {
  afterRun,
  type EventOf,
  firstContext,
  isMoreUrgent,
  type ObjectContext,
  type ObjectEvent,
  type ObjectInput,
  obstacle,
  woken,
} from './object-context.js';
import type { Verdict } from './pace.js';
import { hasIntent, type Wake } from './wake.js';

/** The actions that reach outside the chart. It only names them: whoever steps it carries them out. */
export const EFFECTS = [
  'askForSlot',
  'leaveQueue',
  'startRun',
  'freeSlot',
  'reportResult',
  'watchReads',
  'setTimer',
  'clearTimer',
  'announceStep',
  'dispose',
] as const;
export type Effect = (typeof EFFECTS)[number] | 'announce';

type Args = { context: ObjectContext; event: ObjectEvent };
export type Guard = (args: Args) => boolean;
export type Update = (args: Args) => Partial<ObjectContext>;

const named = (): void => undefined;
const wakeOf = ({ event }: Args): Wake => (event as EventOf<'WAKE'>).wake;
const verdictIs =
  (...types: Verdict['type'][]) =>
  ({ event }: Args): boolean =>
    types.includes((event as EventOf<'RESULT'>).result.verdict.type);

export const guards = {
  isDeleting: ({ event }) => (event as EventOf<'SLOT'>).deleting,
  isMoreUrgent: (args) => isMoreUrgent(args.context, wakeOf(args)),
  cutsShort: (args) => hasIntent(wakeOf(args), args.context.yieldsTo),
  changedMeanwhile: ({ context }) => context.news !== undefined,
  isDraining: ({ context }) => context.draining,
  isSynced: verdictIs('synced'),
  needsSomething: verdictIs('waits', 'stalled'),
  isFinalized: verdictIs('finalized'),
} satisfies Record<string, Guard>;

/** The actions that change the context. */
export const updates = {
  takeWake: (args) => woken(args.context, wakeOf(args)),
  takeNews: ({ context }) => woken(context, context.news!),
  takeAlarm: ({ context }) => woken(context, context.alarm!.wake),
  moveUp: (args) => ({ priority: wakeOf(args).priority }),
  hear: (args) => ({ heard: { wake: wakeOf(args), earlier: args.context.heard } }),
  keepLetter: ({ context, event }) => ({ inbox: [...context.inbox, (event as EventOf<'LETTER'>).letter] }),
  recordShard: ({ event }) => ({ open: (event as EventOf<'SHARD'>).open }),
  recordSettled: () => ({ lingering: false }),
  recordObstacle: ({ context }) => obstacle(context),
  recordGeneration: ({ event }) => ({ generation: (event as EventOf<'SLOT'>).generation }),
  recordStep: ({ event }) => ({ step: (event as EventOf<'STEP'>).step }),
  recordRestart: ({ event }) => ({
    reason: 'Restarting',
    message: (event as EventOf<'RESTART'>).message,
    step: undefined,
  }),
  recordResult: ({ context, event }) => afterRun(context, event as EventOf<'RESULT'>),
  recordDrain: () => ({ draining: true }),
  recordRelease: ({ event }) => ({ reason: (event as EventOf<'RELEASE'>).reason ?? '', message: '', step: undefined }),
  forgetReason: () => ({ reason: '', message: '', step: undefined }),
} satisfies Record<string, Update>;

function byName<Name extends string, T>(
  names: Record<Name, unknown> | readonly Name[],
  make: (name: Name) => T,
): Record<Name, T> {
  const list = (Array.isArray(names) ? names : Object.keys(names)) as Name[];
  return Object.fromEntries(list.map((name) => [name, make(name)])) as Record<Name, T>;
}

function assigning(
  update: Update,
): ReturnType<typeof assign<ObjectContext, ObjectEvent, undefined, ObjectEvent, never>> {
  return assign(update);
}

const chart = setup({
  types: { context: {} as ObjectContext, events: {} as ObjectEvent, input: {} as ObjectInput },
  guards,
  actions: {
    ...byName(EFFECTS, () => named),
    ...byName(updates, (name) => assigning(updates[name])),
    announce: (_, _state: string) => undefined,
  },
});

const announce = (state: string): { type: 'announce'; params: string } => ({ type: 'announce', params: state });
const concludes = ['recordResult', 'reportResult', 'watchReads'] as const;
const handsOver = { guard: 'isDraining', target: 'released', actions: [...concludes, 'forgetReason'] } as const;
const settles = { guard: 'isSynced', target: 'ready', actions: concludes } as const;
const waits = { guard: 'needsSomething', target: 'waiting', actions: concludes } as const;
const fails = { target: 'backoff', actions: concludes } as const;
const wakesUp = { target: 'pending', actions: 'takeWake' } as const;
const rings = { target: 'pending', actions: 'takeAlarm' } as const;
const runsAgain = { guard: 'changedMeanwhile', target: 'pending', actions: 'takeNews' } as const;
const rests = { always: runsAgain, exit: 'clearTimer' } as const;

/** The life of one watched object. It is all the state that an actor has. */
export const objectMachine = chart.createMachine({
  id: 'object',
  context: ({ input }) => firstContext(input),
  initial: 'pending',
  on: {
    WAKE: { actions: 'hear' },
    LETTER: { actions: 'keepLetter' },
    SHARD: { actions: 'recordShard' },
    SETTLED: { actions: 'recordSettled' },
    GONE: { target: '.gone', actions: 'forgetReason' },
    RELEASE: { target: '.released', actions: 'recordRelease' },
    DRAIN: { target: '.released', actions: 'forgetReason' },
  },
  states: {
    pending: {
      description: 'Has work, and waits for a slot.',
      entry: [announce('pending'), 'askForSlot'],
      exit: 'leaveQueue',
      on: {
        SLOT: [
          { guard: 'isDeleting', target: 'finalizing', actions: 'recordGeneration' },
          { target: 'syncing', actions: 'recordGeneration' },
        ],
        WAKE: [{ guard: 'isMoreUrgent', actions: ['moveUp', 'askForSlot'] }, {}],
        SHARD: { actions: ['recordShard', 'recordObstacle', 'askForSlot'] },
        SETTLED: { actions: ['recordSettled', 'recordObstacle', 'askForSlot'] },
      },
    },
    syncing: {
      description: 'sync runs, then pruning.',
      entry: [announce('syncing'), 'startRun'],
      exit: 'freeSlot',
      on: {
        STEP: { actions: ['recordStep', 'announceStep'] },
        RESTART: [
          { guard: 'isDraining', target: 'released', actions: 'forgetReason' },
          { target: 'restarting', actions: 'recordRestart' },
        ],
        RESULT: [handsOver, settles, waits, fails],
        DRAIN: { actions: 'recordDrain' },
      },
    },
    restarting: {
      description: 'Rolls the workloads that sync named. They wait their turn, so it holds no slot.',
      entry: announce('restarting'),
      on: { RESULT: [settles, waits, fails] },
    },
    ready: {
      description: 'Settled.',
      entry: [announce('ready'), 'setTimer'],
      on: { WAKE: wakesUp, TIMER: rings },
      ...rests,
    },
    waiting: {
      description: 'Needs something, and says what.',
      entry: [announce('waiting'), 'setTimer'],
      on: { WAKE: wakesUp, TIMER: rings },
      ...rests,
    },
    backoff: {
      description: 'Failed, and will try again. A real change cuts the wait short.',
      entry: [announce('backoff'), 'setTimer'],
      on: { WAKE: [{ guard: 'cutsShort', ...wakesUp }, {}], TIMER: rings },
      ...rests,
    },
    finalizing: {
      description: 'Is being deleted; finalize runs.',
      entry: [announce('finalizing'), 'startRun'],
      exit: 'freeSlot',
      on: {
        RESULT: [{ guard: 'isFinalized', target: 'gone', actions: concludes }, handsOver, waits, fails],
        DRAIN: { actions: 'recordDrain' },
      },
    },
    gone: { description: 'Deleted.', type: 'final', entry: [announce('gone'), 'dispose'] },
    released: { description: 'Its shard left this replica.', type: 'final', entry: [announce('released'), 'dispose'] },
  },
});
