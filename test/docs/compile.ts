/**
 * Compiles blocks of TypeScript, strictly. A block may leave out the imports of Troupe's exports, and may use the names
 * in `names/`. One that shows only some keys of a definition says which, as in "```ts in=controller".
 */
import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import ts from 'typescript';
import type { Block } from './blocks.js';

const FRAMES = {
  controller: `defineController({ ...{ name: 'site', ...declared, sync() {} }, CODE });`,
  resource: `defineResource({ ...{ group: 'example.com', version: 'v1', kind: 'Site', spec: z.object({}) }, CODE });`,
  webhook: `defineWebhook({ ...{ name: 'limits', for: Deployment, reads: [ConfigMap, Secret] }, CODE });`,
  driver: `defineExternal({ ...{ name: 'network', spec: z.object({ size: z.int() }), observe: cloud.observe }, CODE });`,
  chart: `anyChart({ CODE });`,
  states: `anyChart({ states: { CODE } });`,
};

const parse = (text: string): ts.SourceFile => ts.createSourceFile('block.ts', text, ts.ScriptTarget.Latest);

/** What a module declares or imports at its top level, or exports from another. */
function namesIn(source: ts.SourceFile): string[] {
  const names: string[] = [];
  const visit = (node): void => {
    if (node.name && ts.isIdentifier(node.name)) names.push(node.name.text);
    else if (node.name) ts.forEachChild(node.name, visit);
    if (ts.isVariableStatement(node)) node.declarationList.declarations.forEach(visit);
    if (ts.isImportDeclaration(node) && node.importClause) visit(node.importClause);
    (node.namedBindings ?? node.exportClause)?.elements?.forEach(visit);
  };
  source.statements.forEach(visit);
  return names;
}

/** Each name, and the first module that has it. */
function knownNames(): Map<string, string> {
  const stock = readdirSync('test/docs/names').map((name) => resolve('test/docs/names', name));
  const modules = [
    ['src/testing/index.ts', 'kube-troupe/testing'],
    ['src/index.ts', 'kube-troupe'],
    ...stock.map((file) => [file, file.replace(/ts$/, 'js')]),
  ];
  const exportsOf = (file: string): string[] => {
    const source = parse(ts.sys.readFile(file));
    return namesIn({ statements: source.statements.filter((it) => it.getText(source).startsWith('export')) } as never);
  };
  return new Map(modules.flatMap(([file, from]) => exportsOf(file).map((name) => [name, from] as const)));
}

function moduleOf({ code, info }: Block, known: Map<string, string>): string {
  const frame = /\bin=(\w+)/.exec(info)?.[1];
  const isModule = /^(import|export) /m.test(code);
  const body = (FRAMES[frame] ?? (isModule ? 'CODE' : 'export async function example() { CODE }')).replace(
    'CODE',
    () => code,
  );
  const own = namesIn(parse(body));
  // A block that has imports is one that people copy, so it must have all of Troupe's.
  const mayOmit = (from: string): boolean => !/^import .*'kube-troupe/m.test(code) || !from.startsWith('kube-troupe');
  const lacking = [...new Set(body.match(/[\w$]+/g))].filter(
    (it) => known.has(it) && !own.includes(it) && mayOmit(known.get(it)),
  );
  return `${body}\n${lacking.map((name) => `import { ${name} } from '${known.get(name)}';`).join('\n')}\nexport {};`;
}

/** Gives the errors, each with the place of its line. `folder` is a name for this compilation's files. */
export function compile(blocks: Block[], folder: string): string[] {
  const root = `.cache/blocks/${folder}`;
  const known = knownNames();
  rmSync(root, { recursive: true, force: true });
  mkdirSync(root, { recursive: true });
  for (const [index, block] of blocks.entries()) {
    // A page's tests import the controller that it has shown first.
    const first = `'./${blocks.findIndex(({ file }) => file === block.file)}.js'`;
    writeFileSync(`${root}/${index}.ts`, moduleOf(block, known).replace("'../src/controller.js'", first));
  }
  const compilerOptions = {
    target: 'es2023',
    module: 'nodenext',
    types: ['node'],
    strict: true,
    skipLibCheck: true,
    noEmit: true,
  };
  writeFileSync(`${root}/tsconfig.json`, JSON.stringify({ compilerOptions }));
  const compiler = 'node_modules/@typescript/native/bin/tsc';
  const { stdout, status } = spawnSync(process.execPath, [compiler, '-p', root], { encoding: 'utf8' });
  const placed = (_: string, index: string, line: string): string =>
    `${blocks[index].file}:${blocks[index].line + Number(line)}`;
  const errors = stdout
    .split('\n')
    .filter(Boolean)
    .map((it) => it.replace(/^\S*?\/(\d+)\.ts\((\d+),\d+\)/, placed));
  return status && !errors.length ? ['the compiler failed'] : errors;
}
