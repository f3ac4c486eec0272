import { KubeClient } from '../../kube/client/client.js';
import type { Credentials } from '../../kube/config/credentials.js';
import type { Exchange, Reply } from '../../kube/http/transport.js';

const NO_CREDENTIALS = {
  server: new URL('https://memory.invalid'),
  target: {},
  get: async () => ({}),
  refused(): void {},
};

/** The real client, with `send` where its connections would be. */
export function memoryClient(send: (exchange: Exchange) => Promise<Reply>): KubeClient {
  const credentials = NO_CREDENTIALS as unknown as Credentials;
  return new KubeClient(credentials, { userAgent: 'memory' }, () => ({ send, close(): void {} }));
}
