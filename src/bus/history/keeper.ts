import { DiscardPolicy, nanos, type StreamInfo, type StreamUpdateConfig } from 'nats';
import type { Logger } from '../../api/types.js';
import type { Bus } from '../connection.js';
import type { HistoryBounds, HistoryInfo } from '../protocol.js';
import { statusPattern, subjects } from '../subjects.js';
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
 * Sees that the stream exists, and finds out whether it stores. Status messages ask for no acknowledgement, so that no
 * run waits for one. A probe follows them on their connection, and its acknowledgement stands for them all.
 */
export class HistoryKeeper {
  /** Unset until the first look has ended. */
  info: HistoryInfo | undefined;
  /** Whether the server has left the last look unanswered. */
  isSlow = false;
  private created: string | undefined;
  private storedUpTo = 0;
  private mayHaveLost = false;
  private hasSetBounds = false;
  private isLooking = false;
  private timer: NodeJS.Timeout | undefined;
  private stopped = false;

  constructor(private readonly needs: Needs) {
    const doubt = (): unknown => (this.mayHaveLost = true);
    needs.bus.on('dropped', doubt).on('down', doubt);
    needs.bus.on('up', () => void this.keep());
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
      this.report(bus.connected ? await this.look() : { state: 'failing', problem: 'NATS is not connected' });
    } catch (error) {
      const { code, permissionContext } = error as { code?: string; permissionContext?: unknown };
      this.isSlow = code === 'TIMEOUT';
      // What a slow server has taken is not lost, and repeating it would slow it more.
      this.mayHaveLost ||= !this.isSlow;
      if (permissionContext) wait = FORBIDDEN_MS;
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
    await (await bus.jetStream(ANSWER_MS)).client.publish(subjects.history(group));
    this.isSlow = false;
    if (this.mayHaveLost) {
      this.mayHaveLost = false;
      await repeatAfter(this.storedUpTo);
    } else onStored((this.storedUpTo = seq));
    const isFull = config.max_bytes > 0 && state.bytes >= config.max_bytes * FULL;
    // The probe is small, and may have fitted where a status message does not.
    if (isFull && config.discard === DiscardPolicy.New)
      return { state: 'failing', problem: 'the stream is full, and is set to discard new messages' };
    const since = new Date(state.messages ? state.first_ts : created).toISOString();
    return { state: isFull ? 'full' : 'kept', since, bytes: state.bytes, maxBytes: config.max_bytes };
  }

  private async stream(): Promise<StreamInfo> {
    const { bus, group, bounds } = this.needs;
    const { streams } = (await bus.jetStream(ANSWER_MS)).manager;
    const [name, limits] = [streamOf(group), limitsOf(bounds)];
    let info = await streams.info(name).catch((error: unknown) => {
      if (!isMissing(error)) throw error;
      const captured = [statusPattern(group), subjects.history(group)];
      return streams.add({ name, subjects: captured, ...limitsOf(DEFAULT_BOUNDS), ...limits });
    });
    const differs = Object.entries(limits).some(([key, value]) => info.config[key as keyof typeof limits] !== value);
    // Once, or two replicas with different flags would take turns.
    if (differs && !this.hasSetBounds) info = await streams.update(name, limits);
    this.hasSetBounds = true;
    return info;
  }

  private report(info: HistoryInfo): void {
    const { log } = this.needs;
    if (this.stopped) return;
    if (info.problem && info.problem !== this.info?.problem) log.warn(`history is not being kept: ${info.problem}`);
    if (!info.problem && this.info?.problem) log.info('history is being kept again');
    this.info = info;
  }
}
