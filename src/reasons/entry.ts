/**
 * Where a reason is seen. Most are states of an actor. `stalled` is `waiting` with the condition `Stalled`, `event` is a
 * Warning Event, `notice` a Normal one, and `condition` a condition that no status message repeats.
 */
export type Place =
  | 'ready'
  | 'waiting'
  | 'stalled'
  | 'backoff'
  | 'pending'
  | 'restarting'
  | 'released'
  | 'gone'
  | 'event'
  | 'notice'
  | 'condition';

/** Each text has one to three sentences, with code between backticks and no other markup: terminals show it too. */
export interface Entry {
  seen: readonly Place[];
  meaning: string;
  remedy: string;
}

/** One section of docs/reference/reasons.md. */
export interface Subject {
  title: string;
  /** Markdown, for the page alone. */
  about: string;
  /** The built-in controllers whose code gives these reasons. Unset for Troupe's own. */
  controllers?: readonly string[];
  /** The API server chooses these, and Troupe passes them on. */
  isPassedOn?: true;
  reasons: Readonly<Record<string, Entry>>;
}
