import type { Tracer } from '@opentelemetry/api';
import { tearDown } from '../actors/definition/teardown.js';
import { messageOf, UsageError } from '../api/errors.js';
import type { Cache } from '../kube/cache/cache.js';
import { listenAt } from '../telemetry/listen.js';
import type { Log } from '../telemetry/log.js';
import type { Metrics } from '../telemetry/metrics.js';
import { CertificateKeeper } from './certificates/keeper.js';
import { expiryOf } from './certificates/material.js';
import { type Admission, type Hook, VERSION_HOLDER } from './hooks.js';
import { CONVERT_PATH, pathOf, PHASES, type Site } from './names.js';
import { Rollout } from './rollout/rollout.js';
import type { VersionHolder } from './rollout/versions.js';
import { untilDropped } from './server/endpoints.js';
import { Listener, type Route } from './server/listener.js';
import { WebhookMetrics } from './server/metrics.js';
import { HookReads } from './server/reads.js';
import { admissionRoute, conversionRoute, foreignRoute } from './server/routes.js';

/** Within the 30 s that a Pod gets to end. */
const LEAVE_MS = 20_000;

interface Needs {
  admission: Admission;
  settings: Site & { webhookAddr: string; webhookCertLifetime: number };
  /** The controllers' own, which has not started yet. */
  cache: Cache;
  metrics: Metrics;
  log: Log;
  memberId(): string;
  /** Set while traces are on. */
  tracer?: Tracer;
}

/** One replica's part in serving its group's webhooks and conversions. It needs neither a Lease nor a warm cache. */
export class Webhooks {
  /** Resolves when requests may first be sent here. */
  readonly ready: Promise<void>;
  private readonly listener: Listener;
  private readonly keeper: CertificateKeeper;
  private readonly rollout: Rollout;
  private readonly reads: HookReads[] = [];
  private readonly setups = new Map<Hook, unknown>();
  private readonly stopping = new AbortController();
  private address = '';
  private serving = false;
  private leaving = false;
  private isWanted = false;

  constructor(private readonly needs: Needs) {
    const { admission, settings, cache, metrics, log, memberId, tracer } = needs;
    const routes = new Map<string, Route>();
    for (const hook of admission.hooks) {
      const reads = new HookReads(hook, cache);
      this.reads.push(reads);
      for (const phase of PHASES.filter((it) => hook.spec[it])) {
        routes.set(
          pathOf(hook, phase),
          admissionRoute(hook, phase, { log, site: settings, reads, tracer, setup: () => this.setups.get(hook) }),
        );
      }
    }
    if (admission.converted.length) routes.set(CONVERT_PATH, conversionRoute(admission.converted, log, tracer));
    const expiresAt = (): number | undefined => this.keeper.served && expiryOf(this.keeper.served);
    this.listener = new Listener(routes, foreignRoute(log), new WebhookMetrics(metrics, [...routes.keys()], expiresAt));
    let becomeReady: () => void;
    this.ready = new Promise((resolve) => (becomeReady = resolve));
    const needsBundle = (): boolean => this.keeper.served?.ca !== '';
    this.rollout = new Rollout({ admission, site: settings, client: cache.client, log, memberId, needsBundle });
    this.keeper = new CertificateKeeper({
      admission,
      log,
      site: settings,
      lifetime: settings.webhookCertLifetime,
      client: cache.client,
      use: (pair) => this.listener.use({ cert: pair.cert, key: pair.key }),
      onTrusted: () => void this.serve().then(() => this.serving && becomeReady()),
    });
  }

  /** `user` is whom the API server takes this replica for. */
  async start(user: string): Promise<void> {
    const { admission, settings, metrics, log } = this.needs;
    const { signal } = this.stopping;
    const holder: VersionHolder = {
      limits: () => this.rollout.limits(),
      authorities: () => this.keeper.authorities.join(''),
    };
    for (const hook of admission.hooks) {
      const { name, spec, options } = hook;
      try {
        this.setups.set(
          hook,
          name === VERSION_HOLDER
            ? holder
            : await spec.setup?.({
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
    await this.rollout.start(user);
    void this.keeper.start();
  }

  /** A rollout must wait for this replica's cache, unless only this replica can convert the lists that fill it. */
  isReady(): boolean {
    this.isWanted ||= this.serving && !this.rollout.hasDeputy;
    return this.serving && this.isWanted;
  }

  cacheIsWarm(): void {
    this.isWanted = true;
    for (const reads of this.reads) reads.warm = true;
  }

  /** Goes on answering until nothing leads here any more. */
  async leave(): Promise<void> {
    const { settings, cache, log } = this.needs;
    const wasServing = this.serving;
    this.serving = false;
    this.leaving = true;
    this.listener.leave();
    if (wasServing) void this.rollout.enter('leaving');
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
    await Promise.all([this.rollout.stop(), ...[...this.setups].map(end)]);
  }

  private async serve(): Promise<void> {
    await this.rollout.join();
    if (this.leaving) return;
    this.serving = true;
    this.needs.log.info('serving webhooks', { address: this.address });
    await this.rollout.enter('serving');
  }
}
