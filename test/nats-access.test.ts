/** The ways into a NATS server, and their rotation. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import test from 'ava';
import { eventually } from 'kube-troupe/testing';
import { nkeys } from 'nats';
import { Bus } from '../src/bus/connection.js';
import { reportBusHealth } from '../src/runtime/nats/bus-health.js';
import { freePort, scratchFolder } from '../src/testing/processes/child.js';
import { ServerProcess } from '../src/testing/control-plane/server.js';
import { AUTHORITY, certificate } from './support/certificates.js';

const folder = scratchFolder();
test.after.always(() => folder.remove());

function save(text, path = join(folder.path, randomUUID())) {
  writeFileSync(path, text);
  return path;
}

/** `restart` takes another configuration. */
async function startNats(t, config: object) {
  const port = await freePort();
  const file = save(JSON.stringify(config));
  const server = new ServerProcess('nats-server', ['-a', '127.0.0.1', '-p', `${port}`, '-c', file], /Server is ready/);
  t.teardown(() => server.stop());
  await server.start();
  return { port, restart: (next) => save(JSON.stringify(next), file) && server.restart() };
}

/** A replica's connection, and the warnings that it would log. */
function follow(t, options) {
  const bus = new Bus(options);
  const warnings = [];
  const log = { info() {}, warn: (text) => warnings.push(text) };
  reportBusHealth(bus, log);
  t.teardown(() => bus.close());
  return {
    bus,
    warnings,
    connections: (count) =>
      eventually(
        () =>
          (bus.connected && bus.generation === count) ||
          Promise.reject(new Error(`${bus.generation} so far: ${warnings}`)),
      ),
  };
}

/** A new CA, with a server that has `names` and a client. */
function pki(names = 'IP:127.0.0.1') {
  const issuer = certificate(folder.path, 'ca', { extension: AUTHORITY });
  const server = certificate(folder.path, 'server', { issuer, extension: `subjectAltName=${names}` });
  const { cert, key } = certificate(folder.path, 'client', { issuer });
  const tls = { ca_file: save(issuer.cert), cert_file: save(server.cert), key_file: save(server.key), timeout: 30 };
  return { server, tls, client: { ca: issuer.cert, cert, key } };
}

test.serial('a connection is made again although the wall clock has been set back since the last', async (t) => {
  const { port, restart } = await startNats(t, {});
  const servers = `127.0.0.1:${port}`;
  const { bus, warnings, connections } = follow(t, { servers });
  bus.subscribe('question', ({ respond }) => respond('answer'));
  await connections(1);
  const { now } = Date;
  Date.now = () => now() - 3_600_000;
  t.teardown(() => void (Date.now = now));
  await restart({});
  await connections(2);
  t.deepEqual(await bus.request('question', {}, 30_000), { outcome: 'reply', value: 'answer' });
  t.false(warnings.some((text) => text.endsWith('closed')));
});

test('rotated certificates are taken up, and until then the log says what is wrong', async (t) => {
  const [before, after] = [pki(), pki()];
  const { port, restart } = await startNats(t, { tls: { ...before.tls, verify: true } });
  const files = Object.fromEntries(Object.entries(before.client).map(([name, text]) => [name, save(text)]));
  const { warnings, connections } = follow(t, { servers: `tls://127.0.0.1:${port}`, ...files });
  await connections(1);
  await restart({ tls: { ...after.tls, verify: true } });
  await eventually(() => warnings.some((text) => /^NATS still cannot be reached: .*certificate/.test(text)));
  for (const [name, text] of Object.entries(after.client)) save(text, files[name]);
  t.true(await connections(2));
});

test("a server's certificate must have the address that was dialled", async (t) => {
  const { tls, client } = pki('IP:127.0.0.2');
  const { port } = await startNats(t, { tls });
  await t.throwsAsync(Bus.connect({ servers: `tls://127.0.0.1:${port}`, ca: save(client.ca) }), {
    message: /is for IP Address:127.0.0.2, and not 127.0.0.1/,
  });
});

