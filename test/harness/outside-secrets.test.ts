/** The credentials of outside things, and the values that a service gives only once. */
import test from 'ava';
import { setup } from 'xstate';
import { cloudScene, forgetIn, once, POLL, QUIET, RECORD, settled } from './clouds.js';
import { at, manifest, Thing } from './things.js';
import { Secret, step, TerminalError } from '../../src/index.js';

const describe = (it, name) => it.ask({ v: 1, type: 'describe', controller: 'thing', ...at(name) });

const withCredentials = {
  driver: (ask) => ({
    async observe(id, call) {
      if (call.credentials.password !== 'the right one') throw new Error(`${call.credentials.password} is refused`);
      const state = await ask({ verb: 'observe', id }, call);
      return state && { ...state, echo: call.credentials.password, key: call.sensitive('its private key') };
    },
  }),
  spec: (Network) => ({
    reads: [Secret],
    async sync({ spec: { secret = 'login' } }, ctx) {
      await ctx.manage(
        Network,
        'main',
        { size: 1, tag: 'a' },
        { credentials: await ctx.get(Secret, { name: secret }) },
      );
    },
  }),
};
const login = (it, password) => it.put(Secret, 'login', { data: { password: btoa(password) } });

test.serial('credentials come from a Secret, follow it, stay redacted, and serve the deletion', async (t) => {
  const it = await cloudScene(t, withCredentials);
  it.thing('a');
  await it.says('a', 'CredentialsMissing');
  t.deepEqual(it.cloud.log, []);
  login(it, 'the right one');
  await it.says('a');
  const { things } = await describe(it, 'a');
  const state = '{"size":1,"tag":"a","up":true,"echo":"[redacted]","key":"[redacted]"}';
  t.like(things, [{ kind: 'network', name: 'main', id: 'net-1', phase: 'created', observed: { state } }]);
  login(it, 'a wrong one');
  t.regex((await it.until(() => it.condition('a', 'Observed'))).message, /\[redacted\] is refused/);
  t.notRegex(JSON.stringify([it.logs, it.statuses, it.stored('a')]), /right one|wrong one|private key/);
  it.crash();
  it.storage.delete(Secret, at('login'));
  it.storage.delete(Thing, at('a'));
  await it.restart();
  await it.says('a', 'CredentialsMissing');
  login(it, 'the right one');
  await it.until(() => !it.stored('a'));
  t.deepEqual(it.cloud.things, []);
});

test.serial(
  'a Secret that goes just before its object, as in a namespace, does not hold the deletion up',
  async (t) => {
    const it = await cloudScene(t, withCredentials);
    login(it, 'the right one');
    it.thing('a');
    await it.says('a');
    it.storage.delete(Secret, at('login'));
    await it.says('a', 'CredentialsMissing');
    await it.removes('a');
    t.deepEqual(it.cloud.things, []);
  },
);

test.serial('a thing that other credentials do not find is not made again', async (t) => {
  const driver = (ask) => ({
    observe: (id, call) => (call.credentials.password === 'first' ? ask({ verb: 'observe', id }, call) : undefined),
  });
  const it = await cloudScene(t, { ...withCredentials, driver });
  login(it, 'first');
  it.put(Secret, 'other', { data: {} });
  it.thing('a');
  await it.says('a');
  it.edit('a', { spec: { secret: 'other' } });
  await it.says('a', 'CredentialsChanged');
  t.deepEqual(it.changes(), ['create net-1']);
});

/** Passwords that begin with "first" are of the account that has `net-1`, and the others see the rest. */
async function inFirstAccount(t) {
  const sees = (id, { credentials }) => (id === 'net-1') === credentials.password.startsWith('first');
  const driver = (ask) => ({
    observe: (id, call) => (sees(id, call) ? ask({ verb: 'observe', id }, call) : undefined),
    find: async (key, call) => (await ask({ verb: 'find', key }, call)).filter((id) => sees(id, call)),
    delete: (id, call) => sees(id, call) && ask({ verb: 'delete', id }, call),
  });
  const it = await cloudScene(t, { ...withCredentials, driver });
  login(it, 'first');
  it.thing('a');
  await it.says('a');
  await it.pass(QUIET);
  return it;
}

test.serial("another account's key in the same Secret makes no second thing, and leaks none", async (t) => {
  const it = await inFirstAccount(t);
  login(it, 'second');
  t.regex((await it.says('a', 'CredentialsChanged')).message, /earlier values of the Secret home\/login/);
  it.storage.delete(Thing, at('a'));
  await it.says('a', 'CredentialsChanged');
  login(it, 'first, rotated');
  await it.until(() => !it.stored('a'));
  t.deepEqual(it.changes(), ['create net-1', 'delete net-1']);
});

