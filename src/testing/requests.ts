import { type KeyCheck, keyCheck } from '../api/known-keys.js';

/** A request to the API server, as the audit log and the fault proxy both describe it. */
export interface ApiRequest {
  /** `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`. */
  verb: string;
  /** With its query. */
  path: string;
  /** The plural, such as `secrets`; `''` for a path that is not a resource. */
  resource: string;
  /** `''` for the core group. */
  apiGroup: string;
  /** These three are `''` where the request has none. */
  subresource: string;
  namespace: string;
  name: string;
  dryRun: boolean;
  userAgent: string;
  /** From a replica's user agent. Only a write for an object has a shard and an epoch. */
  member?: string;
  shard?: number;
  epoch?: number;
}

/** The fields that a request must have, or a test of it. */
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

/** Whether a request asks for a change other than to a Lease or the fence. Dry runs and access reviews do not. */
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
