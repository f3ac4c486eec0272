import test from 'ava';
import { bindingOf, daemonSetOf, roleOf, selectorOf, serviceOf } from '../../src/controllers/fluent-bit/children.js';
import { podSpecOf } from '../../src/controllers/fluent-bit/pod.js';

const object = (spec = {}, metadata = {}) => ({
  metadata: { name: 'logs', namespace: 'shop', ...metadata },
  spec: { image: 'fluent-bit:4', fluentBitConfigName: 'conf', ...spec },
});
const podOf = (spec) => JSON.parse(JSON.stringify(podSpecOf(object(spec), '/flag/path')));
const containerOf = (spec) => podOf(spec).containers[0];
const names = (items) => items.map(({ name }) => name);

test('the least spec gives the built-in port, variables and volumes', (t) => {
  const host = { readOnly: true, mountPropagation: 'None' };
  const field = (fieldPath) => ({ fieldRef: { apiVersion: 'v1', fieldPath } });
  t.deepEqual(podOf({ dnsPolicy: '', runtimeClassName: '', metricsPort: 0, positionDB: {} }), {
    serviceAccountName: 'logs',
    containers: [
      {
        name: 'fluent-bit',
        image: 'fluent-bit:4',
        ports: [{ name: 'metrics', containerPort: 2020, protocol: 'TCP' }],
        env: [
          { name: 'NODE_NAME', valueFrom: field('spec.nodeName') },
          { name: 'HOST_IP', valueFrom: field('status.hostIP') },
        ],
        volumeMounts: [
          { name: 'config', mountPath: '/fluent-bit/config', readOnly: true },
          { name: 'varlibcontainers', mountPath: '/flag/path', ...host },
          { name: 'varlogs', mountPath: '/var/log/', ...host },
          { name: 'systemd', mountPath: '/var/log/journal', ...host },
        ],
      },
    ],
    volumes: [
      { name: 'config', secret: { secretName: 'conf' } },
      { name: 'varlibcontainers', hostPath: { path: '/flag/path' } },
      { name: 'varlogs', hostPath: { path: '/var/log' } },
      { name: 'systemd', hostPath: { path: '/var/log/journal' } },
    ],
  });
});

test('the pod and the container take their fields from the spec', (t) => {
  const marked = (keys) => Object.fromEntries(keys.split(' ').map((key) => [key, [{ name: key }]]));
  const container = marked('imagePullPolicy command args resources livenessProbe readinessProbe');
  const pod = {
    ...marked('imagePullSecrets initContainers nodeSelector tolerations affinity securityContext hostAliases'),
    ...marked('dnsPolicy runtimeClassName priorityClassName schedulerName'),
    hostNetwork: true,
    terminationGracePeriodSeconds: 0,
  };
  const made = podOf({ ...container, ...pod, containerSecurityContext: { privileged: true } });
  t.like(made, pod);
  t.like(made.containers[0], { ...container, securityContext: { privileged: true } });
});

test('log volumes can be moved, propagated or dropped', (t) => {
  const moved = podOf({ containerLogRealPath: '/data', internalMountPropagation: 'HostToContainer' });
  t.is(moved.volumes[1].hostPath.path, '/data');
  t.like(moved.containers[0].volumeMounts[1], { mountPath: '/data', mountPropagation: 'HostToContainer' });
  const bare = podOf({ disableLogVolumes: true, positionDB: { emptyDir: {} } });
  t.deepEqual(bare.volumes.slice(1), [{ name: 'positions', emptyDir: {} }]);
  t.deepEqual(bare.containers[0].volumeMounts.slice(1), [{ name: 'positions', mountPath: '/fluent-bit/tail' }]);
});

