import { fileURLToPath } from 'node:url';
import { poll } from '../eventually.js';
import { Child } from '../processes/child.js';
import type { Probe } from './probe.js';

/** From `dist/testing` and from `src/testing` alike. */
const MAIN = fileURLToPath(new URL('../../../dist/testing/control-plane/api-balancer-main.js', import.meta.url));

/**
 * The API servers' balancer, in a process of its own. Node accepts one connection in each turn of its event
 * loop, so in a busy test's process all who had lost a server would queue for seconds.
 */
export async function startApiBalancer(servers: readonly Probe[]): Promise<{ url: string; stop(): Promise<void> }> {
  const child = new Child(process.execPath, [MAIN], { env: { SERVERS: JSON.stringify(servers) } });
  const url = await poll(() => child.tail.find((line) => line.startsWith('https://')), {
    what: 'the balancer to start',
    giveUp: () => child.assertRunning('the balancer'),
  });
  return {
    url,
    async stop() {
      child.kill('SIGKILL');
      await child.exited;
    },
  };
}
