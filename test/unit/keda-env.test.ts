import test from 'ava';
import fc from 'fast-check';
import { Environment, expandEnv } from '../../src/controllers/keda/env.js';
import { DataSource, knownIn } from '../../src/controllers/keda/values.js';

const seeded = { seed: 20261225, numRuns: 2000 };
const NAMES = ['A', 'B', '__proto__', 'constructor', 'toString'];
const text = fc.string({ unit: fc.constantFrom('$', '$', '(', ')', '$(', '&', 'x', '\n', ...NAMES), maxLength: 14 });
const variables = fc.array(fc.tuple(fc.constantFrom(...NAMES), text)).map((entries) => new Map(entries));

/** The rules again, one character at a time. */
function scan(input, known) {
  let out = '';
  for (let at = 0; at < input.length; at++) {
    const close = input.startsWith('$(', at) ? input.indexOf(')', at) : -1;
    if (input.startsWith('$$', at)) out += input[at++];
    else if (close < 0) out += input[at];
    else {
      out += known.get(input.slice(at + 2, close)) ?? input.slice(at, close + 1);
      at = close;
    }
  }
  return out;
}

const objects = {
  'ConfigMap/base': { data: { HOST: 'base', PORT: '1', RAW: '$(HOST)$$' } },
  'Secret/db': { data: { HOST: btoa('secret'), ['__proto__']: btoa('odd'), EMPTY: '' } },
};
const source = (get = async ({ kind }, { name }) => objects[`${kind}/${name}`]) => new DataSource({ get }, 'shop');
const envOf = (container) => Environment.of(container, source(), 'container app');
const valuesOf = async (container) => knownIn((await envOf(container)).variables);
const fromSecret = (name, secretKeyRef) => ({ name, valueFrom: { secretKeyRef } });

test('expansion follows the kubelet', (t) => {
  const known = new Map(Object.entries({ A: 'a', EMPTY: '', REF: '$(A)', AMP: '$&' }));
  const cases = {
    '$(A)-$(A)': 'a-a',
    '$$(A)': '$(A)',
    '$$$(A)': '$a',
    $$: '$',
    x$$: 'x$',
    $$x: '$x',
    '$(A)$$': 'a$',
    $$$: '$$',
    '$(B)': '$(B)',
    '$(B$$)': '$(B$$)',
    '$(A': '$(A',
    '$(A$$': '$(A$',
    '$()': '$()',
    '$(EMPTY)': '',
    '$(REF)': '$(A)',
    '$(AMP)': '$&',
    '$($(A))': '$($(A))',
  };
  for (const [input, output] of Object.entries(cases))
    t.is(
      expandEnv(input, (name) => known.get(name)),
      output,
      input,
    );
});

test('expansion agrees with a scanner, and doubling each dollar escapes any text', (t) => {
  const property = fc.property(text, variables, (input, known) => {
    const expand = (value) => expandEnv(value, (name) => known.get(name));
    return expand(input) === scan(input, known) && expand(input.split('$').join('$$')) === input;
  });
  t.notThrows(() => fc.assert(property, seeded));
});

test('a variable sees only earlier ones, whatever they are called', async (t) => {
  const lists = fc.array(fc.record({ name: fc.constantFrom(...NAMES), value: text }), { maxLength: 6 });
  const property = fc.asyncProperty(lists, async (env) => {
    const expected = new Map();
    for (const { name, value } of env) expected.set(name, scan(value, expected));
    return JSON.stringify(Object.entries(await valuesOf({ env }))) === JSON.stringify([...expected]);
  });
  await t.notThrowsAsync(fc.assert(property, seeded));
});

test('envFrom comes first, in order and with its prefix, and is not expanded', async (t) => {
  const envFrom = [
    { configMapRef: { name: 'base' } },
    { secretRef: { name: 'db' } },
    { prefix: 'X_', configMapRef: { name: 'base' } },
  ];
  t.deepEqual(await valuesOf({ envFrom, env: [{ name: 'PORT', value: '$(PORT)$(X_HOST)' }, { name: 'BARE' }] }), {
    ...{ HOST: 'secret', PORT: '1base', RAW: '$(HOST)$$', ['__proto__']: 'odd', EMPTY: '', BARE: '' },
    ...{ X_HOST: 'base', X_PORT: '1', X_RAW: '$(HOST)$$' },
  });
});

test('optional forgives a missing object or key, and sets nothing', async (t) => {
  const env = await envOf({
    envFrom: [{ secretRef: { name: 'none', optional: true } }],
    env: [
      { name: 'A', value: 'earlier' },
      fromSecret('A', { name: 'db', key: 'none', optional: true }),
      fromSecret('B', { name: 'none', key: 'HOST', optional: true }),
    ],
  });
  t.deepEqual([[...env.variables], env.problems], [[['A', 'earlier']], []]);
});

test('optional does not forgive a failed read', async (t) => {
  const failing = source(() => Promise.reject(new Error('unreachable')));
  const containers = [
    { env: [fromSecret('A', { name: 'db', key: 'HOST', optional: true })] },
    { envFrom: [{ secretRef: { name: 'db', optional: true } }] },
  ];
  for (const container of containers)
    await t.throwsAsync(Environment.of(container, failing, ''), { message: 'unreachable' });
});

test('what is missing spoils only the variables that depend on it', async (t) => {
  const env = await envOf({
    envFrom: [{ prefix: 'Q_', secretRef: { name: 'queue' } }],
    env: [
      fromSecret('PASSWORD', { name: 'db', key: 'constructor' }),
      { name: 'URL', value: 'db://$(PASSWORD)' },
      { name: 'QUEUE', value: '$(Q_HOST)' },
      { name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
      { name: 'CPU', valueFrom: { resourceFieldRef: { resource: 'limits.cpu' } } },
      { name: 'FILE', valueFrom: { fileKeyRef: {} } },
      { name: 'FINE', value: '$(NODE)' },
    ],
  });
  t.deepEqual(knownIn(env.variables), { FINE: '$(NODE)' });
  t.is(env.need('URL').message, 'Secret shop/db has no key constructor');
  t.is(env.need('QUEUE').message, 'Secret shop/queue does not exist');
  t.is(env.need('Q_HOST').message, 'Secret shop/queue does not exist');
  t.is(env.need('NODE').message, 'variable NODE of container app is known only inside a Pod');
  t.is(env.need('toString').message, 'container app has no variable toString');
  t.regex(env.need('FILE').message, /^fileKeyRef.* is not supported/);
});

test('values that double without end are refused, and a megabyte of unclosed references is kept', async (t) => {
  const unclosed = '$('.repeat(500_000);
  const doubling = Array.from({ length: 200 }, () => ({ name: 'A', value: '$(A)$(A)' }));
  const env = await envOf({ env: [{ name: 'A', value: 'x' }, ...doubling, { name: 'B', value: unclosed }] });
  t.regex(env.need('A').message, /more than 4 MiB/);
  t.true(env.need('B') === unclosed);
});
