import type { KubeObject } from '../../api/types.js';
import { formatJson } from '../objects/json.js';
import { keyOf } from '../objects/paths.js';
import { isListCheaper } from './bodies.js';
import type { Store } from './store.js';

/** So many misses show how often a backlog's runs miss. */
const SAMPLE = 32;
/** A stub does not say how large its object is, so the list is cut off when it has brought more than this. */
const BYTES = { each: 8 * 1024, inAll: 64 * 2 ** 20 };
/** The backlog rests for so long after each hundred objects of the list, or it would fetch what is about to come. */
const REST_MS = 400;
const LOOK_MS = 1000;
/** After a list that was too large, or failed. */
const PAUSE_MS = 600_000;

/** One controller's runs. */
export interface Backlog {
  readonly waiting: number;
  /** How many have begun so far. */
  readonly begun: number;
  holdBacklog(milliseconds: number): void;
}

interface Source {
  store: Pick<Store, 'size' | 'lacksBody' | 'trim'>;
  /** Shows each whole object to `take`, and reads those into the store for which it gives true. */
  scan(maxBytes: number, take: (object: KubeObject) => boolean): Promise<void>;
}

/**
 * Lists a kind once, where a backlog's runs would fetch much of it one by one. Nobody knows which objects they will read,
 * so it holds all bodies until that backlog has ended. No run depends on it, and urgent ones do not wait for it.
 */
export class Prefetch {
  private readonly held = new Set<string>();
  /** The misses of each backlog and their size, how many runs had begun at the first, and how many will have when it is over. */
  private readonly samples = new Map<Backlog, { misses: number; bytes: number; from: number; to: number }>();
  private listed: Promise<unknown> | undefined;
  private pausedUntil = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly source: Source) {}

  holds(key: string): boolean {
    return this.held.has(key);
  }

  /** A run has had to fetch this body. */
  missed(backlog: Backlog, body: KubeObject): void {
    const { waiting, begun } = backlog;
    if (waiting < SAMPLE || performance.now() < this.pausedUntil) return;
    const sample = this.samples.get(backlog) ?? { misses: 0, bytes: 0, from: begun, to: 0 };
    sample.to = begun + waiting;
    this.samples.set(backlog, sample);
    this.timer ??= setInterval(() => this.look(), LOOK_MS).unref();
    if (this.listed) return;
    sample.bytes += formatJson(body).length;
    // Runs that began together with the first count too.
    const expected = (waiting * ++sample.misses) / Math.max(SAMPLE, begun - sample.from);
    if (sample.misses >= SAMPLE && isListCheaper(expected, this.source.store.size, sample.bytes / sample.misses))
      this.listed = this.list();
  }

  private async list(): Promise<void> {
    const { store, scan } = this.source;
    const rest = (): void => this.samples.forEach((_, backlog) => backlog.holdBacklog(REST_MS));
    let seen = 0;
    const take = ({ metadata }: KubeObject): boolean => {
      if (++seen % 100 === 0) rest();
      const key = keyOf(metadata);
      return this.samples.size > 0 && store.lacksBody(key) && Boolean(this.held.add(key));
    };
    await scan(Math.min(BYTES.each * store.size, BYTES.inAll), take).catch(() => {
      this.pausedUntil = performance.now() + PAUSE_MS;
    });
  }

  private look(): void {
    for (const [backlog, { to }] of this.samples)
      if (!backlog.waiting || backlog.begun >= to) this.samples.delete(backlog);
    if (this.samples.size) return;
    clearInterval(this.timer);
    this.timer = this.listed = undefined;
    for (const key of this.held) if (this.held.delete(key)) this.source.store.trim(key);
  }
}
