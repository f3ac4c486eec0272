import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync } from 'node:fs';

// tsc trusts its build record even when the output has been deleted.
if (!existsSync('dist')) rmSync('.cache/tsbuildinfo', { force: true });
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc'], { stdio: 'inherit' });
chmodSync('dist/cli/main.js', 0o755);
