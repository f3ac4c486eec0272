// `troupe dev`, used as a person would use it: in a browser, with a replica killed, a file saved, and Ctrl-C.
import { deepStrictEqual } from 'node:assert';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join, resolve } from 'node:path';
import test from 'ava';
import { eventually, findProgram } from 'kube-troupe/testing';
import type { Browser } from 'playwright-core';
import { WebSocket } from 'ws';
import { builtInNames } from '../src/cli/controllers.js';
import { startTcpProxy } from '../src/testing/proxies/tcp-proxy.js';
import { chromiumPath, launchBrowser, openPage, serveReceiver } from './support/browser.js';
import { isAlive } from './support/processes.js';
import { startStandIn } from './support/stand-in-replica.js';
import { statelyFaults } from './support/stately.js';
import { startTroupe } from './support/troupe-command.js';

const inBrowser = (title: string, body) =>
  chromiumPath ? test.serial(title, body) : test.serial.skip(`${title} (chromium is not on PATH)`, body);
const MARKUP = '<img src=x onerror="document.title=1">';

// Inside the package, so that the module can import it by name.
mkdirSync('.cache', { recursive: true });
const folder = resolve(mkdtempSync('.cache/dev-'));
const save = (name: string, text: string) => writeFileSync(join(folder, name), text);
let dev: ReturnType<typeof startTroupe>;
let browser: Browser;
let receiver: Awaited<ReturnType<typeof serveReceiver>>;
let kubectl: (...args: string[]) => string;
const told = (label: string) => RegExp(`^${label} +(.+)$`, 'm').exec(dev.stdout)![1];

test.before(async () => {
  save('kubeconfig', 'not to be touched');
  save('need.ts', `export const need = 'First'; export const reads = [];`);
  save(
    'mine.ts',
    `import { defineController, Namespace, z } from 'kube-troupe';
     import { need, reads } from './need.js';
     export default defineController({
       name: 'mine', for: Namespace.select({ name: 'shop' }), reads, effects: 'kubernetes',
       options: z.object({ message: z.string().default('unset') }),
       async sync(_, ctx) {
         for (const kind of reads) await ctx.list(kind);
         return ctx.wait(need, ctx.options.message);
       },
     });`,
  );
  const controllers = [...builtInNames, 'test/fixtures/observed.ts', join(folder, 'mine.ts')];
  receiver = await serveReceiver();
  const flags = ['--controllers', String(controllers), '--stately-url', receiver.url, '--', '--mine-message', MARKUP];
  dev = startTroupe(['dev', ...flags], {
    KUBECONFIG: join(folder, 'kubeconfig'),
  });
  if (chromiumPath) browser = await launchBrowser();
  await dev.prints(/Ctrl-C stops/);
  const program = await findProgram('kubectl');
  const own = () => ['--kubeconfig', told('Kubeconfig'), '--cache-dir', folder];
  kubectl = (...args) => execFileSync(program, [...own(), ...args], { encoding: 'utf8' });
});
test.after.always(async () => {
  dev?.child.kill('SIGKILL');
  receiver?.close();
  await browser?.close();
  rmSync(folder, { recursive: true });
});

const open = (t, url: string) => openPage(t, browser, url);

async function inspect(t, ...args: string[]): Promise<{ dashboard: string; stately: string }> {
  const running = startTroupe(['inspect', '--port', '0', '-o', 'json', ...args]);
  t.teardown(() => running.child.kill());
  return JSON.parse((await running.prints(/.*\n/))[0]);
}

test.serial('the samples settle, and their transitions are streamed', async (t) => {
  for (const path of [
    'secret-sync/registry',
    'service-account/shop/deployer',
    'fluent-bit/platform/logs',
    'scaled-object/shop/worker',
  ]) {
    await dev.prints(RegExp(`ready +${path}`));
  }
  await dev.prints(/waiting +secret-sync\/licence/);
  await dev.prints(/waiting +scaled-job\/shop\/reports .*has no key password/);
  t.is(dev.stdout.match(/^Replica +pid/gm)?.length, 3);
  const secrets = '-o=jsonpath={.items[*].spec.volumes[*].projected.sources[0].secret.name}';
  await eventually(() => kubectl('-n', 'shop', 'get', 'pods', '-l', 'app=pipeline', secrets) === 'pipeline-token');
  t.notRegex(dev.stdout, /\((error|raw)\)/);
});

