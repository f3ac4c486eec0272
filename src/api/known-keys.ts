import { closest, distance } from 'fastest-levenshtein';
import { UsageError } from './usage-error.js';

/** Throws if `given` has a key that its type lacks. `subject` opens the message, as in `ctx.apply`. */
export type KeyCheck = (given: unknown, subject: string) => void;

/** @internal The end of a message about a name that is not among `known`. */
export function suggestion(name: string, known: readonly string[]): string {
  const nearest = known.length ? closest(name, known) : '';
  const isNear = nearest && distance(name, nearest) <= Math.max(2, name.length / 2);
  return isNear ? `did you mean ${JSON.stringify(nearest)}?` : `it takes ${known.join(', ') || 'none'}`;
}

/**
 * Makes the check with which Troupe refuses an unknown option and suggests the nearest. Modules are loaded without a
 * type check, so a misspelt key would otherwise be ignored. The compiler keeps `known` complete.
 */
export function keyCheck<T>(known: Record<keyof T, unknown>): KeyCheck {
  return (given, subject) => {
    if (given === undefined) return;
    if (typeof given !== 'object' || given === null || Array.isArray(given)) {
      throw new UsageError(`${subject}: give an object, with any of the keys ${Object.keys(known).join(', ')}`);
    }
    const unknown = Object.keys(given).find((key) => !Object.hasOwn(known, key));
    if (unknown === undefined) return;
    throw new UsageError(
      `${subject}: unknown key ${JSON.stringify(unknown)}; ${suggestion(unknown, Object.keys(known))}`,
    );
  };
}

/** @internal `.meta()` also holds other libraries' keys, so only one that is very like ours is taken for a slip. */
export function checkMetaKeys(meta: object, known: readonly string[], subject: string): void {
  const lettersOf = (word: string): string => [...word].sort().join('');
  const isLike = (a: string, b: string): boolean =>
    distance(a, b) <= (b.length > 7 ? 2 : 1) || lettersOf(a) === lettersOf(b);
  for (const key of Object.keys(meta).filter((it) => !known.includes(it))) {
    const meant = known.find((it) => isLike(key.toLowerCase(), it.toLowerCase()));
    if (meant) throw new UsageError(`${subject}: unknown key "${key}" in .meta(); did you mean "${meant}"?`);
  }
}

/** @internal A reference may be any object with a name, such as metadata, so only a near miss of `namespace` is refused. */
export function checkRef(ref: { namespace?: string }, kind: string): void {
  const isNear = (key: string): boolean => key !== 'namespace' && (key === 'ns' || distance(key, 'namespace') <= 2);
  const misspelt = ref.namespace ? undefined : Object.keys(ref).find(isNear);
  if (misspelt)
    throw new UsageError(`the reference to a ${kind}: unknown key "${misspelt}"; did you mean "namespace"?`);
}
