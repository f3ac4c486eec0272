// The dashboard, as someone on call meets it: during an outage, in many tabs, on a small screen, after the fact.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import test from 'ava';
import { ConfigMap } from 'kube-troupe';
import { type Cluster, eventually, type Replica, startCluster } from 'kube-troupe/testing';
import type { Browser, BrowserContext, Locator, Page } from 'playwright-core';
import { Ticket } from './fixtures/tickets.js';
import { axeFindings, chromiumPath, launchBrowser, openPage } from './support/browser.js';
import { startTroupe } from './support/troupe-command.js';

const inBrowser = chromiumPath ? test.serial : test.serial.skip;
const [OBJECTS, STUCK] = [309, 31];
const LONG = 'payments-reconciliation-0308';
let cluster: Cluster;
let replicas: Replica[];
let browser: Browser;
/** Tabs of one context share their connections, as a person's do. */
let tabs: BrowserContext;
let inspect: ReturnType<typeof startTroupe>;
let url: string;

const at = (name: string) => ({ name, namespace: 'default' });
const nameOf = (index: number) => (index === OBJECTS - 1 ? LONG : `ticket-${String(index).padStart(3, '0')}`);
const ticket = (name: string, spec = {}, metadata = {}) => ({
  apiVersion: Ticket.apiVersion,
  kind: 'Ticket',
  metadata: { ...at(name), ...metadata },
  spec,
});
const startReplica = () => cluster.startReplica();
const stuck = (page: Page, count: number) => page.getByRole('button', { name: `${count} stuck`, exact: true });
const badge = (page: Page, text: string) => page.getByRole('status').getByText(text, { exact: true });
const panel = (page: Page) => page.getByRole('complementary', { name: 'Object' });
const timeline = (page: Page) => page.getByRole('table', { name: 'Timeline' });

const fact = (page: Page, term: string) => panel(page).locator(`dt:text-is("${term}") + dd`);
const troupe = async (...args: string[]) => (await startTroupe([...args, '--nats', cluster.natsUrl]).done).stdout;

/** An object for the controller of that name, until the test ends. */
async function objectFor(t, controller: string) {
  const metadata = { ...at(controller), labels: { is: controller } };
  await cluster.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
  t.teardown(() => cluster.delete(ConfigMap, metadata));
}

/** Gives every text that the elements have had from now on, however briefly. */
async function record(page: Page, selector: string) {
  const seen = await page.evaluateHandle((selector) => {
    const texts = new Set<string>();
    const look = () => document.querySelectorAll(selector).forEach((it) => texts.add(it.textContent.trim()));
    new MutationObserver(look).observe(document.body, { subtree: true, childList: true, characterData: true });
    look();
    return texts;
  }, selector);
  return () => seen.evaluate((texts) => [...texts].sort());
}

async function settled(page: Page) {
  await eventually(async () => {
    const holders = (await cluster.shards()).map(({ holder }) => holder);
    const members = new Set(holders);
    const shares = [...members].map((member) => holders.filter((it) => it === member).length);
    return !members.has('') && members.size === replicas.length && Math.max(...shares) - Math.min(...shares) < 2;
  });
  await page.getByText('32 of 32 held').waitFor();
  await page.getByRole('button', { name: `ticket: ${OBJECTS - STUCK} ready` }).waitFor();
}

async function open(t, name?: string, width?: number): Promise<Page> {
  const page = await openPage(t, tabs, name ? `${url}/#object=ticket/default/${name}` : url, width);
  await badge(page, 'live').waitFor();
  return page;
}

async function startInspect(...args: string[]) {
  const running = startTroupe(['inspect', '--port', '0', '--nats', cluster.natsUrl, ...args]);
  return { running, url: (await running.prints(/Dashboard: (\S+)/))[1] };
}

/** Whether all of it is on the screen with nothing over it, and none of its text is cut off. */
const isInView = (locator: Locator) =>
  locator.evaluate((element) => {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    const corners = [
      element.ownerDocument.elementFromPoint(left + 3, top + 3),
      element.ownerDocument.elementFromPoint(right - 3, bottom - 3),
    ];
    return corners.every((it) => element.contains(it)) && element.scrollWidth <= element.clientWidth;
  });

