import test from 'ava';
import { serviceAccount } from 'kube-troupe/service-account';
import { runOnce } from 'kube-troupe/testing';
import { isStale, tokenSecret } from '../../src/controllers/service-account/tokens.js';

const secretName = (metadata) =>
  tokenSecret({ metadata: { name: 'ci', uid: 'u', generation: 1, ...metadata } }).metadata.name;
const projected = (...sources) => [{ name: 'kubesphere-service-account', projected: { sources } }];
const annotations = { 'kubesphere.io/serviceaccount-name': 'ci' };
const stale = (volumes, more = {}) => isStale({ metadata: { annotations }, spec: { volumes }, ...more }, 'ci', 'token');

test("a token Secret's name is fixed by the account's uid and generation, and is always valid", (t) => {
  t.regex(secretName(), /^ci-\w+$/);
  t.is(secretName({ resourceVersion: '2' }), secretName());
  t.not(secretName({ generation: 3 }), secretName());
  t.not(secretName({ uid: 'v' }), secretName());
  t.regex(secretName({ name: `${'a'.repeat(243)}.${'b'.repeat(9)}` }), /^a{243}-\w{8}$/);
});

test('a Pod is up to date only if the token is the first projected source', (t) => {
  const token = { secret: { name: 'token' } };
  t.false(stale(projected(token, { configMap: {} })));
  t.true(stale(projected({ configMap: {} }, token)));
  t.true(stale(projected({ secret: { name: 'old' } })));
  t.true(stale(projected()));
  t.true(stale([{ name: 'kubesphere-service-account', emptyDir: {} }]));
  t.true(stale([{ name: 'other', projected: { sources: [token] } }]));
  t.true(stale(undefined));
});

test("terminating, finished and other accounts' Pods do not count", (t) => {
  t.false(stale([], { metadata: { annotations, deletionTimestamp: '2026-01-01T00:00:00Z' } }));
  t.false(stale([], { status: { phase: 'Succeeded' } }));
  t.false(stale([], { status: { phase: 'Failed' } }));
  t.false(stale([], { metadata: {} }));
  t.false(stale([], { metadata: { annotations: { 'kubesphere.io/serviceaccount-name': 'cd' } } }));
});

test("an account's Secret is revoked with it, unless the account is orphaning", async (t) => {
  const account = { apiVersion: 'kubesphere.io/v1alpha1', kind: 'ServiceAccount', metadata: { name: 'ci' } };
  const { object, objects } = await runOnce(serviceAccount, account);
  const secretsAfter = async (finalizers) => {
    const deleted = { ...object, metadata: { ...object.metadata, finalizers } };
    return (await runOnce(serviceAccount, deleted, { objects, deleting: true })).objects.length;
  };
  t.deepEqual([await secretsAfter([]), await secretsAfter(['orphan'])], [0, 1]);
});
