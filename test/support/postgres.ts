import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { eventually, findProgram } from 'kube-troupe/testing';
import { Client } from 'pg';
import { freePort, scratchFolder } from '../../src/testing/processes/child.js';

const run = promisify(execFile);

/** It refuses to run as root. An install in root's cache folder, which nobody else may read, gets a user namespace. */
function launcherFor(prefix) {
  if (process.getuid() !== 0) return ['env'];
  if (prefix.startsWith('/usr/')) return ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];
  return ['unshare', '--map-user=65534', '--map-group=65534'];
}

/** A PostgreSQL on loopback that asks everyone for a password. */
export async function startPostgres(password) {
  const folder = scratchFolder();
  const [data, passwordFile] = ['data', 'password'].map((name) => join(folder.path, name));
  const programs = dirname(realpathSync(await findProgram('postgres')));
  const [launcher, ...launch] = launcherFor(programs);
  const options = { cwd: folder.path, env: { PATH: process.env.PATH } };
  chmodSync(folder.path, 0o777);
  writeFileSync(passwordFile, password);
  const flags = ['--username=admin', `--pwfile=${passwordFile}`, '--auth=scram-sha-256', '--no-sync', '--no-locale'];
  await run(launcher, [...launch, join(programs, 'initdb'), ...flags, data], options);
  const port = await freePort();
  let child;

  async function query(text, as = {}) {
    const client = new Client({ host: '127.0.0.1', port, user: 'admin', database: 'postgres', password, ...as });
    await client.connect();
    return (await client.query(text).finally(() => client.end())).rows;
  }
  async function start() {
    const args = ['-D', data, '-h', '127.0.0.1', '-p', String(port), '-k', '', '-F'];
    child = spawn(launcher, [...launch, join(programs, 'postgres'), ...args], { ...options, stdio: 'ignore' });
    await eventually(() => query('SELECT 1'));
  }
  process.once('exit', () => child.kill('SIGQUIT'));
  await start();
  const stop = async () => child.kill('SIGINT') && (await once(child, 'exit'));
  return {
    url: `postgres://admin@127.0.0.1:${port}/postgres`,
    query,
    start,
    stop,
    remove: () => stop().then(folder.remove),
  };
}
