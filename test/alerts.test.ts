// The shipped alerts and the documented queries, in a real Prometheus.
import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import test from 'ava';
import { type Cluster, eventually, findProgram, type Replica, startCluster } from 'kube-troupe/testing';
import { parse } from 'yaml';
import { Child, freePort } from '../src/testing/processes/child.js';
import { Ticket } from './fixtures/tickets.js';

const RULES = resolve('deploy/chart/alerts.yaml');
const { rules } = parse(readFileSync(RULES, 'utf8')).groups[0];
const manual = readFileSync('docs/reference/metrics.md', 'utf8');
const controllers = new URL(import.meta.resolve('./fixtures/alarming.js'));
const args = ['--shards', '2'];
let cluster: Cluster;
let replica: Replica;
let prometheus: Child;
let url: string;

/** A sample a minute. Each is well for ten minutes, and has fired by the minute given but not two minutes before. */
const HISTORIES: Record<string, [minute: number, series: Record<string, string>]> = {
  TroupeDown: [16, { 'troupe_shards{}': '2x9 stale' }],
  TroupeShardsUnheld: [12, { 'troupe_shards{}': '2x60', 'troupe_shards_held{}': '2x9 1x50' }],
  TroupeLeasesLost: [13, { 'troupe_leases_lost_total{}': '0x9 1+1x50' }],
  TroupeFenceUnproven: [25, { 'troupe_shards{}': '2x60', 'troupe_fence_proven{}': '1x9 0x50' }],
  // Every sixth scrape finds it in a retry, which runs until its timeout.
  TroupeActorsFailing: [28, { 'troupe_actors{controller="ticket",state="backoff"}': `0x9 ${'1x4 0 '.repeat(9)}` }],
  TroupeObjectNotReady: [71, { 'troupe_not_ready_longest_seconds{controller="ticket"}': '0x9 0+60x70' }],
  TroupeBacklog: [
    25,
    {
      'workqueue_queue_duration_seconds_bucket{controller="ticket",name="ticket",le="30"}': '0+1x9 9x50',
      'workqueue_queue_duration_seconds_bucket{controller="ticket",name="ticket",le="60"}': '0+1x9 99+90x50',
      'workqueue_queue_duration_seconds_bucket{controller="ticket",name="ticket",le="+Inf"}': '0+1x9 99+90x50',
    },
  ],
  TroupeWatchSilent: [31, { 'troupe_watch_age_seconds{kind="Ticket"}': '30x9 0+60x50' }],
  TroupeWebhookFailing: [
    20,
    { 'controller_runtime_webhook_requests_total{webhook="/validate/throwing",code="500"}': '0x9 1+1x50' },
  ],
  TroupeWebhookCertificateExpiring: [25, { 'troupe_webhook_certificate_expiry_seconds{}': '605340-60x60' }],
  TroupeNatsDisconnected: [15, { 'troupe_nats_connected{}': '1x9 0x50' }],
  TroupeNatsDropping: [25, { 'troupe_nats_connected{}': '1x60', 'troupe_nats_dropped_total{}': '0x9 1+1x50' }],
};

function save(name: string, content: object): string {
  writeFileSync(join(cluster.folder, name), JSON.stringify(content));
  return join(cluster.folder, name);
}

async function api(path: string, query = {}) {
  const { data, error } = await (await fetch(`${url}/api/v1/${path}?${new URLSearchParams(query)}`)).json();
  if (error) throw new Error(error);
  return data;
}
const query = async (expression: string) => (await api('query', { query: expression })).result;
const firing = async () => (await api('alerts')).alerts;
const fires = (name: string): Promise<string> =>
  eventually(async () => (await firing()).find(({ labels }) => labels.alertname === name)?.annotations.summary);
const ticket = (name: string, spec: object) =>
  cluster.apply({ apiVersion: Ticket.apiVersion, kind: 'Ticket', metadata: { name }, spec });

test.before(async () => {
  cluster = await startCluster();
  await cluster.install({ controllers });
  replica = await cluster.startReplica({ args });
  // As shipped, but for the minutes that a fault must last.
  const impatient = { groups: [{ name: 'troupe', rules: rules.map((rule) => ({ ...rule, for: undefined })) }] };
  const config = {
    global: { scrape_interval: '500ms', scrape_timeout: '500ms', evaluation_interval: '500ms' },
    rule_files: [save('rules.yml', impatient)],
    scrape_configs: [{ job_name: 'troupe', static_configs: [{ targets: [replica.address] }] }],
  };
  const address = `127.0.0.1:${await freePort()}`;
  url = `http://${address}`;
  prometheus = new Child(await findProgram('prometheus'), [
    `--config.file=${save('prometheus.yml', config)}`,
    `--storage.tsdb.path=${join(cluster.folder, 'tsdb')}`,
    `--web.listen-address=${address}`,
  ]);
});
test.after.always(() => (prometheus?.kill('SIGKILL'), cluster?.stop()));

