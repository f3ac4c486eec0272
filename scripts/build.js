import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const started = new Date();

function tsc(...args) {
  const { status } = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', ...args], { stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

rmSync('.cache/built', { force: true });
// tsc trusts its build record even when the output has been deleted.
if (!existsSync('dist')) rmSync('.cache/tsbuildinfo', { force: true });
tsc();
chmodSync('dist/cli/main.js', 0o755);

const page = 'src/inspector/page';
tsc('--project', page);
await build({
  entryPoints: ['index.html', 'app.tsx', 'app.css', 'icon.svg', 'stately.html', 'stately.ts'].map(
    (name) => `${page}/${name}`,
  ),
  loader: { '.html': 'copy', '.svg': 'copy' },
  outdir: 'dist/inspector/page',
  bundle: true,
  minify: true,
  format: 'esm',
});

// prepare.js builds again if a source is newer than this, which includes one saved during the build.
writeFileSync('.cache/built', '');
utimesSync('.cache/built', started, started);
