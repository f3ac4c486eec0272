import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, type ConnectionOptions, createInbox, ErrorCode, Events, type Msg } from 'nats';
import type { JetStreamClient, JetStreamManager, NatsConnection, NatsError, Subscription } from 'nats';
import { messageOf, UsageError } from '../api/errors.js';
import { connectionOptions, type NatsOptions } from './options.js';

/** The client buffers without limit against a frozen server, so publishing stops at this much unconfirmed. */
const MAX_UNCONFIRMED = 8 * 1024 * 1024;
const CONFIRM_EVERY = 256 * 1024;
const BATCH_MS = 25;
const DIAGNOSE_MS = 2000;

export interface Incoming {
  readonly subject: string;
  readonly size: number;
  /** `undefined` if the payload is not JSON. */
  json(): unknown;
  /** On the connection that it came by, unless another is given. */
  respond(value: unknown, on?: Bus): void;
}

export type Answer = { outcome: 'reply'; value: unknown } | { outcome: 'no-responders' | 'silence' | 'disconnected' };

interface BusEvents {
  up: [];
  down: [reason: string];
  /** Why an attempt to connect again failed. */
  failing: [reason: string];
  /** The server refused something, such as a subject that this user may not use. */
  refused: [reason: string];
  dropped: [];
  /** Publishing works again, after messages were dropped. */
  recovered: [];
}

function jsonOf(message: Msg): unknown {
  try {
    return message.json();
  } catch {
    return undefined;
  }
}

/** A NATS connection that may be down. Nothing here throws or waits because of that. */
export class Bus extends EventEmitter<BusEvents> {
  connected = false;
  private generation = 0;
  /** Gives the reply subject for the last message of a batch. */
  replyToBatch: (() => string) | undefined;
  private connection?: NatsConnection;
  private readonly options: ConnectionOptions;
  private readonly subscribers = new Set<(connection: NatsConnection) => void>();
  private readonly closing = new AbortController();
  private readonly batch: [subject: string, value: unknown][] = [];
  private unconfirmed = 0;
  private confirming = false;
  private behind = false;

  /** Starts connecting, and keeps at it until closed. */
  constructor(readonly given: NatsOptions) {
    super();
    this.options = connectionOptions(given);
    void this.run();
  }

  /** For commands, which should fail rather than wait for a server. */
  static async connect(options: NatsOptions): Promise<Bus> {
    const bus = new Bus(options);
    const failure = await new Promise<string | void>((resolve) => bus.once('up', resolve).once('down', resolve));
    if (failure === undefined) return bus;
    await bus.close();
    throw new UsageError(`cannot connect to NATS at ${String(bus.options.servers)}: ${failure}. Check --nats.`);
  }

  /** Whether the server that it reached last runs JetStream. */
  get hasJetStream(): boolean {
    return Boolean(this.connection?.info?.jetstream);
  }

  /** What is sent through these follows all that has been published. Unlike the rest, they throw and wait. */
  async jetStream(timeout: number): Promise<{ client: JetStreamClient; manager: JetStreamManager }> {
    const { connection } = this;
    if (!connection || !this.connected) throw new Error('NATS is not connected');
    this.sendBatch();
    // Shared inboxes have longer subjects, which would need the right to hear actors' replies to each other.
    const request: NatsConnection['request'] = (subject, data, options) =>
      connection.request(subject, data, { timeout, ...options, noMux: true });
    const apart = Object.create(connection, { request: { value: request } }) as NatsConnection;
    return {
      client: apart.jetstream({ timeout }),
      manager: await apart.jetstreamManager({ timeout, checkAPI: false }),
    };
  }

  /** Like `publish`, but it may wait a few milliseconds for company: a write to the socket costs more than a message. */
  publishSoon(subject: string, value: unknown): void {
    if (this.batch.push([subject, value]) === 1) setTimeout(() => this.sendBatch(), BATCH_MS).unref();
  }

  publish(subject: string, value: unknown, reply?: string): void {
    this.sendBatch();
    if (!this.connected || this.unconfirmed > MAX_UNCONFIRMED) return this.drop();
    const payload = Buffer.from(JSON.stringify(value));
    try {
      this.connection!.publish(subject, payload, reply ? { reply } : undefined);
    } catch {
      return void this.emit('dropped');
    }
    this.unconfirmed += payload.length;
    if (this.unconfirmed > CONFIRM_EVERY && !this.confirming) void this.confirm();
  }

  /** Returns the function that unsubscribes. */
  subscribe(subject: string, handle: (message: Incoming) => void): () => void {
    let subscription: Subscription | undefined;
    const callback = (error: NatsError | null, message: Msg): void => {
      if (error) return;
      handle({
        subject: message.subject,
        size: message.data.length,
        json: () => jsonOf(message),
        respond: (value, on = this) => message.reply && on.publish(message.reply, value),
      });
    };
    const start = (connection: NatsConnection): void => {
      if (!connection.isClosed()) subscription = connection.subscribe(subject, { callback });
    };
    this.subscribers.add(start);
    if (this.connection) start(this.connection);
    return () => {
      this.subscribers.delete(start);
      subscription?.unsubscribe();
    };
  }