test.serial('the dashboard refuses another origin or Host', async (t) => {
  const send = async (headers: Record<string, string>) => {
    const url = `${told('Dashboard')}/api/poke?object=secret-sync/registry`;
    const [reply] = await once(request(url, { method: 'POST', headers }).end(), 'response');
    return reply.resume().statusCode;
  };
  const foreign = [
    { host: 'other.test' },
    { origin: 'http://other.test' },
    { origin: 'null' },
    { 'sec-fetch-site': 'same-site' },
  ];
  t.deepEqual(await Promise.all([...foreign, {}].map(send)), [403, 403, 403, 403, 200]);

  const upgrade = (headers: Record<string, string>) => {
    const socket = new WebSocket(`${told('Dashboard').replace('http', 'ws')}/api/updates`, { headers });
    t.teardown(() => socket.terminate());
    return once(socket, 'open').then(
      () => 'open',
      ({ message }) => message.slice(-3),
    );
  };
  t.deepEqual(await Promise.all([...foreign, {}].map(upgrade)), ['403', '403', '403', '403', 'open']);
});

inBrowser('a stuck object is found by keyboard, explained, synced and linked to', async (t) => {
  const page = await open(t, told('Dashboard'));
  await page.getByRole('option', { name: /ready.*registry/ }).waitFor();
  await page.getByRole('option').filter({ hasText: MARKUP }).waitFor();
  t.regex(await page.getByRole('option').first().innerText(), /^waiting/);

  await page.keyboard.press('/');
  await page.keyboard.type('licence');
  await page.getByRole('option', { name: /registry/ }).waitFor({ state: 'detached' });
  await page.keyboard.press('ArrowDown');
  await page.getByRole('list', { name: 'Reads' }).getByText('Secret platform/licence missing').waitFor();
  t.is(await page.locator('.node.lit text').textContent(), 'waiting');
  await page.getByRole('button', { name: 'Sync now' }).press('Enter');
  await page.getByRole('table', { name: 'Timeline' }).getByText('poke').waitFor();
  await page.getByText("The group's history begins at").waitFor();

  const shared = await open(t, page.url());
  kubectl('-n', 'platform', 'create', 'secret', 'generic', 'licence', '--from-literal=key=hunter2');
  await shared.locator('.node.lit', { hasText: 'ready' }).waitFor();
  await shared.getByRole('list', { name: 'Owns' }).getByText('Secret shop/licence').waitFor();

  const background = () => shared.evaluate('getComputedStyle(document.body).backgroundColor');
  const light = await background();
  await shared.getByRole('button', { name: 'Light / dark' }).click();
  t.not(await background(), light);
});

inBrowser('the dashboard links to the Stately inspector, which is fed', async (t) => {
  const page = await open(t, told('Dashboard'));
  await page.getByRole('link', { name: 'Stately inspector' }).click();
  await page.getByRole('status').getByText(/^Live/).waitFor();
  const frame = await eventually(() => page.frame({ url: receiver.url }));
  const find = `received.find(({ sessionId }) => sessionId === 'secret-sync//registry')`;
  t.like(await eventually(() => frame.evaluate(find)), { type: '@xstate.actor', snapshot: { value: 'ready' } });
});

