import { type AnyStateMachine, createActor, type StateValue } from 'xstate';
import type { KubeObject } from '../api/types.js';
import type { AnyContext } from './context.js';
import type { Run } from './run.js';

function nameOf(value: StateValue): string {
  if (typeof value === 'string') return value;
  return Object.entries(value)
    .map(([name, below = {}]) => [name, nameOf(below)].filter(Boolean).join('.'))
    .join();
}

/** Runs a controller's own machine to its end, and resolves to its output. It is stopped if the run is revoked. */
export function runMachine(
  run: Run,
  machine: AnyStateMachine,
  input: { object: KubeObject; ctx: AnyContext },
): Promise<unknown> {
  const { signal } = run.scope;
  const child = createActor(machine, { input });
  run.machine = child;
  run.services.inspectMachine(run.actor, child);
  return new Promise((resolve, reject) => {
    signal.addEventListener('abort', () => {
      reject(signal.reason);
      child.stop();
    });
    child.subscribe({
      next: ({ value }) => run.actor.stepped(nameOf(value as StateValue)),
      complete: () => resolve(child.getSnapshot().output),
      error: reject,
    });
    child.start();
  });
}