  async request(subject: string, value: unknown, timeout: number): Promise<Answer> {
    if (!this.connected || this.unconfirmed > MAX_UNCONFIRMED) return { outcome: 'disconnected' };
    try {
      const reply = await this.connection!.request(subject, Buffer.from(JSON.stringify(value)), { timeout });
      return { outcome: 'reply', value: jsonOf(reply) };
    } catch (error) {
      const { code } = error as NatsError;
      if (code === ErrorCode.NoResponders) return { outcome: 'no-responders' };
      return { outcome: code === ErrorCode.Timeout ? 'silence' : 'disconnected' };
    }
  }

  newInbox(): string {
    return createInbox(this.options.inboxPrefix);
  }

  /** A request with any number of replies. Returns the function that stops listening. */
  gather(subject: string, value: unknown, handle: (reply: unknown) => void): () => void {
    const inbox = this.newInbox();
    const stop = this.subscribe(inbox, (message) => handle(message.json()));
    this.publish(subject, value, inbox);
    return stop;
  }

  /** Resolves when the server has what was published, or the connection is lost. */
  async flush(): Promise<void> {
    this.sendBatch();
    if (this.connected) await this.connection!.flush().catch(() => undefined);
  }

  /** A server that is frozen, or does not read this connection, stays connected for some seconds. */
  answersWithin(milliseconds: number): Promise<boolean> {
    return Promise.race([this.flush().then(() => this.connected), sleep(milliseconds, false, { ref: false })]);
  }

  /** Await this between the parts of a long answer: it lets the server catch up, and other work run. */
  async pace(): Promise<void> {
    await Promise.all([this.flush(), sleep(0)]);
  }

  async close(): Promise<void> {
    await Promise.race([this.flush(), sleep(250, undefined, { ref: false })]);
    this.closing.abort();
    this.connected = false;
    await this.connection?.close();
  }

  private sendBatch(): void {
    if (!this.batch.length) return;
    this.batch
      .splice(0)
      .forEach(([subject, value], index, { length }) =>
        this.publish(subject, value, index === length - 1 ? this.replyToBatch?.() : undefined),
      );
  }

  private drop(): void {
    this.behind = true;
    this.emit('dropped');
  }

  private async confirm(): Promise<void> {
    this.confirming = true;
    while (this.connected && this.unconfirmed > CONFIRM_EVERY) {
      const sent = this.unconfirmed;
      await this.flush();
      this.unconfirmed = Math.max(0, this.unconfirmed - sent);
    }
    this.confirming = false;
    this.recover();
  }

  private recover(): void {
    if (!this.behind || !this.connected) return;
    this.behind = false;
    this.emit('recovered');
  }

  private up(): void {
    this.connected = true;
    this.generation++;
    this.unconfirmed = 0;
    this.emit('up');
    this.recover();
  }

  private down(reason: string): void {
    // What was published just before the loss was noticed may be gone too.
    this.behind ||= this.connected;
    this.connected = false;
    if (!this.closing.signal.aborted) this.emit('down', reason);
  }

  private async run(): Promise<void> {
    const { signal } = this.closing;
    while (!signal.aborted) {
      try {
        const connection = await connect(this.options);
        if (signal.aborted) return await connection.close();
        this.connection = connection;
        for (const start of this.subscribers) start(connection);
        void this.follow(connection);
        this.up();
        const failure = await connection.closed();
        if (failure || this.connected) this.down(messageOf(failure ?? 'closed'));
      } catch (error) {
        this.down(messageOf(error));
      }
      await sleep(500, undefined, { signal }).catch(() => undefined);
    }
  }

  /**
   * The client does not say why it cannot reconnect, such as a certificate that has expired, so this finds out.
   * It also spaces its attempts by the wall clock, and makes none while that is set back. So one that stays down
   * beside a server that answers is replaced.
   */
  private async diagnose(lost: NatsConnection): Promise<void> {
    const { generation } = this;
    const isStillDown = (): boolean => this.generation === generation && !lost.isClosed();
    for (let answers = 0; ;) {
      await sleep(DIAGNOSE_MS, undefined, { ref: false });
      if (!isStillDown()) return;
      try {
        await (await connect({ ...this.options, reconnect: false })).close();
        if (++answers > 1 && isStillDown()) return await lost.close();
      } catch (error) {
        answers = 0;
        if (isStillDown()) this.emit('failing', messageOf(error));
      }
    }
  }

  private async follow(connection: NatsConnection): Promise<void> {
    for await (const { type, data, permissionContext: denied } of connection.status()) {
      // The client repeats both for each login that is refused in between.
      if (type === Events.Disconnect && this.connected) {
        this.down('the connection was lost');
        void this.diagnose(connection);
      } else if (type === Events.Reconnect && !this.connected) this.up();
      else if (type === Events.Error) {
        this.emit('refused', denied ? `no permission for ${denied.operation} on ${denied.subject}` : String(data));
      }
    }
  }
}
