import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync, utimesSync, writeFileSync } from 'node:fs';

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

// prepare.js builds again if a source is newer than this, which includes one saved during the build.
writeFileSync('.cache/built', '');
utimesSync('.cache/built', started, started);
