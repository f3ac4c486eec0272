/** `scale`, `columns` and `selectableFields` name fields by path, so each version has its own. */
import { UsageError } from '../errors.js';
import { fieldShape, PRESERVE, type Shape } from '../shapes/shape.js';

/**
 * A column that `kubectl get` shows for a resource. List it in the resource's `columns`.
 *
 * @example
 * ```ts
 * const columns: PrinterColumn[] = [{ name: 'URL', type: 'string', jsonPath: '.status.url' }];
 * ```
 * @category Kinds
 */
export interface PrinterColumn {
  /** The column's heading. */
  name: string;
  /** The type of its values. `kubectl` shows a `date` as an age. */
  type: 'string' | 'integer' | 'number' | 'boolean' | 'date';
  /** The field to show, such as `.status.url`. */
  jsonPath: string;
  /** What the column means, for people. */
  description?: string;
  /** An OpenAPI format that refines the type, such as `int32`. */
  format?: string;
  /** Above 0, the column is shown only with `-o wide`. Default: 0. */
  priority?: number;
}

/** The fields behind a resource's `/scale`, as dotted paths. */
export interface Scalable {
  /** The field with the wanted number, such as `spec.replicas`. */
  replicas: string;
  /** The field with the present number, such as `status.replicas`. */
  statusReplicas: string;
  /** The field with the Pods' label selector as text, which an autoscaler needs. */
  selector?: string;
}

/** The keys that name fields by their paths, and that each version of a resource therefore has for itself. */
export interface VersionExtras {
  /**
   * Serves `/scale`, for `kubectl scale` and autoscalers. They use the newest version that is served, so
   * `troupe manifests` refuses a resource whose stored version can be scaled and whose newest cannot.
   *
   * @example
   * ```ts in=resource
   * spec: z.object({ replicas: z.int() }),
   * status: z.object({ replicas: z.int() }),
   * scale: { replicas: 'spec.replicas', statusReplicas: 'status.replicas' },
   * ```
   */
  scale?: Scalable;
  /**
   * Further columns for `kubectl get`, after Ready and Reason.
   *
   * @example
   * ```ts in=resource
   * columns: [{ name: 'Image', type: 'string', jsonPath: '.spec.image' }],
   * ```
   */
  columns?: PrinterColumn[];
  /** Dotted paths that `--field-selector` may use, such as `spec.engine`. It needs Kubernetes 1.31. */
  selectableFields?: string[];
}

const STAGES = ['alpha', 'beta', undefined];

/** The type of the field at a JSONPath, `unknown` where the schema keeps whatever is there, or else nothing. */
function typeAt(root: Shape, path: string): string | undefined {
  const steps = path.match(/\[[^\]]*]|(?:\\.|[^.[])+/g) ?? [];
  if (steps[0] === 'metadata') return 'unknown';
  let shape = root;
  for (const step of steps) {
    const name = /^\['(.*)']$/.exec(step)?.[1] ?? step.replaceAll('\\', '');
    const next = step.startsWith('[') && shape.items ? shape.items : fieldShape(shape, name);
    if (!next) return shape[PRESERVE] ? 'unknown' : undefined;
    shape = next;
  }
  return shape.type ?? 'any';
}

function pathsOf({ replicas, statusReplicas, selector }: Scalable): string[] {
  return [replicas, statusReplicas, ...(selector ? [selector] : [])];
}

/** @internal What a version does not declare it takes from the stored one, as far as it has the same fields. */
export function extrasOf(
  declared: VersionExtras,
  shape: Shape,
  stored: VersionExtras,
  storedShape: Shape,
): VersionExtras {
  const isShared = (path: string): boolean => typeAt(shape, path) === typeAt(storedShape, path);
  const {
    scale = stored.scale && pathsOf(stored.scale).every(isShared) ? stored.scale : undefined,
    columns = stored.columns?.filter(({ jsonPath }) => isShared(jsonPath)),
    selectableFields = stored.selectableFields?.filter(isShared),
  } = declared;
  const missing = scale && pathsOf(scale).find((path) => !typeAt(shape, path));
  if (missing) throw new UsageError(`scale names ${missing}, which is not in its schema and so would not be stored`);
  return { scale, columns, selectableFields };
}

/** @internal The version that clients use unless told otherwise. Kubernetes goes by the names, and not by storage. */
export function preferredVersion(names: readonly string[]): string {
  const rankOf = (name: string): number[] => {
    const [, major, stage, minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(name) ?? [];
    return major === undefined ? [-1, 0, 0] : [STAGES.indexOf(stage), Number(major), Number(minor)];
  };
  const byRank = (a: string, b: string): number =>
    rankOf(b)
      .map((part, index) => part - rankOf(a)[index]!)
      .find(Boolean) ?? (a < b ? -1 : 1);
  return names.toSorted(byRank)[0]!;
}
