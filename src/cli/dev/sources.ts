import { existsSync, type FSWatcher, readFileSync, statSync, watch } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

const RELATIVE_IMPORT = /\b(?:from|import|require)\s*\(?\s*['"](\.{1,2}\/[^'"]*)['"]/g;
const EXTENSIONS = ['.ts', '.tsx', '.mts', '.cts', '.js', '.mjs', '.cjs'];
/** An editor saves in several steps. */
const SETTLE_MS = 100;

/** Every file that an import of `path` may mean, whether or not it exists yet: `./x.js` is often `x.ts`. */
function candidatesFor(path: string): string[] {
  const stems = [path.replace(/\.[cm]?[jt]sx?$/, ''), join(path, 'index')];
  return [path, ...stems.flatMap((stem) => EXTENSIONS.map((extension) => stem + extension))];
}

/** Found by a pattern and not by a parser, because a file with a syntax error must stay watched. */
function sourcesOf(modules: string[]): Set<string> {
  const files = new Set(modules.map((path) => resolve(path)));
  for (const file of files) {
    if (!existsSync(file) || !statSync(file).isFile()) continue;
    for (const [, specifier] of readFileSync(file, 'utf8').matchAll(RELATIVE_IMPORT)) {
      for (const candidate of candidatesFor(resolve(dirname(file), specifier!))) files.add(candidate);
    }
  }
  return files;
}

/** Calls `onSave` when one of the modules changes, or a local file that they import. Returns the way to stop. */
export function watchSources(modules: string[], onSave: () => void): () => void {
  const watchers = new Map<string, FSWatcher>();
  let files = new Set<string>();
  let timer: NodeJS.Timeout | undefined;

  function scan(): void {
    files = sourcesOf(modules);
    // Folders, because many editors save by putting a new file in the old one's place.
    for (const folder of new Set([...files].map((file) => dirname(file)))) {
      if (watchers.has(folder) || !existsSync(folder) || !statSync(folder).isDirectory()) continue;
      const watcher = watch(folder, (_, name) => {
        if (name && !files.has(join(folder, name))) return;
        clearTimeout(timer);
        timer = setTimeout(() => (scan(), onSave()), SETTLE_MS);
      });
      watchers.set(
        folder,
        watcher.on('error', () => watchers.delete(folder)),
      );
    }
  }

  scan();
  return () => {
    clearTimeout(timer);
    for (const watcher of watchers.values()) watcher.close();
  };
}
