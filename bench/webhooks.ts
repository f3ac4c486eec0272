/** `npm run bench:webhooks`: what a webhook adds to a write, and how it answers under load. docs/performance.md has the method. */
import { once } from 'node:events';
import { Agent, request } from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { ConfigMap, MutatingWebhookConfiguration, Secret } from 'kube-troupe';
import { eventually, type Replica } from 'kube-troupe/testing';
import { freePort } from '../src/testing/processes/child.js';
import { numberFrom } from '../test/support/flags.js';
import { Arena, contender } from './arena.js';
import { cpuOf, metricsOf, printTable, printTargets, quantile, sumOf, target } from './measure.js';

const BATCH = 100;
const WARM_BATCHES = 10;
const CALL_EVERY_MS = 20;
const GIVE_UP_MS = 180_000;
const ROUTES = ['none', 'validating', 'mutating'];

const options = new Command('npm run bench:webhooks --')
  .description('Measures what a trivial webhook adds to a write, and its answer time while its replica has a backlog.')
  .option('--batches <count>', `of ${BATCH} writes, for each webhook and for none`, numberFrom(1), 20)
  .option('--size <count>', 'of the backlog', numberFrom(100), 10_000)
  .option('--rounds <count>', 'of the backlog', numberFrom(1), 2)
  .parse()
  .opts<{ batches: number; size: number; rounds: number }>();

const arena = new Arena();
const controllers = [contender('troupe'), contender('admitting')];
const secretFor = (webhook: string) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: webhook, namespace: 'default', labels: { webhook }, annotations: { value: 'first' } },
});

/** The API server calls the replica itself, and not the kit's relay, which would add a hop that a Service does not. */
async function startReplica(modules: URL[]): Promise<Replica> {
  const args = ['--webhook-addr', address, '--webhook-url', `https://${address}`];
  return arena.cluster.startReplica({ controllers: modules, args, wait: false });
}

async function callsOf(replica: Replica): Promise<number> {
  return sumOf(await metricsOf(replica), /^controller_runtime_webhook_requests_total.*code="200"/);
}

/** One write at a time, with the routes taking turns so that the machine's drift hits all alike. */
async function cost(replica: Replica): Promise<Record<string, number | string>[]> {
  const { cluster } = arena;
  for (const route of ROUTES) await eventually(() => cluster.create(secretFor(route)));
  const tallies = ROUTES.map((route) => ({ route, times: [] as number[], cpu: 0, serverCpu: 0 }));
  for (let batch = -WARM_BATCHES, value = 0; batch < options.batches; batch++) {
    for (const tally of batch % 2 ? tallies.toReversed() : tallies) {
      const before = {
        calls: await callsOf(replica),
        cpu: cpuOf(replica.pid),
        serverCpu: cpuOf(cluster.apiServer.pid!),
      };
      const times: number[] = [];
      for (let left = BATCH; left; left--) {
        const sentAt = performance.now();
        await cluster.patch(Secret, secretFor(tally.route).metadata, {
          metadata: { annotations: { value: String(value++) } },
        });
        times.push(performance.now() - sentAt);
      }
      if (batch < 0) continue;
      tally.times.push(...times);
      tally.cpu += cpuOf(replica.pid) - before.cpu;
      tally.serverCpu += cpuOf(cluster.apiServer.pid!) - before.serverCpu;
      const calls = (await callsOf(replica)) - before.calls;
      if (tally.route === 'none' ? calls > 0 : calls < BATCH)
        throw new Error(`${tally.route} had ${calls} calls in a batch`);
    }
  }
  return tallies.map(({ route, times, cpu, serverCpu }) => ({
    webhook: route,
    'median ms': quantile(times, 0.5),
    'added ms': quantile(times, 0.5) - quantile(tallies[0].times, 0.5),
    'p99 ms': quantile(times, 0.99),
    "replica's CPU ms": cpu / times.length,
    "API server's CPU ms": serverCpu / times.length,
  }));
}

/** Sends what the API server would, on connections that stay open. Gives the milliseconds until the answer. */
async function timeCall(agent: Agent): Promise<number> {
  const review = { uid: '1', operation: 'CREATE', userInfo: {}, object: secretFor('mutating') };
  const sentAt = performance.now();
  const sent = request(`https://${address}/mutate/mutating`, { method: 'POST', agent });
  const [reply] = await once(sent.end(JSON.stringify({ kind: 'AdmissionReview', request: review })), 'response');
  const answer = (await json(reply)) as { response: { patch?: string } };
  if (!answer.response.patch) throw new Error(`the webhook answered ${JSON.stringify(answer)}`);
  return performance.now() - sentAt;
}

/** Calls go out on a schedule, answered or not, so that a stall counts for every call that it holds up. */
async function backlog(agent: Agent): Promise<Record<string, number | string>[]> {
  await arena.erase(ConfigMap);
  const progress = await arena.follow();
  const replica = await startReplica(controllers);
  await eventually(() => replica.webhookAddress);
  const calls = { starting: [] as Promise<number>[], backlog: [] as Promise<number>[] };
  const began = performance.now();
  for (; !progress.converged; await sleep(CALL_EVERY_MS)) {
    if (performance.now() - began > GIVE_UP_MS) throw new Error(`only ${progress.done.length} objects were synced`);
    calls[progress.firstAt ? 'backlog' : 'starting'].push(timeCall(agent));
  }
  const seconds = { starting: progress.firstAt - began, backlog: progress.lastAt - progress.firstAt };
  const rows = Object.entries(calls).map(async ([phase, pending]) => {
    const times = await Promise.all(pending);
    const figures = {
      'median ms': quantile(times, 0.5),
      'p99 ms': quantile(times, 0.99),
      'worst ms': quantile(times, 1),
    };
    return { phase, s: seconds[phase] / 1000, calls: times.length, ...figures };
  });
  progress.stopper.abort();
  return Promise.all(rows).finally(() => replica.stop());
}

const address = `127.0.0.1:${await freePort()}`;
await arena.open();
try {
  await arena.cluster.install({ controllers, args: ['--webhook-url', `https://${address}`] });
  const idle = await startReplica([contender('admitting')]);
  await idle.ready();
  const writes = await cost(idle);
  await idle.stop();
  printTable(`A write, of ${options.batches * BATCH} each`, writes);

  await arena.growTo(options.size);
  const { webhooks } = await arena.cluster.get(MutatingWebhookConfiguration, { name: 'troupe-webhooks' });
  const agent = new Agent({ keepAlive: true, ca: atob(webhooks[0].clientConfig.caBundle) });
  const rounds = [];
  for (let left = options.rounds; left; left--) rounds.push(...(await backlog(agent)));
  printTable(`Answers of a replica that starts with ${options.size} objects to sync`, rounds);

  const worst = (rows: object[], column: string): number => Math.max(...rows.map((row) => row[column]));
  const busy = rounds.filter(({ phase }) => phase === 'backlog');
  printTargets([
    target('added to a write at the median, ms', worst(writes, 'added ms'), 'at most', 3),
    target('answer at p99 behind the backlog, ms', worst(busy, 'p99 ms'), 'at most', 50),
  ]);
} finally {
  await arena.close();
}
