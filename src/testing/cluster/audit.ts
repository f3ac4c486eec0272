import { randomUUID } from 'node:crypto';
import { closeSync, fstatSync, openSync, readSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { poll } from '../eventually.js';
import { type ApiRequest, apiRequestOf, matchCheck, REQUEST_KEYS, WRITE_VERBS } from '../requests.js';

/**
 * One request as the API server has logged it. `cluster.audit` and `cluster.writes` give these. A watch is logged when
 * it starts, and everything else when it ends.
 *
 * @example
 * ```ts
 * const forbidden: AuditEntry[] = await cluster.audit({ code: 403 });
 * assert.deepEqual(forbidden, []);
 * ```
 * @category Requests
 */
export interface AuditEntry extends ApiRequest {
  /** Who authenticated: `admin`, `system:kube-controller-manager` or a ServiceAccount's user name. */
  user: string;
  /** The HTTP status of the answer. */
  code: number;
  /** The server's reason, if it refused the request. */
  message: string;
  /** When the request arrived, in milliseconds since 1970 by the API server's clock, to the microsecond. */
  received: number;
  /** When it was answered, in the same way. */
  completed: number;
}

interface AuditEvent {
  auditID: string;
  stage: string;
  verb: string;
  requestURI: string;
  userAgent?: string;
  user: { username?: string };
  objectRef?: { name?: string };
  responseStatus?: { code: number; message?: string };
  requestReceivedTimestamp: string;
  stageTimestamp: string;
}

const BARRIER = '/audit-barrier/';

/** @internal */
export function auditFlags(folder: string, log: string): Record<string, string | number> {
  const rules = [
    { level: 'None', users: ['system:apiserver'] },
    { level: 'Metadata', verbs: WRITE_VERBS },
    { level: 'Metadata', nonResourceURLs: [`${BARRIER}*`] },
    { level: 'None', userGroups: ['system:masters'] },
    { level: 'Metadata', omitStages: ['RequestReceived'] },
  ];
  const policy = join(folder, 'audit-policy.yaml');
  writeFileSync(policy, stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules }));
  return { 'audit-policy-file': policy, 'audit-log-path': log, 'audit-log-maxsize': 100_000 };
}

/** `Date.parse` would drop the microseconds that tell two quick requests apart. */
const timeOf = (stamp: string): number => Date.parse(`${stamp.slice(0, 19)}Z`) + Number(stamp.slice(19, -1)) * 1000;

/** @internal One API server, as its audit log's reader needs it. */
export interface AuditSource {
  auditLog: string;
  pid: number | undefined;
  frozen: boolean;
  startedAt: number;
  answers(path: string): Promise<boolean>;
}

/** @internal The logs of all API servers, as one. */
export class AuditLog {
  readonly #logs: ServerLog[];

  constructor(servers: readonly AuditSource[]) {
    this.#logs = servers.map((server) => new ServerLog(server));
  }

  /** Resolves once every write that a running API server had received before this call has been logged. */
  async read(): Promise<AuditEntry[]> {
    const barrier = BARRIER + randomUUID();
    const caughtUp = async (): Promise<boolean> => {
      const passed = await Promise.all(this.#logs.map((log) => log.passes(barrier)));
      return passed.includes(true) && !passed.includes(false);
    };
    await poll(caughtUp, { what: 'the audit log to catch up' });
    const entries = this.#logs.flatMap((log) => log.entries);
    return this.#logs.length > 1 ? entries.sort((a, b) => a.completed - b.completed) : entries;
  }
}

class ServerLog {
  readonly entries: AuditEntry[] = [];
  /** Writes that have been received and not answered, with the time. */
  readonly #open = new Map<string, number>();
  readonly #barriers = new Map<string, number>();
  #offset = 0;

  constructor(private readonly server: AuditSource) {}

  /** Whether all that came before a request for `path` is logged. `undefined` while the server is down or frozen. */
  async passes(path: string): Promise<boolean | undefined> {
    const { server } = this;
    const running = Boolean(server.pid) && !server.frozen;
    if (running) await server.answers(path).catch(() => {});
    this.#readMore();
    if (!running) return undefined;
    const barrier = this.#barriers.get(path);
    if (!barrier) return false;
    return ![...this.#open.values()].some((received) => received >= server.startedAt && received < barrier);
  }

  #readMore(): void {
    const file = openSync(this.server.auditLog, 'r');
    const bytes = Buffer.alloc(fstatSync(file).size - this.#offset);
    readSync(file, bytes, { position: this.#offset });
    closeSync(file);
    for (let start = 0, end; (end = bytes.indexOf('\n', start)) >= 0; start = end + 1) {
      this.#offset += end + 1 - start;
      this.#add(JSON.parse(bytes.toString('utf8', start, end)) as AuditEvent);
    }
  }

  #add(event: AuditEvent): void {
    const received = timeOf(event.requestReceivedTimestamp);
    if (event.requestURI.startsWith(BARRIER)) {
      if (!this.#barriers.has(event.requestURI)) this.#barriers.set(event.requestURI, received);
    } else if (event.stage === 'RequestReceived') {
      this.#open.set(event.auditID, received);
    } else if (event.verb !== 'watch' || event.stage === 'ResponseStarted') {
      this.#open.delete(event.auditID);
      this.entries.push({
        ...apiRequestOf('GET', event.requestURI, event.userAgent),
        verb: event.verb,
        name: event.objectRef?.name ?? '',
        user: event.user.username ?? '',
        code: event.responseStatus?.code ?? 0,
        message: event.responseStatus?.message ?? '',
        received,
        completed: timeOf(event.stageTimestamp),
      });
    }
  }
}

/** @internal */
export const checkEntry = matchCheck<AuditEntry>({
  ...REQUEST_KEYS,
  user: true,
  code: true,
  message: true,
  received: true,
  completed: true,
});
