import type { AnyStateMachine } from 'xstate';

export function nameOf(value: unknown): string {
  if (typeof value === 'function') return value.name && value.name !== 'guard' ? value.name : 'inline';
  return typeof value === 'object' && value !== null && 'type' in value ? String(value.type) : String(value);
}

const DATA = new Set(['context', 'input', 'output', 'params', 'types', 'schemas']);

/** `named` marks a map whose keys are names of states or events, which may be any word. */
function withoutCode(value: unknown, key = '', named = false): unknown {
  if (typeof value === 'function') return 'type' in value ? nameOf({ type: value.type }) : nameOf(value);
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => withoutCode(item));
  if (key === 'src') return 'inline';
  const entries = Object.entries(value).filter(([name]) => named || !DATA.has(name));
  return Object.fromEntries(
    entries.map(([name, child]) => [
      name,
      named ? withoutCode(child) : withoutCode(child, name, name === 'states' || name === 'on'),
    ]),
  );
}

/** The machine's config as JSON, which `createMachine` and the Stately editor take: names, and no code or data. */
export function definitionOf(machine: AnyStateMachine): object {
  return withoutCode(machine.config) as object;
}
