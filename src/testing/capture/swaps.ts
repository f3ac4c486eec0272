import { MultiMap } from '../../kube/cache/multimap.js';
import { MIN_LENGTH } from '../../telemetry/redact.js';

const BASE64_RUN = /[A-Za-z0-9+/]{6,}={0,2}/g;
/** In either alphabet. */
const ANY_RUN = /[\w+/-]{6,}={0,2}/g;

/** Replaces many texts with others, also inside base64. What has been put in is not searched again. */
export class Swaps {
  /** So that a search costs the length of the text, however many Secrets there are. */
  private readonly byStart = new MultiMap<string>();

  /** `encoded` has their base64, for where decoding fails. It goes last, since it may cut a longer one out of step. */
  constructor(
    private readonly swaps: ReadonlyMap<string, string>,
    private readonly encoded?: Swaps,
  ) {
    for (const real of swaps.keys()) this.byStart.add(real.slice(0, MIN_LENGTH), real);
  }

  /** Only those of `least` characters or more count. The longest goes first, so that a shorter one cannot split it. */
  applyTo(text: string, least = MIN_LENGTH): string {
    const real = this.longestIn(text);
    if (real.length >= least) {
      const pieces = text.split(real).map((piece) => this.applyTo(piece, least));
      return pieces.join(this.swaps.get(real));
    }
    return text.replace(ANY_RUN, (run) => {
      const isUrlSafe = Buffer.from(Buffer.from(run, 'base64').toString()).toString('base64url') === run;
      const replaced =
        isUrlSafe && (run.length % 4 || /[-_]/.test(run))
          ? this.inside(run, 'base64url', least)
          : run.replace(BASE64_RUN, (part) => this.inside(part, 'base64', least));
      return this.encoded?.applyTo(replaced, least) ?? replaced;
    });
  }

  private inside(run: string, encoding: BufferEncoding, least: number): string {
    const decoded = Buffer.from(run, encoding).toString();
    const replaced = this.applyTo(decoded, least);
    return replaced === decoded ? run : Buffer.from(replaced).toString(encoding);
  }

  private longestIn(text: string): string {
    let longest = '';
    for (let at = 0; at + Math.max(longest.length, MIN_LENGTH) <= text.length; at++) {
      for (const real of this.byStart.get(text.slice(at, at + MIN_LENGTH)))
        if (real.length > longest.length && text.startsWith(real, at)) longest = real;
    }
    return longest;
  }
}
