/** Small controllers with one mistake each, and their mended twins. Each file of `mistakes/` is named for the law that they break. */
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { fileURLToPath, pathToFileURL } from 'node:url';

const FOLDER = fileURLToPath(new URL('mistakes', import.meta.url));
// Inside the project, so that its imports resolve.
const SCRATCH = fileURLToPath(new URL('../../.cache/mistakes', import.meta.url));

const files = readdirSync(FOLDER).filter((file) => file !== 'parts.js');
const modules = await Promise.all(files.map((file) => import(pathToFileURL(`${FOLDER}/${file}`).href)));

export const MISTAKES = files.flatMap((file, at) =>
  Object.entries(modules[at]).map(([name, it]) => ({ law: file.replace('.js', ''), ...it, name, file })),
);

/** Writes the module and the sample, as a user would have them. */
export function filesOf({ name, file, spec, others = [] }, isWrong: boolean) {
  const id = `${name.toLowerCase()}-${isWrong ? 'wrong' : 'mended'}`;
  const group = `${id}.example.com`;
  const [controllers, samples] = ['js', 'json'].map((end) => `${SCRATCH}/${id}.${process.pid}.${end}`);
  const app = { apiVersion: `${group}/v1`, kind: 'App', metadata: { name: 'web' }, spec };
  mkdirSync(SCRATCH, { recursive: true });
  writeFileSync(
    controllers,
    `import { ${name} } from ${JSON.stringify(`${FOLDER}/${file}`)};\nexport default ${name}.make(${isWrong}, '${group}');\n`,
  );
  writeFileSync(samples, JSON.stringify({ items: [app, ...others] }));
  return { controllers, samples };
}
