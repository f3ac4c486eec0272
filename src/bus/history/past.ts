import type { ActorFilter, RecordedStatus, StatusMessage } from '../protocol.js';
import { isOver } from '../states.js';
import { actorIdOf } from '../subjects.js';
import { Continuity } from './continuity.js';
import type { HistoryReader } from './reader.js';

/** What the replicas said of the present, before the stream was read. */
export interface Present {
  actors: readonly StatusMessage[];
  /** Whether a replica that answered would have had this actor. */
  covers(status: StatusMessage): boolean;
}

/** What follows the last message of an object that no replica reports. */
export function unknownEnd(last: RecordedStatus, covers: Present['covers']): RecordedStatus[] {
  if (isOver(last) || last.shard === null || !covers(last)) return [];
  const unknown = { writes: undefined, moreWrites: undefined, transitions: undefined };
  return [{ ...last, ...unknown, state: 'gone', previous: last.state, goneAfter: last.time, gap: 'EndNotKept' }];
}

/**
 * By actor: its messages, oldest first. Only the present can show that the last of them are missing, so it is compared.
 * Open the reader before asking for the present, or an object that was made in between would look ended.
 */
export async function readPast(
  reader: HistoryReader,
  filters: readonly ActorFilter[],
  present: Present,
): Promise<Map<string, RecordedStatus[]>> {
  const past = new Map<string, RecordedStatus[]>();
  const continuity = new Continuity();
  const add = (message: StatusMessage): void => {
    const status = continuity.take(message);
    if (status && !past.get(actorIdOf(status))?.push(status)) past.set(actorIdOf(status), [status]);
  };
  const absent = new Set<string>();
  for (const filter of filters) {
    for await (const { message, sequence } of reader.read(filter)) {
      add(message);
      if (sequence <= reader.span.last) absent.add(actorIdOf(message));
      else absent.delete(actorIdOf(message));
    }
  }
  for (const status of present.actors) {
    absent.delete(actorIdOf(status));
    add({ ...status, repeated: true });
  }
  for (const messages of [...absent].map((key) => past.get(key)!))
    messages.push(...unknownEnd(messages.at(-1)!, present.covers));
  return past;
}