test.serial('a person can leave the thing in the other account', async (t) => {
  const it = await inFirstAccount(t);
  login(it, 'second');
  it.annotate('a', forgetIn(await it.says('a', 'CredentialsChanged')));
  await it.says('a');
  t.deepEqual(it.changes(), ['create net-1', 'create net-2']);
});

test.serial('a rotation needs no person: before a thing vanishes, and before or during its deletion', async (t) => {
  const it = await cloudScene(t, { spec: withCredentials.spec });
  login(it, 'one');
  it.thing('a');
  await it.says('a');
  login(it, 'two');
  await it.pass(QUIET);
  it.cloud.remove('net-1');
  await it.until(() => it.cloud.things.length);
  await it.pass(QUIET);
  it.crash();
  login(it, 'three');
  it.storage.delete(Thing, at('a'));
  await it.restart();
  await it.says('a', 'Deleting');
  it.crash();
  login(it, 'four');
  await it.pass(QUIET);
  await it.restart();
  await it.until(() => !it.stored('a'));
  t.deepEqual(it.cloud.things, []);
});

test.serial('after a refused create, other credentials need no person', async (t) => {
  const driver = (ask) => ({
    async create(spec, call) {
      if (call.credentials.password === 'read-only') throw new TerminalError('no right', { reason: 'Denied' });
      return (await ask({ verb: 'create', spec, key: call.key }, call)).id;
    },
  });
  const it = await cloudScene(t, { ...withCredentials, driver });
  login(it, 'read-only');
  it.put(Secret, 'admin', { data: { password: btoa('of the admin') } });
  it.thing('a');
  await it.says('a', 'Denied');
  it.edit('a', { spec: { secret: 'admin' } });
  await it.says('a');
  t.deepEqual(it.changes(), ['create net-1']);
});

test.serial('old versions of a Secret are no longer tried', async (t) => {
  const tried = new Set();
  const driver = (ask) => ({
    observe(id, call) {
      tried.add(call.credentials.password);
      return withCredentials.driver(ask).observe(id, call);
    },
  });
  const it = await cloudScene(t, { ...withCredentials, driver });
  login(it, 'the right one');
  it.thing('a');
  await it.says('a');
  for (let index = 0; index < 5; index++) {
    login(it, `wrong ${index}`);
    await it.until(() => tried.has(`wrong ${index}`));
  }
  tried.clear();
  await it.pass(3 * POLL);
  t.deepEqual([...tried], ['wrong 4']);
});

test.serial("a record that is not sealed does not get another namespace's Secret used", async (t) => {
  const used = new Set();
  const driver = (ask) => ({
    find(key, call) {
      used.add(call.credentials.password);
      return ask({ verb: 'find', key }, call);
    },
  });
  const spec = (Network) => ({
    ...withCredentials.spec(Network),
    finalize: async (_, ctx) => void (await ctx.children(Network)),
  });
  const it = await cloudScene(t, { driver, spec });
  login(it, 'mine');
  it.put(Secret, 'admin', { metadata: { namespace: 'other' }, data: { password: btoa('of another namespace') } });
  it.thing('a');
  await it.says('a');
  it.crash();
  it.annotate('a', { [RECORD]: it.stored('a').metadata.annotations[RECORD].replace('home/login', 'other/admin') });
  it.storage.delete(Thing, at('a'));
  await it.restart();
  await it.says('a', 'Clash');
  t.deepEqual([...used], ['mine']);
});

