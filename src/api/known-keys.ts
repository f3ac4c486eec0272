import { closest, distance } from 'fastest-levenshtein';
import { UsageError } from './usage-error.js';

/**
 * The function that `keyCheck` makes. It throws if `given` has a key that is not known, or is neither an object nor
 * `undefined`. `subject` opens the error's message, and should name what was called.
 *
 * @example
 * ```ts
 * const checkOptions: KeyCheck = keyCheck<{ retries?: number }>({ retries: true });
 * checkOptions({ retries: 3 }, 'connect');
 * ```
 * @category Utilities
 */
export type KeyCheck = (given: unknown, subject: string) => void;

/** @internal The end of a message about a name that is not among `known`. */
export function suggestion(name: string, known: readonly string[]): string {
  const nearest = known.length ? closest(name, known) : '';
  const isNear = nearest && distance(name, nearest) <= Math.max(2, name.length / 2);
  return isNear ? `did you mean ${JSON.stringify(nearest)}?` : `it takes ${known.join(', ') || 'none'}`;
}

/** @internal A promise, a `Set` and a `Map` have no keys, and so would pass for an object that asks for nothing. */
export function checkKeyed(given: unknown, subject: string, wanted: () => string): asserts given is object {
  if (given instanceof Promise) throw new UsageError(`${subject}: this is a promise; put \`await\` before it`);
  if (typeof given !== 'object' || given === null || Symbol.iterator in given)
    throw new UsageError(`${subject}: give an object, with ${wanted()}`);
}

/**
 * Makes a check that refuses an unknown key in an object of options, and suggests the nearest, as Troupe's own
 * functions do. Use it in a library of your own: Troupe loads modules without a type check, so a misspelt key would
 * otherwise be ignored. The compiler makes you list every key of `T`.
 *
 * @example
 * ```ts
 * const checkOptions = keyCheck<{ retries?: number }>({ retries: true });
 * checkOptions({ retrys: 3 }, 'connect'); // Throws: connect: unknown key "retrys"; did you mean "retries"?
 * ```
 * @category Utilities
 */
export function keyCheck<T>(known: Record<keyof T, unknown>): KeyCheck {
  return (given, subject) => {
    if (given === undefined) return;
    checkKeyed(given, subject, () => `any of the keys ${Object.keys(known).join(', ')}`);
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
