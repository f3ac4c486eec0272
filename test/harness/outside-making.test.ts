/** An outside thing is made once, and is the object's own. */
import test from 'ava';
import { cloudScene, GRACE, POLL, RECORD } from './clouds.js';
import { at, Thing } from './things.js';
import { Secret, TerminalError } from '../../src/index.js';

const once = (verb, fault) => {
  let left = 1;
  return (call) => (call.verb === verb && left-- > 0 ? fault : undefined);
};
const byName = (ask) => ({
  find: undefined,
  id: ({ tag }) => `chosen-${tag}`,
  create: async (spec, call) =>
    void (await ask({ verb: 'create', spec, id: call.id }, call).catch((error) =>
      Promise.reject(error.status === 409 ? new TerminalError('it exists', { reason: 'Clash' }) : error),
    )),
});
const adopting = (Network) => ({
  sync: async ({ metadata, spec }, ctx) =>
    ctx.setStatus({
      id: (await ctx.manage(Network, 'main', { size: spec.size ?? 1, tag: metadata.name }, { adopt: true })).id,
    }),
});
const forgetIn = ({ message }) => Object.fromEntries([/troupe.dev\/forget=\w+/.exec(message)[0].split('=')]);

/** Takes the object away as a lost cluster would, and makes it again from what a backup has. */
async function restore(it, name, as = name, change = (text) => text) {
  const { spec, metadata } = it.stored(name);
  if (as === name) {
    it.crash();
    it.edit(name, { metadata: { finalizers: null } });
    it.storage.delete(Thing, at(name));
    await it.restart();
  }
  const annotations = { [RECORD]: change(metadata.annotations[RECORD]) };
  it.thing(as, spec, { annotations, finalizers: metadata.finalizers });
}

test.serial('the intent is stored before create, and Ready waits until the service shows the thing', async (t) => {
  const it = await cloudScene(t);
  it.hooks.before = ({ verb }) => {
    if (verb === 'create') t.regex(it.stored('a').metadata.annotations[RECORD], /"phase":"creating"/);
  };
  it.thing('a');
  await it.says('a', 'NotVisible');
  await it.says('a');
  t.deepEqual(it.changes(), ['create net-1']);
  t.like(it.stored('a'), { status: { id: 'net-1' }, metadata: { finalizers: ['troupe.dev/thing'] } });
});

for (const [name, driver] of Object.entries({ find: () => ({}), id: byName })) {
  test.serial(`with ${name}, a create whose reply is lost is not repeated, and one that failed is`, async (t) => {
    const it = await cloudScene(t, { driver });
    it.cloud.faultFor = once('create', 'dropped');
    it.thing('a');
    t.regex((await it.says('a', 'CreatePending')).message, /^cannot create network main: the connection was lost; /);
    await it.says('a');
    it.cloud.faultFor = once('create', 'down');
    it.thing('b');
    await it.says('b');
    const [, failed, again] = it.cloud.calls('create');
    t.true(again.at - failed.at >= GRACE);
    t.is(again.key, failed.key);
    t.deepEqual(it.cloud.offences(['a', 'b']), []);
  });

  test.serial(`with ${name}, an object that is deleted after a lost reply leaks nothing`, async (t) => {
    const it = await cloudScene(t, { driver });
    it.cloud.faultFor = once('create', 'dropped');
    it.thing('a');
    await it.until(() => it.cloud.things.length);
    await it.removes('a');
    t.deepEqual(it.cloud.things, []);
  });

  test.serial(`with ${name}, a restored object finds its thing, and a copy gets its own`, async (t) => {
    const it = await cloudScene(t, { driver });
    it.thing('a');
    await it.says('a');
    const { id } = it.stored('a').status;
    await restore(it, 'a');
    await it.says('a');
    await restore(it, 'a', 'copy');
    await it.says('copy');
    t.is(it.stored('a').status.id, id);
    await it.removes('copy');
    t.deepEqual(
      it.cloud.offences(['a'], (tag) => (tag === 'copy' ? 0 : Infinity)),
      [],
    );
    t.deepEqual(it.cloud.calls('update'), []);
  });
}

