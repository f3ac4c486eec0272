import { execFile } from 'node:child_process';
import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rm, symlink } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../../api/errors.js';
import { planFor, type Program, type Route } from './packages.js';

const run = promisify(execFile);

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

async function fromConda(request: string, folder: string): Promise<void> {
  const conda = ['micromamba', 'mamba', 'conda'].map(onPath).find(Boolean);
  if (!conda) throw new Error('none of micromamba, mamba and conda is on PATH');
  await run(conda, ['create', '-y', '-q', '-p', folder, '--override-channels', '-c', 'conda-forge', request]);
}

async function fromDebian(name: string, folder: string): Promise<void> {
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

function cached(program: string, { folder }: Route): string | undefined {
  const folders = ['bin', 'usr/bin', 'usr/sbin'].map((bin) => join(cacheFolder(), folder, bin));
  return firstExecutable(program, folders);
}

/** @internal Gives the path of a program in the cache folder, where it is installed on first use. */
export async function fromCache(program: string, route: Route, onInstall?: (message: string) => void): Promise<string> {
  const link = join(cacheFolder(), route.folder);
  const fill = route.manager === 'conda' ? fromConda : fromDebian;
  const installed = installing.then(async () => {
    if (!existsSync(link)) {
      onInstall?.(`installing ${route.request} into ${cacheFolder()}`);
      await rm(link, { force: true });
      await installOnce(link, (folder) => fill(route.request, folder));
    }
    const path = cached(program, route);
    if (!path) throw new Error(`${link} does not hold it; delete that to try again`);
    return path;
  });
  installing = installed.catch(() => {});
  return installed;
}

/**
 * Gives the path of a program that tests need. It comes from PATH, or else is installed once into `TROUPE_CACHE_DIR`,
 * by default `~/.cache/kube-troupe`, without root. That takes micromamba, mamba or conda, or for some programs
 * `apt-get`. If it fails, the error says what to install.
 *
 * `onInstall` is told before an installation begins. With `kubernetes`, by default `TROUPE_KUBERNETES_VERSION`, the
 * programs of Kubernetes are of that version and never come from PATH.
 *
 * @example
 * ```ts
 * const helm = await findProgram('helm', (message) => console.log(message));
 * ```
 * @category Test clusters
 */
export async function findProgram(
  program: Program,
  onInstall?: (message: string) => void,
  kubernetes: string | undefined = process.env.TROUPE_KUBERNETES_VERSION,
): Promise<string> {
  const machine = { platform: process.platform, arch: process.arch, hasApt: Boolean(onPath('apt-get')) };
  const { chosen, routes, remedy } = planFor(program, machine, kubernetes);
  const found = (!chosen && onPath(program)) || routes.map((route) => cached(program, route)).find(Boolean);
  if (found) return found;

  const causes: unknown[] = [];
  for (const route of routes) {
    try {
      return await fromCache(program, route, onInstall);
    } catch (cause) {
      causes.push(cause);
    }
  }
  const why = causes.map((cause) => messageOf(cause).trim()).join('; ');
  const subject = chosen ? `${program} ${kubernetes}` : `${program} is not on PATH${why && ' and'}`;
  throw new Error(`${subject}${why && ` could not be installed (${why})`}. ${remedy}`, { cause: causes[0] });
}
