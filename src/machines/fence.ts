import { assign, fromPromise, setup } from 'xstate';

const LEVELS = ['none', 'epoch', 'tenure'] as const;

/** How much of the fence applies to a write: nothing, the policy by its epoch, or also the list by its tenure. */
export type FenceLevel = (typeof LEVELS)[number];

export function weakerOf(a: FenceLevel, b: FenceLevel): FenceLevel {
  return LEVELS.indexOf(a) < LEVELS.indexOf(b) ? a : b;
}

/** What dry runs showed of the fence's two checks. */
export interface Trial {
  /** What writes can carry without being refused for it. */
  level: FenceLevel;
  /** The policy refused an old epoch, so a takeover can expect a proof. */
  provable: boolean;
  /** Empty if both checks refused what they should. */
  problem: string;
  /** A listed tenure was refused for itself, which a starting server never does: it refuses the whole stamp. */
  unlisted: boolean;
}

export interface FenceEffects {
  /** The Lease duration. */
  readonly duration: number;
  now(): number;
  /** Tries both checks. Rejects if a request fails, since that shows nothing. */
  probe(): Promise<Trial>;
  /** The same, but it also rejects unless the API server says that it is ready, before and after. */
  probeIfReady(): Promise<Trial>;
  logFailure(cause: unknown): void;
}

interface Context {
  effects: FenceEffects;
  /** The last trial that was believed. */
  trial?: Trial;
  /** Since when trials have shown a lower level than that one. */
  refusedSince?: number;
  /** How many trials in a row have shown nothing. */
  failures: number;
  /** Something changed during this trial, which may have missed it. */
  outdated: boolean;
  retryIn: number;
}

const FIRST_RETRY_MS = 100;
/** In Lease durations: when a server that never says it is ready is believed all the same. */
const BELIEVE_AFTER = 6;

const refusedFor = ({ effects, refusedSince }: Context): number => effects.now() - (refusedSince ?? effects.now());
const isSettled = ({ trial, failures, outdated }: Context): boolean => trial?.problem === '' && !failures && !outdated;
const input = ({ context }: { context: Context }): Context => context;
const output = ({ event }: { event: { output: Trial } }): Trial => event.output;

/** What one replica believes of the fence, and when it looks again. */
export const fenceMachine = setup({
  types: { context: {} as Context, input: {} as FenceEffects, events: {} as { type: 'DOUBT' } },
  actors: {
    probe: fromPromise<Trial, Context>(({ input }) => input.effects.probe()),
    confirm: fromPromise<Trial, Context>(({ input }) =>
      refusedFor(input) > input.effects.duration * BELIEVE_AFTER ? input.effects.probe() : input.effects.probeIfReady(),
    ),
  },
  guards: {
    keepsLevel: ({ context }, { level }: Trial) => {
      const believed = context.trial?.level ?? 'tenure';
      return weakerOf(level, believed) === believed;
    },
    // Behind a balancer, the server that says it is ready need not be the one that refused.
    refusedBriefly: ({ context }, { unlisted }: Trial) =>
      Boolean(context.trial) && !unlisted && refusedFor(context) < context.effects.duration / 2,
    failedAgain: ({ context }) => context.failures > 1,
    failed: ({ context }) => context.failures > 0,
    cannotStamp: ({ context }) => context.trial?.level === 'none',
    hasProblem: ({ context }) => Boolean(context.trial?.problem),
  },
  actions: {
    believe: assign((_, trial: Trial) => ({ trial, failures: 0, refusedSince: undefined })),
    noteRefusal: assign({ refusedSince: ({ context }) => context.refusedSince ?? context.effects.now() }),
    countFailure: assign({ failures: ({ context }) => context.failures + 1 }),
    logFailure: ({ context, event }) =>
      context.effects.logFailure('error' in event ? event.error : 'the API server may be starting'),
    markOutdated: assign({ outdated: true }),
    resetBackoff: assign({ retryIn: FIRST_RETRY_MS }),
    backOff: assign(({ context }) => ({
      outdated: false,
      retryIn: isSettled(context) ? FIRST_RETRY_MS : Math.min(context.retryIn * 1.5, context.effects.duration),
    })),
  },
  // No watch tells of a new binding or authorizer, so even a proven fence is tried again.
  delays: { nextTrial: ({ context }) => (isSettled(context) ? context.effects.duration : context.retryIn) },
}).createMachine({
  id: 'fence',
  context: ({ input }) => ({ effects: input, failures: 0, outdated: false, retryIn: FIRST_RETRY_MS }),
  initial: 'trying',
  states: {
    trying: {
      initial: 'probing',
      on: { DOUBT: { actions: ['markOutdated', 'resetBackoff'] } },
      states: {
        probing: {
          description: 'Sends dry runs that each check should refuse.',
          invoke: {
            id: 'probe',
            src: 'probe',
            input,
            onDone: [
              {
                guard: { type: 'keepsLevel', params: output },
                target: '#fence.resting',
                actions: { type: 'believe', params: output },
              },
              {
                guard: { type: 'refusedBriefly', params: output },
                target: '#fence.resting',
                actions: ['noteRefusal', 'countFailure', 'logFailure'],
              },
              { target: 'confirming', actions: 'noteRefusal' },
            ],
            onError: { target: '#fence.resting', actions: ['countFailure', 'logFailure'] },
          },
        },
        // To believe a starting server would be to take the stamps off just when they are needed.
        confirming: {
          description: 'A stamp was refused, as all are by a starting server. Tries again if the server is ready.',
          invoke: {
            id: 'confirm',
            src: 'confirm',
            input,
            onDone: { target: '#fence.resting', actions: { type: 'believe', params: output } },
            onError: { target: '#fence.resting', actions: ['countFailure', 'logFailure'] },
          },
        },
      },
    },
    resting: {
      initial: 'judging',
      exit: 'backOff',
      after: { nextTrial: 'trying' },
      on: { DOUBT: { target: 'trying', actions: 'resetBackoff' } },
      states: {
        judging: {
          always: [
            { guard: 'failedAgain', target: 'failing' },
            { guard: 'failed', target: 'unchanged' },
            { guard: 'cannotStamp', target: 'off' },
            { guard: 'hasProblem', target: 'unproven' },
            { target: 'proven' },
          ],
        },
        proven: { description: 'Both checks refused a dry run.' },
        unproven: { description: 'Writes are stamped, but a check is missing or open.' },
        off: { description: 'Writes cannot be stamped.' },
        unchanged: { description: 'One trial showed nothing, which is no news.' },
        failing: {
          description: 'Several in a row showed nothing. It counts as unproven, and writes keep their stamps.',
        },
      },
    },
  },
});
