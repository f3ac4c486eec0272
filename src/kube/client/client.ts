import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError, hasCode, messageOf, TerminalError, TroupeError } from '../../api/errors.js';
import { type Kind, type KindNames, makeKind } from '../../api/kind.js';
import type { KubeObject, ObjectRef } from '../../api/types.js';
import type { RequestSpan, traceRequest } from '../../telemetry/trace-request.js';
import { version } from '../../telemetry/version.js';
import { Credentials } from '../config/credentials.js';
import type { Pace } from '../http/dial.js';
import { formatJson, parseJson } from '../objects/json.js';
import { apiPath, collectionPath, objectPath, type Query, withQuery } from '../objects/paths.js';
import type { Target, TargetOptions } from '../config/target.js';
import { type Reply, Transport } from '../http/transport.js';
import { onceEach, warningsIn } from '../http/warnings.js';

export const APPLY = 'application/apply-patch+yaml';
export const MERGE_PATCH = 'application/merge-patch+json';
export const STRATEGIC_PATCH = 'application/strategic-merge-patch+json';
export const JSON_PATCH = 'application/json-patch+json';
export const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

/** Decides whether a write may leave, and stamps it. */
export interface Gate {
  readonly headers: Record<string, string>;
  /** Calls back a write that has no answer yet, so that a server which was frozen finds it cancelled. */
  readonly signal?: AbortSignal;
  /** Throws if the write must not be sent. Called before every attempt. */
  check(): void;
  /** An attempt ended in such a way that the server may yet commit it. */
  uncertain(): void;
  /** Something to wait for before each attempt, if there is anything. */
  opening?(): Promise<unknown> | undefined;
  /** The milliseconds after which to send a forbidden write again, if the refusal may pass. */
  retryIn?(refusal: ApiError, attempt: number): number | undefined;
}

export interface Request {
  method?: string;
  path: string;
  query?: Query;
  /** Sent as JSON, unless it is a string. */
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** For each attempt. Default: 30 s. */
  timeout?: number;
  /** How often to try again after a 5xx or a lost connection. A 429 is tried twice as often. Default: 4. */
  retries?: number;
  signal?: AbortSignal;
  gate?: Gate;
  onText?(text: string): void;
  /** Hears the length of each part of the reply, and may throw to end it. */
  onLength?: ((length: number) => void) | undefined;
  /** For the server's warnings, in which a webhook may quote what was sent. */
  redact?(text: string): string;
}

type PatchRequest = Partial<Request> & { subresource?: string };
type AccessStatus = { allowed?: boolean; reason?: string; evaluationError?: string };

export interface ListRequest {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
  /** The server then answers from its watch cache, and in one page. */
  notOlderThan?: string | undefined;
  /** It fails as soon as the replies have brought more than this. */
  maxBytes?: number | undefined;
  signal?: AbortSignal;
}

interface Page<T> {
  items: T[] | null;
  metadata: { resourceVersion: string; continue?: string };
}

export interface Status {
  code?: number;
  message?: string;
  reason?: string;
  details?: { causes?: ApiError['causes']; retryAfterSeconds?: number };
}

export function errorOfStatus(status: Status, retryAfter = status.details?.retryAfterSeconds): ApiError {
  const { code = 500, message = `the API server answered ${code}`, reason, details } = status;
  return new ApiError(message, code, reason, details?.causes, retryAfter ? retryAfter * 1000 : undefined);
}

