/** An outside thing is made once, and is the object's own. */
import test from 'ava';
import { cloudScene, forgetIn, GRACE, once, POLL, RECORD, settled } from './clouds.js';
import { at, sleep, Thing } from './things.js';
import { TerminalError } from '../../src/index.js';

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

test.serial('a refused create is not repeated, unless it has a retryAfter', async (t) => {
  for (const more of [{}, { find: undefined }]) {
    const refusals = [{ retryAfter: 5000 }, { retryAfter: 0 }, {}];
    const driver = (ask) => ({
      ...more,
      async create(spec, call) {
        if (refusals.length) throw Object.assign(new TerminalError('no', { reason: 'Refused' }), refusals.shift());
        return (await ask({ verb: 'create', spec, key: call.key }, call)).id;
      },
    });
    const it = await cloudScene(t, { driver });
    it.thing('a');
    await it.says('a', 'AwaitingService');
    await it.says('a', 'Refused');
    await it.pass(60_000);
    t.deepEqual(it.changes(), []);
    it.edit('a', { spec: { size: 2 } });
    await it.says('a');
    t.deepEqual(it.changes(), ['create net-1']);
  }
});

test.serial('without find, a retryAfter alone does not say that nothing was made', async (t) => {
  const it = await cloudScene(t, { driver: () => ({ find: undefined }) });
  it.cloud.faultFor = once('create', 'throttled');
  it.thing('a');
  await it.says('a', 'CreateUnknown');
  t.is(it.cloud.calls('create').length, 1);
});

test.serial('of two objects with one id and an idempotent create, one gets it, and nothing leaks', async (t) => {
  const create = (spec, { id }) => sleep(50).then(() => it.cloud.put({ id, spec }));
  const it = await cloudScene(t, { driver: (ask) => ({ ...byName(ask), create }) });
  for (const name of 'ab') it.thing(name, { tag: 'same' });
  await it.pass(60_000);
  t.deepEqual([it.condition('a').reason, it.condition('b').reason].sort(), ['Clash', 'Synced']);
  for (const name of 'ab') it.storage.delete(Thing, at(name));
  await it.until(() => !it.storage.list(Thing).length);
  t.deepEqual(it.cloud.things, []);
});

test.serial('one thing that is adopted under two names is a Clash, and comes to rest', async (t) => {
  const spec = (Network) => ({
    async sync(_, ctx) {
      for (const name of 'xy') await ctx.manage(Network, name, { size: 1, tag: name }, { adopt: true });
    },
  });
  const it = await cloudScene(t, { spec });
  Object.assign(it.cloud, { lag: 0 }).put({ id: 'theirs', spec: { size: 9 } });
  it.thing('a', {}, { annotations: { 'adopt.troupe.dev/x': 'theirs', 'adopt.troupe.dev/y': 'theirs' } });
  t.regex((await it.says('a', 'Clash')).message, /belongs to this object's network x/);
  await it.pass(60_000);
  t.deepEqual(it.changes(), ['update theirs']);
});

for (const [name, driver] of Object.entries({ find: () => ({}), id: byName })) {
  test.serial(`with ${name}, an adoption while a create is in doubt leaks nothing`, async (t) => {
    const it = await cloudScene(t, { driver, spec: adopting });
    it.cloud.put({ id: 'theirs', spec: { size: 1, tag: 'a' } });
    await it.pass(GRACE);
    it.cloud.faultFor = once('create', 'dropped');
    it.thing('a');
    await it.until(() => it.cloud.calls('create').length);
    it.annotate('a', { 'adopt.troupe.dev/main': 'theirs' });
    t.regex((await it.says('a', 'Clash')).message, /has been made already/);
    await it.removes('a');
    t.deepEqual(
      it.cloud.things.map(({ id }) => id),
      ['theirs'],
    );
  });
}

test.serial("with find, a restored record does not take a stranger's thing of the same id", async (t) => {
  const it = await settled(t, { driver: () => ({ id: ({ tag }) => `chosen-${tag}` }) });
  const { annotations } = it.stored('a').metadata;
  await it.removes('a');
  const theirs = { id: 'chosen-a', key: 'a stranger', spec: { size: 9 } };
  it.cloud.put(theirs);
  await it.pass(POLL);
  it.thing('a', {}, { annotations });
  await it.says('a', 'Clash');
  await it.removes('a');
  t.deepEqual(it.cloud.things, [theirs]);
});

test.serial('a restored record does not take the thing that another object has made with that id since', async (t) => {
  const it = await settled(t, { driver: byName }, { tag: 'same' });
  const { annotations } = it.stored('a').metadata;
  await it.removes('a');
  it.thing('b', { tag: 'same' });
  await it.says('b');
  it.thing('a', { tag: 'same' }, { annotations });
  t.regex((await it.says('a', 'Clash')).message, /belongs to Thing home\/b/);
  await it.removes('a');
  t.is(it.cloud.things.length, 1);
});

test.serial('a new object of the same name does not inherit a thing that was kept', async (t) => {
  const it = await settled(t);
  it.annotate('a', { 'troupe.dev/keep': 'true' });
  await it.removes('a');
  it.thing('a');
  await it.says('a');
  await it.removes('a');
  t.deepEqual(
    it.cloud.things.map(({ id }) => id),
    ['net-1'],
  );
});

test.serial('without update, neither a restore nor the loss of the seal key passes for an edit', async (t) => {
  const it = await settled(t, { driver: () => ({ update: undefined }) });
  const underOtherKey = (text) => text.replace(/"(spec|seal)":"/g, '$&other');
  for (const change of [undefined, underOtherKey]) {
    await restore(it, 'a', 'a', change);
    await it.says('a');
  }
  t.deepEqual(it.changes(), ['create net-1']);
});
