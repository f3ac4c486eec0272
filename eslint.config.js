import { relative } from 'node:path';
import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';
import noImportCycle from './scripts/no-import-cycle.js';

/** From the top down: a folder imports from its own row and the rows below it. */
const layers = [
  ['cli'],
  ['controllers', 'inspector', 'testing'],
  ['runtime'],
  ['admission'],
  ['actors', 'leader'],
  ['kube', 'bus', 'chart'],
  ['machines', 'api', 'telemetry', 'reasons'],
];

/** The same inside `src/actors`. A run reads, decides, writes and reports, and no part calls back into `run`. */
const actorLayers = [
  'controller',
  'object',
  'run',
  'run/chart',
  'run/ctx',
  'run/clusters',
  'run/things',
  'run/children',
  'clusters',
  'write',
  'report',
  'read',
  'external',
  'loops',
  'definition',
  'time',
];

function importRules(folder, row, files = `src/${folder}/**`, more = []) {
  const builtIn = folder === 'controllers';
  const forbidden = builtIn ? layers.flat().filter((other) => other !== folder) : layers.slice(0, row).flat();
  const message = builtIn ? 'Built-in controllers use the public API alone.' : 'Imports point down the layers.';
  const patterns = forbidden.length ? [{ regex: `^(\\.\\./)+(${forbidden.join('|')})/`, message }, ...more] : [];
  const paths = folder === 'bus' ? [] : [{ name: 'nats', message: 'Only src/bus talks to NATS.' }];
  return { files: [files], rules: { 'no-restricted-imports': ['error', { patterns, paths }] } };
}

function actorRules(folder, index) {
  const here = `src/actors/${folder}`;
  const above = actorLayers.slice(0, index).map((it) => relative(here, `src/actors/${it}`).replaceAll('.', '\\.'));
  const pattern = {
    regex: `^(${above.join('|') || '$'})/[^/]+$`,
    message: 'Imports point down the folders of src/actors.',
  };
  return importRules(
    'actors',
    layers.findIndex((row) => row.includes('actors')),
    `${here}/*`,
    [pattern],
  );
}

/** V8 makes both of these in its old generation, from where they keep all of a run alive until a full collection. */
const tenured = [
  {
    selector: 'AssignmentExpression[left.type="MemberExpression"] > :function',
    message: 'A function that is assigned to a property keeps its run in memory. Pass it as an argument.',
  },
  {
    selector: 'ObjectExpression > Property[kind="get"]',
    message: 'A getter in an object literal keeps its run in memory. Share one, as `withSignal` does.',
  },
];

export default ts.config(
  { ignores: ['dist', '**/.cache', 'site/.vitepress/.temp'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: { '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }] },
  },
  {
    files: ['src/**/*.{ts,tsx}'],
    rules: { '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }] },
  },
  {
    files: ['src/**/*.{ts,tsx}'],
    plugins: { troupe: { rules: { 'no-import-cycle': noImportCycle } } },
    rules: { 'troupe/no-import-cycle': 'error' },
  },
  { files: ['src/actors/{run,read,write,report}/**'], rules: { 'no-restricted-syntax': ['error', ...tenured] } },
  ...layers.flatMap((folders, row) => folders.map((folder) => importRules(folder, row))),
  ...actorLayers.map(actorRules),
);
