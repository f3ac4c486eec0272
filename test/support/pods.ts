import { ConfigMap, Deployment, Secret } from 'kube-troupe';
import { findProgram } from 'kube-troupe/testing';
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Child } from '../../src/testing/processes/child.js';
import { poll } from '../../src/testing/eventually.js';
import { cleanEnvironment, ReplicaProcess } from '../../src/testing/cluster/replica.js';

/** A container's variables, as the kubelet would set them. */
async function environmentOf(cluster, namespace, container) {
  const env = {};
  for (const { name, value, valueFrom } of container.env) {
    const from = valueFrom?.secretKeyRef;
    if (from) env[name] = atob((await cluster.get(Secret, { name: from.name, namespace })).data[from.key]);
    else if (valueFrom?.fieldRef?.fieldPath === 'metadata.name') env[name] = `pod-${randomUUID()}`;
    else if (!valueFrom?.resourceFieldRef)
      env[name] = value.replace(/\$\((\w+)\)/g, (whole, earlier) => env[earlier] ?? whole);
  }
  return env;
}

/** Runs the bundled NATS with its Deployment's configuration and password, on loopback. Gives its address. */
export async function runNats(t, cluster, ref) {
  const { containers, volumes } = (await cluster.get(Deployment, ref)).spec.template.spec;
  const { data } = await cluster.get(ConfigMap, { ...ref, name: volumes[0].configMap.name });
  for (const [name, text] of Object.entries(data)) writeFileSync(join(cluster.folder, name), text);
  const [config, history] = containers[0].volumeMounts.map(({ mountPath }) => mountPath);
  const store = join(cluster.folder, randomUUID());
  const args = containers[0].args.map((arg) => arg.replace(config, cluster.folder).replace(history, store));
  const env = { ...cleanEnvironment(), ...(await environmentOf(cluster, ref.namespace, containers[0])) };
  const child = new Child(await findProgram('nats-server'), [...args, '--addr', '127.0.0.1', '--port', '-1'], { env });
  t.teardown(() => child.kill('SIGKILL'));
  const giveUp = () => child.assertRunning('nats-server');
  return poll(() => /client connections on (\S+)/.exec(child.tail.join('\n'))?.[1], { giveUp });
}

/**
 * Runs the Deployment's container as it now is, as a local process with its ServiceAccount's token, until its probes
 * pass. Only the addresses differ: it listens on loopback, and `nats` stands for the NATS Service.
 */
export async function runPod(t, cluster, ref, nats, moreArgs = []) {
  const { containers, serviceAccountName } = (await cluster.get(Deployment, ref)).spec.template.spec;
  const [{ args, livenessProbe, readinessProbe, ports }] = containers;
  const env = await environmentOf(cluster, ref.namespace, containers[0]);
  t.deepEqual([args[0], env.TROUPE_HTTP_ADDR], ['run', `:${ports[0].containerPort}`]);
  const url = new URL(env.TROUPE_NATS);
  t.is(url.host, `${ref.name}-nats:4222`);
  url.host = nats;
  const KUBECONFIG = await cluster.kubeconfigFor({ namespace: ref.namespace, name: serviceAccountName });
  const local = {
    ...env,
    KUBECONFIG,
    TROUPE_NATS: url.href,
    TROUPE_HTTP_ADDR: '127.0.0.1:0',
    TROUPE_WEBHOOK_URL: undefined,
  };
  const noFront = { url: '', add: () => () => {} };
  const pod = new ReplicaProcess([...args.slice(1), ...moreArgs], { env: local }, undefined, Infinity, noFront);
  t.teardown(() => pod.kill());
  await pod.ready();
  for (const { httpGet } of [livenessProbe, readinessProbe]) {
    t.is((await fetch(`http://${pod.address}${httpGet.path}`)).status, 200);
  }
  return pod;
}
