/** XState takes a Promise for `true` or for no change, and a missing delay for none. Here each is a fault. */
import type { AnyStateMachine, AnyStateNode } from 'xstate';
import { ChartFault } from './fault.js';
import { transitionsOf } from './states.js';

type Implementations = AnyStateMachine['implementations'];

export function refusePromise<T>(result: T, what: string): T {
  if (!(result instanceof Promise)) return result;
  result.catch(() => undefined);
  throw new ChartFault('ChartError', `${what} must not be async or return a Promise; put such work in a step`);
}

/** Only `undefined` means that an event is not delayed. */
function strictDelay<T>(delay: T): T {
  return typeof delay === 'function' ? (((...args: unknown[]) => delay(...args) ?? null) as T) : delay;
}

/** XState's own guards and actions keep the user's functions in these properties. */
function strictPart(key: string | symbol, part: unknown): unknown {
  if (key === 'guards' && Array.isArray(part)) return part.map(strictGuard);
  if (key === 'assignment') return strict(part, 'an assign');
  if (key === 'collect') return strict(part, 'enqueueActions');
  return key === 'delay' ? strictDelay(part) : part;
}

/** Without `what`, the function itself may be async. */
function strict<T>(given: T, what?: string): T {
  if (typeof given !== 'function') return given;
  return new Proxy(given, {
    get: (target, key) => strictPart(key, Reflect.get(target, key)),
    ...(what && { apply: (target, self, args): unknown => refusePromise(Reflect.apply(target, self, args), what) }),
  });
}

const strictGuard = <T>(guard: T): T => strict(guard, 'a guard');
const strictAction = <T>(action: T): T => strict(action);

function mapValues<T extends object>(map: T, change: (value: unknown) => unknown): T {
  return Object.fromEntries(Object.entries(map).map(([name, value]) => [name, change(value)])) as T;
}

export function strictImplementations({ guards, actions, delays }: Implementations): Omit<Implementations, 'actors'> {
  return {
    guards: mapValues(guards, strictGuard),
    actions: mapValues(actions, strictAction),
    delays: mapValues(delays, strictDelay),
  };
}

/** For what is written inline. It replaces each list, since the user's own machine may share it. */
export function makeStrict(node: AnyStateNode): void {
  node.entry = node.entry.map(strictAction);
  node.exit = node.exit.map(strictAction);
  for (const it of [...transitionsOf(node), ...(node.config.initial ? [node.initial] : [])])
    Object.assign(it, { guard: strictGuard(it.guard), actions: it.actions.map(strictAction) });
}
