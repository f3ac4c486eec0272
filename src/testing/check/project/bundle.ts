/**
 * Joins the user's own files into the body of one function. Each call of it is a fresh process to them: their module
 * variables start again, in far less time than loading them would take. Packages are imported once, as usual.
 */
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { isBuiltin } from 'node:module';
import { dirname, join, resolve, sep } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build, type BuildFailure, type Plugin, transform } from 'esbuild';
import { UsageError } from '../../../api/errors.js';

export interface Bundle {
  /** It gets `__import`, `require` and `__export`. */
  code: string;
  /** Its source map, as JSON. */
  map: string;
  /** The paths of packages, and the names of Node's own modules. The code asks for them by their place here. */
  externals: string[];
}

/** From `dist/testing` and from `src/testing` alike. */
export const DIST = fileURLToPath(new URL('../../../../dist', import.meta.url));

const EXTERNAL = 'troupe-external:';
const STATIC_IMPORT = new RegExp(`^import (?:([^"';]+) from )?"${EXTERNAL}(\\d+)"(?: with \\{[^}]*\\})?;`, 'gm');
const DYNAMIC_IMPORT = new RegExp(`\\bimport\\("${EXTERNAL}(\\d+)"`, 'g');

function fileOf(name: string): string {
  const builtIn = join(DIST, 'controllers', name, 'index.js');
  if (/^[a-z-]+$/.test(name) && existsSync(builtIn)) return builtIn;
  if (existsSync(name)) return resolve(name);
  throw new UsageError(`--controllers: ${name} is neither a file nor a built-in controller`);
}

function leavingPackages(externals: string[]): Plugin {
  const external = (path: string): object => ({ path: EXTERNAL + (externals.push(path) - 1), external: true });
  return {
    name: 'packages',
    setup(builder) {
      builder.onResolve({ filter: /./ }, async ({ path, kind, importer, resolveDir, pluginData }) => {
        if (pluginData) return undefined;
        if (isBuiltin(path)) return external(path);
        const found = await builder.resolve(path, { kind, importer, resolveDir, pluginData: true });
        const isPackage = found.path.includes(`${sep}node_modules${sep}`) || found.path.startsWith(DIST + sep);
        return isPackage && /\.([cm]?js|node)$/.test(found.path) ? external(found.path) : undefined;
      });
    },
  };
}

/** A file still knows where it is. */
const keepingPlaces: Plugin = {
  name: 'places',
  setup({ onLoad }) {
    onLoad({ filter: /\.[cm]?[jt]s$/ }, async ({ path }) => {
      const text = await readFile(path, 'utf8');
      if (!text.includes('import.meta')) return undefined;
      const meta = { url: pathToFileURL(path).href, filename: path, dirname: dirname(path) };
      const define = { 'import.meta': JSON.stringify(meta) };
      const { code } = await transform(text, { loader: 'ts', define, sourcemap: 'inline', sourcefile: path });
      return { contents: code };
    });
  },
};

/** Keeps the number of lines, for the source map. */
function asDeclarations(_: string, clause: string | undefined, place: string): string {
  const [, first, whole, named] = /^([\w$]+)?,? ?(?:\* as ([\w$]+)|\{([^]*)\})?$/.exec(clause ?? '')!;
  const parts = [first && `default: ${first}`, named?.replaceAll(' as ', ': ')].filter(Boolean);
  const module = `await __import(${place});`;
  return `${whole ? `const ${whole} = ${module} ` : ''}const {${parts.join(', ')}} = ${module}`;
}

export async function bundle(names: readonly string[]): Promise<Bundle> {
  const externals: string[] = [];
  const imports = names.map((name, at) => `import * as m${at} from ${JSON.stringify(fileOf(name))};`);
  const { outputFiles } = await build({
    stdin: { contents: `${imports.join('')} __export(${names.map((_, at) => `m${at}`).join()});`, resolveDir: '.' },
    outfile: 'bundle.js',
    bundle: true,
    write: false,
    sourcemap: 'external',
    sourcesContent: false,
    platform: 'node',
    target: 'node20',
    format: 'esm',
    conditions: [],
    logLevel: 'silent',
    plugins: [leavingPackages(externals), keepingPlaces],
  }).catch((cause: BuildFailure) => {
    const { text = cause.message, location } = cause.errors?.[0] ?? {};
    throw new UsageError(`cannot load ${location ? `${location.file}:${location.line}` : names.join()}: ${text}`, {
      cause,
    });
  });
  const [map, code] = ['.map', '.js'].map((end) => outputFiles.find(({ path }) => path.endsWith(end))!.text);
  return {
    code: code!.replace(STATIC_IMPORT, asDeclarations).replace(DYNAMIC_IMPORT, '__import($1'),
    map: map!,
    externals,
  };
}
