/** The other versions in which a resource is served. */
import type { input, output, ZodObject, ZodType } from 'zod';
import { isMap, own } from '../shapes/shape.js';
import type { VersionExtras } from './version-extras.js';

/**
 * Converts between the stored version and another, whichever is the older. Both functions must be synchronous, and give
 * the same result each time. Neither need keep everything, since Troupe keeps what they drop.
 */
export interface Conversion<Other extends ZodType, Stored extends ZodType> {
  /** Gives the stored version's spec for a spec of this version. */
  up(value: output<Other>): input<Stored>;
  /** Gives this version's spec for a spec of the stored version. */
  down(value: output<Stored>): input<Other>;
}

/** Converts the status, for a version whose status differs from the stored version's. */
export interface StatusConversion<Stored extends ZodObject> {
  /** The zod schema of this version's status. */
  schema: ZodObject;
  /** Gives the stored version's status for a status of this version. */
  /* eslint-disable-next-line @typescript-eslint/no-explicit-any -- One type for each version is inferred: the spec's. */
  up(status: any): Partial<input<Stored>>;
  /** Gives this version's status for a status of the stored version. */
  down(status: Partial<output<Stored>>): object;
}

/**
 * One of a resource's `versions`. If it does not declare `scale`, `columns` or `selectableFields`, it takes those of
 * the stored version whose fields it also has.
 */
export interface Version<Other extends ZodType, Spec extends ZodType, Status extends ZodObject>
  extends Conversion<NoInfer<Other>, Spec>, VersionExtras {
  /**
   * The zod schema of this version's spec. A CEL rule names one version's fields, so declare `rules` on each version
   * that needs them.
   */
  spec: Other;
  /**
   * `{ schema, up, down }`, if the status differs too. `conditions`, `observedGeneration` and `chart` are always
   * carried over. Default: the stored version's status.
   */
  status?: StatusConversion<Status>;
  /** Gives clients of this version a warning: this text, or with `true` the API server's own. */
  deprecated?: boolean | string;
  /** `false` hides the version from clients, and still converts what is stored in it. Default: true. */
  served?: boolean;
}

/** @internal */
export type AnyVersion = Version<ZodType, ZodType, ZodObject>;

/** @internal Of the annotations that hold what a conversion lost. The version follows, and mostly an id of the field. */
export const KEPT_PREFIX = 'kept.troupe.dev/';

/** @internal On an object whose `up` or `down` threw: the version that it came from, a colon, and the error. */
export const UNCONVERTED_ANNOTATION = 'troupe.dev/unconverted';

/** @internal The field of the status that holds what annotations cannot. Every version's status keeps unknown fields. */
export const OVERFLOW_FIELD = 'troupe.dev/kept';

/** @internal By the version whose fields are kept. `fault` is as in the annotation, for which there may be no room. */
export type Overflow = Record<string, { kept?: unknown; fault?: string } | undefined>;

/** @internal */
export function overflowOf(object: object): Overflow {
  const overflow = own(own(object, 'status'), OVERFLOW_FIELD);
  return isMap(overflow) ? (overflow as Overflow) : {};
}

/** @internal Of an object that has an empty spec in place of its own: the version that it is whole in, and why. */
export function faultOf(object: object): string | undefined {
  const mark = own(own(own(object, 'metadata'), 'annotations'), UNCONVERTED_ANNOTATION);
  const marks = [mark, ...Object.values(overflowOf(object)).map((it) => it?.fault)];
  return marks.find((it): it is string => typeof it === 'string' && it !== '');
}
