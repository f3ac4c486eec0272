import { connect, type TLSSocket } from 'node:tls';
import type { Access } from './access.js';
import { hostOf, portOf } from './proxy.js';

const TIMEOUT_MS = 5000;
const times = (count: number, wait: number): number[] => Array<number>(count).fill(wait);

/**
 * The waits between handshakes. With one of two servers lost each is a coin toss, so `urgent` has many within a second.
 * Only renewals should use it: a server that is merely slow has to answer them all.
 */
const WAITS_MS = { calm: times(7, 250), urgent: [250, ...times(14, 50), ...times(7, 500)] };

export type Pace = keyof typeof WAITS_MS;

/**
 * Opens a TLS connection. A balancer may hand it to a server that has vanished, so while a handshake goes unanswered
 * more are begun beside it. The first to end decides.
 */
export function dial(server: URL, tls: Access['tls'], pace: Pace): Promise<TLSSocket> {
  const options = { ...tls, host: hostOf(server), port: portOf(server), ALPNProtocols: ['h2', 'http/1.1'] };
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
      const socket = connect(options, () => {
        finish(socket);
        resolve(socket);
      });
      sockets.push(socket.on('error', fail));
      const wait = WAITS_MS[pace][sockets.length - 1];
      if (wait) next = setTimeout(attempt, wait);
    };
    const timeout = setTimeout(() => fail(new Error('connecting timed out')), TIMEOUT_MS).unref();
    attempt();
  });
}
