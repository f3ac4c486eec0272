/** Stale writes that are already inside an API server when their shard is taken over. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Cluster, eventually } from 'kube-troupe/testing';
import { ApiError } from '../../src/api/errors.js';
import { KubeClient } from '../../src/kube/client/client.js';
import { sumOf } from '../measure.js';
import type { Checks, Rig } from './rig.js';

const SLOW = { slow: 'true' };
const LEVEL = 'narrow';
/** The most that Kubernetes allows. */
const WEBHOOK_SECONDS = 30;

/** The status of a create that the present owner sends. */
function create(rig: Rig, checks: Checks, labels?: object): Promise<number> {
  const body = { metadata: { generateName: 'stalled-', labels } };
  return rig.send(0, checks, rig.epoch, { method: 'POST', path: rig.collection, body, timeout: 90_000 }).then(
    () => 201,
    (error) => (error instanceof ApiError ? error.code : Promise.reject(error)),
  );
}

/** A webhook that answers nothing, and that the server passes over once it hangs up or is out of time. */
async function startSilentWebhook(cluster: Cluster, rig: Rig) {
  const { certFile, keyFile, caFile } = cluster.tls;
  const calls: ServerResponse[] = [];
  const server = createServer({ cert: readFileSync(certFile), key: readFileSync(keyFile) }, (_, call) =>
    calls.push(call),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const webhook = {
    name: 'silent.troupe.dev',
    clientConfig: { url, caBundle: readFileSync(caFile, 'base64') },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE'] }],
    objectSelector: { matchLabels: SLOW },
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    failurePolicy: 'Ignore',
    timeoutSeconds: WEBHOOK_SECONDS,
  };
  await cluster.apply({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'silent' },
    webhooks: [webhook],
  });
  const hangUp = (): void => calls.splice(0).forEach((call) => call.destroy());
  while (await Promise.race([create(rig, 'both', SLOW), once(server, 'request').then(hangUp)]));
  return {
    hangUp,
    /** Resolves once a write is past both checks and waits for the webhook. */
    async catch(): Promise<{ status: Promise<number> }> {
      const status = create(rig, 'both', SLOW);
      await once(server, 'request');
      return { status };
    },
    stop: () => server.close().closeAllConnections(),
  };
}

/** Gives the group's ConfigMaps a queue of their own, with very few seats. */
async function narrowQueue(cluster: Cluster, { user }: Rig): Promise<void> {
  const named = { apiVersion: 'flowcontrol.apiserver.k8s.io/v1', metadata: { name: LEVEL } };
  const limitResponse = { type: 'Queue', queuing: { queues: 1, handSize: 1 } };
  const limited = { nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse };
  const resourceRules = [{ verbs: ['create'], apiGroups: [''], resources: ['configmaps'], namespaces: ['*'] }];
  const rules = [{ subjects: [{ kind: 'User', user: { name: user } }], resourceRules }];
  await cluster.apply([
    { ...named, kind: 'PriorityLevelConfiguration', spec: { type: 'Limited', limited } },
    {
      ...named,
      kind: 'FlowSchema',
      spec: { priorityLevelConfiguration: { name: LEVEL }, matchingPrecedence: 2, rules },
    },
  ]);
}

/** One row for each way to be stalled: the answer that the write gets, and how long after the takeover. */
export async function stalls(cluster: Cluster, rig: Rig): Promise<object[]> {
  const admin = await KubeClient.load({ kubeconfig: cluster.kubeconfig });
  const queueMetric = async (name: string): Promise<number> => {
    const text = await admin.text({ path: '/metrics', accept: 'text/plain' });
    return sumOf(text, RegExp(`^apiserver_flowcontrol_${name}.*priority_level="${LEVEL}"`));
  };
  const webhook = await startSilentWebhook(cluster, rig);

  async function afterTakeover(write: string, status: Promise<number>) {
    await rig.takeOver();
    const takenAt = performance.now();
    const row = { write, status: await status, ms: performance.now() - takenAt };
    webhook.hangUp();
    await rig.warm(0);
    return row;
  }

  /** The write is stamped for the list alone, as if the policy were open. Others hold every seat for `held` ms. */
  async function queued(write: string, held?: number) {
    const seats = await eventually(() => queueMetric('nominal_limit_seats'));
    const ahead = [];
    while (ahead.length < seats) ahead.push((await webhook.catch()).status);
    const status = create(rig, 'list');
    if (held) void sleep(held).then(webhook.hangUp);
    await eventually(() => queueMetric('current_inqueue_requests'));
    const row = await afterTakeover(write, status);
    await Promise.all(ahead);
    return row;
  }

  const behindWebhook = await afterTakeover('behind a webhook that never answers', (await webhook.catch()).status);
  await narrowQueue(cluster, rig);
  const turnedAway = await queued('in a queue that never moves');
  const lastMoment = await queued('in a queue that moves just before that', turnedAway.ms - 250);
  webhook.stop();
  admin.close();
  return [behindWebhook, turnedAway, lastMoment];
}
