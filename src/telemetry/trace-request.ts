import { propagation, SpanKind } from '@opentelemetry/api';
import { messageOf } from '../api/errors.js';
import { currentTrace } from './trace.js';

/** One request to the API server, with its retries. */
export interface RequestSpan {
  headers: Record<string, string>;
  /** An attempt has ended. It has no `status` if there was no reply. */
  attempted(status?: number): void;
  end(error?: unknown): void;
}

interface Request {
  method: string;
  host: string;
  path: string;
  dryRun: boolean;
  /** Unset at home. */
  cluster?: string;
}

/** Such as `secrets` or `deployments/status`, since a span's name must not name an object. */
export function resourceIn(path: string): string {
  const parts = path.split('/').slice(path.startsWith('/apis/') ? 4 : 3);
  const isNamespaced = parts[0] === 'namespaces' && parts.length > 2 && !/^(status|finalize)$/.test(parts[2]!);
  const [resource = 'discovery', , subresource] = isNamespaced ? parts.slice(2) : parts;
  return subresource ? `${resource}/${subresource}` : resource;
}

/** A request that is for no run, answer or review gets no span. */
export function traceRequest(request: Request): RequestSpan | undefined {
  const trace = currentTrace();
  if (!trace) return undefined;
  const { method, host, path, dryRun, cluster } = request;
  const { span, inside } = trace.open(`${method} ${resourceIn(path)}`, SpanKind.CLIENT);
  const headers = {};
  propagation.inject(inside, headers);
  let resends = -1;
  let lastStatus: number | undefined;
  return {
    headers,
    attempted(status) {
      resends++;
      lastStatus = status;
    },
    end(error) {
      trace.describe(span, {
        'http.request.method': method,
        'server.address': host,
        'url.path': path,
        'http.response.status_code': lastStatus,
        'http.request.resend_count': resends > 0 ? resends : undefined,
        'troupe.dry_run': dryRun || undefined,
        'troupe.cluster': cluster,
      });
      // To hear that an object does not exist is an answer.
      if (error !== undefined && !(lastStatus === 404 && method === 'GET')) trace.fail(span, messageOf(error));
      span.end();
    },
  };
}
