import { connect, type TLSSocket } from 'node:tls';
import type { Access } from './access.js';
import { hostOf, portOf } from './proxy.js';

const TIMEOUT_MS = 5000;
/**
 * The waits between handshakes. With one of two servers lost each is a coin toss, so many come early, before the group
 * would evict this member. The rest are for a balancer that needs some seconds to notice.
 */
const WAITS_MS = [250, ...Array<number>(14).fill(50), ...Array<number>(7).fill(500)];

/**
 * Opens a TLS connection. A balancer may hand it to a server that has vanished, so while a handshake goes unanswered
 * more are begun beside it. The first to end decides.
 */
export function dial(server: URL, tls: Access['tls']): Promise<TLSSocket> {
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
      const wait = WAITS_MS[sockets.length - 1];
      if (wait) next = setTimeout(attempt, wait);
    };
    const timeout = setTimeout(() => fail(new Error('connecting timed out')), TIMEOUT_MS).unref();
    attempt();
  });
}
