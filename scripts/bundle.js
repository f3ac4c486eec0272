// Makes the JavaScript in dist/. Loading its modules one by one would be most of a replica's start. The entry points
// share chunks, so each module still has one instance.
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { build } from 'esbuild';
import { withSharedShapes } from './shapes.js';

const { name, bin, exports, dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

/** Besides those of package.json: what is started by its path, as a thread or a process. */
const STARTED = [
  'dist/runtime/blockers/watchdog-thread.js',
  'dist/testing/control-plane/api-balancer-main.js',
  'dist/testing/check/thread/worker.js',
  'dist/testing/crash-test/call-countdown.js',
];

/** Taken in like the devDependencies that src imports. They are dependencies only since public types name them. */
const TAKEN_IN = /^(nats|yaml)$/;

const sourceOf = (output) => output.replace(/^(\.\/)?dist\/(.*)\.js$/, 'src/$2.ts');

function entryPoints() {
  const outputs = [...Object.values(bin), ...Object.values(exports).flatMap((it) => it.default ?? []), ...STARTED];
  const entries = outputs
    .map(sourceOf)
    .map((source) => ({ in: source, out: source.slice('src/'.length, -'.ts'.length) }));
  return [...entries, { in: 'scripts/internals.js', out: 'internals' }];
}

/** A module builds paths from its own place, which must be the one that it would have in dist/ without a bundle. */
function placed({ path }) {
  const place = relative('src', path).replace(/\.ts$/, '.js');
  const url = `new URL('dist/${place}', import.meta.resolve('${name}/package.json')).href`;
  const contents = withSharedShapes(readFileSync(path, 'utf8'))
    .replace(/import\.meta\.(?:url|resolve\(('\.[^']+')\))/g, (_, to) => (to ? `new URL(${to}, ${url}).href` : url))
    // esbuild finds the files of such an import by their names on disk.
    .replace(/(import\(`[^`]+)\.js`/g, '$1.ts`');
  return { contents, loader: 'ts' };
}

/** The chunks' names change with their content, and tsc leaves the declarations of a source that has gone. */
function removeOld() {
  const files = existsSync('dist') ? readdirSync('dist', { recursive: true }) : [];
  const isOld = (file) =>
    file.endsWith('.d.ts')
      ? file !== 'models.d.ts' && !existsSync(`src/${file.replace(/\.d\.ts$/, '.ts')}`)
      : file.endsWith('.js') && !file.startsWith('inspector/page');
  for (const file of files.filter(isOld)) rmSync(`dist/${file}`);
}

export function bundlePackage() {
  removeOld();
  const plugin = {
    name,
    setup({ onLoad, onResolve }) {
      onLoad({ filter: /\.ts$/ }, placed);
      onResolve({ filter: /^prettier$/ }, () => ({ path: resolve('scripts/prettier-for-types.js') }));
    },
  };
  return build({
    entryPoints: entryPoints(),
    outdir: 'dist',
    chunkNames: 'chunks/[name]-[hash]',
    metafile: true,
    bundle: true,
    splitting: true,
    external: Object.keys(dependencies).filter((it) => !TAKEN_IN.test(it)),
    alias: { 'node-fetch': './scripts/no-fetch.js' },
    mainFields: ['esnext', 'module', 'main'],
    plugins: [plugin],
    platform: 'node',
    target: 'node20',
    format: 'esm',
    // Some of what it takes in is CommonJS, and requires Node's own modules.
    banner: {
      js: "import { createRequire as requireAt } from 'node:module'; const require = requireAt(import.meta.url);",
    },
  });
}
