// Builds the manual's site into .cache/site, from docs/ and the source. With --serve, it then serves that on loopback.
import { spawnSync } from 'node:child_process';
import { cpSync, rmSync, statSync } from 'node:fs';

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

// The site's tools are large, so only this command installs them.
if (modified('site/node_modules/.package-lock.json') < modified('site/package-lock.json')) {
  const args = ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'];
  if (spawnSync('npm', args, { cwd: 'site', stdio: 'inherit' }).status !== 0) process.exit(1);
}

const { PAGES, takeInLinkedFiles } = await import('./pages.js');
const { writeApi, writeCommands } = await import('./reference.js');
const vitepress = await import('vitepress');

rmSync(PAGES, { recursive: true, force: true });
cpSync('docs', PAGES, { recursive: true });
takeInLinkedFiles();
writeCommands();
await writeApi();
await vitepress.build('site');

if (process.argv.includes('--serve')) {
  const { preview } = await import('vite');
  const server = await preview({ appType: 'mpa', build: { outDir: '.cache/site' }, preview: { host: '127.0.0.1' } });
  server.printUrls();
}
