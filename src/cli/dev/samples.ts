/** What `troupe dev` puts in its cluster: objects that work, and one or two that wait for something. */
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { defineKind } from '../../api/kind.js';
import type { Cluster } from '../../testing/index.js';

export const CANARY = fileURLToPath(new URL('../../../examples/canary.ts', import.meta.url));
export const FLEET = fileURLToPath(new URL('../../../examples/fleet.ts', import.meta.url));

const deployment = (name: string, pod: string, annotations = '{}'): string => `
apiVersion: apps/v1
kind: Deployment
metadata: { name: ${name}, namespace: shop }
spec:
  selector: { matchLabels: { app: ${name} } }
  template:
    metadata: { labels: { app: ${name} }, annotations: ${annotations} }
    spec: ${pod}`;

const NAMESPACES = `
{ apiVersion: v1, kind: Namespace, metadata: { name: platform } }
---
{ apiVersion: v1, kind: Namespace, metadata: { name: shop } }
---
{ apiVersion: v1, kind: Namespace, metadata: { name: builds, labels: { ci: 'true' } } }`;

const SECRET_SYNC = `
apiVersion: v1
kind: Secret
metadata: { name: registry, namespace: platform }
stringData: { password: first-password }
---
apiVersion: access-manager.io/v1beta1
kind: SyncSecretDefinition
metadata:
  name: registry
  annotations: { troupe.dev/restart-consumers: 'true' }
spec:
  source: { name: registry, namespace: platform }
  targets:
    - namespace: { name: shop }
    - namespaceSelector: { matchLabels: { ci: 'true' } }
---
apiVersion: access-manager.io/v1beta1
kind: SyncSecretDefinition
metadata: { name: licence }
spec:
  source: { name: licence, namespace: platform }
  targets: [{ namespace: { name: shop } }]
---${deployment('web', '{ containers: [{ name: web, image: web, envFrom: [{ secretRef: { name: registry } }] }] }')}`;

const SERVICE_ACCOUNT = `
apiVersion: kubesphere.io/v1alpha1
kind: ServiceAccount
metadata: { name: deployer, namespace: shop }`;

/** It has an account of its own, since the injector may run without `service-account`. */
const INJECTOR = `
apiVersion: v1
kind: Secret
type: kubesphere.io/service-account-token
metadata:
  name: pipeline-token
  namespace: shop
  annotations: { kubesphere.io/service-account.name: pipeline }
stringData: { token: sample-token }
---
apiVersion: kubesphere.io/v1alpha1
kind: ServiceAccount
metadata: { name: pipeline, namespace: shop }
secrets: [{ name: pipeline-token }]
---${deployment('pipeline', '{ containers: [{ name: pipeline, image: pipeline }] }', '{ kubesphere.io/serviceaccount-name: pipeline }')}`;

const FLUENT_BIT = `
apiVersion: v1
kind: Secret
metadata: { name: fluent-bit-config, namespace: platform }
stringData: { fluent-bit.conf: "[OUTPUT]\\n    Name stdout\\n" }
---
apiVersion: fluentbit.fluent.io/v1alpha2
kind: FluentBit
metadata: { name: logs, namespace: platform }
spec: { image: fluent/fluent-bit, fluentBitConfigName: fluent-bit-config }`;

const authentication = (name: string): string => `
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: { name: ${name}, namespace: shop }
spec:
  secretTargetRef: [{ parameter: password, name: ${name}, key: password }]`;

const SCALED_OBJECT = `
apiVersion: v1
kind: Secret
metadata: { name: queue, namespace: shop }
stringData: { password: queue-password }
---${authentication('queue')}
---${deployment('worker', "{ containers: [{ name: worker, image: worker, env: [{ name: QUEUE, value: 'queue:6379' }] }] }")}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: worker, namespace: shop }
spec:
  scaleTargetRef: { name: worker }
  triggers:
    - type: redis
      metadata: { addressFromEnv: QUEUE, listName: orders }
      authenticationRef: { name: queue }`;

