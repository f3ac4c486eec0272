import { randomBytes } from 'node:crypto';
import { Secret } from 'kube-troupe';
import { eventually } from 'kube-troupe/testing';

export const encode = (text) => Buffer.from(text).toString('base64');

export function secret(namespace, name, values, more = {}) {
  const data = Object.fromEntries(Object.entries(values).map(([key, text]) => [key, encode(text)]));
  return { apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace }, data, ...more };
}

export function definition(name, source, targets, metadata = {}) {
  return {
    apiVersion: 'access-manager.io/v1beta1',
    kind: 'SyncSecretDefinition',
    metadata: { name, ...metadata },
    spec: { source, targets: targets.map((it) => (typeof it === 'string' ? { namespace: { name: it } } : it)) },
  };
}

/** A source Secret and some namespaces, under a name that no other test uses. */
export async function scene(cluster, count = 1, value = 'first-value') {
  const name = `s${randomBytes(4).toString('hex')}`;
  const [home, ...targets] = await Promise.all(Array.from({ length: count + 1 }, () => cluster.namespace()));
  const source = { name, namespace: home };
  const copyIn = (namespace) => cluster.get(Secret, { name, namespace });
  await cluster.apply(secret(home, name, { key: value }));
  return {
    name,
    home,
    source,
    targets,
    copyIn,
    set: (text) => cluster.apply(secret(home, name, { key: text })),
    holds: (namespace, text) =>
      eventually(async () => {
        const copy = await copyIn(namespace);
        return copy?.data?.key === encode(text) && copy;
      }),
    lacks: (namespace) => eventually(async () => !(await copyIn(namespace))),
    async define(to = targets, metadata = {}) {
      return (await cluster.apply(definition(name, source, to, metadata))).metadata;
    },
    reaches: (state, options = {}, ref = { name }) => cluster.waitForState('secret-sync', ref, state, options),
  };
}
