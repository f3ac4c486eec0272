/** `scale`, `columns` and `selectableFields` name fields by path, so each version has its own. */
import { UsageError } from './errors.js';
import { fieldShape, PRESERVE, type Shape } from './shape.js';

export interface PrinterColumn {
  name: string;
  type: 'string' | 'integer' | 'number' | 'boolean' | 'date';
  jsonPath: string;
  description?: string;
  format?: string;
  /** Above 0, it is shown only with `-o wide`. */
  priority?: number;
}

/** Dotted paths, such as `spec.replicas`. */
export interface Scalable {
  replicas: string;
  statusReplicas: string;
  /** Of the Pods' label selector as text, which an autoscaler needs. */
  selector?: string;
}

export interface VersionExtras {
  /** Serves `/scale`, for `kubectl scale` and autoscalers. */
  scale?: Scalable;
  /** For `kubectl get`, after Ready and Reason. */
  columns?: PrinterColumn[];
  /** Dotted paths that `--field-selector` may use. */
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