test.before(async () => {
  if (!chromiumPath) return;
  [cluster, browser] = await Promise.all([startCluster(), launchBrowser()]);
  tabs = await browser.newContext();
  await cluster.install({ controllers: new URL(import.meta.resolve('./fixtures/office.js')) });
  const specOf = (index: number) =>
    index === 0 ? { fails: 'no route' } : index < STUCK ? { needs: `part-${index}` } : {};
  await cluster.apply(Array.from({ length: OBJECTS }, (_, index) => ticket(nameOf(index), specOf(index))));
  [{ running: inspect, url }, ...replicas] = await Promise.all([startInspect(), startReplica(), startReplica()]);
  await eventually(
    async () => (await cluster.shards()).filter(({ holder }) => holder === replicas[0].member).length === 16,
  );
  await eventually(async () => (await cluster.list(Ticket)).every(({ status }) => status));
});
test.after.always(async () => {
  inspect?.child.kill('SIGKILL');
  await Promise.all([browser?.close(), cluster?.stop()]);
});

inBrowser('a frozen NATS is named, the view stays as it was, and its error goes with the outage', async (t) => {
  const page = await open(t, nameOf(1));
  await page.getByRole('button', { name: `ticket: ${OBJECTS - STUCK} ready` }).waitFor();
  await page.getByText('32 of 32 held').waitFor();
  await timeline(page).waitFor();
  const seen = await record(page, '[role=alert] b, .objects .toolbar button, .replicas table + h2 span:first-child');

  process.kill(cluster.nats.pid!, 'SIGSTOP');
  const thaw = () => process.kill(cluster.nats.pid!, 'SIGCONT');
  t.teardown(thaw);
  await page
    .getByRole('alert')
    .getByText(/NATS does not answer.*This is the last known view, from \d\d:/)
    .waitFor();
  await page.getByRole('button', { name: 'Sync now' }).click();
  const error = panel(page).getByText(/That did not work: NATS/);
  await error.waitFor();
  await page.getByRole('alert').getByText('NATS is disconnected').waitFor();
  t.true(await error.isVisible());
  t.regex(await page.getByRole('option', { selected: true }).innerText(), /Missing: there is no part-1/);
  t.deepEqual(await axeFindings(page), []);
  t.deepEqual(await seen(), [`${STUCK} stuck`, '32 of 32 held', 'NATS does not answer.', 'NATS is disconnected.']);

  thaw();
  await badge(page, 'live').waitFor();
  await error.waitFor({ state: 'detached' });
  await stuck(page, STUCK).waitFor();
  t.is(await page.getByRole('alert').count(), 0);
});

inBrowser('an eighth tab works, and every tab notices a server that hangs', async (t) => {
  const pages: Page[] = [];
  while (pages.length < 8) pages.push(await open(t, nameOf(2), 390));
  await pages[7].getByRole('button', { name: 'Sync now' }).click();
  await timeline(pages[0]).getByText('poke').waitFor();

  inspect.child.kill('SIGSTOP');
  t.teardown(() => inspect.child.kill('SIGCONT'));
  for (const page of pages) await page.getByRole('alert').getByText("dashboard's server does not answer").waitFor();
  inspect.child.kill('SIGCONT');
  for (const page of pages) await badge(page, 'live').waitFor();
  t.is(await panel(pages[0]).getByRole('status').innerText(), '');
});

inBrowser('the updates can still be had as server-sent events', async (t) => {
  const reader = (await fetch(`${url}/api/updates`)).body!.pipeThrough(new TextDecoderStream()).getReader();
  let text = '';
  while (!/^data: .*\n/m.test(text)) text += (await reader.read()).value;
  await reader.cancel();
  t.is(JSON.parse(/^event: message\ndata: (.*)/m.exec(text)![1]).actors.length, OBJECTS);
});