test.serial('with neither, a lost reply stalls the object until a person says that nothing was made', async (t) => {
  const it = await cloudScene(t, { driver: () => ({ find: undefined }) });
  it.cloud.faultFor = () => 'down';
  it.thing('a');
  const first = await it.says('a', 'CreateUnknown');
  await it.restart();
  await it.pass(600_000);
  t.is(it.cloud.calls('create').length, 1);
  it.annotate('a', forgetIn(first));
  await it.pass(600_000);
  t.is(it.cloud.calls('create').length, 2, 'the annotation, which stays, acts once');
  it.cloud.faultFor = () => undefined;
  it.annotate('a', forgetIn(it.condition('a')));
  await it.says('a');
  t.deepEqual(it.cloud.offences(['a']), []);
});

test.serial('with neither, a pause between the intent and the create needs no person', async (t) => {
  const it = await cloudScene(t, { driver: () => ({ find: undefined }) });
  it.onSend = ({ body }) => {
    if (!/creating/.test(JSON.stringify(body)) || it.cloud.paused) return;
    it.cloud.paused = true;
    it.replicas[0].externals.pause('network', 5000, 'a test');
  };
  it.thing('a');
  await it.says('a', 'AwaitingService');
  await it.says('a');
  t.deepEqual(it.changes(), ['create net-1']);
});

test.serial('a create that outlasts its timeout is waited for, and its id is kept', async (t) => {
  const slow = (ask) => ({
    find: undefined,
    timeout: 1000,
    async create(spec, call) {
      await new Promise((resolve) => setTimeout(resolve, 100_000));
      return (await ask({ verb: 'create', spec }, call)).id;
    },
  });
  const it = await cloudScene(t, { driver: slow });
  it.thing('a');
  await it.says('a');
  t.deepEqual(it.changes(), ['create net-1']);
});

test.serial('a thing that observe never finds is not made again, and is deleted all the same', async (t) => {
  const it = await cloudScene(t, { driver: () => ({ observe: () => undefined }) });
  it.thing('a');
  t.regex((await it.says('a', 'Missing')).message, /made as net-1, but observe has never found it/);
  await it.pass(600_000);
  await it.removes('a');
  t.deepEqual(it.changes(), ['create net-1', 'delete net-1']);
});

test.serial('a thing that someone deletes is made again, with a Warning', async (t) => {
  const it = await cloudScene(t);
  it.thing('a');
  await it.says('a');
  it.cloud.remove('net-1');
  await it.until(() => it.stored('a').status.id === 'net-2');
  t.deepEqual(it.changes(), ['create net-1', 'create net-2']);
  t.like(it.writes({ resource: 'events' }), [{ body: { type: 'Warning', reason: 'Vanished' } }]);
});

test.serial('of two things with one key, neither is deleted until a person has chosen', async (t) => {
  const it = await cloudScene(t);
  it.thing('a');
  await it.says('a');
  it.cloud.put({ ...it.cloud.things[0], id: 'twin' });
  await it.pass(GRACE);
  it.storage.delete(Thing, at('a'));
  t.regex((await it.says('a', 'Duplicates')).message, /net-1, twin/);
  await it.pass(600_000);
  t.deepEqual(it.cloud.calls('delete'), []);
  it.cloud.remove('net-1');
  await it.until(() => !it.stored('a'));
  t.deepEqual(it.cloud.things, []);
});

