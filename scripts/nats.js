// nats-server from a chosen release of Debian. conda-forge has no build of it, and each release of Debian has only one.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fromCache } from '../dist/internals.js';

const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';

/** The path of that release's nats-server, which comes from the mirror that this system uses. */
export async function findNats(release) {
  const query = ['indextargets', '--no-release-info', '--format', '$(REPO_URI)', 'Component: main'];
  const mirror = execFileSync('apt-get', query, { encoding: 'utf8' }).match(/^.*\/debian\/$/m)?.[0];
  if (!mirror) throw new Error(`nats-server of Debian ${release} needs a mirror of Debian among apt's sources`);
  const folder = mkdtempSync(join(tmpdir(), 'troupe-apt-'));
  const [sources, config] = [join(folder, 'sources.list'), join(folder, 'apt.conf')];
  writeFileSync(sources, `deb [signed-by=${KEYRING}] ${mirror} ${release} main\n`);
  writeFileSync(config, `Dir::Etc::SourceList "${sources}"; Dir::Etc::SourceParts "-"; Dir::Cache "${folder}";\n`);
  process.env.APT_CONFIG = config;
  try {
    const route = { manager: 'debian', request: 'nats-server', folder: `nats-server-${release}` };
    return await fromCache('nats-server', route, console.log);
  } finally {
    delete process.env.APT_CONFIG;
    rmSync(folder, { recursive: true });
  }
}