const SCALED_JOB = `
apiVersion: v1
kind: Secret
metadata: { name: db, namespace: shop }
stringData: { user: reports }
---${authentication('db')}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata: { name: reports, namespace: shop }
spec:
  jobTargetRef:
    template:
      spec: { restartPolicy: Never, containers: [{ name: reports, image: reports }] }
  triggers:
    - type: postgresql
      metadata: { query: SELECT count(*) FROM reports }
      authenticationRef: { name: db }`;

/** The cluster has no nodes, so no Pod ever becomes available. */
const STOREFRONT = `
apiVersion: example.com/v1
kind: Canary
metadata: { name: storefront, namespace: shop }
spec: { image: 'storefront:1', steps: [10, 50], bakeSeconds: 90, minAvailablePercent: 0 }`;

const CHECKOUT = `
apiVersion: example.com/v1
kind: Fleet
metadata: { name: checkout, namespace: default }
spec:
  image: 'checkout:1'
  bakeSeconds: 10
  minAvailablePercent: 0
  waves:
    - clusters: { env: staging }
    - { clusters: { env: production }, approval: true }`;

/** Gives the sample canary its second image, once it has taken the first as the stable one. */
export async function startRollout(cluster: Pick<Cluster, 'chart' | 'patch'>): Promise<void> {
  const kind = defineKind({ apiVersion: 'example.com/v1', kind: 'Canary', plural: 'canaries', namespaced: true });
  const ref = { namespace: 'shop', name: 'storefront' };
  await cluster.chart(kind, ref).waitFor('promoted');
  await cluster.patch(kind, ref, [{ op: 'replace', path: '/spec/image', value: 'storefront:2' }]);
}

/** By controller: its objects, and things to try on them as pairs of a comment and a command. */
const samples: Record<string, { yaml: string; ideas?: [string, string][] }> = {
  'secret-sync': {
    yaml: SECRET_SYNC,
    ideas: [
      ['why is it waiting?', 'troupe describe secret-sync/licence'],
      ['give it what it needs', 'kubectl -n platform create secret generic licence --from-literal=key=123'],
      [
        'copies follow, and shop/web restarts',
        `kubectl -n platform patch secret registry -p '{"stringData":{"password":"new"}}'`,
      ],
    ],
  },
  [CANARY]: {
    yaml: STOREFRONT,
    ideas: [
      [
        'a canary is baking; kill the replica that this names, and it goes on',
        'troupe describe canary/shop/storefront',
      ],
      ['after two bakes, it waits for you', 'troupe send canary shop/storefront approve'],
    ],
  },
  [FLEET]: {
    yaml: CHECKOUT,
    ideas: [
      ['a rollout is baking in staging', 'troupe describe fleet/default/checkout'],
      ['it then waits for you before production', 'troupe send fleet default/checkout approve'],
      ['roll out another image', `kubectl patch fleet checkout --type merge -p '{"spec":{"image":"checkout:2"}}'`],
    ],
  },
  'service-account': { yaml: SERVICE_ACCOUNT },
  'service-account-injector': {
    yaml: INJECTOR,
    ideas: [['a webhook has mounted its token', 'kubectl -n shop describe pod -l app=pipeline']],
  },
  'fluent-bit': { yaml: FLUENT_BIT, ideas: [['it comes back', 'kubectl -n platform delete service logs']] },
  'scaled-object': { yaml: SCALED_OBJECT },
  'scaled-job': {
    yaml: SCALED_JOB,
    ideas: [['the ScaledJob gets its key', `kubectl -n shop patch secret db -p '{"stringData":{"password":"x"}}'`]],
  },
};

export function samplesFor(controllers: string[]): { yaml: string; ideas: [string, string][] } {
  const chosen = Object.entries(samples).flatMap(([name, sample]) =>
    controllers.some((it) => it === name || resolve(it) === name) ? sample : [],
  );
  return {
    yaml: chosen.length ? [NAMESPACES, ...chosen.map(({ yaml }) => yaml)].join('\n---') : '',
    ideas: chosen.flatMap(({ ideas = [] }) => ideas),
  };
}