inBrowser('Back undoes one step, and Esc keeps the focus and the search', async (t) => {
  const page = await open(t);
  const search = page.getByRole('searchbox');
  await stuck(page, STUCK).click();
  await search.pressSequentially('part-2');
  await page.getByRole('option', { name: /ticket-021/ }).click();
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('ArrowDown');
  await panel(page).getByRole('heading', { name: 'ticket-023' }).waitFor();
  const steps = [];
  for (let step = 0; step < 4; step++) {
    await page.goBack();
    steps.push(page.url().slice(url.length + 1));
  }
  t.deepEqual(steps, [
    '#object=ticket/default/ticket-021&q=part-2&state=stuck',
    '#q=part-2&state=stuck',
    '#state=stuck',
    '',
  ]);
  await page.getByRole('heading', { name: `Objects ${OBJECTS}`, exact: true }).waitFor();
  for (let step = 0; step < 3; step++) await page.goForward();

  await page.getByRole('button', { name: 'Copy link' }).press('Escape');
  await page.getByRole('listbox').and(page.locator(':focus')).waitFor();
  await search.press('ArrowDown');
  await panel(page).waitFor();
  await search.press('Escape');
  await panel(page).waitFor({ state: 'detached' });
  t.is(await search.and(page.locator(':focus')).inputValue(), 'part-2');
});

for (const [width, colorScheme] of [
  [390, 'dark'],
  [700, 'light'],
  [1024, 'light'],
  [1440, 'dark'],
] as const) {
  inBrowser(`at ${width} px a linked object, its row and every count can be read, and axe finds nothing`, async (t) => {
    const page = await open(t, LONG, width);
    const check = async (view: string) => {
      await page.emulateMedia({ colorScheme });
      t.deepEqual(await axeFindings(page), [], view);
      t.is(await page.evaluate('document.documentElement.scrollWidth'), width);
    };
    const name = page.getByTitle(`ticket/default/${LONG}`).getByText(LONG);
    await page.locator('.node.lit').waitFor();
    await timeline(page).waitFor();
    t.true(await isInView(panel(page).getByRole('heading', { name: LONG })));
    t.true(await isInView(page.getByRole('button', { name: 'Sync now' })));
    if (width >= 1000) await eventually(() => isInView(name));
    await check('open');

    await page.keyboard.press('Escape');
    await page.getByRole('listbox').and(page.locator(':focus')).waitFor();
    await eventually(() => isInView(name));
    const counts = await page.getByRole('button', { name: /^ticket: / }).all();
    t.is(counts.length, 3);
    for (const count of counts) {
      await count.scrollIntoViewIfNeeded();
      t.true(await isInView(count));
    }
    t.true(
      await page.evaluate(`[...document.querySelectorAll('section')].every((it) => it.scrollWidth <= it.clientWidth)`),
    );
    await page.getByRole('listbox').evaluate((list) => list.scrollTo(0, 0));
    await check('list');
  });
}

for (const width of [700, 1440]) {
  inBrowser(`at ${width} px the arrows reach each row, and Esc keeps the place`, async (t) => {
    const page = await open(t, undefined, width);
    const leadsTo = async (keys: string[], index: number) => {
      for (const key of keys) await page.keyboard.press(key);
      t.is(new URL(page.url()).hash, `#object=ticket/default/${nameOf(index)}`, String(keys));
      await panel(page)
        .getByRole('heading', { name: nameOf(index) })
        .waitFor();
    };
    await stuck(page, STUCK).waitFor();
    await page.getByRole('listbox').focus();
    await leadsTo(['ArrowDown'], 0);
    await leadsTo(['ArrowDown', 'ArrowDown', 'ArrowDown', 'ArrowUp'], 2);
    await leadsTo(['Escape', 'ArrowDown'], 3);
    await leadsTo(['Escape', 'Enter'], 3);
    await leadsTo(['Escape', 'End', 'ArrowUp'], OBJECTS - 3);
    await page.keyboard.press('Escape');
    await eventually(() => isInView(page.getByTitle(`ticket/default/${nameOf(OBJECTS - 3)}`).locator('b')));
  });
}

inBrowser("each replica's row of an every-replica controller has its own details, also through a link", async (t) => {
  await objectFor(t, 'notice');
  const page = await open(t);
  await page.getByRole('button', { name: 'notice: 2 backoff' }).click();
  for (const { member, pid } of replicas) {
    await page
      .getByRole('option')
      .filter({ has: page.getByTitle(member, { exact: true }) })
      .click();
    for (const it of [page, await openPage(t, tabs, page.url())]) {
      await fact(it, 'Runs on').getByText(member).waitFor();
      t.regex(await fact(it, 'Last error').innerText(), RegExp(`process ${pid} cannot`));
      t.true((await it.getByRole('option', { selected: true }).innerText()).includes(member.slice(-4)));
    }
  }
});

