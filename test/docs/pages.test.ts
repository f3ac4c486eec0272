/** What can be checked of every page without a cluster. The tutorial and most guides are also followed on one. */
import { execFile, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import test from 'ava';
import { parseAllDocuments } from 'yaml';
import { blocksIn, pages } from './blocks.js';
import { compile } from './compile.js';

const blocks = pages().flatMap(blocksIn);
const written = (language: string) => blocks.filter((block) => block.language === language);
const placeOf = ({ file, line }) => `${file}:${line}`;
const proseOf = (page: string): string => readFileSync(page, 'utf8').replace(/^ *```[^]*?^ *```/gm, '');
const linksIn = (page: string): string[] => [...proseOf(page).matchAll(/\]\((?!\w+:)([^)]+)\)/g)].map(([, to]) => to);

/** Where the blocks of the other languages are run. */
const TESTED_ELSEWHERE = {
  diff: 'test/docs/follow.ts',
  text: 'test/docs/follow.ts',
  hcl: 'test/observing.test.ts',
  promql: 'test/alerts.test.ts',
  mermaid: 'test/docs/site.ts',
};

test('every block is of a language that some test reads', (t) => {
  const known = ['ts', 'sh', 'yaml', 'json', ...Object.keys(TESTED_ELSEWHERE)];
  t.deepEqual(blocks.filter(({ language }) => !known.includes(language)).map(placeOf), []);
});

test('every block of TypeScript compiles, and a wrong one would not', (t) => {
  const wrong = {
    file: 'wrong.md',
    line: 1,
    language: 'ts',
    info: '',
    lead: '',
    code: "await ctx.get(Node, { name: 'a' });",
  };
  const errors = compile([...written('ts'), wrong], 'pages').filter((line) => !line.startsWith(' '));
  t.deepEqual(
    errors.filter((line) => !line.startsWith('wrong.md')),
    [],
  );
  t.not(errors.length, 0);
});

test('every block of YAML or JSON parses', (t) => {
  const isBroken = ({ code }) => parseAllDocuments(code).some(({ errors }) => errors.length);
  t.deepEqual(written('yaml').filter(isBroken).map(placeOf), []);
  for (const block of written('json')) t.notThrows(() => JSON.parse(block.code), placeOf(block));
});

test('every block of commands parses, and names only scripts, commands and flags that Troupe has', async (t) => {
  const helps = new Map();
  const helpOf = async (command: string): Promise<string> => {
    const help = () => promisify(execFile)(process.execPath, ['dist/cli/main.js', 'help', command]);
    if (!helps.has(command)) helps.set(command, (await help()).stdout);
    return helps.get(command);
  };
  const scripts = [
    'dev',
    'check',
    'manifests',
    ...Object.keys(JSON.parse(readFileSync('package.json', 'utf8')).scripts),
  ];
  for (const block of written('sh')) {
    t.is(spawnSync('bash', ['-n'], { input: block.code }).status, 0, placeOf(block));
    const code = block.code.replaceAll('\\\n', '').replace(/(^| )#.*/gm, '');
    for (const [, script] of code.matchAll(/npm run (?:-s )?(\S+)/g))
      t.true(scripts.includes(script), `${placeOf(block)}: ${script}`);
    for (const [, command, rest] of code.matchAll(/(?:^|npx |[|(] ?|=\S+ )troupe ([a-z]+)(.*?)(?: -- | \||$)/gm)) {
      const flags = (await helpOf(command)).match(/--[\w-]+/g);
      const unknown = (rest.match(/(?<= )--[\w-]+/g) ?? []).filter((flag) => !flags.includes(flag));
      t.deepEqual(unknown, [], `${placeOf(block)}: troupe ${command}`);
    }
  }
});

test('every link leads to a file, and to a heading of it', (t) => {
  const anchorsIn = (page: string): string[] =>
    [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\p{L}\p{N} _-]/gu, '')
        .replaceAll(' ', '-'),
    );
  const isDead = (page: string, link: string): boolean => {
    const [path, anchor] = link.split('#');
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(target) || (anchor !== undefined && !anchorsIn(target).includes(anchor));
  };
  t.deepEqual(
    pages().flatMap((page) =>
      linksIn(page)
        .filter((link) => isDead(page, link))
        .map((link) => `${page}: ${link}`),
    ),
    [],
  );
});

test('the contents list every page', (t) => {
  const listed = ['index.md', ...linksIn('docs/index.md')].map((path) => join('docs', path));
  t.deepEqual(
    pages().filter((page) => page.startsWith('docs/') && !listed.includes(page)),
    [],
  );
});

test('a table cell holds a phrase', (t) => {
  const cellsIn = (page: string): string[] => proseOf(page).match(/(?<=^\|.*|^\|)[^|\n]+(?=\|)/gm) ?? [];
  const words = (cell: string): number =>
    cell
      .replace(/`[^`]*`/g, 'x')
      .trim()
      .split(/\s+/).length;
  t.deepEqual(
    pages().flatMap((page) =>
      cellsIn(page)
        .filter((it) => words(it) > 20)
        .map((it) => `${page}: ${it.trim()}`),
    ),
    [],
  );
});