function jwt(issuer, subject, nats, more = {}) {
  const claims = { iss: issuer.getPublicKey(), sub: subject.getPublicKey(), iat: 1, nats: { ...nats, version: 2 } };
  const parts = [
    { typ: 'JWT', alg: 'ed25519-nkey' },
    { ...claims, ...more },
  ];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
  return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString('base64url')}`;
}

const seedOf = (user) => Buffer.from(user.getSeed()).toString();
const UNLIMITED = { subs: -1, data: -1, payload: -1 };

test('a rotated JWT is taken up, also as Windows saves it', async (t) => {
  const operator = nkeys.createOperator();
  const tenant = () => {
    const [account, user] = [nkeys.createAccount(), nkeys.createUser()];
    const blocks = {
      'NATS USER JWT': jwt(account, user, { type: 'user', ...UNLIMITED }),
      'USER NKEY SEED': seedOf(user),
    };
    const limits = { ...UNLIMITED, conn: -1 };
    const config = {
      operator: jwt(operator, operator, { type: 'operator' }),
      resolver: 'MEMORY',
      resolver_preload: { [account.getPublicKey()]: jwt(operator, account, { type: 'account', limits }) },
    };
    const creds = Object.entries(blocks).map(
      ([name, text]) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n`,
    );
    return { config, creds: creds.join('\n') };
  };
  const [before, after] = [tenant(), tenant()];
  const { port, restart } = await startNats(t, before.config);
  const creds = save(before.creds);
  const { warnings, connections } = follow(t, { servers: `127.0.0.1:${port}`, creds });
  await connections(1);
  await restart(after.config);
  await eventually(() => warnings.some((text) => /authorization/i.test(text)));
  save(`\ufeff${after.creds.trim().replaceAll('\n', '\r\n')}`, creds);
  t.true(await connections(2));
});

test('a user with an NKey, who may hear replies only under a prefix of their own', async (t) => {
  const user = nkeys.createUser();
  const permissions = { subscribe: ['echo', 'mine.replies.>'] };
  const { port } = await startNats(t, { authorization: { users: [{ nkey: user.getPublicKey(), permissions }] } });
  const servers = `nats://127.0.0.1:${port}?inbox=mine.replies`;
  const { bus, connections } = follow(t, { servers, creds: save(`${seedOf(user)}\n`) });
  await connections(1);
  bus.subscribe('echo', (message) => message.respond(message.json()));
  t.deepEqual(await bus.request('echo', 1, 30_000), { outcome: 'reply', value: 1 });
  const gathered = [];
  bus.gather('echo', 2, (reply) => gathered.push(reply));
  t.is(await eventually(() => gathered[0]), 2);
});

test('a front that ends TLS needs the handshake first', async (t) => {
  const { server, client } = pki();
  const { port } = await startNats(t, { tls: {}, allow_non_tls: true });
  const front = createServer(server, (socket) => pipeline(socket, connect(port, '127.0.0.1'), socket, () => {}));
  await once(front.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => front.close());
  const servers = `tls://127.0.0.1:${front.address().port}?handshake=first`;
  t.true(await follow(t, { servers, ca: save(client.ca) }).connections(1));
});

test('a wrong file or setting is named at the start, and not quoted', async (t) => {
  const servers = `127.0.0.1:${await freePort()}`;
  const mistakes = [
    [{ servers, creds: save('hunter2') }, /^--nats-creds: \S+ holds neither a user JWT/],
    [{ servers, creds: save('SUhunter2') }, /^--nats-creds: \S+ holds neither a user JWT/],
    [{ servers, key: save('hunter2') }, /^--nats-key: \S+ does not hold PEM/],
    [{ servers, ca: join(folder.path, 'absent') }, /^cannot read --nats-ca: ENOENT/],
    [{ servers: `${servers}?token=hunter2` }, /handshake=first and inbox=PREFIX alone/],
    [{ servers: `${servers}?inbox=a%20hunter2` }, /handshake=first and inbox=PREFIX alone/],
  ];
  for (const [options, message] of mistakes) {
    t.notRegex((await t.throwsAsync(Bus.connect(options), { message })).message, /hunter2/);
  }
});
