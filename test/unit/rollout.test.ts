import test from 'ava';
import { commonMatch } from '../../src/admission/matching/match.js';
import { censusOf } from '../../src/admission/rollout/census.js';
import { revisedEntries } from '../../src/admission/rollout/entries.js';
import { revisedVersions } from '../../src/admission/rollout/versions.js';

const match = ({ resources = ['pods'], operations = ['CREATE', 'UPDATE'], ...more } = {}) => ({
  rules: [{ apiGroups: [''], apiVersions: ['v1'], resources, operations, scope: 'Namespaced' }],
  namespaceSelector: {},
  objectSelector: {},
  ...more,
});
const offer = (more = {}) => ({
  pod: 'a',
  members: ['m'],
  phase: 'serving',
  guest: false,
  webhooks: {},
  versions: {},
  ...more,
});

test('replicas that differ have in common what each of them asks for, in any order', (t) => {
  const objectSelector = { matchExpressions: [{ key: 'a', operator: 'Exists' }] };
  const matchConditions = [{ name: 'n', expression: 'x' }];
  const both = [match({ objectSelector }), match({ operations: ['UPDATE', 'DELETE'], matchConditions })];
  t.deepEqual(commonMatch(both), match({ operations: ['UPDATE'], objectSelector, matchConditions }));
  t.is(JSON.stringify(commonMatch(both)), JSON.stringify(commonMatch([...both.toReversed(), both[0]])));
  t.is(commonMatch([match(), match({ resources: ['pods/status'] })]), undefined);
  t.is(commonMatch([match(), undefined]), undefined);
});

test('the census counts who may be called, and nobody else', (t) => {
  const counted = (more, isLive, endpoints?) =>
    censusOf({ offers: [{ offer: offer(more), isLive }], members: [{ id: 'm', isNews: true }], endpoints });
  const listed = [{ pod: 'a', isReady: true }];
  t.like(counted({}, true), { offers: [{ pod: 'a' }], isReachable: true });
  t.like(counted({ guest: true }, false, listed), { offers: [{ pod: 'a' }], servers: ['a'] });
  for (const census of [
    counted({}, false),
    counted({ phase: 'starting' }, true, listed),
    counted({ guest: true }, true, []),
  ])
    t.deepEqual([census.offers, census.strangers], [[], []]);
  t.deepEqual(counted({ pod: 'b', members: [] }, true, listed).strangers, [
    { name: 'the Pod a', isCertain: true },
    { name: 'the member m', isCertain: true },
  ]);
});

test('a webhook is added only when it is due, stays when it is not, and leaves nothing to manifests that take it over', (t) => {
  const clientConfig = { service: { path: '/validate/w' } };
  const applied = {
    metadata: {},
    webhooks: [
      { name: 'w.g.troupe.dev', clientConfig },
      { name: 'w.interim.g.troupe.dev', clientConfig },
    ],
  };
  const offers = [offer({ webhooks: { '/validate/w': match({ matchConditions: [{ name: 'n', expression: 'x' }] }) } })];
  const revised = (configuration, limits = {}, isTrusted = true) => {
    const { webhooks, annotations } = revisedEntries(
      configuration,
      { offers, mayAdd: true, hasStranger: false, ...limits },
      () => isTrusted,
    );
    return { metadata: { annotations }, webhooks };
  };
  t.deepEqual(revised(applied, { mayAdd: false }).webhooks, applied.webhooks);
  t.deepEqual(revised(applied, {}, false).webhooks, applied.webhooks);
  const inForce = revised(applied);
  t.like(inForce.webhooks, [{ rules: match().rules }, { matchConditions: [{ expression: 'false' }] }]);
  t.deepEqual(revised(inForce, { mayAdd: false }), inForce);
  t.like(revised(inForce, { hasStranger: true }).webhooks, [{ rules: undefined }, { matchConditions: undefined }]);
  t.like(revised({ ...inForce, webhooks: inForce.webhooks.slice(0, 1) }).webhooks, [
    { rules: match().rules, matchConditions: undefined },
  ]);
});

test('a held version comes back as it was applied, unless the manifests have dropped it', (t) => {
  const crdOf = (declared, versions, annotations = {}) => ({
    metadata: { name: 'c', annotations: { ...annotations, 'troupe.dev/versions': declared } },
    spec: { versions },
    status: { storedVersions: ['v1'] },
  });
  const knowing = (...known) => ({ offers: [offer({ versions: { c: known } })], mayAdd: true, hasStranger: false });
  const old = crdOf('v1', [{ name: 'v1', storage: true }]);
  const applied = crdOf('v2,v1', [
    { name: 'v2', storage: true, schema: { maximum: 9223372036854775807n } },
    { name: 'v1', storage: false },
  ]);
  const { versions, annotations, held } = revisedVersions(applied, old, knowing('v1'));
  t.deepEqual([versions, held], [old.spec.versions, ['v2']]);
  const waiting = crdOf('v2,v1', versions, annotations);
  t.deepEqual(revisedVersions(waiting, waiting, { ...knowing('v1', 'v2'), mayAdd: false }).held, ['v2']);
  t.deepEqual(revisedVersions(waiting, waiting, knowing('v1', 'v2')), {
    ...applied.spec,
    annotations: applied.metadata.annotations,
    held: [],
  });
  const dropped = crdOf('v1', versions, annotations);
  t.deepEqual(revisedVersions(dropped, dropped, knowing('v1', 'v2')), {
    ...old.spec,
    annotations: old.metadata.annotations,
    held: [],
  });
  t.deepEqual(revisedVersions(applied, applied, knowing('v2')).held, [], 'objects may be stored in v1');
});