test.serial('an id that is taken is a Clash, also if the service does not show it yet', async (t) => {
  const it = await cloudScene(t, { driver: byName });
  it.cloud.put({ id: 'chosen-a', spec: { size: 9 } });
  it.thing('a');
  await it.says('a', 'Clash');
  await it.pass(POLL * 3);
  it.edit('a', { spec: { size: 2 } });
  t.regex((await it.says('a', 'Clash')).message, /^network chosen-a exists and was made by someone else/);
  await it.removes('a');
  t.deepEqual(it.cloud.things, [{ id: 'chosen-a', spec: { size: 9 } }]);
});

test.serial('of two objects that ask for one id, one gets it, and the other when that has gone', async (t) => {
  const it = await cloudScene(t, { driver: byName });
  for (const name of ['a', 'b']) it.thing(name, { tag: 'same' });
  await it.pass(POLL);
  const [first, second] = it.condition('a').reason === 'Synced' ? 'ab' : 'ba';
  t.like([it.condition(first), it.condition(second)], [{ reason: 'Synced' }, { reason: 'Clash' }]);
  await it.removes(first);
  await it.says(second);
  t.deepEqual(
    it.cloud.offences(['same'], () => 0),
    [],
  );
});

test.serial('an edit that would change the id deletes nothing, and makes nothing', async (t) => {
  const it = await cloudScene(t, { driver: byName });
  it.thing('a');
  await it.says('a');
  it.edit('a', { spec: { tag: 'other' } });
  await it.says('a', 'Immutable');
  t.deepEqual(it.changes(), ['create chosen-a']);
});

test.serial('adoption needs the controller to allow it', async (t) => {
  const it = await cloudScene(t);
  it.cloud.put({ id: 'theirs', spec: { size: 9 } });
  it.thing('a', {}, { annotations: { 'adopt.troupe.dev/main': 'theirs' } });
  await it.says('a', 'AdoptionRefused');
  t.deepEqual(it.cloud.log, []);
});

test.serial("an adopted thing is brought to its spec, is no second object's, and stays", async (t) => {
  const it = await cloudScene(t, { spec: adopting });
  const annotations = { 'adopt.troupe.dev/main': 'theirs' };
  it.thing('a', {}, { annotations });
  await it.says('a', 'Missing');
  it.cloud.put({ id: 'theirs', spec: { size: 9 } });
  await it.says('a');
  it.thing('b', {}, { annotations });
  t.regex((await it.says('b', 'Clash')).message, /belongs to Thing home\/a/);
  await it.removes('b');
  it.annotate('a', { 'adopt.troupe.dev/main': null });
  await it.removes('a');
  t.deepEqual(it.changes(), ['update theirs']);
});

test.serial('an adopted thing that vanishes is not made again, and one that was made is not given up', async (t) => {
  const it = await cloudScene(t, { spec: adopting });
  it.cloud.put({ id: 'theirs', spec: { size: 1, tag: 'a' } });
  it.thing('a', {}, { annotations: { 'adopt.troupe.dev/main': 'theirs' } });
  it.thing('b');
  await it.says('a').then(() => it.says('b'));
  it.annotate('b', { 'adopt.troupe.dev/main': 'theirs' });
  t.regex((await it.says('b', 'Clash')).message, /has been made already, as net-2/);
  it.cloud.remove('theirs');
  await it.says('a', 'Missing');
  t.deepEqual(it.changes(), ['create net-2']);
});

for (const [name, driver] of Object.entries({ find: () => ({}), id: byName })) {
  test.serial(`with ${name}, a record that its object's owner has rewritten claims nothing`, async (t) => {
    const it = await cloudScene(t, { driver });
    it.cloud.put({ id: 'theirs', spec: { size: 9 } });
    it.thing('a');
    await it.says('a');
    const { id } = it.stored('a').status;
    const forge = (text) => text.replace(id, 'theirs');
    const sealed = it.stored('a').metadata.annotations[RECORD];
    it.annotate('a', { [RECORD]: forge(sealed) });
    await it.until(() => it.stored('a').metadata.annotations[RECORD].includes(id));
    await restore(it, 'a', 'a', forge);
    await it.says('a', name === 'find' ? 'Synced' : 'Clash');
    it.storage.delete(Thing, at('a'));
    await it.pass(600_000);
    t.deepEqual(
      it.cloud.log.filter((call) => call.id === 'theirs'),
      [],
    );
    t.is(it.cloud.things.length, name === 'find' ? 1 : 2);
  });
}

