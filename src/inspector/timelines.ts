import { Continuity } from '../bus/history/continuity.js';
import { unknownEnd } from '../bus/history/past.js';
import type { ActorAddress, Description, StatusMessage } from '../bus/protocol.js';
import { isLater, isOver } from '../bus/states.js';
import { storyOf } from './story.js';
import { actorKey, parsePath, pathOf } from './summary.js';
import type { Past } from './updates.js';

const KEPT_MESSAGES = 48;
const KEPT_GONE = 1000;

/** What the history has of one object. */
export interface Stored extends Pick<Past, 'begins' | 'problem'> {
  messages: readonly StatusMessage[];
}

/** What each object has been through: its history, and then what this process has heard. */
export class Timelines {
  private readonly heard = new Map<string, StatusMessage[]>();
  /** The keys of deleted objects, oldest first. */
  private readonly gone = new Set<string>();

  /** Takes each object's messages in order. */
  note(status: StatusMessage): void {
    const key = actorKey(status);
    const earlier = this.heard.get(key) ?? [];
    // Each message brings its own copies of these.
    const { controller, kind, namespace, name } = earlier[0] ?? status;
    this.heard.set(key, [...earlier.slice(1 - KEPT_MESSAGES), { ...status, controller, kind, namespace, name }]);
    this.gone.delete(key);
    if (isOver(status)) this.gone.add(key);
    const [oldest] = this.gone;
    if (this.gone.size > KEPT_GONE) this.forget(oldest!);
  }

  /** Without a history, an actor's own account is all there is of the time before the dashboard started. */
  learn({ status, transitions, chart }: Description): void {
    const [first, ...later] = this.heard.get(actorKey(status)) ?? [];
    if (first?.epoch !== status.epoch || first.uid !== status.uid) return;
    const count = transitions.findIndex(({ state, time }) => state === first.state && time === first.time);
    if (count < 0 || first.seq < 0) return;
    const unknown = { message: '', step: undefined, after: undefined, writes: undefined, transitions: undefined };
    const moves = chart?.transitions.filter(({ time }) => time <= first.time);
    // Below every real one, so that the history's own go first.
    const earlier = transitions.slice(0, count).map((it, index) => ({
      ...first,
      ...unknown,
      ...it,
      previous: transitions[index - 1]?.state ?? null,
      seq: index - count,
    }));
    this.heard.set(actorKey(status), [
      ...earlier,
      {
        ...first,
        ...(count && { after: undefined, previous: earlier.at(-1)!.state }),
        transitions: first.transitions ?? moves,
      },
      ...later,
    ]);
  }

  forget(key: string): void {
    this.heard.delete(key);
    this.gone.delete(key);
  }

  addressOf(key: string): ActorAddress | undefined {
    return this.heard.get(key)?.[0] ?? parsePath(key);
  }

  /** Takes an actor's key, or the path of a deleted object. `covers` says whether its actor would have been heard of. */
  pastOf(asked: string, { messages, ...about }: Stored, covers: (status: StatusMessage) => boolean): Past {
    const known = this.heard.has(asked) ? asked : [...this.gone].find((it) => it.startsWith(`${asked}@`));
    const last = messages.findLast((it) => pathOf(it) === asked);
    const key = known ?? (last ? actorKey(last) : asked);
    const stored = messages.filter((it) => actorKey(it) === key);
    const heard = this.heard.get(key)?.filter((it) => isLater(it, stored.at(-1))) ?? [];
    const continuity = new Continuity();
    const all = [...stored, ...heard].flatMap((it) => continuity.take(it) ?? []);
    if (!known && all.length) all.push(...unknownEnd(all.at(-1)!, covers));
    const end = all.at(-1);
    return { ...about, entries: storyOf(all), gone: end && isOver(end) ? end : undefined };
  }
}
