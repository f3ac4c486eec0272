/** What makes an object's actor run. */
import type { Cause } from '../api/types.js';

/** In the order in which they get slots: the object's own changes, those of what it uses, and bulk work. */
export const PRIORITIES = ['direct', 'related', 'backlog'] as const;
export type Priority = (typeof PRIORITIES)[number];

/**
 * How surely someone wants a run, from the least: something else changed, the object changed, what it asks for
 * changed, or it was poked, sent a message, paused or deleted.
 */
const INTENTS = ['reaction', 'change', 'edit', 'order'] as const;
export type Intent = (typeof INTENTS)[number];

export interface Wake {
  cause: Cause;
  priority: Priority;
  intent: Intent;
  /** The object whose change it reports, such as `Secret shop/db`. */
  subject?: string;
  /** Names that change, so that the echo of a run's own write can be told from news. */
  version?: string;
  /** Only events for the object's chart came or went. They wait for their turn, and outdate no decision. */
  onlyEvents?: boolean;
}

/** The wakes that came during a run, latest first. A chain, since a copy for each would take quadratic time. */
export interface Heard {
  wake: Wake;
  earlier: Heard | undefined;
}

function bare(type: Cause['type'], priority: Priority, intent: Intent = 'reaction'): Wake {
  return { cause: { type }, priority, intent };
}

/** The wakes that report no particular change. */
export const wakes = {
  created: bare('created', 'direct', 'edit'),
  changed: bare('changed', 'direct', 'edit'),
  deleted: bare('deleted', 'direct', 'order'),
  poke: bare('poke', 'direct', 'order'),
  message: bare('message', 'direct', 'order'),
  /** Of a message that another message caused. It must not end the pause of an endless exchange. */
  reply: bare('message', 'direct'),
  requeue: bare('requeue', 'related'),
  timer: bare('timer', 'related'),
  /** It must end a backoff too, which a deadline may now cut short. */
  clockStep: bare('timer', 'backlog', 'order'),
  retry: bare('retry', 'backlog'),
  resync: bare('resync', 'backlog'),
  takeover: bare('takeover', 'backlog'),
  /** What decides whether a run can succeed has changed, as when its object is held back or let go. */
  reconsider: bare('retry', 'direct', 'order'),
  /** Of an object that changed while its shard was moving. */
  freshTakeover: bare('takeover', 'direct'),
};

export function outranks(priority: Priority, other: Priority): boolean {
  return PRIORITIES.indexOf(priority) < PRIORITIES.indexOf(other);
}

export function hasIntent({ intent }: Wake, least: Intent = 'reaction'): boolean {
  return INTENTS.indexOf(intent) >= INTENTS.indexOf(least);
}

/** Of the wakes that pass and are no echo of a `written` version, the earliest with the highest priority. */
export function newsIn(
  heard: Heard | undefined,
  written: ReadonlySet<string>,
  passes: (wake: Wake) => boolean,
): Wake | undefined {
  let news: Wake | undefined;
  for (let link = heard; link; link = link.earlier) {
    const { wake } = link;
    if ((wake.version && written.has(wake.version)) || !passes(wake)) continue;
    if (!news || !outranks(news.priority, wake.priority)) news = wake;
  }
  return news;
}