inBrowser("a search for a replica's mark finds its objects", async (t) => {
  const page = await open(t);
  await stuck(page, STUCK).waitFor();
  const { member } = replicas[1];
  const count = await page.getByRole('row', { name: member }).getByRole('cell').last().innerText();
  t.true(Number(count) > 100);
  for (const words of [member.slice(-4), member]) {
    await page.getByRole('searchbox').fill(words);
    await page.getByRole('heading', { name: `Objects ${count} of ${OBJECTS}` }).waitFor();
  }
});

inBrowser('another site can link to each page, and to nothing else', async (t) => {
  const paths = ['/?from=chat#state=stuck', '/stately?from=chat', '/api/past?object=ticket/default/ticket-001'];
  const links = paths.map((path) => `<a href="${url}${path}">${path}</a>`).join(' ');
  const site = createServer((_, response) => response.setHeader('content-type', 'text/html').end(links));
  await once(site.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => site.close().closeAllConnections());
  const follow = async (path: string) => {
    const page = await openPage(t, tabs, `http://127.0.0.1:${(site.address() as AddressInfo).port}/`);
    const [reply] = await Promise.all([page.waitForResponse(/./), page.getByText(path).click()]);
    return { page, code: reply.status() };
  };
  const [list, stately, api] = [await follow(paths[0]), await follow(paths[1]), await follow(paths[2])];
  t.deepEqual([list.code, stately.code, api.code], [200, 200, 403]);
  await list.page.getByRole('heading', { name: `Objects ${STUCK} of ${OBJECTS}` }).waitFor();
  await stately.page.getByText('Start troupe inspect with --stately').waitFor();
  await api.page.getByText(/^Only its own page/).waitFor();
});

inBrowser('an object that was deleted while NATS was down went between two times', async (t) => {
  await cluster.apply(ticket('unheard'));
  const { time: lastMessage } = await cluster.waitForState('ticket', at('unheard'), 'ready');
  const page = await open(t, 'unheard');
  await fact(page, 'State')
    .getByText(/for ([3-9]|\d\d)s/)
    .waitFor();
  await cluster.nats.stop();
  t.teardown(() => cluster.nats.start());
  await page.getByRole('alert').getByText('NATS is disconnected').waitFor();
  const deleted = Date.now();
  await cluster.delete(Ticket, at('unheard'));
  await cluster.nats.start();
  const said = panel(page).getByText(/^deleted (at|between)/);
  await said.waitFor();
  t.regex(await said.innerText(), /^deleted between \d\d:\S+ and \d\d:/);
  const [from, to] = await said.locator('time').evaluateAll((all) => all.map((it) => Date.parse(it.dateTime)));
  // It is the last message's time if a replica has missed a roll call just before that.
  t.true(Date.parse(lastMessage) <= from && from <= deleted && deleted <= to);
  await settled(page);
});

inBrowser('a shard move restarts no time, and changes nothing in the list of what is stuck', async (t) => {
  await objectFor(t, 'reminder');
  const page = await openPage(t, tabs, `${url}/#object=reminder/default/reminder`);
  const seconds = async (locator: Locator) => Number(/(\d+)s/.exec(await locator.innerText())![1]);
  await stuck(page, STUCK + 1).waitFor();
  await eventually(async () => (await seconds(fact(page, 'Not ready'))) >= 3);
  const seen = await record(page, '.objects .toolbar button');
  const { replica: holder, notReadySince } = await cluster.poke('reminder', at('reminder'));
  const old = replicas.find(({ member }) => member === holder)!;
  replicas = [...replicas.filter((it) => it !== old), await startReplica()];
  await old.stop();
  await settled(page);
  await fact(page, 'Why').getByText('nobody has read it').waitFor();
  t.notRegex(await fact(page, 'Runs on').innerText(), RegExp(holder));

  const waited = Math.floor((Date.now() - Date.parse(notReadySince!)) / 1000);
  t.true((await seconds(fact(page, 'Not ready'))) >= waited - 2);
  t.true((await seconds(page.getByRole('option', { selected: true }).locator('.number'))) >= waited - 2);
  t.deepEqual(await seen(), [`${STUCK + 1} stuck`]);
  t.regex(await troupe('describe', 'reminder/default/reminder'), /Not ready: +for \d+s\+\n/);
});

