/** Makes one account of each object from stored messages: nothing twice, and a mark wherever something may be missing. */
import type { ChartTransition, GapReason, RecordedStatus, StatusMessage } from '../protocol.js';
import { isLater, isOver } from '../states.js';
import { actorIdOf } from '../subjects.js';

/** A replica may repeat an object's last message, so so many objects are remembered after their end. */
const KEPT_ENDED = 20_000;

interface Known extends Pick<StatusMessage, 'uid' | 'state' | 'reason' | 'epoch' | 'seq' | 'time' | 'revision'> {
  transition: ChartTransition | undefined;
}

const hasEnded = ({ state }: Pick<Known, 'state'>): boolean => state === 'gone' || state === 'released';

function isNewer(message: StatusMessage, last: Known): boolean {
  // Epochs start again when a group is installed anew.
  const isNewActor = message.previous === null && message.time > last.time;
  return isNewActor || isLater(message, last);
}

function gapBefore(message: StatusMessage, last: Known | undefined): GapReason | undefined {
  const { previous, after, epoch, shard, cause, repeated } = message;
  // Only an object that was taken over has had an actor before.
  if (!last) return previous === null && (cause.type !== 'takeover' || shard === null) ? undefined : 'NotKept';
  if (epoch !== last.epoch && !hasEnded(last)) return 'NoHandOver';
  // A repeated message lacks its writes.
  if (repeated) return 'MessagesLost';
  if (previous === null) {
    const missesTenure = !isOver(last) && epoch > last.epoch + 1;
    return hasEnded(last) && !missesTenure ? undefined : 'MessagesLost';
  }
  const follows = after === undefined ? previous === last.state : after === last.seq;
  return follows && epoch === last.epoch ? undefined : 'MessagesLost';
}

const isSame = (a: ChartTransition, b: ChartTransition | undefined): boolean =>
  a.time === b?.time && a.state === b.state && a.event === b.event && a.id === b.id;

export class Continuity {
  private readonly known = new Map<string, Known>();
  private readonly ended = new Set<string>();

  /** Gives `undefined` for a message that is no news. */
  take(message: StatusMessage): RecordedStatus | undefined {
    const key = actorIdOf(message);
    const last = this.known.get(key);
    if (last && !isNewer(message, last)) return undefined;
    const { uid, state, reason, epoch, seq, time, revision, transitions: latest = [] } = message;
    const life = last?.uid === uid ? last : undefined;
    const overlap = latest.findLastIndex((it) => isSame(it, life?.transition));
    const transitions = latest.slice(overlap + 1);
    const isNextWrite = revision === (life?.revision ?? 0) + 1;
    const skips = life?.transition && overlap < 0 && transitions.length > 0 && !isNextWrite;
    const gap = skips || message.moreTransitions ? 'TransitionsLost' : gapBefore(message, last);
    const transition = latest.at(-1) ?? life?.transition;
    this.remember(key, { uid, state, reason, epoch, seq, time, revision, transition });
    return { ...message, transitions: transitions.length ? transitions : undefined, gap };
  }

  private remember(key: string, known: Known): void {
    this.known.set(key, known);
    this.ended.delete(key);
    if (isOver(known) || (hasEnded(known) && !known.epoch)) this.ended.add(key);
    const [oldest] = this.ended;
    if (this.ended.size > KEPT_ENDED && this.ended.delete(oldest!)) this.known.delete(oldest!);
  }
}
