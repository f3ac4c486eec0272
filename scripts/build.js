import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { bundlePackage } from './bundle.js';
import { writeModels } from './models.js';

const started = new Date();

// The native compiler checks, and writes the declarations. The `typescript` package is there for the tools that need
// its API, such as ESLint.
const compiler = 'node_modules/@typescript/native/bin/tsc';

function tsc(...args) {
  const { status } = spawnSync(process.execPath, [compiler, ...args], { stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

rmSync('.cache/built', { force: true });
// tsc trusts its build record even when the output has been deleted.
if (!existsSync('dist')) rmSync('.cache/tsbuildinfo', { force: true });
writeModels();
tsc();

const page = 'src/inspector/page';
tsc('--project', page);
const dashboard = await build({
  metafile: true,
  entryPoints: ['index.html', 'app.tsx', 'app.css', 'icon.svg', 'stately.html', 'stately.ts'].map(
    (name) => `${page}/${name}`,
  ),
  loader: { '.html': 'copy', '.svg': 'copy' },
  outdir: 'dist/inspector/page',
  bundle: true,
  minify: true,
  format: 'esm',
});

const bundle = await bundlePackage();
chmodSync('dist/cli/main.js', 0o755);

const inputs = [dashboard, bundle].flatMap(({ metafile }) =>
  Object.values(metafile.outputs).flatMap((it) => Object.keys(it.inputs)),
);
const bundled = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
const notices = [...bundled].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
  const texts = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  return [`${name} ${version} (${license})`, ...texts.map((file) => readFileSync(`${folder}/${file}`, 'utf8'))].join(
    '\n\n',
  );
});
writeFileSync('dist/BUNDLED-LICENSES.txt', notices.join(`\n${'-'.repeat(80)}\n`));

// prepare.js builds again if a source is newer than this, which includes one saved during the build.
writeFileSync('.cache/built', '');
utimesSync('.cache/built', started, started);