test.serial('a record that kubectl replace drops is put back, or found again by its key', async (t) => {
  const it = await cloudScene(t);
  const replace = () => it.edit('a', { metadata: { annotations: null, finalizers: null } });
  it.thing('a');
  await it.says('a');
  replace();
  await it.until(() => it.stored('a').metadata.annotations?.[RECORD]);
  t.is(it.cloud.calls('find').length, 1);
  it.crash();
  replace();
  await it.restart();
  await it.until(() => it.stored('a').metadata.annotations?.[RECORD]);
  await it.pass(POLL);
  t.deepEqual(it.cloud.offences(['a']), []);
});

test.serial('a damaged record stalls its object, and loses nothing', async (t) => {
  const it = await cloudScene(t);
  it.thing('a', {}, { annotations: { [RECORD]: '{"v":1,' } });
  await it.says('a', 'InvalidRecord');
  t.deepEqual([it.cloud.log, it.stored('a').metadata.annotations], [[], { [RECORD]: '{"v":1,' }]);
  it.annotate('a', { 'troupe.dev/keep': 'true' });
  await it.removes('a');
});

const withToken = {
  driver: (ask) => ({
    secret: ['token'],
    async create(spec, call) {
      const { id, token } = await ask({ verb: 'create', spec, key: call.key }, call);
      return { id, secret: { token } };
    },
  }),
  spec: (Network) => ({
    owns: [Network, Secret],
    async sync({ spec: { secret = 'key' } }, ctx) {
      await ctx.manage(Network, 'main', { size: 1, tag: 'a' }, { secret });
      ctx.prune(Secret);
    },
  }),
};
const tokenIn = (it, name = 'key') => atob(it.storage.get(Secret, at(name))?.data.token ?? '');

test.serial('a value that is given once reaches its Secret past failed writes, and goes nowhere else', async (t) => {
  const it = await cloudScene(t, withToken);
  it.network.fail(({ resource, dryRun, verb }) => resource === 'secrets' && verb === 'patch' && !dryRun, 403, 3);
  it.thing('a');
  await it.says('a');
  const token = tokenIn(it);
  t.regex(token, /^token-of-net-1/);
  it.edit('a', { spec: { secret: 'renamed' } });
  await it.says('a');
  t.deepEqual([tokenIn(it), tokenIn(it, 'renamed')], ['', token]);
  const elsewhere = [it.logs, it.statuses, it.network.sent.filter(({ resource }) => resource !== 'secrets')];
  t.notRegex(JSON.stringify(elsewhere), RegExp(`${token}|${btoa(token)}`));
});

test.serial('an object says that such a value is lost, and gets a new one with a new thing', async (t) => {
  const it = await cloudScene(t, withToken);
  it.cloud.faultFor = once('create', 'dropped');
  it.thing('a');
  t.regex((await it.says('a', 'SecretLost')).message, /gave token of network main \(net-1\) only once/);
  it.cloud.remove('net-1');
  await it.says('a');
  t.regex(tokenIn(it), /^token-of-net-2/);
  it.storage.delete(Secret, at('key'));
  await it.says('a', 'SecretLost');
  it.put(Secret, 'key', { data: { token: btoa('from the safe') } });
  await it.says('a');
  t.is(it.cloud.things.length, 1);
});

test.serial("nothing is made while the Secret's name is someone else's", async (t) => {
  const it = await cloudScene(t, withToken);
  it.put(Secret, 'key', { data: {} });
  it.thing('a');
  await it.says('a', 'Clash');
  t.deepEqual(it.changes(), []);
});
