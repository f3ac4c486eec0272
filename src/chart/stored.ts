/** `status.chart`: all that a chart is between two runs. Fields that a later release adds are kept as they are. */
import type { StateValue } from 'xstate';
import { z } from 'zod';
import type { KubeObject } from '../api/types.js';

export const FORMAT = 1;
export const KEPT_EVENTS = 20;
export const KEPT_TRANSITIONS = 10;

const timerSchema = z.looseObject({
  /** The delay of an `after`, or the id of a delayed `raise`. */
  name: z.string(),
  /** The state that has the `after`. A delayed `raise` belongs to no state, and stores its event instead. */
  state: z.string().optional(),
  event: z.looseObject({ type: z.string() }).optional(),
  deadline: z.iso.datetime({ offset: true }),
  /** It has fired, and its state is still active. */
  done: z.boolean().optional(),
});

const stepSchema = z.looseObject({
  name: z.string(),
  state: z.string(),
  /** Tells apart two invocations of one step in one state. */
  slot: z.number().int().optional(),
  key: z.string(),
  input: z.unknown().nullable().optional(),
  /** It has finished, and its state is still active. */
  done: z.boolean().optional(),
});

const transitionSchema = z.looseObject({
  state: z.string(),
  event: z.string(),
  time: z.string(),
  /** The id of the annotation that brought the event. */
  id: z.string().optional(),
});

const valueSchema = z.custom<StateValue>(
  (value) => typeof value === 'string' || (typeof value === 'object' && value !== null && !Array.isArray(value)),
  'expected the name of a state, or a map of nested states',
);

export const storedSchema = z.looseObject({
  format: z.number().int(),
  controller: z.string(),
  /** The name by which senders know that controller now. */
  renamedTo: z.string().optional(),
  /** The highest `version` of any machine that has stored this. */
  version: z.string().optional(),
  state: z.string(),
  value: valueSchema,
  /** With parallel states: the active ones in XState's order, which decides between transitions that conflict. */
  order: z.array(z.string()).optional(),
  context: z.record(z.string(), z.unknown()),
  /** Keys of the context whose value is `undefined`, which JSON drops. A key that is missing gets its default. */
  unset: z.array(z.string()).optional(),
  history: z.record(z.string(), z.array(z.string())).optional(),
  timers: z.array(timerSchema).optional(),
  steps: z.array(stepSchema).optional(),
  /** The generation that the chart has heard of. */
  generation: z.number().int(),
  /** The object on which it heard of that generation, and a digest of that spec. */
  heard: z.looseObject({ uid: z.string(), digest: z.string() }).optional(),
  /** Set while `spec.changed` waits for a state that takes it. */
  owed: z.looseObject({ generation: z.number().int(), since: z.string() }).optional(),
  /** Counts the writes, so that an observer can tell that none went back. */
  revision: z.number().int(),
  /** The ids of the events that were taken, and of the unstamped ones that were dropped. */
  events: z.array(z.string()).optional(),
  /** The ids of the stamped events that were dropped. */
  dropped: z.array(z.string()).optional(),
  /** The unstamped annotations that are dealt with and still there: each id, with a digest of its value. */
  left: z.array(z.string()).optional(),
  transitions: z.array(transitionSchema).optional(),
});

export type StoredTimer = z.infer<typeof timerSchema>;
export type StoredStep = z.infer<typeof stepSchema>;
export type StoredTransition = z.infer<typeof transitionSchema>;
export type Stored = z.infer<typeof storedSchema>;

/** The field as it is on the object, which anyone with the right may have edited. */
export function rawChartOf(object: KubeObject | undefined): unknown {
  return (object as { status?: { chart?: unknown } } | undefined)?.status?.chart ?? undefined;
}

/** Cut short, since a person may have put any text there and it travels in every status message. */
export function chartStateOf(object: KubeObject | undefined): string | undefined {
  const state = (rawChartOf(object) as { state?: unknown } | undefined)?.state;
  return typeof state === 'string' ? state.slice(0, 1024) : undefined;
}

export function revisionOf(object: KubeObject | undefined): number | undefined {
  const revision = (rawChartOf(object) as { revision?: unknown } | undefined)?.revision;
  return typeof revision === 'number' ? revision : undefined;
}

/** When the chart entered `state`, if it is there. A transition that stays in the state does not count. */
export function enteredAt(object: KubeObject | undefined, state: string): string | undefined {
  const { transitions } = (rawChartOf(object) ?? {}) as { transitions?: (Partial<StoredTransition> | null)[] };
  if (!Array.isArray(transitions)) return undefined;
  const entry = transitions[transitions.findLastIndex((it) => it?.state !== state) + 1];
  const time = new Date(typeof entry?.time === 'string' ? entry.time : NaN);
  return Number.isNaN(time.getTime()) ? undefined : time.toISOString();
}

/** What the CRD says of the field. It requires nothing, so that a later format still fits. */
export const crdSchema = storedSchema.partial();

/** For observers, which show nothing of a chart that is not well formed. */
export function storedOf(object: KubeObject | undefined): Stored | undefined {
  return storedSchema.safeParse(rawChartOf(object)).data;
}

export function isPending(entry: StoredTimer | StoredStep): boolean {
  return !entry.done;
}
