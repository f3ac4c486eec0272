import { STATUS_CODES } from 'node:http';
import { keyCheck } from '../../api/known-keys.js';
import type { CertificateFiles } from '../control-plane/credentials.js';
import { checkWait, poll, type WaitOptions } from '../eventually.js';
import { isWrite, type Match, matchCheck, matches, REQUEST_KEYS } from '../requests.js';
import { type Handler, type OpenWatch, type ProxyRequest, type Reply, startApiRelay } from './api-relay.js';
import { startTcpProxy, type TcpProxy } from './tcp-proxy.js';

/**
 * The last argument of a fault proxy's `hold`, `reply` and `loseReply`.
 *
 * @example
 * ```ts
 * const proxy = await cluster.startProxy();
 * const twice: RuleOptions = { times: 2 };
 * proxy.reply(isWrite, { code: 503 }, twice);
 * ```
 * @category Faults
 */
export interface RuleOptions {
  /** How many requests the rule catches. Default: all, until it is removed. */
  times?: number;
}

/**
 * A fault that is in force in a proxy. `reply`, `loseReply` and `afterWrite` each return one.
 *
 * @example
 * ```ts
 * import type { Rule } from 'kube-troupe/testing';
 *
 * const replica = await cluster.startReplica({ proxy: true });
 * const rule: Rule = replica.proxy!.reply({ resource: 'configmaps', verb: 'patch' }, { code: 500 });
 * await cluster.apply(site);
 * await rule.hit();
 * rule.remove();
 * ```
 * @category Faults
 */
export interface Rule {
  /** The requests that the rule has caught so far. */
  readonly caught: readonly ProxyRequest[];
  /** Waits until the rule has caught a request, and gives the first. */
  hit(options?: WaitOptions): Promise<ProxyRequest>;
  /** Ends the rule, so that it catches no more requests. */
  remove(): void;
}

/**
 * The rule that a proxy's `hold` returns. It keeps requests from the API server until you release them.
 *
 * @example
 * ```ts
 * const replica = await cluster.startReplica({ proxy: true });
 * const held: Hold = replica.proxy!.hold(isWrite);
 * await cluster.apply(site);
 * await held.hit();
 * replica.kill();
 * const answers = await held.release(); // The write arrives after its sender has died.
 * ```
 * @category Faults
 */
export interface Hold extends Rule {
  /**
   * Removes the rule and sends the requests that it holds, even if the replica has died by then. It gives the server's
   * answers.
   */
  release(options?: {
    /** The `url` of one API server, to send them there and not through the balancer. */
    server?: string;
  }): Promise<{ code: number; body: string }[]>;
}

/**
 * The error with which a proxy's `reply` answers in the API server's place.
 *
 * @example
 * ```ts
 * const proxy = await cluster.startProxy();
 * const busy: Refusal = { code: 429, retryAfter: 1 };
 * proxy.reply(isWrite, busy, { times: 3 });
 * ```
 * @category Faults
 */
export interface Refusal {
  /** The HTTP status. */
  code: number;
  /** The reason in the Kubernetes `Status`. Default: the name of the code, such as `TooManyRequests`. */
  reason?: string;
  /** Its message. Default: `refused by the fault proxy`. */
  message?: string;
  /** How long the client is asked to wait, in seconds, as `Retry-After` has it. */
  retryAfter?: number;
}

const checkMatch = matchCheck<ProxyRequest>({ ...REQUEST_KEYS, body: true });
const checkRule = keyCheck<RuleOptions>({ times: true });
const checkRefusal = keyCheck<Refusal>({ code: true, reason: true, message: true, retryAfter: true });
const checkRelease = keyCheck<{ server: string }>({ server: true });

/**
 * A proxy between a replica and the API server, which holds, refuses or loses the requests that you choose. Get one
 * from `cluster.startProxy`, or as `replica.proxy` after `startReplica({ proxy: true })`. Rules see a request in the
 * order in which they were added.
 *
 * While an API server is frozen, a new connection that the proxy gives to it gets no handshake, as without a proxy. On
 * an open one, the proxy answers pings itself.
 *
 * @example
 * ```ts
 * const proxy: FaultProxy = await cluster.startProxy();
 * proxy.loseReply({ verb: 'patch', resource: 'configmaps' }, { times: 1 });
 * await cluster.startReplica({ proxy });
 * ```
 * @category Faults
 */
