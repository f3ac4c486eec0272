import { STATUS_CODES } from 'node:http';
import { keyCheck } from '../api/known-keys.js';
import { type Handler, type OpenWatch, type ProxyRequest, type Reply, startApiRelay } from './api-relay.js';
import type { CertificateFiles } from './credentials.js';
import { checkWait, poll, type WaitOptions } from './eventually.js';
import { isWrite, type Match, matchCheck, matches, REQUEST_KEYS } from './requests.js';
import { startTcpProxy, type TcpProxy } from './tcp-proxy.js';

export interface RuleOptions {
  /** How many requests the rule catches. Default: all, until it is removed. */
  times?: number;
}

export interface Rule {
  /** The requests caught so far. */
  readonly caught: readonly ProxyRequest[];
  /** Waits until the rule has caught a request, and gives the first. */
  hit(options?: WaitOptions): Promise<ProxyRequest>;
  /** Catches no more requests. */
  remove(): void;
}

export interface Hold extends Rule {
  /** Removes the rule and sends what it holds, even if the client has died. Gives the server's answers. */
  release(options?: {
    /** The `url` of one API server, to go past the balancer. */
    server?: string;
  }): Promise<{ code: number; body: string }[]>;
}

/** A Kubernetes `Status` to answer with. */
export interface Refusal {
  code: number;
  reason?: string;
  message?: string;
  /** In seconds, as `Retry-After` has it. */
  retryAfter?: number;
}

const checkMatch = matchCheck<ProxyRequest>({ ...REQUEST_KEYS, body: true });
const checkRule = keyCheck<RuleOptions>({ times: true });
const checkRefusal = keyCheck<Refusal>({ code: true, reason: true, message: true, retryAfter: true });
const checkRelease = keyCheck<{ server: string }>({ server: true });

/** Stands in front of the API server. Rules see a request in the order in which they were added. */
export interface FaultProxy extends TcpProxy {
  /** Keeps requests from the server until they are released. */
  hold(match: Match<ProxyRequest>, options?: RuleOptions): Hold;
  /** Answers in the server's place. */
  reply(match: Match<ProxyRequest>, refusal: Refusal, options?: RuleOptions): Rule;
  /** Lets the server carry the request out, then breaks the stream instead of answering. */
  loseReply(match: Match<ProxyRequest>, options?: RuleOptions): Rule;
  /** Keeps back the events of present and future watches, which stay open. The function returned delivers them. */
  stallWatches(match?: Match<ProxyRequest>): () => void;
  /** Breaks the present watches, and says how many. */
  cutWatches(match?: Match<ProxyRequest>): number;
  /** Calls `hook` when the server has accepted a write (see `isWrite`). The client hears once the hook has finished. */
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
