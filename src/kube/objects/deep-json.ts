const MAX_DEPTH = 10_000;

/** The API server stores values that are nested 10,000 deep, for which `JSON.stringify` has too little stack. */
export function formatDeepJson(root: unknown): string {
  const parts: string[] = [];
  const pending: (string | { value: unknown; depth: number })[] = [{ value: root, depth: 0 }];
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    if (typeof next === 'string') {
      parts.push(next);
      continue;
    }
    const { value, depth } = next;
    if (depth > MAX_DEPTH) throw new RangeError(`a value is nested more than ${MAX_DEPTH} deep`);
    if (typeof value !== 'object' || value === null || typeof (value as Date).toJSON === 'function') {
      parts.push(typeof value === 'bigint' ? String(value) : (JSON.stringify(value) ?? 'null'));
      continue;
    }
    const isList = Array.isArray(value);
    const entries = Object.entries(value).filter(([, item]) => isList || item !== undefined);
    parts.push(isList ? '[' : '{');
    pending.push(isList ? ']' : '}');
    for (const [index, [key, item]] of [...entries.entries()].reverse()) {
      pending.push({ value: item, depth: depth + 1 }, (index ? ',' : '') + (isList ? '' : `${JSON.stringify(key)}:`));
    }
  }
  return parts.join('');
}
