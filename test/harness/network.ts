import { formatJson } from '../../src/kube/objects/json.js';
import { memoryClient } from '../../src/testing/memory/client.js';
import { parseRequest } from '../../src/testing/memory/request.js';
import { refusal } from '../../src/testing/memory/server.js';
import { matches } from '../../src/testing/requests.js';

const RANDOM_FAULTS = ['dropped', 'replyLost', 403, 403, 429, 500];
/** A real server sends one shortly before a watch's end. Some are left out, so that a cache also has to list again. */
const BOOKMARK_CHANCE = 0.6;
const BOOKMARK_LEAD_MS = 2000;

/** Stands where the transport would. The seed decides how long each request, reply and event takes, and which fail. */
export class Network {
  /** The chance that a request fails, and that a watch event is much delayed or its watch cut. */
  unrest = 0;
  /** Every request that has left, in order. Its `code` is set once it is answered. */
  readonly sent = [];
  onSend = (_request) => {};
  private readonly rules = new Set();
  private readonly stalls = new Set();
  private readonly watches = new Set();

  constructor(
    private readonly server,
    private readonly dice,
  ) {}

  client() {
    return memoryClient((exchange) => this.send(exchange));
  }

  /** `fault` is a status code, or `'dropped'`, `'replyLost'` or `'hangs'`. Returns the function that ends it. */
  fail(match, fault, times = Infinity) {
    const rule = { match, fault, times };
    this.rules.add(rule);
    return () => this.rules.delete(rule);
  }

  /** Ends every fault of requests. */
  calm() {
    this.unrest = 0;
    this.rules.clear();
  }

  /** Keeps back all that present and future watches send, until the function returned is called. */
  stall(match) {
    const stall = { match };
    this.stalls.add(stall);
    return () => {
      this.stalls.delete(stall);
      for (const watch of this.watches) watch.flush();
    };
  }

  /** Silences the present watches for good. */
  deafen(match) {
    for (const watch of this.watches) if (matches(match, watch.request)) watch.deaf = true;
  }

  private latency() {
    return this.dice.chance(this.unrest) ? this.dice.between(50, 400) : this.dice.between(1, 12);
  }

  private faultFor(request) {
    for (const rule of this.rules)
      if (rule.times > 0 && matches(rule.match, request) && rule.times--) return rule.fault;
    if (!this.dice.chance(this.unrest)) return undefined;
    return request.verb === 'watch' ? this.dice.pick([410, 500]) : this.dice.pick(RANDOM_FAULTS);
  }

  private async send(exchange) {
    const { signal, timeout } = exchange;
    signal?.throwIfAborted();
    exchange.beforeSend();
    const request = parseRequest(exchange);
    const fault = this.faultFor(request);
    this.sent.push(request);
    this.onSend(request);
    return new Promise((resolve, reject) => {
      const abort = () => fail(signal.reason);
      const timer =
        fault === 'hangs' || request.verb === 'watch'
          ? setTimeout(() => fail(new Error('no answer')), timeout)
          : undefined;
      const stream = { request, onText: exchange.onText, over: false, close: () => {} };
      const finish = () => {
        stream.over = true;
        stream.close();
        clearTimeout(timer);
        signal?.removeEventListener('abort', abort);
      };
      const fail = (error) => (finish(), reject(error));
      const reply = ({ code, body }) => (finish(), resolve({ status: code, text: body ? formatJson(body) : '' }));
      signal?.addEventListener('abort', abort);
      if (fault === 'hangs') return;
      setTimeout(() => {
        if (fault === 'dropped') return fail(new Error('the connection was lost'));
        if (request.verb === 'watch' && !fault) return stream.over || this.openWatch(stream, reply, fail);
        const answer =
          typeof fault === 'number' ? refusal(fault) : (request.refusal?.() ?? this.server.answer(request));
        request.code = answer.code;
        setTimeout(
          () => (fault === 'replyLost' ? fail(new Error('the reply was lost')) : reply(answer)),
          this.latency(),
        );
      }, this.latency());
    });
  }

  /** Events keep their order, however late they are. */
  private openWatch(stream, reply, fail) {
    const { request, onText } = stream;
    const arrived = [];
    let lastAt = 0;
    const watch = {
      request,
      deaf: false,
      flush: () => {
        if (watch.deaf || [...this.stalls].some(({ match }) => matches(match, request))) return;
        while (arrived.length && !stream.over) arrived.shift()();
      },
    };
    const later = (deliver) => {
      lastAt = Math.max(lastAt, Date.now() + this.latency());
      setTimeout(() => (arrived.push(deliver), watch.flush()), lastAt - Date.now());
    };
    const send = (event) => {
      const cut = this.dice.chance(this.unrest / 4);
      later(() => (cut ? fail(new Error('the watch was cut')) : onText(`${formatJson(event)}\n`)));
    };
    const unwatch = this.server.watch(request, send);
    const bookmark = () => this.dice.chance(BOOKMARK_CHANCE) && send(this.server.bookmark());
    const marking = setTimeout(bookmark, request.query.timeoutSeconds * 1000 - BOOKMARK_LEAD_MS);
    const end = setTimeout(() => (unwatch(), later(() => reply({ code: 200 }))), request.query.timeoutSeconds * 1000);
    this.watches.add(watch);
    stream.close = () => {
      unwatch();
      clearTimeout(marking);
      clearTimeout(end);
      this.watches.delete(watch);
    };
  }
}
