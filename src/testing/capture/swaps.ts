import { MultiMap } from '../../kube/cache/multimap.js';
import { MIN_LENGTH } from '../../telemetry/redact.js';

const BASE64_RUN = /[A-Za-z0-9+/]{6,}={0,2}/g;

/** Replaces many texts with others, also inside base64. What has been put in is not searched again. */
export class Swaps {
  /** So that a search costs the length of the text, however many Secrets there are. */
  private readonly byStart = new MultiMap<string>();

  constructor(private readonly swaps: ReadonlyMap<string, string>) {
    for (const real of swaps.keys()) this.byStart.add(real.slice(0, MIN_LENGTH), real);
  }

  /** Only those of `least` characters or more count. The longest goes first, so that a shorter one cannot split it. */
  applyTo(text: string, least = MIN_LENGTH): string {
    const real = this.longestIn(text);
    if (real.length >= least) {
      const pieces = text.split(real).map((piece) => this.applyTo(piece, least));
      return pieces.join(this.swaps.get(real));
    }
    return text.replace(BASE64_RUN, (run) => {
      const decoded = Buffer.from(run, 'base64').toString();
      const replaced = this.applyTo(decoded, least);
      return replaced === decoded ? run : Buffer.from(replaced).toString('base64');
    });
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