/** The server reads an apply as YAML, which refuses these characters, or takes them for line breaks, unless escaped. */
function toJson(body: unknown): string {
  const escape = (found: string): string => `\\u${found.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return formatJson(body).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escape);
}

function errorOfReply({ status: code, text, retryAfter }: Reply): ApiError {
  // Proxies, and the API server's own front, answer in plain text.
  const status = text.startsWith('{"')
    ? (JSON.parse(text) as Status)
    : { message: `${code} ${text.trim().slice(0, 200)}` };
  return errorOfStatus({ ...status, code }, Number(retryAfter) || undefined);
}

/** Whether the same request can never succeed. A webhook's or policy's refusal may end with no event to say so. */
export function isInvalid(error: unknown): boolean {
  // The server answers 500 to an apply that does not fit the kind's schema.
  if (hasCode(error, 500)) return /failed to create typed patch/.test(error.message);
  return hasCode(error, 400, 413, 422) && !/denied (the )?request/.test(error.message);
}

/** True if the server says that an object does not exist, and false if it lacks the whole kind. */
export function isAbsent(error: unknown): boolean {
  return hasCode(error, 404) && error.message.includes('" not found');
}

/** Whether a write's precondition failed: its version, or a `test` of a JSON patch, for which no cause is given. */
export function isOvertaken(error: unknown): boolean {
  return hasCode(error, 409) || (hasCode(error, 422) && !error.causes.length);
}

/** What the lanes of one client share. */
export interface Identity {
  userAgent: string;
  /** The member that sends, for audit logs. It changes when a replica rejoins. */
  member?(): string;
  onReply?(method: string, code: string): void;
  onWarning?(text: string): void;
  /** Stands around each attempt. A `TerminalError` that it throws ends the request. */
  around?(send: () => Promise<Reply>, isWatch: boolean): Promise<Reply>;
  /** Set while traces are on. */
  trace?: typeof traceRequest;
}

type Connections = Pick<Transport, 'send' | 'close'> & Partial<Pick<Transport, 'reconnect'>>;

/** Requests to one API server, with retries. */
export class KubeClient {
  private readonly transport: Connections;
  private readonly lanes: KubeClient[] = [];
  private closed = false;

  constructor(
    readonly credentials: Credentials,
    readonly identity: Identity,
    private readonly connect = (pace?: Pace): Connections => new Transport(credentials, pace),
    pace?: Pace,
  ) {
    this.transport = connect(pace);
  }

  static async load(options: TargetOptions = {}): Promise<KubeClient> {
    // The watchdog is given its target, and has no time to load the parsers.
    const { findTarget } = await import('../config/target.js');
    return KubeClient.to(findTarget(options));
  }

  static async to(target: Target): Promise<KubeClient> {
    const client = new KubeClient(await Credentials.load(target), { userAgent: `troupe/${version}` });
    client.warnWith((text) => process.stderr.write(`warning: ${text}\n`));
    return client;
  }

  /** Says where the server's warnings go, and those about credentials. Each is told once, for all lanes. */
  warnWith(tell: (text: string) => void): void {
    const warn = onceEach(tell);
    this.identity.onWarning = (text) => warn(`the API server warns: ${text}`);
    this.credentials.onProblem = warn;
  }

  /** The same client on connections of its own, so that other traffic cannot hold it up. */
  lane(pace?: Pace): KubeClient {
    const lane = new KubeClient(this.credentials, this.identity, this.connect, pace);
    this.lanes.push(lane);
    return lane;
  }

  /** Sends later requests on a new connection, which a balancer may give to another API server. */
  reconnect(): void {
    this.transport.reconnect?.();
  }

  close(): void {
    this.closed = true;
    this.transport.close();
    for (const lane of this.lanes) lane.close();
  }

  /** The reply's JSON. Throws an `ApiError` for any status but success. */
  async request<T = KubeObject>(request: Request): Promise<T> {
    return parseJson<T>(await this.text(request));
  }

  text(request: Request): Promise<string> {
    const { method = 'GET', path, query, onText } = request;
    const { trace } = this.identity;
    // A watch outlives the run that first needed it.
    if (!trace || onText) return this.exchange(request);
    const span = trace({ method, host: this.credentials.server.hostname, path, dryRun: Boolean(query?.dryRun) });
    const reply = this.exchange(request, span);
    if (span) reply.then(() => span.end(), span.end);
    return reply;
  }

  private async exchange(request: Request, span?: RequestSpan): Promise<string> {
    const { method = 'GET', retries = 4, timeout = 30_000, signal, gate, onText, onLength } = request;
    const path = withQuery(request.path, request.query);
    const body = typeof request.body === 'object' ? toJson(request.body) : (request.body as string | undefined);
    const { userAgent, member, around } = this.identity;
    const headers: Record<string, string> = {
      accept: request.accept ?? 'application/json',
      'user-agent': member ? `${userAgent} member=${member()}` : userAgent,
      ...gate?.headers,
      ...span?.headers,
    };
    if (body !== undefined) headers['content-type'] = request.contentType ?? 'application/json';
    let sent = false;
    const beforeSend = (): void => {
      gate?.check();
      sent = true;
    };
    const onWarning = (header: string): void =>
      warningsIn(header).forEach((it) => this.identity.onWarning?.(request.redact?.(it) ?? it));
    const cancel = signal ?? gate?.signal;
    const exchange = { method, path, headers, body, timeout, signal: cancel, beforeSend, onText, onLength, onWarning };

    for (let attempt = 0, renewed = false; ; attempt++) {
      for (let opening; (opening = gate?.opening?.());) await opening;
      const access = await this.credentials.get();
      let failure: Error;
      sent = false;
      try {
        const send = (): Promise<Reply> => this.transport.send(exchange, access);
        const reply = await (around ? around(send, Boolean(onText)) : send());
        span?.attempted(reply.status);
        this.identity.onReply?.(method, String(reply.status));
        if (reply.status < 300) return reply.text;
        failure = errorOfReply(reply);
      } catch (cause) {
        if (sent && cause instanceof TerminalError) gate?.uncertain();
        if (cause instanceof ApiError || cause instanceof TerminalError) throw cause;
        span?.attempted();
        if (!cancel?.aborted) this.identity.onReply?.(method, '<error>');
        failure = new Error(`${method} ${this.credentials.server.origin}${request.path}: ${messageOf(cause)}`, {
          cause,
        });
      }

      const refusal = failure instanceof ApiError ? failure : undefined;
      const passing = !refusal || (refusal.code >= 500 && !isInvalid(refusal));
      if (sent && passing) gate?.uncertain();
      if (refusal?.code === 401 && !renewed) {
        renewed = true;
        this.credentials.refused(access);
        continue;
      }
      if (passing) gate?.check();
      const allowed = refusal?.code === 429 ? retries * 2 : passing ? retries : 0;
      const usual = attempt < allowed ? Math.min(refusal?.retryAfter ?? 25 * 2 ** attempt, 30_000) : undefined;
      const wait = refusal?.code === 403 ? gate?.retryIn?.(refusal, attempt) : usual;
      if (wait === undefined || signal?.aborted || this.closed) throw failure;
      await sleep(wait * (1 + Math.random() / 4), undefined, { signal }).catch(() => Promise.reject(failure));
    }
  }

  async get<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    signal?: AbortSignal,
    query?: Query,
  ): Promise<T | undefined> {
    try {
      return await this.request<T>({ path: objectPath(kind, ref), signal, query });
    } catch (error) {
      if (isAbsent(error)) return undefined;
      throw error;
    }
  }

  /** A merge patch, or a JSON patch if it is a list, unless `more` gives another type. */
  patch<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef, body: object, more: PatchRequest = {}): Promise<T> {
    const { subresource, ...request } = more;
    const path = objectPath(kind, ref) + (subresource ? `/${subresource}` : '');
    const contentType = Array.isArray(body) ? JSON_PATCH : MERGE_PATCH;
    return this.request({ method: 'PATCH', path, contentType, body, ...request });
  }

  /** An absent object is no error. */
  async delete(kind: Kind, ref: ObjectRef, more?: Partial<Request>): Promise<void> {
    await this.request({ method: 'DELETE', path: objectPath(kind, ref), ...more }).catch((error: unknown) => {
      if (!isAbsent(error)) throw error;
    });
  }

  /** Gives a review's status. Reviews store nothing, and as dry runs they do not look like writes in an audit log. */
  async review<T>(apiVersion: string, kind: string, spec?: object, more?: Partial<Request>): Promise<T> {
    const path = `/apis/${apiVersion}/${kind.toLowerCase()}s`;
    const request = { method: 'POST', path, query: { dryRun: 'All' }, body: { apiVersion, kind, spec }, ...more };
    return (await this.request<{ status: T }>(request)).status;
  }

  /** Asks whether this client may do one thing. */
  access(resourceAttributes: object, more?: Partial<Request>): Promise<AccessStatus> {
    return this.review('authorization.k8s.io/v1', 'SelfSubjectAccessReview', { resourceAttributes }, more);
  }

  /** A whole list, read in pages. `shrink` sees each item as its page arrives. */
  async list<T extends KubeObject, Item = T>(
    kind: Kind<T>,
    options: ListRequest = {},
    shrink: (object: T) => Item = (object) => object as unknown as Item,
  ): Promise<{ items: Item[]; resourceVersion: string }> {
    const { namespace, labelSelector, fieldSelector, signal, maxBytes, notOlderThan } = options;
    const paging = notOlderThan ? { resourceVersion: notOlderThan } : { limit: 500 };
    let bytes = 0;
    const onLength = (length: number): void => {
      if ((bytes += length) > maxBytes!) throw new TerminalError(`the list of ${kind.plural} is too large`);
    };
    let items: Item[] = [];
    for (let token: string | undefined, restarts = 0; ;) {
      try {
        const page: Page<T> = await this.request({
          path: collectionPath(kind, namespace),
          query: { ...paging, continue: token, labelSelector, fieldSelector },
          accept: options.metadataOnly ? METADATA_LIST : undefined,
          timeout: 65_000,
          signal,
          onLength: maxBytes ? onLength : undefined,
        });
        const type = { apiVersion: kind.apiVersion, kind: kind.kind };
        for (const item of page.items ?? []) items.push(shrink(Object.assign(item, type)));
        token = page.metadata.continue;
        if (!token) return { items, resourceVersion: page.metadata.resourceVersion };
      } catch (error) {
        if (!token || !hasCode(error, 410) || ++restarts > 3) throw error;
        token = undefined;
        items = [];
      }
    }
  }

  /** The newest resourceVersion of a collection. */
  async revision(kind: KindNames, namespace?: string, fieldSelector?: string): Promise<string> {
    const query = { limit: 1, fieldSelector };
    const page = await this.request<Page<never>>({
      path: collectionPath(kind, namespace),
      query,
      accept: METADATA_LIST,
    });
    return page.metadata.resourceVersion;
  }

  /** The resources that the server has in one group and version, subresources included. */
  async resources(apiVersion: string): Promise<ApiResource[]> {
    try {
      return (await this.request<{ resources: ApiResource[] }>({ path: apiPath(apiVersion) })).resources;
    } catch (error) {
      if (hasCode(error, 404)) return [];
      throw error;
    }
  }

  /** Finds a kind's plural and scope. */
  async discover(apiVersion: string, kind: string): Promise<Kind> {
    const found = (await this.resources(apiVersion)).find((it) => it.kind === kind && !it.name.includes('/'));
    if (!found) throw missingKind({ apiVersion, kind });
    return makeKind({ apiVersion, kind, plural: found.name, namespaced: found.namespaced });
  }
}

interface ApiResource {
  name: string;
  kind: string;
  namespaced: boolean;
}

export function missingKind({ apiVersion, kind }: Pick<KindNames, 'apiVersion' | 'kind'>): TerminalError {
  const message = `the API server has no kind ${kind} in ${apiVersion}; check the name, or install its CRD`;
  return new TroupeError(message, { reason: 'KindMissing' });
}
