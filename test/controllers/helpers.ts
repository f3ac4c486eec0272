import { existsSync, readFileSync } from 'node:fs';
import { Event } from 'kube-troupe';
import { eventually } from 'kube-troupe/testing';

const UPSTREAM = new URL('../../../shared/upstream/', import.meta.url);

/** Other projects' CRDs and samples are kept beside the repository. Tests that need them skip without them. */
export const hasUpstream = existsSync(UPSTREAM);
export const upstream = (path) => readFileSync(new URL(path, UPSTREAM), 'utf8');

export const secret = (namespace, name, stringData = {}) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { namespace, name },
  stringData,
});

export const configMap = (namespace, name, data) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { namespace, name },
  data,
});

/** A Deployment, StatefulSet or DaemonSet. `pod`, `container` and `spec` add to the least that is valid. */
export function workload(kind, namespace, name, { annotations = {}, pod = {}, container = {}, spec = {} } = {}) {
  const labels = { app: name };
  const containers = [{ name: 'app', image: 'app', ...container }];
  const template = { metadata: { labels, annotations }, spec: { containers, ...pod } };
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { namespace, name },
    spec: { selector: { matchLabels: labels }, template, ...spec },
  };
}

export async function eventsOf(cluster, { namespace, name }, reason) {
  const events = await cluster.list(Event, { namespace });
  return events.filter((event) => event.involvedObject.name === name && event.reason === reason);
}

export const eventOf = (cluster, ref, reason) => eventually(async () => (await eventsOf(cluster, ref, reason))[0]);

export const goneFrom = (cluster, kind, ref) => eventually(async () => !(await cluster.get(kind, ref)));

/** What a poked run writes in the object's namespace, or to cluster-scoped objects that are named after it. */
export async function writesOfAnotherRun(cluster, controller, ref) {
  const writes = () => cluster.writes(({ path }) => path.includes(ref.namespace));
  const before = (await writes()).length;
  await cluster.poke(controller, ref);
  return (await writes()).slice(before).map(({ verb, path }) => `${verb} ${path}`);
}
