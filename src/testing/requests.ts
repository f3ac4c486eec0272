import { type KeyCheck, keyCheck } from '../api/known-keys.js';

/**
 * A request to the API server, as the audit log and a fault proxy both describe it.
 *
 * @example
 * ```ts
 * const readsSecrets = ({ verb, resource }: ApiRequest) => verb === 'get' && resource === 'secrets';
 * const reads = await cluster.audit(readsSecrets);
 * ```
 * @category Requests
 */
export interface ApiRequest {
  /**
   * `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`. A server-side apply is a
   * `patch`.
   */
  verb: string;
  /** The path, with its query. */
  path: string;
  /** The resource's plural, such as `secrets`. It is `''` for a path that is no resource. */
  resource: string;
  /** The API group. It is `''` for the core group. */
  apiGroup: string;
  /** The subresource, such as `status`, or `''`. */
  subresource: string;
  /** The namespace, or `''`. */
  namespace: string;
  /** The object's name, or `''`. */
  name: string;
  /** Whether the request is a dry run. */
  dryRun: boolean;
  /** The client's `User-Agent` header. */
  userAgent: string;
  /** The id of the replica that sent the request, if one did. */
  member?: string;
  /** The shard of the object for which a replica writes. Other requests have none. */
  shard?: number;
  /** That shard's epoch, which rises each time that a replica takes it. */
  epoch?: number;
}

/**
 * Chooses requests or messages: either some fields that they must have, or a function that tests them. A field that
 * does not exist is refused, since it would match nothing.
 *
 * @example
 * ```ts
 * const byFields: Match<AuditEntry> = { verb: 'delete', resource: 'secrets' };
 * const byTest: Match<AuditEntry> = ({ code }) => code >= 400;
 * const [deletions, refusals] = [await cluster.audit(byFields), await cluster.audit(byTest)];
 * ```
 * @category Requests
 */
export type Match<T> = Partial<T> | ((request: T) => boolean);

/** @internal A misspelt field would match nothing, and a test that expects nothing would pass. */
export function matchCheck<T>(known: Record<keyof T, true>): KeyCheck {
  const check = keyCheck(known);
  return (match, subject) => (typeof match === 'function' ? undefined : check(match, subject));
}

/** @internal */
export const REQUEST_KEYS: Record<keyof ApiRequest, true> = {
  verb: true,
  path: true,
  resource: true,
  apiGroup: true,
  subresource: true,
  namespace: true,
  name: true,
  dryRun: true,
  userAgent: true,
  member: true,
  shard: true,
  epoch: true,
};

/** @internal */
export function matches<T extends object>(match: Match<T>, request: T): boolean {
  if (typeof match === 'function') return match(request);
  return Object.entries(match).every(([key, value]) => request[key as keyof T] === value);
}

/** @internal */
export const WRITE_VERBS = ['create', 'update', 'patch', 'delete', 'deletecollection'];

/**
 * Says whether a request asks for a change that a controller made. Dry runs and access reviews do not count. Nor does
 * the replicas' own bookkeeping: Leases, and the objects with which they keep a replaced replica from writing. Use it
 * as a ready-made match.
 *
 * @example
 * ```ts
 * const proxy = await cluster.startProxy();
 * proxy.reply(isWrite, { code: 503 }, { times: 1 });
 * ```
 * @category Requests
 */
export function isWrite({ verb, dryRun, resource, apiGroup, name, shard }: ApiRequest): boolean {
  const tenureList = resource === 'clusterroles' && name.endsWith('-tenures') && shard === undefined;
  const bookkeeping = tenureList || resource === 'leases' || (resource === 'fences' && apiGroup === 'troupe.dev');
  const review = apiGroup === 'authorization.k8s.io' || apiGroup === 'authentication.k8s.io';
  return WRITE_VERBS.includes(verb) && !dryRun && !bookkeeping && !review;
}

type PathPart = 'apiGroup' | 'version' | 'namespace' | 'resource' | 'name' | 'subresource';

const RESOURCE_PATH =
  /^\/(?:api|apis\/([^/]+))\/([^/]+)(?:\/namespaces\/([^/]+)(?!\/(?:status|finalize)$)(?=\/))?(?:\/([^/]+))?(?:\/([^/]+))?(?:\/([^/]+))?/;

/** @internal What a request's path names, and its query. */
export function parsePath(path: string): Record<PathPart, string | undefined> & { query: Record<string, string> } {
  const [pathname] = path.split('?', 1) as [string];
  const [, apiGroup, version, namespace, resource, name, subresource] = RESOURCE_PATH.exec(pathname) ?? [];
  const query = Object.fromEntries(new URLSearchParams(path.slice(pathname.length)));
  return { apiGroup, version, namespace, resource, name: name && decodeURIComponent(name), subresource, query };
}

/** @internal */
export function apiRequestOf(method: string, path: string, userAgent = ''): ApiRequest {
  const { apiGroup = '', namespace = '', resource = '', name = '', subresource = '', query } = parsePath(path);
  const watch = ['true', '1'].includes(query.watch ?? '');
  const verbs: Record<string, string> = {
    GET: watch ? 'watch' : resource && !name ? 'list' : 'get',
    POST: 'create',
    PUT: 'update',
    DELETE: name ? 'delete' : 'deletecollection',
  };
  const [member, shard, epoch] = ['member', 'shard', 'epoch'].map(
    (key) => RegExp(` ${key}=(\\S+)`).exec(userAgent)?.[1],
  );
  return {
    verb: verbs[method] ?? method.toLowerCase(),
    path,
    resource,
    apiGroup,
    subresource,
    namespace,
    name,
    dryRun: 'dryRun' in query,
    userAgent,
    member,
    shard: shard ? Number(shard) : undefined,
    epoch: epoch ? Number(epoch) : undefined,
  };
}
