import type { KubeClient } from '../../kube/client/client.js';
import type { Exchange, Reply } from '../../kube/http/transport.js';
import { formatJson } from '../../kube/objects/json.js';
import { type Answer, refusal } from '../memory/answers.js';
import { memoryClient } from '../memory/client.js';
import { type MemoryRequest, parseRequest } from '../memory/request.js';
import type { Server } from '../memory/server.js';
import { type Match, matches } from '../requests.js';
import type { Dice } from './dice.js';

export type Upstream = Pick<Server, 'storage' | 'answer' | 'watch' | 'bookmark'>;

/** A number is the status with which the request is refused. */
export type Fault = number | 'dropped' | 'replyLost' | 'hangs';

export interface SentRequest extends MemoryRequest {
  /** Set once it is answered. */
  code?: number;
  /** What is to go wrong with it. `onSend` may set that. */
  fault?: Fault | undefined;
  /** May answer in the server's place. */
  refusal?(): Answer | undefined;
}

/** One request, from its sending to its end. */
interface Stream {
  request: SentRequest;
  over: boolean;
  onText(text: string): void;
  reply(answer: Partial<Answer>): void;
  fail(error: unknown): void;
  close(): void;
}

interface Watch {
  request: SentRequest;
  deaf: boolean;
  flush(): void;
}

const RANDOM_FAULTS: Fault[] = ['dropped', 'replyLost', 403, 403, 429, 500];
/** A real server sends one shortly before a watch's end. Some are left out, so that a cache also has to list again. */
const BOOKMARK_CHANCE = 0.6;
const BOOKMARK_LEAD_MS = 2000;

/** Stands where the transport would. The seed decides how long each request, reply and event takes, and which fail. */
export class Network {
  /** The chance that a request fails, and that a watch event is much delayed or its watch cut. */
  unrest = 0;
  /** Watches then never end, so that time in which nothing happens costs nothing. */
  endless = false;
  /** Every request that has left, in order. */
  readonly sent: SentRequest[] = [];
  onSend = (_request: SentRequest): void => undefined;
  /** Hears of an answer before it sets out. */
  onAnswer = (_request: SentRequest, _answer: Answer): void => undefined;
  private readonly rules = new Set<{ match: Match<SentRequest>; fault: Fault; times: number }>();
  private readonly stalls = new Set<{ match: Match<SentRequest> }>();
  private readonly watches = new Set<Watch>();
  private readonly streams = new Set<Stream>();
  private readonly underWay = new Set<NodeJS.Timeout>();
  private era = 0;

  constructor(
    private readonly server: Upstream,
    private readonly dice: Dice,
  ) {}

  /** Whether a request, a reply or an event is on its way. */
  get busy(): boolean {
    return this.underWay.size > 0;
  }

  client(): KubeClient {
    const { era } = this;
    return memoryClient((exchange) => (era === this.era ? this.send(exchange) : new Promise(() => undefined)));
  }

  /** For a present process's calls to other services: each use takes as long as one way of a request. */
  delay(): () => Promise<void> {
    const { era } = this;
    return () => new Promise((resolve) => era === this.era && this.after(this.latency(), resolve));
  }

  /** Returns the function that ends it. */
  fail(match: Match<SentRequest>, fault: Fault, times = Infinity): () => void {
    const rule = { match, fault, times };
    this.rules.add(rule);
    return () => this.rules.delete(rule);
  }

  /** Ends every fault of requests. */
  calm(): void {
    this.unrest = 0;
    this.rules.clear();
  }

  /** Keeps back all that present and future watches send, until the function returned is called. */
  stall(match: Match<SentRequest>): () => void {
    const stall = { match };
    this.stalls.add(stall);
    return () => {
      this.stalls.delete(stall);
      for (const watch of this.watches) watch.flush();
    };
  }

  /** Silences the present watches for good. */
  deafen(match: Match<SentRequest>): void {
    for (const watch of this.watches) if (matches(match, watch.request)) watch.deaf = true;
  }

  /** The present clients are never heard again and hear nothing more, as if their process had died. */
  sever(): void {
    this.era++;
    for (const stream of this.streams) stream.close();
    for (const timer of this.underWay) clearTimeout(timer);
    this.underWay.clear();
  }