inBrowser('when a replica is killed, the shard map moves and the Stately inspector follows the object', async (t) => {
  const metadata = { namespace: 'shop', name: 'steps' };
  save(
    'walk.json',
    JSON.stringify({ apiVersion: 'test.troupe.dev/v1', kind: 'Walk', metadata, spec: { password: 'hunter2' } }),
  );
  kubectl('create', '-f', join(folder, 'walk.json'));
  await dev.prints(/ready +stepper\/shop\/steps/);
  const { stately } = await inspect(
    t,
    '--nats',
    told('NATS'),
    '--stately',
    '--stately-url',
    receiver.url,
    'stepper/shop',
  );
  const inspector = await open(t, stately);
  const frame = await eventually(() => inspector.frame({ url: receiver.url }));
  const received = async (type: string, id: RegExp) =>
    (await frame.evaluate<[]>('received')).filter(
      (event) => event.type === `@xstate.${type}` && id.test(event.sessionId),
    );

  const object = await eventually(async () => (await received('actor', /^stepper\/shop\/steps$/))[0]);
  t.is(object.snapshot.value, 'ready');
  t.truthy(JSON.parse(object.definition).states.backoff);
  await eventually(async () => (await received('actor', /^member@/)).length === 3);

  const page = await open(t, told('Dashboard'));
  await page.getByText('32 of 32 held').waitFor();
  const victim = object.snapshot.context.replica;
  const shardsOf = page.getByRole('listitem', { name: victim });
  await shardsOf.first().waitFor();
  process.kill(Number((await dev.prints(RegExp(`(\\d+) \\(${victim}\\)`)))[1]), 'SIGKILL');
  await eventually(async () => (await shardsOf.count()) === 0);
  await page.getByRole('row', { name: RegExp(`${victim} silent`) }).waitFor();
  await page.getByText('32 of 32 held').waitFor();

  await eventually(async () => {
    const { snapshot } = (await received('snapshot', /steps$/)).at(-1);
    return snapshot.value === 'ready' && snapshot.context.replica !== victim;
  });
  t.is((await received('actor', /steps$/)).length, 1);
  const [machine] = await received('actor', /#machine$/);
  t.deepEqual([machine.parentId, JSON.parse(machine.definition).initial], [object.sessionId, 'preparing']);
  t.true((await received('snapshot', /^shard\//)).some(({ snapshot }) => snapshot.value === 'fencing'));
  t.notRegex(JSON.stringify(await frame.evaluate('received')), /hunter2|secret-sync/);
  t.deepEqual(await statelyFaults(await frame.evaluate('received')), []);
});

inBrowser('10,000 objects take a screenful of rows, and a lost NATS is owned up to', async (t) => {
  const standIn = await startStandIn(told('NATS'), 'many', 10_000);
  const proxy = await startTcpProxy(told('NATS'));
  t.teardown(() => Promise.all([standIn.close(), proxy.stop()]));
  const page = await open(t, (await inspect(t, '--nats', proxy.url, '--group', 'many')).dashboard);
  await page.getByRole('heading', { name: /Objects 10.?000/ }).waitFor();
  t.regex(await page.getByRole('option').first().innerText(), /object-09999/);
  await page.getByRole('listbox').press('End');
  await page.getByRole('option', { name: /object-09998/, selected: true }).waitFor();
  t.true((await page.getByRole('option').count()) < 60);

  proxy.partition();
  proxy.cut();
  await page.getByRole('alert').getByText('NATS is disconnected').waitFor();
  proxy.heal();
  await page.getByRole('status').getByText('live', { exact: true }).waitFor();
});

test.serial('a saved import reloads the controller with new permissions, and a syntax error is survived', async (t) => {
  await dev.prints(/waiting +mine\/shop +First/);
  save('need.ts', 'export const need = ;');
  await dev.prints(/need\.ts[^]*the last good version still runs/);
  save('need.ts', `import { LimitRange } from 'kube-troupe'; export const need = 'Second', reads = [LimitRange];`);
  await dev.prints(/waiting +mine\/shop +Second/);
  await dev.prints(/reloaded/);
  t.is(kubectl('-n', 'shop', 'get', 'secret', 'registry', '-o', 'name'), 'secret/registry\n');
});

test.serial("Ctrl-C leaves no process and no file, and the user's kubeconfig as it was", async (t) => {
  const table = execFileSync('ps', ['-A', '-o', 'pid=,ppid='], { encoding: 'utf8' }).trim().split('\n');
  const rows = table.map((line) => line.trim().split(/\s+/).map(Number));
  const children = rows.filter(([, parent]) => parent === dev.child.pid).map(([pid]) => pid);
  t.true(children.length >= 7);
  dev.child.kill('SIGINT');
  t.is((await dev.done).code, 0);
  await eventually(() => !children.some(isAlive));
  t.false(existsSync(told('Kubeconfig')));
  t.is(readFileSync(join(folder, 'kubeconfig'), 'utf8'), 'not to be touched');
});

test.serial('webhooks reload too: changed, added, failing to start, and removed down to none', async (t) => {
  const webhook = (name: string, more = '') =>
    `export const ${name} = defineWebhook({
       name: '${name}', for: ConfigMap.select({ selector: { matchLabels: { tried: 'yes' } } }), ${more}
       mutate({ metadata }, ctx) { ctx.log.info('called'); metadata.labels.${name} = word; },
     });`;
  const module = (word: string, ...definitions: string[]) =>
    `import { ConfigMap, defineController, defineWebhook, Namespace } from 'kube-troupe';
     const word = '${word}'; ${definitions.join('\n')}`;
  save('hooks.ts', module('one', webhook('first')));
  dev = startTroupe(['dev', '--replicas', '1', '--controllers', join(folder, 'hooks.ts')]);
  await dev.prints(/Ctrl-C stops/);
  const reload = async (text: string, outcome = /reloaded/) => {
    const from = dev.stdout.length;
    save('hooks.ts', text);
    await dev.prints(outcome, from);
  };
  const metadata = { name: 'trial', labels: { tried: 'yes' } };
  save('trial.json', JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata }));
  // The API server learns of a configuration from a watch of its own.
  const adds = (expected: object) =>
    eventually(() => {
      const made = kubectl('create', '-f', join(folder, 'trial.json'), '--dry-run=server', '-o', 'json');
      deepStrictEqual(JSON.parse(made).metadata.labels, { ...metadata.labels, ...expected });
      return true;
    });

  await adds({ first: 'one' });
  await dev.prints(/\(info\) +first\/default\/trial +called\n/);
  await reload(module('two', webhook('first'), webhook('second')));
  await adds({ first: 'two', second: 'two' });

  const failing = webhook('third', `setup() { throw new Error('no luck'); },`);
  await reload(module('three', webhook('first'), failing), /no luck[^]*the last good version still runs/);
  await adds({ first: 'two', second: 'two' });

  await reload(module('four', webhook('second')));
  await adds({ second: 'four' });
  await reload(module('five', `export default defineController({ name: 'plain', for: Namespace, sync() {} });`));
  await adds({});
  t.is(kubectl('get', 'mutatingwebhookconfigurations', '-o', 'jsonpath={.items[*].webhooks}'), '');
  await reload(module('six', webhook('first')));
  await adds({ first: 'six' });
  dev.child.kill('SIGINT');
  t.is((await dev.done).code, 0);
});

test.serial('with --clusters, the fleet example reaches staging, and production only after an approval', async (t) => {
  const fleet = startTroupe(['dev', '--clusters', '2', '--replicas', '1']);
  t.teardown(() => (fleet.child.kill('SIGINT'), fleet.done));
  await fleet.prints(/Ctrl-C stops/);
  const [home, staging, production] = [...fleet.stdout.matchAll(/^(?:Kubeconfig +|Member .* kubeconfig )(.+)$/gm)].map(
    ([, path]) => path,
  );
  const program = await findProgram('kubectl');
  const get = (kubeconfig, ...args) =>
    execFileSync(program, ['--kubeconfig', kubeconfig, '--cache-dir', folder, 'get', '-n', 'default', ...args], {
      encoding: 'utf8',
    });
  await fleet.prints(/rolling\.awaitingApproval/);
  t.deepEqual(
    [staging, production].map((it) => get(it, 'deployments', '-o', 'name')),
    ['deployment.apps/checkout\n', ''],
  );
  t.like(await startTroupe(['send', 'fleet', 'default/checkout', 'approve', '--kubeconfig', home]).done, { code: 0 });
  await fleet.prints(/ready .*fleet\/default\/checkout/);
  t.is(get(production, 'deployments', '-o', 'name'), 'deployment.apps/checkout\n');
});
