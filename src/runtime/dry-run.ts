import type { WouldWrite } from '../actors/ports.js';
import type { DryRunListener } from '../actors/write/dry-run-writer.js';
import { isMap } from '../api/shapes/shape.js';
import { declaredPart, same } from '../kube/objects/compare.js';
import { formatJson } from '../kube/objects/json.js';
import { placed, titleOf } from '../kube/objects/paths.js';
import { isSecret, type Redactor } from '../telemetry/redact.js';

const MAX_VALUE = 120;
const SET_BY_SERVER = new Set([
  'apiVersion',
  'kind',
  'metadata.name',
  'metadata.namespace',
  'metadata.uid',
  'metadata.creationTimestamp',
]);

function* differences(before: unknown, after: unknown, path: string): Iterable<[string, unknown, unknown]> {
  if (same(before, after) || SET_BY_SERVER.has(path)) return;
  const from = before ?? {};
  const to = after ?? {};
  if (isMap(from) && isMap(to)) {
    for (const key of Object.keys({ ...from, ...to }))
      yield* differences(from[key], to[key], path ? `${path}.${key}` : key);
  } else if (Array.isArray(from) && Array.isArray(to) && from.length === to.length) {
    for (const index of from.keys()) yield* differences(from[index], to[index], `${path}[${index}]`);
  } else yield [path, before, after];
}

function detailsOf({ before, after }: WouldWrite, redactor: Redactor): string[] {
  if (!after) return [];
  return [...differences(before && declaredPart(before), declaredPart(after), '')].map(([path, from, to]) => {
    const show = (value: unknown): string => {
      const text = isSecret(after) && path.startsWith('data') ? '***' : formatJson(redactor.value(value));
      return text.length > MAX_VALUE ? `${text.slice(0, MAX_VALUE)}...` : text;
    };
    if (from === undefined) return `    + ${path}: ${show(to)}`;
    return to === undefined ? `    - ${path}` : `    ~ ${path}: ${show(from)} -> ${show(to)}`;
  });
}

/** Collects what a dry run held back. An actor may run more than once, so each write is kept once, as last seen. */
export class DryRunReport {
  private readonly writes = new Map<string, { action: WouldWrite['action']; lines: string[] }>();

  readonly add: DryRunListener = (write, { controller, key, redactor }) => {
    const object = (write.before ?? write.after)!;
    const heading = `${write.action} ${placed(titleOf(object, object.metadata), write.cluster)} (${controller} ${key})`;
    const lines = [heading, ...detailsOf(write, redactor)];
    // One object may get several patches, each for other fields.
    this.writes.set(lines.map((line) => line.split(':')[0]).join(), { action: write.action, lines });
  };

  lines(): string[] {
    const writes = [...this.writes].sort(([a], [b]) => a.localeCompare(b)).map(([, write]) => write);
    const counts = (['create', 'change', 'replace', 'delete'] as const).map(
      (action) => `${writes.filter((write) => write.action === action).length} to ${action}`,
    );
    return [...writes.flatMap(({ lines }) => lines), counts.join(', ')];
  }
}
