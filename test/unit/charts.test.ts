import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import test from 'ava';
import { createMachine } from 'xstate';
import { builtInCharts } from '../../src/inspector/built-in-charts.js';
import { chartOf, toMermaid } from '../../src/inspector/charts.js';
import { definitionOf } from '../../src/machines/definition.js';

const machines = (...args: string[]) =>
  execFileSync(process.execPath, ['dist/cli/main.js', 'machines', ...args], { encoding: 'utf8' });
const diagramsIn = (text: string) => text.match(/```mermaid\n[^]*?```/g);

test('the diagrams in the docs are those of `troupe machines -o mermaid`', (t) => {
  const printed = diagramsIn(machines('-o', 'mermaid'));
  t.is(printed?.length, Object.keys(builtInCharts).length);
  t.deepEqual(diagramsIn(readFileSync('docs/internals/statecharts.md', 'utf8')), printed);
});

test('XState builds the same charts from the exported JSON', (t) => {
  const exported = JSON.parse(machines());
  for (const [name, machine] of Object.entries(builtInCharts)) {
    t.deepEqual(chartOf(createMachine(exported[name])), chartOf(machine));
  }
});

const nested = createMachine({
  context: { password: 'hunter2' },
  initial: 'roll out',
  states: {
    'roll out': {
      initial: 'input',
      states: { input: { on: { 'a;b': { guard: () => true, target: 'output' } } }, output: { type: 'final' } },
      onDone: 'done',
    },
    done: { type: 'final', output: { password: 'hunter2' } },
  },
});

test('nested states and awkward names make valid Mermaid', (t) => {
  t.deepEqual(toMermaid(chartOf(nested)).split('\n'), [
    'stateDiagram-v2',
    '  state "roll out" as roll_out',
    '  [*] --> roll_out',
    '  state roll_out {',
    '    state "input" as roll_out_input',
    '    [*] --> roll_out_input',
    '    state "output" as roll_out_output',
    '    roll_out_output --> [*]',
    '  }',
    '  done --> [*]',
    '  roll_out --> done: done',
    '  roll_out_input --> roll_out_output: a#59;b [inline]',
  ]);
});

test('a definition keeps every state and no data', (t) => {
  const definition = definitionOf(nested);
  t.deepEqual(chartOf(createMachine(definition)), chartOf(nested));
  t.notRegex(JSON.stringify(definition), /hunter2/);
});
