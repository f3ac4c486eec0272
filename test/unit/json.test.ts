import test from 'ava';
import fc from 'fast-check';
import { findBigint, formatJson, parseJson } from '../../src/kube/objects/json.js';

test('every 64-bit integer is written as it was read, wherever it stands', (t) => {
  const int64 = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
  const nearTheLimit = fc.bigInt({ min: 2n ** 53n - 9n, max: 2n ** 53n + 9n });
  fc.assert(
    fc.property(fc.oneof(int64, nearTheLimit), (id) => {
      for (const text of [`{"id":${id}}`, `{"ids":[${id}]}`, `{"ids":[0,${id}]}`]) {
        t.is(formatJson(parseJson(text)), text);
      }
    }),
  );
});

test('only an integer that a number would change becomes a bigint', (t) => {
  const text = '[9007199254740993,-9007199254740993,9007199254740991,10000000000000000,0.5,1e21,":9007199254740993"]';
  t.deepEqual(parseJson(text), [
    9007199254740993n,
    -9007199254740993n,
    9007199254740991,
    1e16,
    0.5,
    1e21,
    ':9007199254740993',
  ]);
});

test('a bigint changes nothing else in its document', (t) => {
  fc.assert(
    fc.property(fc.jsonValue(), (value) => {
      const text = `[9007199254740993,${JSON.stringify(value)}]`;
      t.is(formatJson([9007199254740993n, value]), text);
      t.deepEqual(parseJson(text), [9007199254740993n, JSON.parse(JSON.stringify(value))]);
    }),
  );
  t.is(formatJson({ id: 1n, unset: undefined, at: new Date(0) }), '{"id":1,"at":"1970-01-01T00:00:00.000Z"}');
});

test('a key named __proto__ is data, beside a bigint too', (t) => {
  const text = '{"id":9007199254740993,"spec":{"__proto__":{"admin":true}}}';
  const parsed = parseJson(text);
  t.is(parsed.spec.admin, undefined);
  t.is(formatJson(parsed), text);
});

test('what JSON cannot hold for another reason still fails', (t) => {
  const loop = {};
  loop.self = loop;
  t.throws(() => formatJson(loop), { message: /circular/ });
});

test('a bigint is found by its path', (t) => {
  t.is(findBigint({ metadata: null, spec: { ports: [{ id: 1 }, { id: 2n }] } }), 'spec.ports.1.id');
  t.is(findBigint({ spec: { id: '9007199254740993' } }), undefined);
});
