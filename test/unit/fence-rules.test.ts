import test from 'ava';
import { admissionRules, isCovered, isMatched } from '../../src/leader/fence/coverage.js';
import { Tenure } from '../../src/leader/shards/tenure.js';
import { entriesIn, isWhole, rebuilt, swapsFor, tenureRule } from '../../src/leader/fence/tenure-list.js';

const written = (group, resource, custom = false) => ({ group, resource, custom });
const everything = { apiGroups: ['*'], apiVersions: ['*'], resources: ['*/*'], operations: ['*'] };

test('a rule matches a resource only if it takes every write to it', (t) => {
  const status = written('apps', 'deployments/status');
  const [rule] = admissionRules([status]);
  t.true([rule, everything, { ...rule, resources: ['*/status'] }].every((it) => isMatched([it], status)));
  for (const narrower of [
    { resources: ['*'] },
    { resources: ['deployments'] },
    { apiGroups: [''] },
    { apiVersions: ['v1'] },
    { operations: ['CREATE', 'UPDATE'] },
    { resourceNames: ['web'] },
    { scope: 'Cluster' },
  ]) {
    t.false(isMatched([{ ...rule, ...narrower }], status), JSON.stringify(narrower));
  }
});

test('no rule covers a kind that is exempt from admission, or may be aggregated', (t) => {
  const covered = (...args) => isCovered([everything], written(...args));
  t.true(covered('', 'secrets') && covered('networking.k8s.io', 'ingresses') && covered('example.com', 'apps', true));
  t.false(covered('admissionregistration.k8s.io', 'validatingadmissionpolicies'));
  t.false(covered('metrics.k8s.io', 'pods'));
  t.false(covered('projectcalico.org', 'networkpolicies'));
});

test('a tenure that is open to fenced controllers admits none that is uncovered', (t) => {
  const tenure = new Tenure(
    { shard: 0, epoch: 2 },
    () => 0,
    () => 1,
  );
  const controllers = [
    { name: 'covered', fenced: true },
    { name: 'uncovered', fenced: true },
    { name: 'outside', fenced: false },
  ];
  const admitted = (openTo) => {
    tenure.openTo = openTo;
    return controllers.filter((it) => tenure.admits(it)).map(({ name }) => name);
  };
  tenure.uncovered = new Set(['uncovered']);
  t.deepEqual(['none', 'fenced', 'all'].map(admitted), [[], ['covered'], ['covered', 'uncovered', 'outside']]);
  tenure.end();
  t.deepEqual(admitted('all'), []);
});

test('a list that is not as Troupe wrote it is not whole', (t) => {
  const entries = ['probe.1', '0.3', '1.0'];
  t.true(isWhole(entriesIn([tenureRule(entries)]), 2));
  for (const rules of [
    null,
    [tenureRule()],
    [tenureRule(entries), tenureRule()],
    [{ ...tenureRule(entries), verbs: ['get'] }],
    [tenureRule(['probe.1', '1.0', '0.3'])],
    [tenureRule([...entries, '0.2'])],
    [tenureRule(['probe.0', '0.3', '1.0'])],
  ]) {
    t.false(isWhole(entriesIn(rules), 2), JSON.stringify(rules));
  }
});

test('neither a swap nor a rebuild lowers an entry', (t) => {
  const entries = ['probe.1', '0.3', '1.7'];
  const held = [0, 1].map((shard) => ({ shard, epoch: 5 }));
  t.deepEqual(swapsFor(entries, held), [{ index: 1, from: '0.3', to: '0.5' }]);
  const leased = new Map(held.map(({ shard, epoch }) => [shard, epoch]));
  t.deepEqual(rebuilt(entries, leased, 3), ['probe.1', '0.5', '1.7', '2.0']);
});