  private latency(): number {
    return this.dice.chance(this.unrest) ? this.dice.between(50, 400) : this.dice.between(1, 12);
  }

  private after(milliseconds: number, arrive: () => void): void {
    const timer = setTimeout(() => (this.underWay.delete(timer), arrive()), milliseconds);
    this.underWay.add(timer);
  }

  private faultFor(request: SentRequest): Fault | undefined {
    for (const rule of this.rules)
      if (rule.times > 0 && matches(rule.match, request) && rule.times--) return rule.fault;
    if (!this.dice.chance(this.unrest)) return undefined;
    return request.verb === 'watch' ? this.dice.pick([410, 500]) : this.dice.pick(RANDOM_FAULTS);
  }

  private async send(exchange: Exchange): Promise<Reply> {
    const { signal, timeout, onText } = exchange;
    signal?.throwIfAborted();
    exchange.beforeSend?.();
    const request: SentRequest = parseRequest(exchange);
    request.fault = this.faultFor(request);
    const { era } = this;
    this.sent.push(request);
    this.onSend(request);
    const { fault } = request;
    return new Promise((resolve, reject) => {
      if (era !== this.era) return;
      const abort = (): void => stream.fail(signal!.reason);
      const mayTimeOut = fault === 'hangs' || (request.verb === 'watch' && !this.endless);
      const timer = mayTimeOut ? setTimeout(() => stream.fail(new Error('no answer')), timeout) : undefined;
      const stream: Stream = {
        request,
        over: false,
        onText: onText!,
        reply: ({ code = 200, body }) => (
          stream.close(),
          resolve({ status: code, text: body ? formatJson(body) : '' })
        ),
        fail: (error) => (stream.close(), reject(error as Error)),
        close: () => {
          stream.over = true;
          this.streams.delete(stream);
          clearTimeout(timer);
          signal?.removeEventListener('abort', abort);
        },
      };
      this.streams.add(stream);
      signal?.addEventListener('abort', abort);
      if (fault !== 'hangs') this.after(this.latency(), () => this.arrive(stream, fault));
    });
  }

  private arrive(stream: Stream, fault: Fault | undefined): void {
    const { request } = stream;
    const { era } = this;
    if (fault === 'dropped') return stream.fail(new Error('the connection was lost'));
    if (request.verb === 'watch' && !fault) return stream.over ? undefined : this.openWatch(stream);
    const answer = typeof fault === 'number' ? refusal(fault) : (request.refusal?.() ?? this.server.answer(request));
    request.code = answer.code;
    this.onAnswer(request, answer);
    const deliver = (): void =>
      fault === 'replyLost' ? stream.fail(new Error('the reply was lost')) : stream.reply(answer);
    if (era === this.era) this.after(this.latency(), deliver);
  }

  /** Events keep their order, however late they are. */
  private openWatch(stream: Stream): void {
    const { request, close } = stream;
    const arrived: (() => void)[] = [];
    let lastAt = 0;
    const watch: Watch = {
      request,
      deaf: false,
      flush: () => {
        if (watch.deaf || [...this.stalls].some(({ match }) => matches(match, request))) return;
        while (arrived.length && !stream.over) arrived.shift()!();
      },
    };
    const later = (deliver: () => void): void => {
      lastAt = Math.max(lastAt, performance.now() + this.latency());
      this.after(lastAt - performance.now(), () => (arrived.push(deliver), watch.flush()));
    };
    const send = (event: object): void => {
      const cut = this.dice.chance(this.unrest / 4);
      later(() => (cut ? stream.fail(new Error('the watch was cut')) : stream.onText(`${formatJson(event)}\n`)));
    };
    const unwatch = this.server.watch(request, send);
    const lasts = Number(request.query.timeoutSeconds) * 1000;
    const bookmark = (): unknown => this.dice.chance(BOOKMARK_CHANCE) && send(this.server.bookmark());
    const end = (): void => (unwatch(), later(() => stream.reply({})));
    const timers = this.endless ? [] : [setTimeout(bookmark, lasts - BOOKMARK_LEAD_MS), setTimeout(end, lasts)];
    this.watches.add(watch);
    stream.close = () => {
      close();
      unwatch();
      timers.forEach(clearTimeout);
      this.watches.delete(watch);
    };
  }
}
