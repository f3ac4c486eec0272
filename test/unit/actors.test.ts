import test from 'ava';
import fc from 'fast-check';
import { extraKeysPatch, isApplied } from '../../src/kube/objects/compare.js';
import { statusSubject } from '../../src/bus/subjects.js';
import { Redactor } from '../../src/telemetry/redact.js';

test('an apply is skipped only if both the values and the managed fields match', (t) => {
  const item = { '.': {}, 'f:name': {} };
  const managed = JSON.stringify({
    'f:metadata': { 'f:labels': { 'f:a': {} } },
    'f:env': { 'k:{"name":"A"}': item, 'k:{"name":"B"}': item },
    'f:atomic': {},
  });
  const desired = {
    metadata: { name: 'x', labels: { a: '1' } },
    env: [{ name: 'A' }, { name: 'B' }],
    atomic: { x: 1 },
  };
  const live = {
    ...desired,
    metadata: { labels: { a: '1', theirs: '1' } },
    env: [{ name: 'A', defaulted: 1 }, { name: 'theirs' }, { name: 'B' }],
  };
  t.true(isApplied(desired, { object: live, managed }));
  t.false(isApplied(desired, { object: live }));
  for (const change of [
    { env: [{ name: 'B' }, { name: 'A' }] },
    { env: [{ name: 'A' }] },
    { atomic: {} },
    { atomic: undefined },
    { metadata: live.metadata },
    { metadata: { labels: { a: '2' } } },
  ]) {
    t.false(isApplied({ ...desired, ...change }, { object: live, managed }), JSON.stringify(change));
  }
  t.deepEqual(extraKeysPatch({ data: { a: '1' } }, { data: { a: '2', constructor: '3' } }, ['data', 'absent.map']), {
    data: { constructor: null },
  });
});

test('a list item matches without the part of its key that the server fills in', (t) => {
  const member = (protocol) => `k:${JSON.stringify({ port: 53, protocol })}`;
  const [bare, named] = [
    { '.': {}, 'f:port': {} },
    { '.': {}, 'f:port': {}, 'f:protocol': {} },
  ];
  const live = { metadata: {}, ports: ['TCP', 'UDP'].map((protocol) => ({ port: 53, protocol })) };
  const holds = (ports, managed) =>
    isApplied(
      { metadata: {}, ports },
      { object: live, managed: JSON.stringify({ 'f:metadata': {}, 'f:ports': managed }) },
    );
  const udp = live.ports[1];
  t.true(holds([{ port: 53 }], { [member('TCP')]: bare }));
  t.true(holds([{ port: 53 }, udp], { [member('TCP')]: bare, [member('UDP')]: named }));
  t.false(holds([{ port: 53 }], { [member('UDP')]: named }));
  t.false(holds([udp], { [member('TCP')]: bare }));
  t.false(holds([{ port: 53 }, { port: 54 }], { [member('TCP')]: bare, [member('UDP')]: bare }));
});

test('any name makes a valid subject of its own', (t) => {
  const subject = (name) => statusSubject('troupe', { controller: 'c', namespace: '', name });
  t.is(subject('a.b-c:d'), 'troupe.status.c._.a.b-c:d');
  t.is(subject('.a..b *>\n'), 'troupe.status.c._.%2Ea%2E.b%20%2A%3E%0A');
  t.true(subject('x'.repeat(5000)).length < 100);
  const names = fc.string({ unit: fc.constantFrom(...'a.% *>\r\n\té😀2E'), minLength: 1 });
  const property = fc.property(
    names,
    (name) => /^([^\s.*>]+\.)+[^\s.*>]+$/.test(subject(name)) && decodeURIComponent(subject(name).slice(18)) === name,
  );
  t.notThrows(() => fc.assert(property, { seed: 5, numRuns: 1000 }));
});

test('a secret value is redacted as text, base64, JSON and URL, but a public name is not', (t) => {
  const value = 'p@ss "word"\n';
  const redactor = new Redactor(['shop']);
  redactor.noteSecret({ data: { password: btoa(value), namespace: btoa('shop') } });
  const forms = [value, value.trim(), btoa(value), encodeURIComponent(value), JSON.stringify(value).slice(1, -1)];
  const loop = { forms, bytes: Buffer.from(value), name: 'shop' };
  t.deepEqual(redactor.value(Object.assign(loop, { loop })), {
    forms: forms.map(() => '[redacted]'),
    bytes: '[redacted]',
    name: 'shop',
    loop: '[circular]',
  });
});
