import type { KubeObject, LabelSelector } from '../../api/types.js';
import { APPLY } from '../../kube/client/client.js';
import { parseJson } from '../../kube/objects/json.js';
import { isCreator } from '../../kube/objects/outline.js';
import { matches, nameSelector } from '../../kube/objects/selector.js';
import type { Exchange } from '../../kube/http/transport.js';
import { parsePath, WRITE_VERBS } from '../requests.js';

const VERBS: Record<string, string> = { POST: 'create', PUT: 'update', PATCH: 'patch', DELETE: 'delete' };
const TERM = /(?<not>!)?(?<key>[^\s,=!]+)(?:=(?<value>[^,]*)| (?<set>in|notin) \((?<values>[^)]*)\))?/g;

export interface MemoryRequest {
  verb: string;
  apiVersion: string;
  resource: string | undefined;
  namespace: string | undefined;
  name: string | undefined;
  subresource: string | undefined;
  dryRun: boolean;
  query: Record<string, string | undefined>;
  headers: Record<string, string>;
  body: KubeObject & { preconditions?: KubeObject['metadata']; spec?: Record<string, unknown>; status?: unknown };
  /** As it was sent. */
  raw: RawRequest;
  /** Whether a person or the cluster sent it, and no replica. */
  isAdmin?: boolean;
}

export type RawRequest = Pick<Exchange, 'method' | 'path' | 'headers' | 'body'>;

export function parseRequest({ method, path, headers, body }: RawRequest): MemoryRequest {
  const { apiGroup, version, namespace, resource, name, subresource, query } = parsePath(path);
  const content = (body && parseJson(body)) as MemoryRequest['body'];
  return {
    verb: VERBS[method] ?? (name ? 'get' : query.watch ? 'watch' : 'list'),
    apiVersion: apiGroup ? `${apiGroup}/${version}` : version!,
    resource,
    namespace,
    name: name ?? (method === 'POST' ? content?.metadata?.name : undefined),
    subresource,
    dryRun: Boolean(query.dryRun),
    query,
    headers,
    body: content,
    raw: { method, path, headers, body },
  };
}

export const isWrite = ({ verb, dryRun }: MemoryRequest): boolean => WRITE_VERBS.includes(verb) && !dryRun;

/** Whether it comes from an apply in the controller's code, which creates a child that is absent. */
export const isApply = ({ headers, query }: MemoryRequest): boolean =>
  headers['content-type'] === APPLY || isCreator(query.fieldManager);

/** The reverse of `formatSelector`. */
function parseSelector(text: string): LabelSelector {
  const matchExpressions = [...text.matchAll(TERM)].map(({ groups }) => {
    const { not, key, value, set, values = value } = groups!;
    const operator = values === undefined ? (not ? 'DoesNotExist' : 'Exists') : set === 'notin' ? 'NotIn' : 'In';
    return { key: key!, operator, values: values?.split(',') };
  });
  return { matchExpressions };
}

/** Tests for the objects that a list or a watch asks for. */
export function selectorOf({ namespace, query }: MemoryRequest): (object: KubeObject | undefined) => boolean {
  const selector = parseSelector(query.labelSelector ?? '');
  return (object) =>
    object !== undefined &&
    (!namespace || object.metadata.namespace === namespace) &&
    (!query.fieldSelector || query.fieldSelector === nameSelector(object.metadata.name)) &&
    matches(selector, object.metadata.labels);
}
