/** The other versions in which a resource is served. */
import type { input, output, ZodObject, ZodType } from 'zod';
import { isMap, own } from './shape.js';
import type { VersionExtras } from './version-extras.js';

/** `up` leads to the stored version and `down` away from it, whichever is the older. Neither need keep everything. */
export interface Conversion<Other extends ZodType, Stored extends ZodType> {
  up(value: output<Other>): input<Stored>;
  down(value: output<Stored>): input<Other>;
}

export interface StatusConversion<Stored extends ZodObject> {
  schema: ZodObject;
  /* eslint-disable-next-line @typescript-eslint/no-explicit-any -- One type for each version is inferred: the spec's. */
  up(status: any): Partial<input<Stored>>;
  down(status: Partial<output<Stored>>): object;
}

/** Without its own `scale`, `columns` or `selectableFields`, it has those of the stored version whose fields it has. */
export interface Version<Other extends ZodType, Spec extends ZodType, Status extends ZodObject>
  extends Conversion<NoInfer<Other>, Spec>, VersionExtras {
  spec: Other;
  /** Default: the stored version's status. `conditions`, `observedGeneration` and `chart` are always carried over. */
  status?: StatusConversion<Status>;
  /** Clients get a warning: this text, or with `true` the API server's own. */
  deprecated?: boolean | string;
  /** `false` hides it from clients, and still converts what is stored in it. Default: true. */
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
