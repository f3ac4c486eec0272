import type { Kind } from './kind.js';
import type { Subresource } from './subresource.js';
import type { PolicyRule } from './types.js';

/** A value, or a function that makes it from the controller's options. */
export type FromOptions<T, Options> = T | ((options: Options) => T);

/** What a controller reads and writes in one cluster. These give its types, its watches and its RBAC. */
export interface Declarations<R, O, P, Options> {
  reads?: FromOptions<readonly R[], Options>;
  /** Kinds that it applies, creates and deletes and, at home, external kinds that it manages. */
  owns?: FromOptions<readonly O[], Options>;
  /** Kinds whose fields it changes without owning the objects. */
  patches?: FromOptions<readonly P[], Options>;
  /** Kinds for `scale`. */
  scales?: FromOptions<readonly Kind[], Options>;
  /** Allows `evict`. */
  evicts?: boolean;
  /** Kinds for `patchStatus`. */
  statuses?: FromOptions<readonly Kind[], Options>;
  /** The accounts for `token`, such as `ServiceAccount.select({ name })`. */
  tokens?: FromOptions<readonly Kind[], Options>;
  /** Any others, for `call`. */
  subresources?: FromOptions<readonly Subresource[], Options>;
  /** RBAC beyond what the declared kinds give, such as the rights in a Role that it creates. */
  rules?: FromOptions<readonly PolicyRule[], Options>;
}
