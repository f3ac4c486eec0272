/** Which events a chart has dealt with, so that it deals with none twice. */
import { hash } from 'node:crypto';
import type { KubeObject } from '../api/types.js';
import { type Sent, sentAs, sentTo } from './events.js';
import { KEPT_EVENTS, type Stored } from './stored.js';

/** The stamp of an event for the present spec would hold again, as when an exported manifest is applied. */
const KEPT_FOR_SPEC = 200;

type Receipts = Pick<Stored, 'events' | 'dropped' | 'left'>;

/** With the value, so that another event under a used id is noticed. */
function markOf({ id, text }: Sent): string {
  return `${id}=${hash('sha256', text).slice(0, 8)}`;
}

function isDealtWith({ events = [], dropped = [], left }: Receipts): (sent: Sent) => boolean {
  const ids = new Set([...events, ...dropped]);
  const marks = new Set(left);
  return (sent) => (sent.stamp ? ids.has(sent.id) : marks.has(markOf(sent)));
}

/** In the order in which they are taken. */
export function waitingEvents(receipts: Receipts, object: KubeObject): Sent[] {
  const isDone = isDealtWith(receipts);
  return sentTo(object).filter((sent) => !isDone(sent));
}

/** The ids of the annotations that are due to be removed. Those of people and of GitOps stay. */
export function spentEvents(receipts: Receipts, object: KubeObject): string[] {
  const isDone = isDealtWith(receipts);
  return sentTo(object).flatMap((sent) => (sent.stamp && isDone(sent) ? [sent.id] : []));
}

/** An annotation that stays is always in `events`, since a replica that knows no `left` looks only there. */
export function withReceipts(stored: Stored, all: readonly Sent[], outcome: 'taken' | 'dropped'): Stored {
  const { events = [], dropped = [], left = [] } = stored;
  const isApart = ({ stamp }: Sent): boolean => stamp !== undefined && outcome === 'dropped';
  return {
    ...stored,
    events: [...new Set([...events, ...all.filter((sent) => !isApart(sent)).map(({ id }) => id)])],
    dropped: [...dropped, ...all.filter(isApart).map(({ id }) => id)],
    left: [...left, ...all.filter(({ stamp }) => !stamp).map(markOf)],
  };
}

/** Those of the annotations that are still there, and the latest of the rest. */
export function keptReceipts({ events = [], dropped = [], left = [] }: Receipts, object: KubeObject): Receipts {
  const present = sentTo(object);
  const ids = new Set(present.map(({ id }) => id));
  const marks = new Set(present.filter(({ stamp }) => !stamp).map(markOf));
  const kept = (list: string[]): string[] => {
    const gone = list.filter((id) => !ids.has(id));
    const forSpec = gone.filter((id) => sentAs(id).stamp?.generation === object.metadata.generation);
    const latest = new Set([...gone.slice(-KEPT_EVENTS), ...forSpec.slice(-KEPT_FOR_SPEC)]);
    return list.filter((id) => ids.has(id) || latest.has(id));
  };
  return { events: kept(events), dropped: kept(dropped), left: left.filter((mark) => marks.has(mark)) };
}

/** Whether an annotation that was left in place has gone. If it comes back, its sender must hear that it is a repeat. */
export function hasStaleReceipts(receipts: Receipts, object: KubeObject): boolean {
  return receipts.left !== undefined && keptReceipts(receipts, object).left!.length < receipts.left.length;
}
