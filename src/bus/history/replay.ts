/** What `subscribeStatus` gives from a time or a position on. */
import { setTimeout as sleep } from 'node:timers/promises';
import { UsageError } from '../../api/errors.js';
import type { Observer } from '../observer.js';
import type { ActorFilter, RecordedStatus } from '../protocol.js';
import { Continuity } from './continuity.js';
import { HistoryReader, NoHistory } from './reader.js';

const RETRY_MS = 500;

interface Start {
  time?: number;
  stream?: string;
  sequence?: number;
}

function startOf(from: Date | string): Start {
  if (from instanceof Date && !Number.isNaN(from.getTime())) return { time: from.getTime() };
  const [, stream, sequence] = (typeof from === 'string' && /^(\d+)-(\d+)$/.exec(from)) || [];
  if (!stream) throw new UsageError("subscribeStatus takes a Date as `from`, or an earlier message's `position`");
  return { stream, sequence: Number(sequence) };
}

/** Rejects if the stream cannot be read at first. After that it tries again for ever, until `signal` aborts. */
export async function replay(
  { bus, group }: Observer,
  filter: ActorFilter | undefined,
  from: Date | string,
  signal: AbortSignal,
): Promise<AsyncGenerator<RecordedStatus>> {
  const start = startOf(from);
  let reader = await HistoryReader.open(bus, group);
  // A right to make a consumer shows only when that is tried.
  await reader.read(filter, reader.span.last).next();

  // Earlier messages are read too, since only they can show a repeat or a gap.
  const continuity = new Continuity();
  let read = 0;
  let given = { stream: start.stream ?? reader.id, sequence: start.sequence ?? 0 };
  let lacksSome = start.time !== undefined && Date.parse(reader.begins) > start.time;

  async function* readOn(): AsyncGenerator<RecordedStatus> {
    const { id, span } = reader;
    if (id !== given.stream || span.last < given.sequence)
      [read, given, lacksSome] = [0, { stream: id, sequence: 0 }, true];
    lacksSome ||= given.sequence > 0 && span.first > given.sequence + 1;
    for await (const { message, sequence, storedAt } of reader.read(filter, read, signal)) {
      read = sequence;
      const status = continuity.take(message);
      if (!status || sequence <= given.sequence || storedAt < (start.time ?? 0)) continue;
      given.sequence = sequence;
      const gap = status.gap ?? (lacksSome ? 'NotKept' : undefined);
      lacksSome = false;
      yield { ...status, gap, position: `${id}-${sequence}` };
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
