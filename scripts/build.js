import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { build } from 'esbuild';
import { writeModels } from './models.js';

const started = new Date();

// The native compiler builds. The `typescript` package is there for the tools that need its API, such as ESLint.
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
chmodSync('dist/cli/main.js', 0o755);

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

/** These modules take in the devDependencies that they import, of which an install would use a small part. */
const BUNDLES = {
  'src/cli/crd-types.ts': {},
  'src/inspector/stately.ts': {},
  'src/kube/client/client-node.ts': { alias: { 'node-fetch': './scripts/no-fetch.js' } },
  'src/telemetry/sdk.ts': { mainFields: ['esnext', 'module', 'main'] },
};
const resolver = {
  name: 'troupe',
  setup({ onResolve }) {
    const isBundle = (file) => Object.keys(BUNDLES).some((it) => resolve(it) === file);
    onResolve({ filter: /^\./ }, ({ importer }) => (isBundle(importer) ? { external: true } : undefined));
    onResolve({ filter: /^prettier$/ }, () => ({ path: resolve('scripts/prettier-for-types.js') }));
  },
};
const common = {
  metafile: true,
  outbase: 'src',
  outdir: 'dist',
  bundle: true,
  external: Object.keys(JSON.parse(readFileSync('package.json', 'utf8')).dependencies),
  plugins: [resolver],
  minifyWhitespace: true,
  platform: 'node',
  format: 'esm',
  // Some of what they take in is CommonJS, and requires Node's own modules.
  banner: { js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);" },
};
const bundles = await Promise.all(
  Object.entries(BUNDLES).map(([entry, options]) => build({ ...common, ...options, entryPoints: [entry] })),
);

const inputs = [dashboard, ...bundles].flatMap(({ metafile }) =>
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
