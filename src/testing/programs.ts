import { execFile } from 'node:child_process';
import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rm, symlink } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../api/errors.js';

const run = promisify(execFile);

/** Where each program comes from. `apt-get` marks one that needs too many libraries to unpack without root. */
const sources = {
  etcd: { conda: 'etcd' },
  'kube-apiserver': { conda: 'kubernetes-server' },
  'kube-controller-manager': { conda: 'kubernetes-server' },
  'nats-server': { debian: 'nats-server' },
  kubectl: { conda: 'kubernetes-client' },
  helm: { conda: 'kubernetes-helm' },
  kustomize: { conda: 'kustomize' },
  vault: { conda: 'vault' },
  openssl: { conda: 'openssl' },
  chromium: { system: 'chromium' },
} satisfies Record<string, { conda: string } | { debian: string } | { system: string }>;

export type Program = keyof typeof sources;

function firstExecutable(name: string, folders: string[]): string | undefined {
  for (const path of folders.filter(Boolean).map((folder) => resolve(folder, name))) {
    try {
      accessSync(path, constants.X_OK);
      if (statSync(path).isFile()) return path;
    } catch {
      continue;
    }
  }
  return undefined;
}

/** @internal */
export function onPath(name: string): string | undefined {
  return firstExecutable(name, (process.env.PATH ?? '').split(delimiter));
}

function cacheFolder(): string {
  const { TROUPE_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  return resolve(TROUPE_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'kube-troupe'));
}

async function fromConda(name: string, folder: string): Promise<void> {
  const conda = ['micromamba', 'mamba', 'conda'].map(onPath).find(Boolean);
  if (!conda) throw new Error('none of micromamba, mamba and conda is on PATH');
  await run(conda, ['create', '-y', '-q', '-p', folder, '--override-channels', '-c', 'conda-forge', name]);
}

async function fromDebian(name: string, folder: string): Promise<void> {
  if (!onPath('apt-get')) throw new Error('apt-get is not on PATH');
  const lists = join(folder, 'lists');
  await mkdir(join(lists, 'partial'), { recursive: true });
  await run('apt-get', ['download', name], { cwd: folder }).catch(async () => {
    // The system's package lists are missing or old, and only root may refresh those.
    const own = ['-o', `Dir::State::Lists=${lists}`, '-o', `Dir::Cache=${folder}`];
    await run('apt-get', [...own, 'update']);
    await run('apt-get', [...own, 'download', name], { cwd: folder });
  });
  const archives = (await readdir(folder)).filter((file) => file.endsWith('.deb'));
  await run('dpkg', ['-x', ...archives, '.'], { cwd: folder });
  await rm(lists, { recursive: true });
}

/** Callers in other processes may race: each fills a folder of its own, and the first to link to it wins. */
async function installOnce(link: string, fill: (folder: string) => Promise<void>): Promise<void> {
  await mkdir(cacheFolder(), { recursive: true });
  const scratch = await mkdtemp(`${link}.`);
  try {
    await fill(join(scratch, 'root'));
    await symlink(join(basename(scratch), 'root'), link);
  } catch (error) {
    await rm(scratch, { recursive: true, force: true });
    if (!existsSync(link)) throw error;
  }
}

/** One at a time, because package managers lock their own caches. */
let installing: Promise<unknown> = Promise.resolve();

/**
 * Gives the path of a program: from PATH, else from the cache folder (`TROUPE_CACHE_DIR`, by default
 * `~/.cache/kube-troupe`), where it is installed on first use. If that fails, the error says what to install.
 */
export async function findProgram(program: Program, onInstall?: (message: string) => void): Promise<string> {
  const found = onPath(program);
  if (found) return found;
  const source = sources[program];
  if ('system' in source) throw new Error(`${program} is not on PATH. Install it: apt-get install ${source.system}`);

  const [name, fill, remedy] =
    'conda' in source
      ? [source.conda, fromConda, `micromamba install -c conda-forge ${source.conda}`]
      : [source.debian, fromDebian, `apt-get install ${source.debian}, or brew install ${source.debian}`];
  const link = join(cacheFolder(), name);
  const folders = ['bin', 'usr/bin', 'usr/sbin'].map((folder) => join(link, folder));
  const cached = firstExecutable(program, folders);
  if (cached) return cached;

  const installed = installing.then(async () => {
    if (!existsSync(link)) {
      onInstall?.(`installing ${name} into ${cacheFolder()}`);
      await rm(link, { force: true });
      await installOnce(link, (folder) => fill(name, folder));
    }
    const path = firstExecutable(program, folders);
    if (!path) throw new Error(`${link} does not hold it; delete that to try again`);
    return path;
  });
  installing = installed.catch(() => {});
  return installed.catch((cause: unknown) => {
    const why = messageOf(cause).trim();
    throw new Error(`${program} is not on PATH and could not be installed (${why}). Put it on PATH: ${remedy}`, {
      cause,
    });
  });
}
