import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, mkdir, mkdtemp, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { type Command, Option } from 'commander';
import { messageOf, UsageError } from '../../api/errors.js';
import { dnsLabel } from '../flags.js';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
const TEMPLATE = join(ROOT, 'templates/project');
const PLACEHOLDER = 'my-operator';

interface Package {
  name: string;
  version: string;
  files: string[];
  engines: object;
  scripts?: object;
  dependencies: Record<string, string>;
  devDependencies: Record<string, string>;
}

function groupFor(folder: string): string {
  const words = basename(folder).normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
  const group = words
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, 40)
    .replace(/^-|-$/g, '');
  // `troupe` is the built-in controllers' group, whose roles and Leases the project would share.
  if (group && group !== 'troupe') return group;
  throw new UsageError(`the folder's name, ${basename(folder)}, makes no name for the operator; give one with --group`);
}

function packageFor(group: string, own: Package, archive: string): object {
  const flags = `--controllers src/controller.ts --group ${group}`;
  return {
    name: group,
    version: '0.1.0',
    private: true,
    type: 'module',
    engines: own.engines,
    scripts: {
      dev: `troupe dev ${flags}`,
      start: `troupe run ${flags}`,
      check: 'troupe check --controllers src/controller.ts sample.yaml',
      manifests: `troupe manifests ${flags}`,
      test: 'tsc && tsx --test test/*.test.ts',
    },
    dependencies: { [own.name]: `file:${archive}`, xstate: own.dependencies.xstate },
    devDependencies: {
      '@types/node': own.devDependencies['@types/node'],
      tsx: own.dependencies.tsx,
      typescript: own.devDependencies.typescript,
    },
  };
}

/** Packs this very copy of Troupe, so that the project needs no registry to have it, and its image can hold it. */
async function packSelf({ scripts, ...own }: Package): Promise<Buffer> {
  const copy = await mkdtemp(join(tmpdir(), 'troupe-init-'));
  try {
    for (const name of own.files) await cp(join(ROOT, name), join(copy, name), { recursive: true });
    // Without the scripts, since npm would try to build it again.
    await writeFile(join(copy, 'package.json'), JSON.stringify(own, null, 2));
    await promisify(execFile)('npm', ['pack', '--silent', '--pack-destination', '.'], { cwd: copy });
    return await readFile(join(copy, `${own.name}-${own.version}.tgz`));
  } catch (cause) {
    throw new Error(`could not pack ${own.name} with npm, so nothing was written: ${messageOf(cause)}`, { cause });
  } finally {
    await rm(copy, { recursive: true, force: true });
  }
}

async function templateFor(group: string): Promise<Map<string, string | Buffer>> {
  const files = new Map<string, string | Buffer>();
  for (const path of await readdir(TEMPLATE, { recursive: true })) {
    if (!(await stat(join(TEMPLATE, path))).isFile()) continue;
    // npm packs no .gitignore, so the template spells a leading dot as an underscore.
    files.set(path.replace(/^_/, '.'), (await readFile(join(TEMPLATE, path), 'utf8')).replaceAll(PLACEHOLDER, group));
  }
  return files;
}

export default function init(command: Command): void {
  // Not from TROUPE_GROUP, which names some operator that exists already.
  const groupOption = new Option('--group <name>', "the operator's name (default: the folder's)");
  command
    .argument('<dir>', 'the folder to make, or to add to')
    .addOption(groupOption.argParser((text) => dnsLabel(text, 40)))
    .action(async (dir: string, { group = groupFor(resolve(dir)) }: { group?: string }) => {
      if (existsSync(dir) && !(await stat(dir)).isDirectory()) throw new UsageError(`${dir} is a file; name a folder`);
      const own = JSON.parse(await readFile(join(ROOT, 'package.json'), 'utf8')) as Package;
      const archive = `vendor/${own.name}-${own.version}.tgz`;
      const files = await templateFor(group);
      files.set('package.json', `${JSON.stringify(packageFor(group, own, archive), null, 2)}\n`);
      const taken = [...files.keys(), archive].filter((path) => existsSync(join(dir, path)));
      if (taken.length) {
        throw new UsageError(`${dir} already has ${taken.join(', ')}, so nothing was written; name another folder`);
      }
      files.set(archive, await packSelf(own));
      for (const [path, content] of files) {
        await mkdir(dirname(join(dir, path)), { recursive: true });
        await writeFile(join(dir, path), content, { flag: 'wx' });
      }
      process.stdout.write(
        `Made ${group} in ${dir}. Next, in that folder:\n  npm install\n  npm test\n  npm run dev\n`,
      );
    });
}