test.serial('each alert fires once its fault has lasted, and the manual says for how long', async (t) => {
  const tests = rules.map(({ alert, labels, for: lasting = '' }) => {
    t.regex(manual, RegExp(`^\\| \`${alert}\` +\\| ${labels.severity} .*\\| ${lasting} +\\|$`, 'm'));
    const [minute, series] = HISTORIES[alert];
    const expr = `count(ALERTS{alertname="${alert}", alertstate="firing"}) or vector(0)`;
    const expect = (at: number, value: number) => ({
      expr,
      eval_time: `${at}m`,
      exp_samples: [{ labels: '{}', value }],
    });
    return {
      interval: '1m',
      input_series: Object.entries(series).map(([name, values]) => ({
        series: name.replace('{', '{job="troupe",'),
        values,
      })),
      promql_expr_test: [expect(9, 0), expect(minute - 2, 0), expect(minute, 1), expect(minute + 10, 1)],
    };
  });
  const file = save('histories.yml', { rule_files: [RULES], evaluation_interval: '1m', tests });
  t.regex((await promisify(execFile)(await findProgram('promtool'), ['test', 'rules', file])).stdout, /SUCCESS/);
});

test.serial('a sound replica raises no alert, and has every series that those histories assume', async (t) => {
  await cluster.waitForState('ticket', (await ticket('fine', {})).metadata, 'ready');
  for (const [, series] of Object.values(HISTORIES)) {
    for (const name of Object.keys(series)) await eventually(async () => (await query(name)).length === 1);
  }
  await eventually(async () => (await firing()).length === 0);
  const [group] = (await api('rules')).groups;
  t.deepEqual(
    group.rules.map(({ health }) => health),
    rules.map(() => 'ok'),
  );
});

test.serial('objects that fail or wait, and a webhook that throws, raise theirs', async (t) => {
  await Promise.all(['a', 'b', 'c'].map((name) => ticket(name, { fails: 'no route' })));
  const { metadata } = await ticket('old', { needs: 'a part' });
  await cluster.waitForState('ticket', metadata, 'waiting');
  const longAgo = new Date(Date.now() - 2 * 3_600_000).toISOString().replace(/\.\d+/, '');
  const patch = JSON.stringify([{ op: 'replace', path: '/status/conditions/0/lastTransitionTime', value: longAgo }]);
  await cluster.kubectl('patch', 'ticket', 'old', '--subresource=status', '--type=json', '-p', patch);
  const refused = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { generateName: 'a', labels: { throws: 'yes' } } };
  await eventually(() =>
    cluster.create(refused).then(
      () => false,
      ({ message }) => /broken/.test(message),
    ),
  );

  t.regex(await fires('TroupeActorsFailing'), /^Objects of ticket keep failing/);
  t.regex(await fires('TroupeObjectNotReady'), /^An object of ticket has not been ready for 2h 0m/);
  t.regex(await fires('TroupeWebhookFailing'), /throwing keeps throwing/);
});

test.serial('each documented query has an answer', async (t) => {
  const queries = /```promql\n([^]*?)```/.exec(readFileSync('docs/guides/monitoring.md', 'utf8'))![1].split('\n\n');
  for (const text of queries)
    await eventually(async () => (await query(text)).some(({ value }) => Number(value[1]) > 0));
  t.is(queries.length, 5);
});

test.serial('a lost NATS, an unheld shard, a broken fence and a dead replica raise theirs', async (t) => {
  await cluster.nats.stop();
  t.regex(await fires('TroupeNatsDisconnected'), RegExp(`^${replica.address} has no NATS`));
  await ticket('unheard', {});
  await eventually(async () => (await query('troupe_nats_dropped_total > 0')).length);
  await cluster.nats.start();
  await fires('TroupeNatsDropping');

  // Prometheus does not know of this one, so its shard looks unheld.
  await cluster.startReplica({ args });
  await fires('TroupeShardsUnheld');
  await cluster.kubectl('delete', 'validatingadmissionpolicybinding', '--all');
  await fires('TroupeFenceUnproven');
  replica.kill();
  await fires('TroupeDown');
});