test("a user's port, variable, volume or mount replaces the built-in one", (t) => {
  t.deepEqual(names(containerOf({ ports: [{ name: 'metrics', containerPort: 1 }] }).ports), ['metrics']);
  t.deepEqual(names(containerOf({ metricsPort: 9, ports: [{ name: 'http', containerPort: 9 }] }).ports), ['http']);
  const udp = { name: 'udp', containerPort: 2020, protocol: 'UDP' };
  t.deepEqual(names(containerOf({ ports: [udp] }).ports), ['metrics', 'udp']);

  const envVars = [
    { name: 'A', value: '1' },
    { name: 'A', value: '2' },
    { name: 'NODE_NAME', value: '$(A)' },
  ];
  t.deepEqual(containerOf({ envVars }).env.slice(1), envVars.slice(1));

  const [volume, mount] = [
    { name: 'varlogs', emptyDir: {} },
    { name: 'varlogs', mountPath: '/var/log' },
  ];
  const pod = podOf({ volumes: [volume], volumesMounts: [mount] });
  t.deepEqual(
    pod.volumes.filter(({ name }) => name === 'varlogs'),
    [volume],
  );
  t.deepEqual(
    pod.containers[0].volumeMounts.filter(({ name }) => name === 'varlogs'),
    [mount],
  );
});

test('each Secret gets a valid volume of its own', (t) => {
  const secrets = ['a-b', 'a.b', 'config', 'mine', 'x'.repeat(200)];
  const pod = podOf({ secrets: [...secrets, 'a.b'], volumes: [{ name: 'mine', emptyDir: {} }] });
  t.is(new Set(names(pod.volumes)).size, 4 + 1 + secrets.length);
  t.true(names(pod.volumes).includes('a-b'));
  for (const secret of secrets) {
    const mount = pod.containers[0].volumeMounts.find(({ mountPath }) => mountPath === `/fluent-bit/secrets/${secret}`);
    t.true(mount.readOnly);
    t.regex(mount.name, /^[a-z0-9-]{1,63}$/);
    t.is(pod.volumes.find(({ name }) => name === mount.name).secret.secretName, secret);
  }
});

test("pod labels are the spec's, else the object's, else a default", (t) => {
  t.deepEqual(selectorOf(object({ labels: { a: '1' } }, { labels: { b: '2' } })), { a: '1' });
  t.deepEqual(selectorOf(object({ labels: {} }, { labels: { b: '2' } })), { b: '2' });
  t.deepEqual(selectorOf(object()), { 'app.kubernetes.io/name': 'fluent-bit', 'app.kubernetes.io/instance': 'logs' });
  const { template } = daemonSetOf(object({ labels: { a: '1' }, annotations: { n: 'x' } }), {}, '/').spec;
  t.deepEqual(template.metadata, { labels: { a: '1' }, annotations: { n: 'x' } });
});

test('the live selector is kept while the labels satisfy it', (t) => {
  const live = { spec: { selector: { matchLabels: { a: '1' } } } };
  t.deepEqual(selectorOf(object({ labels: { a: '1', b: '2' } }), live), { a: '1' });
  t.deepEqual(selectorOf(object({ labels: { a: '2', b: '2' } }), live), { a: '2', b: '2' });
});

test('the Service names every port', (t) => {
  const service = { name: 'own', labels: { a: '1' }, annotations: { b: '2' } };
  const made = serviceOf(object({ service, ports: [{ containerPort: 514, protocol: 'UDP' }] }), { app: 'x' });
  t.deepEqual(made.metadata, service);
  t.deepEqual(made.spec, {
    type: 'ClusterIP',
    selector: { app: 'x' },
    ports: [
      { name: 'metrics', port: 2020, targetPort: 2020, protocol: 'TCP' },
      { name: 'udp-514', port: 514, targetPort: 514, protocol: 'UDP' },
    ],
  });
});

test('objects whose namespace and name join to the same text get different roles', (t) => {
  const [one, other] = [object({}, { namespace: 'a-b', name: 'c' }), object({}, { namespace: 'a', name: 'b-c' })];
  for (const make of [roleOf, bindingOf]) t.not(make(one, false).metadata.name, make(other, false).metadata.name);
});
