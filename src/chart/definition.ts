/** Turns a user's machine into what the engine steps, and refuses what cannot be stored. */
import { type AnyStateMachine, type AnyStateNode, createMachine, fromCallback, type StateValue } from 'xstate';
import type { ZodType } from 'zod';
import type { StoredChart } from '../api/chart.js';
import { UsageError } from '../api/errors.js';
import { allLeaves, allNodes, pathOf } from './states.js';
import { refusals } from './refusals.js';
import { makeStrict, strictImplementations } from './strict.js';

export interface Invocation {
  name: string;
  state: string;
  slot?: number;
  /** XState's id, which names the events that end the step. */
  id: string;
  input: unknown;
}

export interface After {
  name: string;
  state: string;
  eventType: string;
  delay: unknown;
}

export interface ChartSource {
  name: string;
  /** The name that its stored states carry. Default: `name`. */
  identity?: string;
  chart: AnyStateMachine;
  steps?: object;
  events?: Record<string, ZodType>;
  migrate?(stored: StoredChart): Partial<StoredChart> | undefined | void;
}

export interface Chart {
  controller: string;
  /** The controller's present name, if it is no longer the one in `controller`. */
  renamedTo: string | undefined;
  /** As the user wrote it. */
  source: AnyStateMachine;
  /** The same, with its context given as input and with steps that do nothing. */
  machine: AnyStateMachine;
  nodes: ReadonlyMap<string, AnyStateNode>;
  invocations: readonly Invocation[];
  afters: readonly After[];
  events: Readonly<Record<string, ZodType>>;
  migrate: ChartSource['migrate'];
}

const inert = fromCallback(() => undefined);

function invocationsOf(node: AnyStateNode): Invocation[] {
  return node.invoke.map(({ id, src, input }, index) => {
    const slot = node.invoke.slice(0, index).filter((earlier) => earlier.src === src).length;
    return { name: String(src), state: pathOf(node), ...(slot > 0 && { slot }), id, input };
  });
}

function aftersOf(node: AnyStateNode): After[] {
  const byEvent = new Map(node.after.map(({ eventType, delay }) => [eventType, delay]));
  return [...byEvent].map(([eventType, delay]) => ({ name: String(delay), state: pathOf(node), eventType, delay }));
}

/**
 * Without a version, a replica cannot tell an older state from a newer one, or an old context from a migrated one. So
 * `migrate` may then only pick out, by its name, a state that the chart has lost. It is tried on every other.
 */
function needsVersion({ chart, migrate }: ChartSource): boolean {
  if (!migrate || chart.version) return false;
  // Any look into this throws.
  const { proxy: context, revoke } = Proxy.revocable({}, {});
  revoke();
  try {
    return [...allLeaves(chart.root), 'unheardOf'].some((state) =>
      migrate({ state, value: valueFor(state.split('.')), context }),
    );
  } catch {
    return true;
  }
}

/** As XState writes it, with a text for the leaf. */
function valueFor([first, ...rest]: string[]): StateValue {
  return rest.length ? { [first!]: valueFor(rest) } : first!;
}

export function compileChart(given: ChartSource): Chart {
  const { name, identity = name, chart: source, steps = {}, events = {}, migrate } = given;
  const faults = refusals(source, steps, events);
  if (!faults.length && needsVersion(given))
    faults.push("`migrate` does more than map lost states by name, so give the machine a `version`, such as '2'");
  if (faults.length) throw new UsageError(`controller ${JSON.stringify(name)}: ${faults.join('; ')}`);
  const actors = Object.fromEntries(Object.keys(steps).map((step) => [step, inert]));
  const machine = createMachine(
    { ...source.config, context: ({ input }: { input: object }) => input },
    { ...strictImplementations(source.implementations), actors },
  ) as AnyStateMachine;
  const nodes = allNodes(machine.root);
  nodes.forEach(makeStrict);
  return {
    controller: identity,
    renamedTo: name === identity ? undefined : name,
    source,
    machine,
    nodes: new Map(nodes.map((node) => [pathOf(node), node])),
    invocations: nodes.flatMap(invocationsOf),
    afters: nodes.flatMap(aftersOf),
    events,
    migrate,
  };
}