export interface FaultProxy extends TcpProxy {
  /** Keeps the requests that match from the server, until you call `release` on the result. */
  hold(match: Match<ProxyRequest>, options?: RuleOptions): Hold;
  /** Answers the requests that match with this error. The server never sees them. */
  reply(match: Match<ProxyRequest>, refusal: Refusal, options?: RuleOptions): Rule;
  /** Lets the server carry out the requests that match, and then breaks the stream in place of the answer. */
  loseReply(match: Match<ProxyRequest>, options?: RuleOptions): Rule;
  /**
   * Keeps back the events of the present and future watches that match, by default of all. The watches stay open. Call
   * the function that this returns to deliver the events.
   */
  stallWatches(match?: Match<ProxyRequest>): () => void;
  /** Breaks the present watches that match, by default all, and gives their number. */
  cutWatches(match?: Match<ProxyRequest>): number;
  /**
   * Calls `hook` each time that the server has accepted a request that passes `isWrite`. The replica hears of its
   * success only once the hook has finished.
   */
  afterWrite(hook: (request: ProxyRequest) => unknown): Rule;
  /** @internal */
  intercept(match: Match<ProxyRequest>, handler: Handler, options?: RuleOptions): Rule;
}

function statusReply({ code, reason, message = 'refused by the fault proxy', retryAfter }: Refusal): Reply {
  reason ??= code === 500 ? 'InternalError' : STATUS_CODES[code]?.replaceAll(' ', '');
  const details = retryAfter === undefined ? undefined : { retryAfterSeconds: retryAfter };
  const status = { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, reason, message, details };
  const headers = { 'content-type': 'application/json', ...(details && { 'retry-after': String(retryAfter) }) };
  return { code, headers, body: Buffer.from(JSON.stringify(status)) };
}

/** @internal */
export async function startFaultProxy(target: string, tls: CertificateFiles): Promise<FaultProxy> {
  const handlers = new Set<Handler>();
  const watches = new Set<OpenWatch>();
  const stalls = new Set<{ match: Match<ProxyRequest> }>();
  const applyStalls = (watch: OpenWatch): void =>
    watch.stall([...stalls].some(({ match }) => matches(match, watch.request)));

  const relay = await startApiRelay(
    target,
    tls,
    (request, forward) =>
      [...handlers].reduceRight<typeof forward>((next, handler) => () => handler(request, next), forward)(),
    (watch, closed) => {
      watches.add(watch);
      void closed.then(() => watches.delete(watch));
      applyStalls(watch);
    },
  );
  // A partition must swallow HTTP/2 pings and handshakes too, so it happens below TLS.
  const network = await startTcpProxy(relay.url);

  function intercept(match: Match<ProxyRequest>, handle: Handler, options: RuleOptions = {}): Rule {
    checkMatch(match, "a proxy's rule");
    checkRule(options, "a proxy's rule");
    const { times = Infinity } = options;
    const caught: ProxyRequest[] = [];
    const handler: Handler = (request, forward) => {
      if (!handlers.has(handler) || caught.length >= times || !matches(match, request)) return forward();
      caught.push(request);
      return handle(request, forward);
    };
    handlers.add(handler);
    return {
      caught,
      hit(options) {
        checkWait(options, 'hit');
        return poll(() => caught[0], { ...options, what: 'a request to match the rule' });
      },
      remove: () => void handlers.delete(handler),
    };
  }

  return {
    ...network,
    intercept,
    hold(match, options) {
      let open!: (server: string | undefined) => void;
      const released = new Promise<string | undefined>((resolve) => (open = resolve));
      const replies: Promise<Reply>[] = [];
      const rule = intercept(match, (_, forward) => (replies[replies.length] = released.then(forward)), options);
      return {
        ...rule,
        async release(options = {}) {
          checkRelease(options, 'release');
          rule.remove();
          open(options.server);
          const answers = await Promise.all(replies);
          return answers.map(({ code, body }) => ({ code, body: Buffer.isBuffer(body) ? body.toString() : '' }));
        },
      };
    },
    reply(match, refusal, options) {
      checkRefusal(refusal, 'proxy.reply');
      return intercept(match, async () => statusReply(refusal), options);
    },
    loseReply: (match, options) =>
      intercept(match, (_, forward) => forward().then(() => Promise.reject(new Error('reply lost'))), options),
    afterWrite: (hook) =>
      intercept(isWrite, async (request, forward) => {
        const reply = await forward();
        if (reply.code < 300) await hook(request);
        return reply;
      }),
    stallWatches(match = {}) {
      checkMatch(match, 'proxy.stallWatches');
      const stall = { match };
      stalls.add(stall);
      watches.forEach(applyStalls);
      return () => {
        stalls.delete(stall);
        watches.forEach(applyStalls);
      };
    },
    cutWatches(match = {}) {
      checkMatch(match, 'proxy.cutWatches');
      const chosen = [...watches].filter((watch) => matches(match, watch.request));
      for (const watch of chosen) watch.cut();
      return chosen.length;
    },
    async stop() {
      relay.stop();
      await network.stop();
    },
  };
}
