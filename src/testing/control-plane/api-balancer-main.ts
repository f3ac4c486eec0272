/** The process of `startApiBalancer`. */
import { startBalancer } from '../proxies/balancer.js';
import { isReady, type Probe } from './probe.js';

const servers = JSON.parse(process.env.SERVERS!) as Probe[];
const { url } = await startBalancer(
  servers.map((probe) => ({ port: Number(new URL(probe.url).port), isReady: () => isReady(probe) })),
);
process.stdout.write(`${url}\n`);
