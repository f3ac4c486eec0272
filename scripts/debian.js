// A server from a chosen release of Debian, each of which has only one version of it. conda-forge has no nats-server,
// and no etcd after 3.4.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { fromCache } from '../dist/internals.js';

const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';

const PACKAGES = { etcd: 'etcd-server', 'nats-server': 'nats-server' };

/** The path of that release's program, which comes from the mirror that this system uses. */
export async function findInDebian(program, release) {
  const query = ['indextargets', '--no-release-info', '--format', '$(REPO_URI)', 'Component: main'];
  const mirror = execFileSync('apt-get', query, { encoding: 'utf8' }).match(/^.*\/debian\/$/m)?.[0];
  if (!mirror) throw new Error(`${program} of Debian ${release} needs a mirror of Debian among apt's sources`);
  const folder = mkdtempSync(join(tmpdir(), 'troupe-apt-'));
  const [sources, config] = [join(folder, 'sources.list'), join(folder, 'apt.conf')];
  writeFileSync(sources, `deb [signed-by=${KEYRING}] ${mirror} ${release} main\n`);
  writeFileSync(config, `Dir::Etc::SourceList "${sources}"; Dir::Etc::SourceParts "-"; Dir::Cache "${folder}";\n`);
  process.env.APT_CONFIG = config;
  try {
    const route = { manager: 'debian', request: PACKAGES[program], folder: `${program}-${release}` };
    return await fromCache(program, route, console.log);
  } finally {
    delete process.env.APT_CONFIG;
    rmSync(folder, { recursive: true });
  }
}

/** Has this process's control planes run that release's program. */
export async function useFromDebian(program, release) {
  const path = await findInDebian(program, release);
  process.env.PATH = dirname(path) + delimiter + process.env.PATH;
  return path;
}