inBrowser('a frozen API server is named, and the replicas are not blamed', async (t) => {
  const page = await open(t, nameOf(1));
  await stuck(page, STUCK).waitFor();
  const seen = await record(page, '[role=alert] b, .objects .toolbar button');
  const formerIds = replicas.map(({ member }) => member);
  const [server] = cluster.apiServers;
  server.freeze();
  t.teardown(() => server.thaw());
  await page.getByText('0 of 32 held').waitFor();
  await page.getByRole('alert').getByText('The API server does not answer.').waitFor();
  await badge(page, 'not live').waitFor();
  t.regex(await page.getByRole('region', { name: 'Replicas' }).innerText(), /2 answering/);
  t.notRegex(await page.locator('main').innerText(), /No replica/);
  t.regex(await page.getByRole('option', { selected: true }).innerText(), /there is no part-1/);
  t.deepEqual(await axeFindings(page), []);
  const status = await troupe('status');
  t.is(status.match(/^The API server has not answered \S+ for \d+s: /gm)?.length, 2);
  t.notRegex(status, /Nothing is stuck/);

  server.thaw();
  await badge(page, 'live').waitFor();
  await settled(page);
  t.deepEqual(await seen(), [`${STUCK} stuck`, 'The API server does not answer.']);
  // Each has rejoined under a new id, and its old one is not left as a silent replica.
  for (const { member } of replicas) await page.getByRole('row', { name: `${member} active` }).waitFor();
  for (const id of formerIds) t.is(await page.getByRole('row', { name: id }).count(), 0);
});

inBrowser('one replica that is cut off from the API server is named, and the page stays live', async (t) => {
  const page = await open(t);
  const cutOff = await cluster.startReplica({ proxy: true });
  t.teardown(() => (cutOff.kill(), settled(page)));
  cutOff.proxy!.partition();
  await page
    .getByRole('alert')
    .getByText(`The API server does not answer ${cutOff.member.slice(-4)}:`)
    .waitFor();
  await page.getByRole('row', { name: `${cutOff.member} no API server` }).waitFor();
  t.true(await badge(page, 'live').isVisible());
});

inBrowser('axe would find a faint count', async (t) => {
  const page = await open(t);
  await page.emulateMedia({ colorScheme: 'dark' });
  await page
    .locator('.zero')
    .first()
    .evaluate((zero) => {
      zero.textContent = '00';
      zero.style.opacity = '0.5';
    });
  t.regex(String(await axeFindings(page)), /^color-contrast/);
});

inBrowser('a paused object is called paused, in no internal words', async (t) => {
  await cluster.patch(Ticket, at(nameOf(40)), { metadata: { annotations: { 'troupe.dev/paused': 'true' } } });
  const page = await open(t, nameOf(40));
  await page
    .getByRole('figure')
    .getByText(/^Paused\. /)
    .waitFor();
  t.notRegex(
    (await page.getByRole('figure').textContent())!,
    /[a-z][A-Z][a-z]+\]|changedMeanwhile|[A-Z]{4}|Needs something/,
  );
  await stuck(page, STUCK).waitFor();
});

inBrowser("the panel explains Troupe's reasons, and not a controller's own of the same name", async (t) => {
  const failing = await open(t, nameOf(0));
  await fact(failing, 'Means').getByText('The run threw an error').waitFor();
  t.is(await fact(failing, 'To do').locator('code').innerText(), 'troupe poke');

  const waiting = await open(t, nameOf(1));
  await panel(waiting).getByRole('list', { name: 'Reads' }).waitFor();
  t.regex(await fact(waiting, 'Why').innerText(), /^Missing: /);
  t.is(await fact(waiting, 'Means').count(), 0);
});

inBrowser('an object that a finalizer holds is stuck, and once deleted keeps its timeline', async (t) => {
  await cluster.apply(ticket('held', {}, { finalizers: ['example.com/backup'] }));
  await cluster.waitForState('ticket', at('held'), 'ready');
  const page = await open(t, 'held');
  await cluster.kubectl('delete', 'ticket', 'held', '--wait=false');
  await page.getByRole('option', { name: /terminating.*held.*waits for the finalizer example.com\/backup/ }).waitFor();
  await stuck(page, STUCK + 1).waitFor();
  t.like((await cluster.get(Ticket, at('held'))).status.conditions[0], { status: 'False', reason: 'Terminating' });

  await cluster.patch(Ticket, at('held'), { metadata: { finalizers: [] } });
  await panel(page)
    .getByText(/^deleted at \d\d:/)
    .waitFor();
  const later = await openPage(t, browser, url);
  await later.clock.install();
  await later.reload();
  await badge(later, 'live').waitFor();
  const asked: string[] = [];
  later.on('request', (request) => asked.push(request.url()));
  await later.goto(`${url}/#object=ticket/default/held`);
  await timeline(later).waitFor();
  t.regex(await timeline(later).innerText(), /deleted[^]*terminating[^]*ready[^]*created/);
  await later.clock.runFor(3000);
  t.deepEqual(
    asked.filter((it) => it.includes('describe')),
    [],
  );

  await later.goto(`${url}/#object=ticket/default/hled`);
  await panel(later).getByText('No replica reports an object of this name').waitFor();
});

