import { randomUUID } from 'node:crypto';
import { AckPolicy, DeliverPolicy, type JsMsg, nanos, type StreamInfo } from 'nats';
import type { Bus } from '../connection.js';
import { type ActorFilter, isVersion1, type StatusMessage } from '../protocol.js';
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
}

/** The stream cannot be read, and the message says why. */
export class NoHistory extends Error {}

function storedOf(delivered: JsMsg): Stored | undefined {
  try {
    const message = delivered.json();
    const storedAt = delivered.info.timestampNanos / 1e6;
    return isVersion1<StatusMessage>(message, 'state') ? { message, sequence: delivered.seq, storedAt } : undefined;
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

  /** Differs for a stream that has been made anew. */
  get id(): string {
    return String(Date.parse(this.info.created));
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

  /** Gives what is stored after a sequence. With `until`, it goes on with what is stored later, until that aborts. */
  async *read(filter: ActorFilter | undefined, after = 0, until?: AbortSignal): AsyncGenerator<Stored> {
    try {
      for await (const delivered of this.deliveries(filter, after, until)) {
        const stored = storedOf(delivered);
        if (stored) yield stored;
      }
    } catch (cause) {
      throw new NoHistory(problemOf(cause, this.group), { cause });
    }
  }

  /** The client's ordered consumer would hide a refusal behind retries, and go on in a stream that was made anew. */
  private async *deliveries(
    filter: ActorFilter | undefined,
    after: number,
    until?: AbortSignal,
  ): AsyncGenerator<JsMsg> {
    const { manager, client } = await this.bus.jetStream(ANSWER_MS);
    const made = await manager.consumers.add(streamOf(this.group), {
      name: randomUUID(),
      filter_subject: statusPattern(this.group, filter),
      deliver_policy: DeliverPolicy.StartSequence,
      opt_start_seq: after + 1,
      ack_policy: AckPolicy.None,
      inactive_threshold: nanos(ABANDONED_MS),
      mem_storage: true,
      num_replicas: 1,
    });
    const consumer = client.consumers.getPullConsumerFor(made);
    let [received, pending] = [0, made.num_pending];
    try {
      while (until ? !until.aborted : pending) {
        const batch = await consumer.fetch({ max_messages: BATCH, expires: FETCH_MS });
        const before = received;
        try {
          for await (const delivered of batch) {
            if (delivered.info.deliverySequence !== ++received) throw new Error('a delivery was lost');
            yield delivered;
            pending = delivered.info.pending;
            if (!until && (!pending || delivered.seq >= this.span.last)) return;
          }
        } finally {
          batch.stop();
        }
        if (received - before === BATCH || until?.aborted) continue;
        const now = await consumer.info();
        if (now.delivered.consumer_seq !== received) throw new Error('a delivery was lost');
        pending = now.num_pending;
      }
    } finally {
      consumer.delete().catch(() => undefined);
    }
  }
}
