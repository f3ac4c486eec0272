import type { Law } from '../../../api/checks.js';
import { ApiError } from '../../../api/errors.js';

/** `invariant` is one of the author's own. `effects` is the promise of `effects: 'kubernetes'`. */
export type Rule = Law | 'invariant' | 'effects';

/** One field, or with an empty `path` one whole object, that is not as it should be. A side that is absent is left out. */
export interface Difference {
  /** The object's title, such as `Site default/web`. */
  object: string;
  /** The field, such as `status.url`. */
  path: string;
  /** What the scenario ended with. */
  found?: unknown;
  /** What it should have ended with. */
  expected?: unknown;
}

/** A difference, with what waivers and likely causes go by. */
export interface Mismatch extends Difference {
  kind: string;
  /** Of the object itself or of its owner, if it has one. */
  controller: string | undefined;
  /** Whether a person made the object. */
  isGiven: boolean;
}

/** What went wrong in one scenario. */
export interface Violation {
  /** Default: the one that the scenario tests. */
  law?: Rule;
  problem: string;
  cause: string;
  /** The line of the user's code. */
  at?: string | undefined;
  mismatches?: Mismatch[];
  /** What `found` and `expected` stand for. */
  sides?: [string, string];
  /** The same for two violations that very likely have one cause. Default: made from the mismatches. */
  key?: string;
}

export class Violated extends Error {
  constructor(readonly violation: Violation) {
    super(violation.problem);
  }
}

/** The scenario cannot happen: the server refuses one of its edits, say. That is no fault of the controller. */
export class Unplayable extends Error {}

/** For a write that a scenario makes, and that the server is free to refuse. */
export function unlessRefused<T>(write: () => T): T {
  try {
    return write();
  } catch (error) {
    throw error instanceof ApiError ? new Unplayable(error.message) : error;
  }
}