inBrowser(
  'a timeline goes on through a hand-off and a kill, and every page gives a replica the same name',
  async (t) => {
    const name = nameOf(3);
    const page = await open(t, name);
    await page.getByRole('button', { name: 'Sync now' }).click();
    await timeline(page).getByText('poke').waitFor();
    const moveOn = async (end: (replica: Replica) => unknown) => {
      const joined = await startReplica();
      await eventually(
        async () => (await cluster.shards()).filter(({ holder }) => holder === joined.member).length >= 10,
      );
      const holder = (await cluster.poke('ticket', at(name))).replica;
      const all = [...replicas, joined];
      replicas = all.filter(({ member }) => member !== holder);
      await end(all.find(({ member }) => member === holder)!);
      const move = RegExp(`moved from ${holder.slice(-4)} to \\w+$`);
      await timeline(page).getByRole('row', { name: move }).first().waitFor();
    };
    await moveOn((replica) => replica.stop());
    await moveOn((replica) => replica.kill());
    t.is(await timeline(page).getByText('its replica was lost').count(), 1);
    t.regex(await timeline(page).innerText(), /takeover[^]*moved from[^]*its replica was lost[^]*moved from[^]*poke/);

    const other = await startInspect();
    t.teardown(() => other.running.child.kill());
    const second = await openPage(t, browser, other.url);
    for (const { member } of replicas) {
      const markOn = (it: Page) => it.getByRole('region', { name: 'Replicas' }).getByTitle(member, { exact: true });
      const [here, there] = await Promise.all(
        [page, second].map((it) => markOn(it).evaluate((mark) => mark.outerHTML)),
      );
      t.is(here, there);
    }
  },
);

inBrowser('/stately says what failed and what to do', async (t) => {
  const page = await openPage(t, tabs, `${url}/stately`);
  await page.getByRole('alert').getByText('Start troupe inspect with --stately').waitFor();

  let reachable = false;
  const server = createServer((request, response) =>
    reachable ? response.end('a login page') : request.socket.destroy(),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const framed = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  const other = await startInspect('--stately-url', framed);
  t.teardown(() => Promise.all([other.running.child.kill(), server.close().closeAllConnections()]));
  await page.goto(`${other.url}/stately`);
  await page.getByRole('alert').getByText(`This browser cannot reach ${framed}. Check its network`).waitFor();
  t.false(await page.locator('iframe').isVisible());
  t.deepEqual(await axeFindings(page), []);

  reachable = true;
  const patient = await openPage(t, browser, url);
  await patient.clock.install();
  await patient.goto(`${other.url}/stately`);
  await patient.locator('iframe').waitFor();
  await patient.clock.fastForward(10_000);
  await patient.getByRole('alert').getByText('no inspector has started there').waitFor();
});

inBrowser('when every replica is lost, they are named, and the view stays as it was', async (t) => {
  const page = await open(t);
  await page.getByRole('heading', { name: `Objects ${OBJECTS}`, exact: true }).waitFor();
  await page
    .getByRole('button', { name: /ticket: \d+ (pending|syncing)/ })
    .first()
    .waitFor({ state: 'detached' });
  await stuck(page, STUCK).waitFor();
  for (const replica of replicas) replica.kill();
  await page
    .getByRole('alert')
    .getByText(/No replica answers.*last known view/)
    .waitFor();
  t.true(await stuck(page, STUCK).isVisible());
  t.notRegex(await page.getByRole('region', { name: 'Replicas' }).innerText(), /of 32 held/);
  t.regex(await page.getByRole('option').first().innerText(), /no route/);
});
