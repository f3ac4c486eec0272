/** What `subscribeStatus` gives from a time or a position on. */
import { setTimeout as sleep } from 'node:timers/promises';
import { UsageError } from '../../api/errors.js';
import type { Observer } from '../observer.js';
import type { ActorFilter, RecordedStatus } from '../protocol.js';
import { Continuity } from './continuity.js';
import { HistoryReader, NoHistory, type Stored } from './reader.js';

const RETRY_MS = 500;

/** A stream has no id that lasts, and one that is made anew counts from 1. So a position has a time too. */
type Position = Pick<Stored, 'sequence' | 'storedAt'>;

function positionOf(from: Date | string): Position {
  if (from instanceof Date && !Number.isNaN(from.getTime()))
    return { sequence: Infinity, storedAt: from.getTime() - 1 };
  const [, storedAt, sequence] = (typeof from === 'string' && /^(\d+)-(\d+)$/.exec(from)) || [];
  if (!sequence) throw new UsageError("subscribeStatus takes a Date as `from`, or an earlier message's `position`");
  return { sequence: Number(sequence), storedAt: Number(storedAt) };
}

/** Rejects if the stream cannot be read at first. After that it tries again for ever, until `signal` aborts. */
export async function replay(
  { bus, group }: Observer,
  filter: ActorFilter | undefined,
  from: Date | string,
  signal: AbortSignal,
): Promise<AsyncGenerator<RecordedStatus>> {
  let given = positionOf(from);
  let reader = await HistoryReader.open(bus, group);
  // A right to make a consumer shows only when that is tried.
  await reader.read({ controller: '_' }).next();

  // Earlier messages are read too, since only they can show a repeat or a gap.
  const continuity = new Continuity();

  async function* readOn(): AsyncGenerator<RecordedStatus> {
    let lacksSome = Date.parse(reader.begins) > given.storedAt + 1 && reader.span.first !== given.sequence + 1;
    for await (const { message, sequence, storedAt, followsLoss } of reader.read(filter, signal)) {
      const status = continuity.take(message);
      lacksSome ||= followsLoss;
      if (!status || (sequence <= given.sequence && storedAt <= given.storedAt)) continue;
      given = { sequence, storedAt };
      yield { ...status, gap: status.gap ?? (lacksSome ? 'NotKept' : undefined), position: `${storedAt}-${sequence}` };
      lacksSome = false;
    }
  }

  return (async function* (): AsyncGenerator<RecordedStatus> {
    for (let isOpen = true; !signal.aborted; isOpen = false) {
      try {
        if (!isOpen) reader = await HistoryReader.open(bus, group);
        yield* readOn();
      } catch (error) {
        if (!(error instanceof NoHistory)) throw error;
        await sleep(RETRY_MS, undefined, { signal }).catch(() => undefined);
      }
    }
  })();
}
