/** A release, built from this repository's history, to run beside the present code. */
import { execFile, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';

const LATEST = '9c2f637';

const run = promisify(execFile);

/** False in a shallow clone, and in a copy of the files alone. */
export const hasRelease: boolean = spawnSync('git', ['cat-file', '-e', `${LATEST}^{commit}`]).status === 0;

export async function unpackRelease(folder: string, paths: string[], commit = LATEST): Promise<void> {
  const archive = join(folder, 'release.tar');
  await run('git', ['archive', '-o', archive, commit, ...paths]);
  await run('tar', ['-xf', archive, '-C', folder]);
}

/** Without checking types, and with the dependencies that are installed now. */
async function buildInto(folder: string, commit: string): Promise<void> {
  await unpackRelease(folder, ['package.json', 'src', 'test/fixtures', 'examples'], commit);
  const sources = readdirSync(join(folder, 'src'), { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith('.ts') && !path.startsWith('inspector/page'))
    .map((path) => join(folder, 'src', path));
  const common = { platform: 'node', format: 'esm', target: 'es2023', logLevel: 'error' } as const;
  await build({ ...common, entryPoints: sources, outdir: join(folder, 'dist') });
  await build({
    ...common,
    entryPoints: [join(folder, 'src/kube/client-node.ts')],
    outdir: join(folder, 'dist/kube'),
    bundle: true,
    banner: { js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);" },
  });
}

/** Gives the paths of its command, its Mirror controllers and its folder, in which `kube-troupe` means that release. */
export async function builtRelease(commit = LATEST): Promise<{ cli: string; controllers: string; folder: string }> {
  const folder = resolve('.cache', `release-${commit}`);
  if (!existsSync(folder)) {
    mkdirSync('.cache', { recursive: true });
    const draft = mkdtempSync(`${folder}-`);
    try {
      await buildInto(draft, commit);
      renameSync(draft, folder);
    } catch (error) {
      // Another test file may have built it meanwhile.
      if (!existsSync(folder)) throw error;
    } finally {
      rmSync(draft, { recursive: true, force: true });
    }
  }
  return { cli: join(folder, 'dist/cli/main.js'), controllers: join(folder, 'test/fixtures/mirror.js'), folder };
}
