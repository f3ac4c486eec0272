import { assign, fromPromise, setup } from 'xstate';
import { messageOf } from '../api/errors.js';
import type { ActorState, Cause } from '../api/types.js';

/** How one stage of a run ended. */
export interface Outcome {
  next: 'ready' | 'waiting' | 'restarting' | 'backoff' | 'gone';
  reason: string;
  message: string;
  /** Something changed during the run, so one more is due. */
  again?: Cause;
  /** For `backoff`: how long. */
  retryIn?: number;
}

/** What the chart needs done. It does no I/O of its own. */
export interface ObjectEffects {
  isDeleting(): boolean;
  sync(): Promise<Outcome>;
  restart(): Promise<Outcome>;
  finalize(): Promise<Outcome>;
  entered(state: ActorState, context: ObjectContext, event: string): void;
}

export interface ObjectContext {
  /** A function, because XState walks every object in a context when it revives a snapshot. */
  effects(): ObjectEffects;
  cause: Cause;
  /** Failed runs in a row. */
  attempt: number;
  reason: string;
  message: string;
  again?: Cause | undefined;
  retryIn?: number | undefined;
}

export type ObjectEvent = { type: 'WAKE'; cause: Cause } | { type: 'SLOT' } | { type: 'GONE' } | { type: 'RELEASE' };

const RETRY: Cause = { type: 'retry' };

function outcomeOf(event: object): Outcome {
  if ('output' in event) return event.output as Outcome;
  return { next: 'backoff', reason: 'Failed', message: messageOf((event as { error: unknown }).error) };
}

const chart = setup({
  types: { context: {} as ObjectContext, events: {} as ObjectEvent, input: {} as ObjectContext },
  actors: {
    sync: fromPromise<Outcome, ObjectEffects>(({ input }) => input.sync()),
    restart: fromPromise<Outcome, ObjectEffects>(({ input }) => input.restart()),
    finalize: fromPromise<Outcome, ObjectEffects>(({ input }) => input.finalize()),
  },
  guards: {
    isDeleting: ({ context }) => context.effects().isDeleting(),
    changedMeanwhile: ({ context }) => context.again !== undefined,
    isReady: ({ event }) => outcomeOf(event).next === 'ready',
    needsSomething: ({ event }) => outcomeOf(event).next === 'waiting',
    namedWorkloads: ({ event }) => outcomeOf(event).next === 'restarting',
    isFinalized: ({ event }) => outcomeOf(event).next === 'gone',
  },
  actions: {
    announce: ({ context, event }, state: ActorState) => context.effects().entered(state, context, event.type),
    rememberChange: assign({ again: ({ context, event }) => context.again ?? (event as { cause: Cause }).cause }),
    takeCause: assign(({ context }) => ({ cause: context.again ?? RETRY, again: undefined, reason: '', message: '' })),
    forgetReason: assign({ reason: '', message: '' }),
    recordOutcome: assign(({ context, event }) => {
      const { next, reason, message, again, retryIn } = outcomeOf(event);
      const attempt = next === 'backoff' ? context.attempt + 1 : next === 'restarting' ? context.attempt : 0;
      return { reason, message, attempt, retryIn, again: context.again ?? again };
    }),
  },
  delays: { retryDelay: ({ context }) => context.retryIn ?? 1000 },
});

const announce = (state: ActorState): { type: 'announce'; params: ActorState } => ({ type: 'announce', params: state });
const input = ({ context }: { context: ObjectContext }): ObjectEffects => context.effects();
const failed = { target: 'backoff', actions: 'recordOutcome' } as const;
const waits = { guard: 'needsSomething', target: 'waiting', actions: 'recordOutcome' } as const;
const settles = { guard: 'isReady', target: 'ready', actions: 'recordOutcome' } as const;
const runsAgain = { guard: 'changedMeanwhile', target: 'pending', actions: 'takeCause' } as const;

/** The life of one watched object. */
export const objectMachine = chart.createMachine({
  id: 'object',
  context: ({ input }) => input,
  initial: 'pending',
  on: {
    WAKE: { actions: 'rememberChange' },
    GONE: { target: '.gone', actions: 'forgetReason' },
    RELEASE: { target: '.released', actions: 'forgetReason' },
  },
  states: {
    pending: {
      description: 'Has work, and waits for a slot.',
      entry: announce('pending'),
      on: {
        SLOT: [
          { guard: 'isDeleting', target: 'finalizing', actions: 'forgetReason' },
          { target: 'syncing', actions: 'forgetReason' },
        ],
        WAKE: {},
      },
    },
    syncing: {
      description: 'sync runs, then pruning.',
      entry: announce('syncing'),
      invoke: {
        id: 'sync',
        src: 'sync',
        input,
        onDone: [settles, waits, { guard: 'namedWorkloads', target: 'restarting', actions: 'recordOutcome' }, failed],
        onError: failed,
      },
    },
    restarting: {
      description: 'Rolls the workloads that sync named.',
      entry: announce('restarting'),
      invoke: { id: 'restart', src: 'restart', input, onDone: [settles, waits, failed], onError: failed },
    },
    ready: { description: 'Settled.', entry: announce('ready'), always: runsAgain },
    waiting: { description: 'Needs something, and says what.', entry: announce('waiting'), always: runsAgain },
    backoff: {
      description: 'Failed, and will try again. A real change cuts the wait short.',
      entry: announce('backoff'),
      always: runsAgain,
      after: { retryDelay: { target: 'pending', actions: 'takeCause' } },
    },
    finalizing: {
      description: 'Is being deleted; finalize runs.',
      entry: announce('finalizing'),
      invoke: {
        id: 'finalize',
        src: 'finalize',
        input,
        onDone: [{ guard: 'isFinalized', target: 'gone', actions: 'recordOutcome' }, waits, failed],
        onError: failed,
      },
    },
    gone: { description: 'Deleted.', type: 'final', entry: announce('gone') },
    released: { description: 'Its shard left this replica.', type: 'final', entry: announce('released') },
  },
});
