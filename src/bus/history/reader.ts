import { randomUUID } from 'node:crypto';
import { AckPolicy, type ConsumerMessages, type JsMsg, nanos, type StreamInfo } from 'nats';
import { z } from 'zod';
import type { Bus } from '../connection.js';
import type { ActorFilter, StatusMessage } from '../protocol.js';
import { statusPattern } from '../subjects.js';
import { problemOf, streamOf } from './stream.js';

const ANSWER_MS = 10_000;
const BATCH = 1000;
const FETCH_MS = 2000;
/** The server deletes a consumer that is left unused for this long. */
const ABANDONED_MS = 60_000;

/** A status message as the stream has it. */
export interface Stored {
  message: StatusMessage;
  /** Its number in the stream. */
  sequence: number;
  /** By the server's clock, in milliseconds. */
  storedAt: number;
  /** Messages before it left the stream while they were still unread. */
  followsLoss: boolean;
}

/** The stream cannot be read, and the message says why. */
export class NoHistory extends Error {}

const text = z.string();
/** What readers rely on. Whoever may publish can put anything into the stream. */
const messageSchema = z.object({
  v: z.literal(1),
  ...{ controller: text, namespace: text, name: text, state: text, replica: text, time: text },
  ...{ epoch: z.number(), seq: z.number(), cause: z.object({ type: text }) },
  transitions: z.array(z.object({ state: text, event: text, time: text })).optional(),
  writes: z.array(z.object({})).optional(),
});

function messageIn(delivered: JsMsg): StatusMessage | undefined {
  try {
    const message = delivered.json<StatusMessage>();
    return messageSchema.parse(message) && message;
  } catch {
    return undefined;
  }
}

/** A group's stream, as it was when it was opened. Whatever fails throws a `NoHistory`. */
export class HistoryReader {
  private constructor(
    private readonly bus: Bus,
    private readonly group: string,
    private readonly info: StreamInfo,
  ) {}

  static async open(bus: Bus, group: string): Promise<HistoryReader> {
    try {
      const { manager } = await bus.jetStream(ANSWER_MS);
      return new HistoryReader(bus, group, await manager.streams.info(streamOf(group)));
    } catch (cause) {
      throw new NoHistory(problemOf(cause, group), { cause });
    }
  }

  /** Nothing from before this time is kept. */
  get begins(): string {
    const { state, created } = this.info;
    return new Date(state.messages ? state.first_ts : created).toISOString();
  }

  /** The sequences of its oldest and its latest message. */
  get span(): { first: number; last: number } {
    return { first: this.info.state.first_seq, last: this.info.state.last_seq };
  }

  /** Gives what is stored now. With `until`, it goes on with what is stored later, until that aborts. */
  async *read(filter: ActorFilter | undefined, until?: AbortSignal): AsyncGenerator<Stored> {
    let followsLoss = false;
    try {
      for await (const delivered of this.deliveries(filter, until)) {
        followsLoss ||= delivered === 'loss';
        const message = delivered !== 'loss' && messageIn(delivered);
        if (!message) continue;
        yield {
          message,
          sequence: delivered.seq,
          storedAt: Math.floor(delivered.info.timestampNanos / 1e6),
          followsLoss,
        };
        followsLoss = false;
      }
    } catch (cause) {
      throw new NoHistory(problemOf(cause, this.group), { cause });
    }
  }

  /** The client's ordered consumer would hide a refusal behind retries, and go on in a stream that was made anew. */
  private async *deliveries(filter: ActorFilter | undefined, until?: AbortSignal): AsyncGenerator<JsMsg | 'loss'> {
    const { manager, client } = await this.bus.jetStream(ANSWER_MS);
    const stream = streamOf(this.group);
    const made = await manager.consumers.add(stream, {
      name: randomUUID(),
      filter_subject: statusPattern(this.group, filter),
      ack_policy: AckPolicy.None,
      inactive_threshold: nanos(ABANDONED_MS),
      mem_storage: true,
      num_replicas: 1,
    });
    const consumer = client.consumers.getPullConsumerFor(made);
    let [received, pending, reached] = [0, made.num_pending, 0];
    let batch: ConsumerMessages | undefined;
    const stop = (): void => batch?.stop();
    until?.addEventListener('abort', stop);
    try {
      while (until ? !until.aborted : pending) {
        const { state } = until ? await manager.streams.info(stream) : this.info;
        if (reached && state.first_seq > reached + 1) yield 'loss';
        batch = await consumer.fetch({ max_messages: BATCH, expires: FETCH_MS });
        const before = received;
        for await (const delivered of batch) {
          if (delivered.info.deliverySequence !== ++received) throw new Error('a delivery was lost');
          yield delivered;
          [pending, reached] = [delivered.info.pending, delivered.seq];
          if (!until && (!pending || received >= made.num_pending)) return;
        }
        if (received - before === BATCH || until?.aborted) continue;
        const now = await consumer.info();
        if (now.delivered.consumer_seq !== received) throw new Error('a delivery was lost');
        pending = now.num_pending;
        if (received === before && !pending) reached = state.last_seq;
      }
    } finally {
      stop();
      until?.removeEventListener('abort', stop);
      consumer.delete().catch(() => undefined);
    }
  }
}
