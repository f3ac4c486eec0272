import type { Tracer } from '@opentelemetry/api';
import { tearDown } from '../actors/definition/teardown.js';
import { messageOf, UsageError } from '../api/errors.js';
import type { Cache } from '../kube/cache/cache.js';
import { listenAt } from '../telemetry/listen.js';
import type { Log } from '../telemetry/log.js';
import type { Metrics } from '../telemetry/metrics.js';
import { CertificateKeeper } from './certificates/keeper.js';
import { expiryOf } from './certificates/material.js';
import { untilDropped } from './endpoints.js';
import type { Admission, Hook } from './hooks.js';
import { Listener, type Route } from './listener.js';
import { WebhookMetrics } from './metrics.js';
import { CONVERT_PATH, pathOf, PHASES, type Site } from './names.js';
import { HookReads } from './reads.js';
import { admissionRoute, conversionRoute } from './routes.js';

/** Within the 30 s that a Pod gets to end. */
const LEAVE_MS = 20_000;

interface Needs {
  admission: Admission;
  settings: Site & { webhookAddr: string; webhookCertLifetime: number };
  /** The controllers' own, which has not started yet. */
  cache: Cache;
  metrics: Metrics;
  log: Log;
  /** Set while traces are on. */
  tracer?: Tracer;
}

/** One replica's part in serving its group's webhooks and conversions. It needs neither a Lease nor a warm cache. */
export class Webhooks {
  /** Whether requests may be sent here. */
  serving = false;
  /** Resolves when they first may. */
  readonly ready: Promise<void>;
  private readonly listener: Listener;
  private readonly keeper: CertificateKeeper;
  private readonly reads: HookReads[] = [];
  private readonly setups = new Map<Hook, unknown>();
  private readonly stopping = new AbortController();
  private address = '';
  private leaving = false;

  constructor(private readonly needs: Needs) {
    const { admission, settings, cache, metrics, log, tracer } = needs;
    const routes = new Map<string, Route>();
    for (const hook of admission.hooks) {
      const reads = new HookReads(hook, cache);
      this.reads.push(reads);
      for (const phase of PHASES.filter((it) => hook.spec[it])) {
        routes.set(
          pathOf(hook, phase),
          admissionRoute(hook, phase, { log, reads, tracer, setup: () => this.setups.get(hook) }),
        );
      }
    }
    if (admission.converted.length) routes.set(CONVERT_PATH, conversionRoute(admission.converted, log, tracer));
    const expiresAt = (): number | undefined => this.keeper.served && expiryOf(this.keeper.served);
    this.listener = new Listener(routes, new WebhookMetrics(metrics, [...routes.keys()], expiresAt));
    let becomeReady: () => void;
    this.ready = new Promise((resolve) => (becomeReady = resolve));
    this.keeper = new CertificateKeeper({
      admission,
      log,
      site: settings,
      lifetime: settings.webhookCertLifetime,
      client: cache.client,
      use: (pair) => this.listener.use({ cert: pair.cert, key: pair.key }),
      onTrusted: () => {
        if (this.leaving) return;
        this.serving = true;
        log.info('serving webhooks', { address: this.address });
        becomeReady();
      },
    });
  }

  async start(): Promise<void> {
    const { admission, settings, metrics, log } = this.needs;
    const { signal } = this.stopping;
    for (const hook of admission.hooks) {
      const { name, spec, options } = hook;
      try {
        this.setups.set(
          hook,
          await spec.setup?.({
            options,
            namespace: settings.namespace,
            log: log.child({ webhook: name }),
            signal,
            metrics: metrics.own,
          }),
        );
      } catch (cause) {
        throw new UsageError(`the setup of ${name} failed: ${messageOf(cause)}`, { cause });
      }
    }
    this.address = await listenAt(this.listener.server, settings.webhookAddr, '--webhook-addr');
    void this.keeper.start();
  }

  cacheIsWarm(): void {
    for (const reads of this.reads) reads.warm = true;
  }

  /** Goes on answering until nothing leads here any more. */
  async leave(): Promise<void> {
    const { settings, cache, log } = this.needs;
    const wasServing = this.serving;
    this.serving = false;
    this.leaving = true;
    this.listener.leave();
    if (!wasServing) return this.stopping.abort();
    const deadline = AbortSignal.timeout(LEAVE_MS);
    if (!settings.webhookUrl) await untilDropped(cache.client, settings, log, deadline);
    await this.listener.quiet(deadline);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    this.keeper.stop();
    this.listener.close();
    const end = ([{ name, spec }, setup]: [Hook, unknown]): Promise<void> =>
      tearDown(() => spec.teardown?.(setup), this.needs.log.child({ webhook: name }));
    await Promise.all([...this.setups].map(end));
  }
}