const withToken = {
  driver: (ask) => ({
    secret: ['token'],
    async create(spec, call) {
      const { id, token } = await ask({ verb: 'create', spec, key: call.key, id: call.id }, call);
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
  it.network.fail(({ resource, dryRun, verb }) => resource === 'secrets' && verb === 'create' && !dryRun, 403, 3);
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

const manageKey = async (ctx, Network, name = 'main') =>
  void (await ctx.manage(Network, name, { size: 1, tag: name }, { secret: 'key' }));
const withSync = (sync) => ({
  ...withToken,
  spec: (Network) => ({ owns: [Network, Secret], sync: ({ spec }, ctx) => sync(ctx, Network, spec) }),
});

test.serial('a chosen id that is made again with a lost reply says SecretLost', async (t) => {
  const it = await settled(t, { ...withToken, driver: (ask) => ({ ...withToken.driver(ask), id: () => 'chosen' }) });
  it.cloud.faultFor = once('create', 'dropped');
  it.cloud.remove('chosen');
  await it.says('a', 'SecretLost');
  t.is(it.cloud.calls('create').length, 2);
});

test.serial('the values still count when the record is lost, and find gives the thing again', async (t) => {
  const it = await settled(t, withToken);
  it.crash();
  it.annotate('a', { [RECORD]: null });
  it.edit('a', { spec: { other: 1 } });
  await it.restart();
  await it.says('a');
  t.regex(tokenIn(it), /^token-of-net-1/);
});

test.serial('a second thing that names the same Secret is not made', async (t) => {
  const both = (ctx, Network) => manageKey(ctx, Network, 'x').then(() => manageKey(ctx, Network, 'y'));
  const it = await cloudScene(t, withSync(both));
  it.thing('a');
  t.regex((await it.says('a', 'Clash')).message, /the Secret key is in use for the values of network x/);
  t.regex(tokenIn(it), /^token-of-net-1/);
  t.deepEqual(it.changes(), ['create net-1']);
});

for (const isFirst of [false, true]) {
  test.serial(
    `a ctx.apply of the Secret's name ${isFirst ? 'before' : 'after'} ctx.manage erases nothing`,
    async (t) => {
      async function sync(ctx, Network) {
        if (!isFirst) await manageKey(ctx, Network);
        await ctx.apply(manifest(Secret, 'key', { stringData: { token: 'applied' } }));
        await manageKey(ctx, Network);
      }
      const it = await cloudScene(t, withSync(sync));
      it.thing('a');
      await it.says('a', 'Clash');
      t.regex(tokenIn(it), isFirst ? /^applied$/ : /^token-of-net-1/);
      t.is(it.cloud.things.length, isFirst ? 0 : 1);
    },
  );
}

test.serial('a Secret stays for as long as its thing does, and is pruned with it', async (t) => {
  async function sync(ctx, Network, { does = 'manage' }) {
    if (does === 'manage') await manageKey(ctx, Network);
    if (does === 'keep') ctx.keep(Network, { name: 'main' });
    ctx.prune(Secret, ...(does === 'nothing' ? [] : [Network]));
  }
  const it = await settled(t, withSync(sync));
  for (const [does, reason] of Object.entries({ keep: 'Synced', nothing: 'UnnamedChildren' })) {
    it.edit('a', { spec: { does } });
    await it.says('a', reason);
    t.regex(tokenIn(it), /^token-of-net-1/);
  }
  it.edit('a', { spec: { does: 'prune' } });
  await it.says('a');
  t.deepEqual([it.cloud.things, tokenIn(it)], [[], '']);
});

test.serial('a Secret that a step has filled is not pruned from under its thing', async (t) => {
  const chart = setup({ actors: { provision: step() } }).createMachine({
    initial: 'provisioning',
    on: { 'spec.changed': '.provisioning' },
    states: { provisioning: { invoke: { src: 'provision', onDone: 'serving' } }, serving: { tags: 'ready' } },
  });
  const spec = (Network) => ({
    chart,
    owns: [Network, Secret],
    steps: { provision: (_, ctx) => manageKey(ctx, Network) },
    sync: (_, ctx) => ctx.prune(Secret),
  });
  const it = await settled(t, { ...withToken, spec });
  it.edit('a', { spec: { size: 2 } });
  await it.says('a');
  t.regex(tokenIn(it), /^token-of-net-1/);
});

test.serial('a thing that is left behind keeps its Secret, which serves whoever adopts it', async (t) => {
  const sync = (ctx, Network) => ctx.manage(Network, 'main', { size: 1, tag: 'a' }, { secret: 'key', adopt: true });
  const it = await settled(t, withSync(sync));
  it.annotate('a', { 'troupe.dev/keep': 'true' });
  await it.removes('a');
  it.thing('b', {}, { annotations: { 'adopt.troupe.dev/main': 'net-1' } });
  await it.says('b');
  t.regex(tokenIn(it), /^token-of-net-1/);
});

test.serial('a new thing does not replace the values of one that was orphaned, until that is gone', async (t) => {
  const it = await settled(t, withToken);
  it.storage.patch(Secret, at('key'), { metadata: { ownerReferences: null } });
  await it.removes('a');
  it.thing('a');
  t.regex((await it.says('a', 'Clash')).message, /only copy of the values of network net-1/);
  t.regex(tokenIn(it), /^token-of-net-1/);
  it.cloud.remove('net-1');
  await it.says('a');
  t.regex(tokenIn(it), /^token-of-net-2/);
});
