/** Takes one event through XState without a live actor, and collects what a live one would have done. */
import { type AnyActorScope, type AnyMachineSnapshot, createActor, createMachine } from 'xstate';
import { messageOf } from '../api/errors.js';
import { ChartFault, Loop, LOOP_LIMIT } from './fault.js';
import { textOf } from './states.js';

export type Action = Parameters<AnyActorScope['actionExecutor']>[0];

export interface Macrostep {
  snapshot: AnyMachineSnapshot;
  actions: Action[];
}

const nothing = createMachine({});
const ignore = (): void => undefined;

/** Whatever a guard, an `assign` or a delay throws becomes a `ChartFault`. */
export function guarded<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof ChartFault || error instanceof Loop) throw error;
    throw new ChartFault('ChartError', `the chart threw: ${messageOf(error)}`, error);
  }
}

/** What to use in place of each method of `self`. */
export const SELF_METHODS: Readonly<Record<string, string>> = {
  send: 'raise',
  getSnapshot: 'the context, or the guard stateIn',
  getPersistedSnapshot: 'the context',
  subscribe: 'sync',
  on: 'sync',
  start: 'a transition',
  stop: 'a final state',
};

export function selfFault(method: string): string {
  return `self.${method}, which needs a live actor: use ${SELF_METHODS[method]} instead`;
}

const refusing = Object.keys(SELF_METHODS).map((method) => {
  const refuse = (): never => {
    throw new ChartFault('ChartError', `the chart used ${selfFault(method)}`);
  };
  return [method, refuse] as const;
});

export function macrostep(step: (scope: AnyActorScope) => AnyMachineSnapshot): Macrostep {
  const self = Object.assign(createActor(nothing), Object.fromEntries(refusing));
  const actions: Action[] = [];
  let microsteps = 0;
  self.system.inspect((seen) => {
    if (seen.type !== '@xstate.microstep' || ++microsteps < LOOP_LIMIT) return;
    throw new Loop(textOf((seen.snapshot as AnyMachineSnapshot).value));
  });
  const snapshot = step({
    self,
    system: self.system,
    id: self.id,
    sessionId: self.sessionId,
    logger: ignore,
    defer: ignore,
    emit: ignore,
    stopChild: ignore,
    actionExecutor: (action) => void actions.push(action),
  });
  return { snapshot, actions };
}
