import { connect, type TLSSocket } from 'node:tls';
import type { Access } from '../config/access.js';
import { hostOf, portOf } from './proxy.js';

const TIMEOUT_MS = 5000;
const SLOW_MS = 250;
const CALM_FOR_MS = 5000;
const times = (count: number, wait: number): number[] => Array<number>(count).fill(wait);

/**
 * The waits between handshakes. With one of two servers lost each is a coin toss, so `urgent` has many within a second.
 * Only renewals should use it: a server that is merely slow has to answer them all.
 */
const WAITS_MS = { calm: times(7, SLOW_MS), urgent: [SLOW_MS, ...times(14, 50), ...times(7, 500)] };

export type Pace = keyof typeof WAITS_MS;

/**
 * Opens TLS connections to one address. A balancer may hand one to a server that has vanished, so while a handshake goes
 * unanswered more are begun beside it. The first to end decides.
 */
export class Dialer {
  /** When no handshake is quick, every server is slow, and hurrying would keep them so. */
  private calmUntil = 0;

  constructor(
    private readonly server: URL,
    private readonly pace: Pace,
  ) {}

  dial(tls: Access['tls']): Promise<TLSSocket> {
    const options = { ...tls, host: hostOf(this.server), port: portOf(this.server), ALPNProtocols: ['h2', 'http/1.1'] };
    const waits = WAITS_MS[performance.now() < this.calmUntil ? 'calm' : this.pace];
    const sockets: TLSSocket[] = [];
    let next: NodeJS.Timeout | undefined;

    return new Promise((resolve, reject) => {
      const finish = (winner?: TLSSocket): void => {
        clearTimeout(next);
        clearTimeout(timeout);
        for (const socket of sockets.splice(0)) if (socket !== winner) socket.destroy();
      };
      const fail = (error: Error): void => {
        finish();
        reject(error);
      };
      const attempt = (): void => {
        const began = performance.now();
        const socket = connect(options, () => {
          if (performance.now() - began > SLOW_MS) this.calmDown();
          finish(socket);
          resolve(socket);
        });
        sockets.push(socket.on('error', fail));
        const wait = waits[sockets.length - 1];
        if (wait) next = setTimeout(attempt, wait);
      };
      const timeout = setTimeout(() => {
        this.calmDown();
        fail(new Error('connecting timed out'));
      }, TIMEOUT_MS).unref();
      attempt();
    });
  }

  private calmDown(): void {
    this.calmUntil = performance.now() + CALM_FOR_MS;
  }
}
