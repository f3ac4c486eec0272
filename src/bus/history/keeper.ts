import { DiscardPolicy, nanos, type NatsError, type StreamInfo, type StreamUpdateConfig } from 'nats';
import type { Logger } from '../../api/types.js';
import type { Bus } from '../connection.js';
import type { HistoryBounds, HistoryInfo } from '../protocol.js';
import { subjects } from '../subjects.js';
import { Receipts } from './receipts.js';
import { isMissing, problemOf, streamOf } from './stream.js';

const DEFAULT_BOUNDS = { age: 7 * 86_400_000, size: 256 * 2 ** 20, perObject: 1000 };
const LOOK_MS = 5000;
/** The server logs each refusal. */
const FORBIDDEN_MS = 60_000;
const ANSWER_MS = 2000;
/** The share of its size from which a stream is taken to be dropping its oldest messages. */
const FULL = 0.95;

interface Needs {
  /** The connection that carries the status messages. */
  bus: Bus;
  group: string;
  /** Only these are changed in a stream that exists, so that defaults never shorten an administrator's. */
  bounds: HistoryBounds;
  log: Logger;
  /** The `seq` of the latest status message. */
  lastSeq(): number;
  /** All messages up to this `seq` need no repeating. */
  onStored(seq: number): void;
  /** Publishes again the last message of each actor that has spoken since this `seq`. */
  repeatAfter(seq: number): Promise<void>;
}

function limitsOf({ age, size, perObject }: HistoryBounds): Partial<StreamUpdateConfig> {
  const limits = { max_age: age && nanos(age), max_bytes: size, max_msgs_per_subject: perObject };
  return Object.fromEntries(Object.entries(limits).filter(([, value]) => value !== undefined));
}

/**
 * Sees that the stream exists, and finds out whether it stores. No run waits for that. A probe follows the
 * status messages on their connection, so when it is acknowledged, their receipts have come or never will.
 */
export class HistoryKeeper {
  /** Unset until the first look has ended. */
  info: HistoryInfo | undefined;
  private created: string | undefined;
  private storedUpTo = 0;
  private mayHaveLost = false;
  private readonly receipts: Receipts;
  private hasTriedBounds = false;
  /** Why the stream does not have the bounds that were asked for. */
  private refusal: string | undefined;
  private isLooking = false;
  private timer: NodeJS.Timeout | undefined;
  private stopped = false;

  constructor(private readonly needs: Needs) {
    this.receipts = new Receipts(needs.bus);
    const doubt = (): unknown => (this.mayHaveLost = true);
    needs.bus.on('dropped', doubt).on('down', doubt);
    needs.bus.on('up', () => void this.keep()).once('down', () => void this.keep());
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.timer);
  }

  private async keep(): Promise<void> {
    const { bus, group } = this.needs;
    if (this.isLooking || this.stopped) return;
    this.isLooking = true;
    clearTimeout(this.timer);
    let wait = LOOK_MS;
    try {
      if (!bus.connected) throw new Error('a replica needs a second NATS connection for it, and has none');
      this.report(await this.look());
    } catch (error) {
      if ((error as NatsError).permissionContext) wait = FORBIDDEN_MS;
      this.report({ state: 'failing', problem: problemOf(error, group) });
    }
    this.isLooking = false;
    if (!this.stopped) this.timer = setTimeout(() => void this.keep(), wait).unref();
  }

  private async look(): Promise<HistoryInfo> {
    const { bus, group, lastSeq, onStored, repeatAfter } = this.needs;
    const { config, state, created } = await this.stream();
    if (created !== this.created) [this.created, this.storedUpTo, this.mayHaveLost] = [created, 0, true];
    const seq = lastSeq();
    const { client } = await bus.jetStream(ANSWER_MS);
    const { asked } = this.receipts;
    await client.publish(subjects.history(group));
    if (this.receipts.lackAny(asked) || this.mayHaveLost) {
      this.mayHaveLost = false;
      await repeatAfter(this.storedUpTo);
    } else onStored((this.storedUpTo = seq));
    const isFull = config.max_bytes > 0 && state.bytes >= config.max_bytes * FULL;
    // The probe is small, and may have fitted where a status message does not.
    if (isFull && config.discard === DiscardPolicy.New)
      return { state: 'failing', problem: 'the stream is full, and is set to discard new messages' };
    const since = new Date(state.messages ? state.first_ts : created).toISOString();
    return {
      state: isFull ? 'full' : 'kept',
      problem: this.refusal,
      since,
      bytes: state.bytes,
      maxBytes: config.max_bytes,
    };
  }

  private async stream(): Promise<StreamInfo> {
    const { bus, group, bounds } = this.needs;
    const { streams } = (await bus.jetStream(ANSWER_MS)).manager;
    const [name, limits] = [streamOf(group), limitsOf(bounds)];
    const captured = [`${group}.status.>`, subjects.history(group)];
    const info = await streams.info(name).catch((error: unknown) => {
      if (!isMissing(error)) throw error;
      return streams.add({ name, subjects: captured, ...limitsOf(DEFAULT_BOUNDS), ...limits });
    });
    const lacking = captured.find((it) => !info.config.subjects?.includes(it));
    if (lacking) throw new Error(`the stream ${name} lacks the subject ${lacking}`);
    const differs = Object.entries(limits).some(([key, value]) => info.config[key as keyof typeof limits] !== value);
    const keep = (error: NatsError): StreamInfo => {
      if (!error.api_error && !error.permissionContext) throw error;
      this.refusal = `its bounds could not be changed: ${problemOf(error, group)}`;
      return info;
    };
    // Once, or two replicas with different flags would take turns.
    const changed = differs && !this.hasTriedBounds ? await streams.update(name, limits).catch(keep) : info;
    this.hasTriedBounds = true;
    return changed;
  }

  private report(info: HistoryInfo): void {
    const { log } = this.needs;
    if (this.stopped) return;
    const isFailing = info.state === 'failing';
    if (info.problem && info.problem !== this.info?.problem)
      log.warn(`history is ${isFailing ? 'not being kept:' : 'being kept, but'} ${info.problem}`);
    if (!isFailing && this.info?.state === 'failing') log.info('history is being kept again');
    this.info = info;
  }
}
