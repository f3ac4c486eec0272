/** The parts of the reference that come from the source. */
import { execFileSync } from 'node:child_process';
import { appendFileSync, readFileSync } from 'node:fs';
import { Application } from 'typedoc';
import { PAGES } from './pages.js';

const help = (...args) => execFileSync(process.execPath, ['dist/cli/main.js', ...args, '--help'], { encoding: 'utf8' });

export function writeCommands() {
  const names = [
    ...help()
      .split('Commands:')[1]
      .matchAll(/^ {2}(?!help)([a-z]+)/gm),
  ].map(([, name]) => name);
  const sections = names.map((name) => `\n## troupe ${name}\n\n\`\`\`text\n${help(name)}\`\`\`\n`);
  appendFileSync(`${PAGES}/reference/cli.md`, sections.join(''));
}

export async function writeApi() {
  const { name, exports } = JSON.parse(readFileSync('package.json', 'utf8'));
  const entries = Object.entries(exports).filter(([, to]) => to.types);
  const app = await Application.bootstrapWithPlugins({
    entryPoints: entries.map(([, to]) => to.types.replace('dist', 'src').replace('.d.ts', '.ts')),
    plugin: ['typedoc-plugin-missing-exports', 'typedoc-plugin-markdown'].map((it) => import.meta.resolve(it)),
    // Types that are not exported hold many of the keys of those that are.
    internalModule: 'Other types',
    out: `${PAGES}/reference/api`,
    readme: 'none',
    entryFileName: 'index',
    // The build has checked the types.
    skipErrorChecking: true,
    excludeInternal: true,
    excludePrivate: true,
    excludeExternals: true,
    externalPattern: ['**/node_modules/**', '**/dist/models.d.ts'],
    blockTagsPreserveOrder: ['@example'],
    parametersFormat: 'table',
    disableSources: true,
    validation: { notExported: false },
    categorizeByGroup: false,
    hidePageHeader: true,
    useCodeBlocks: true,
    sanitizeComments: true,
  });
  const project = await app.convert();
  const modules = project.children;
  for (const module of modules)
    module.name = module.name === 'index' ? name : `${name}/${module.name.split('/').at(-1)}`;
  await app.generateOutputs(project);
  if (app.logger.hasErrors()) throw new Error('TypeDoc has failed');
  const links = modules.map((module) => `- [${module.name}](api/${module.name}/index.md)\n`).sort();
  appendFileSync(`${PAGES}/reference/api.md`, `\n## Every export\n\n${links.join('')}`);
}
