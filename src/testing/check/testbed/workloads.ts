/** The cluster's part where a controller waits: workloads become available, or fail. */
import { hasCode } from '../../../api/errors.js';
import { OWNER_LABEL } from '../../../api/identity.js';
import { groupOf, isBuiltInGroup } from '../../../api/kind.js';
import type { KubeObject, Manifest } from '../../../api/types.js';
import { kindId } from '../../../kube/cache/cache.js';
import { formatJson } from '../../../kube/objects/json.js';
import { secondsNow } from '../../../kube/objects/time.js';
import type { Admin } from '../../memory/admin.js';
import { containersOf } from '../../memory/built-in-rules.js';
import type { Clusters, Located } from './clusters.js';

type Workload = KubeObject & {
  spec: {
    replicas?: number;
    completions?: number;
    suspend?: boolean;
    type?: string;
    accessModes?: string[];
    resources?: { requests?: object };
    template: { metadata?: object; spec: object };
  };
};

/** On the Pods that are made here, which are nobody's concern but their workload's. */
export const PLAYED_ANNOTATION = 'troupe.dev/played';
const MAX_PODS = 10;

function condition(type: string, holds: boolean, reason: string): object {
  return { type, status: holds ? 'True' : 'False', reason, message: reason, lastTransitionTime: secondsNow() };
}

/** Kubernetes leaves out most counts that are zero. */
function replicated({ metadata, spec: { replicas = 1 } }: Workload, works: boolean): Record<string, unknown> {
  const ready = (works && replicas) || null;
  return { observedGeneration: metadata.generation, replicas, readyReplicas: ready, availableReplicas: ready };
}

/** By `kindId`. `undefined` for an object that waits for nothing. */
const STATUSES: Record<string, (object: Workload, works: boolean) => object | undefined> = {
  'apps ReplicaSet': replicated,
  'apps Deployment': (it, works) => ({
    ...replicated(it, works),
    updatedReplicas: it.spec.replicas || null,
    conditions: [
      condition('Available', works, works ? 'MinimumReplicasAvailable' : 'MinimumReplicasUnavailable'),
      condition('Progressing', works, works ? 'NewReplicaSetAvailable' : 'ProgressDeadlineExceeded'),
    ],
  }),
  'apps StatefulSet': (it, works) => ({
    ...replicated(it, works),
    updatedReplicas: it.spec.replicas || null,
    currentReplicas: (works && it.spec.replicas) || null,
    availableReplicas: works ? it.spec.replicas : 0,
    updateRevision: `${it.metadata.name}-new`,
    currentRevision: `${it.metadata.name}-${works ? 'new' : 'old'}`,
  }),
  'apps DaemonSet': ({ metadata }, works) => ({
    observedGeneration: metadata.generation,
    desiredNumberScheduled: 1,
    currentNumberScheduled: 1,
    updatedNumberScheduled: 1,
    numberMisscheduled: 0,
    numberReady: Number(works),
    numberAvailable: Number(works),
  }),
  'batch Job'({ spec }, works) {
    if (spec.suspend) return undefined;
    const [types, reason] = works
      ? [['SuccessCriteriaMet', 'Complete'], 'CompletionsReached']
      : [['FailureTarget', 'Failed'], 'BackoffLimitExceeded'];
    const counts = works ? { succeeded: spec.completions ?? 1, completionTime: secondsNow() } : { failed: 1 };
    return { ...counts, startTime: secondsNow(), conditions: types.map((type) => condition(type, true, reason)) };
  },
  ' Pod': (_, works) => ({
    phase: works ? 'Running' : 'Failed',
    podIP: '10.0.0.1',
    conditions: [condition('Ready', works, works ? 'Started' : 'PodFailed')],
  }),
  ' PersistentVolumeClaim': ({ spec }) => ({
    phase: 'Bound',
    accessModes: spec.accessModes,
    capacity: spec.resources?.requests,
  }),
  ' Service': ({ spec }) =>
    spec.type === 'LoadBalancer' ? { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } : undefined,
  'networking.k8s.io Ingress': () => ({ loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } }),
};

/** The convention that most operators follow. */
function readyResource({ metadata: { generation } }: Workload): object {
  return {
    conditions: [{ ...condition('Ready', true, 'Ready'), observedGeneration: generation }],
  };
}

function podOf({ apiVersion, kind, metadata, spec }: Workload, place: number): Manifest {
  const { name, namespace, uid } = metadata;
  const { annotations, labels } = (spec.template.metadata ?? {}) as Manifest['metadata'];
  const marks = {
    name: kind === 'StatefulSet' ? `${name}-${place}` : `${name.slice(0, 200)}-${kind.toLowerCase()}-${place}`,
    namespace,
    labels,
    annotations: { ...annotations, [PLAYED_ANNOTATION]: 'true' },
    ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
  };
  return { apiVersion: 'v1', kind: 'Pod', metadata: marks, spec: spec.template.spec } as Manifest;
}

interface Needs {
  clusters: Pick<Clusters, 'admin' | 'everything'>;
  /** Whether the status is not the cluster's to write: a controller under the check does, or its sample has one. */
  isSpokenFor(workload: Located): boolean;
  /** Whether workloads get Pods. */
  makesPods: boolean;
  /** By `kindId`: what another operator says of its resource once that works. */
  answers: ReadonlyMap<string, object>;
}

export class Workloads {
  /** The images that do not start. */
  readonly failing = new Set<string>();
  /** By uid: the spec that was last answered, and how. */
  private readonly answered = new Map<string, string>();

  constructor(private readonly needs: Needs) {}

  /** Whether any awaits its status. */
  get starting(): boolean {
    return this.due().length > 0;
  }

  /** The workloads that are starting fail. Gives their images. */
  fail(): string[] {
    const images = this.due().flatMap(({ object }) => containersOf(object).map(({ image }) => image!));
    for (const image of images) this.failing.add(image);
    return [...new Set(images)];
  }

  /** Gives each its status, and says which there were. */
  answer(): Located[] {
    const { clusters, makesPods } = this.needs;
    const due = this.due();
    for (const { object, cluster } of due) {
      const admin = clusters.admin(cluster);
      this.answered.set(object.metadata.uid, this.wishOf(object));
      try {
        if (makesPods && object.apiVersion === 'apps/v1') this.replacePods(admin, object);
        admin.patch(object, { status: this.statusOf(object) }, 'status', 'Ignore');
      } catch (error) {
        // Someone else's CRD need not have that status, and a Pod needs more than its template.
        if (!hasCode(error, 403, 404, 409, 422)) throw error;
      }
    }
    return due;
  }

  private works(object: KubeObject): boolean {
    return !containersOf(object).some(({ image }) => this.failing.has(image!));
  }

  private statusOf(object: Workload): object | undefined {
    const isOthers = !isBuiltInGroup(groupOf(object.apiVersion)) && object.metadata.labels?.[OWNER_LABEL];
    if (isOthers)
      return {
        ...readyResource(object),
        ...this.needs.answers.get(kindId(object)),
        observedGeneration: object.metadata.generation,
      };
    return STATUSES[kindId(object)]?.(object, this.works(object));
  }

  /** A Job or a Pod ends once. */
  private wishOf(object: Workload): string {
    return /^(Job|Pod)$/.test(object.kind)
      ? 'ended'
      : formatJson([object.spec, object.metadata.generation, this.works(object)]);
  }

  private due(): Located<Workload>[] {
    const { clusters, isSpokenFor } = this.needs;
    const isDue = ({ object, cluster }: Located<Workload>): boolean =>
      !object.metadata.deletionTimestamp &&
      this.statusOf(object) !== undefined &&
      !isSpokenFor({ object, cluster }) &&
      this.answered.get(object.metadata.uid) !== this.wishOf(object);
    return (clusters.everything() as Located<Workload>[]).filter(isDue);
  }

  private replacePods(admin: Admin, workload: Workload): void {
    const isOld = ({ metadata }: KubeObject): boolean =>
      PLAYED_ANNOTATION in (metadata.annotations ?? {}) && metadata.ownerReferences?.[0]?.uid === workload.metadata.uid;
    for (const pod of admin.storage.everything().filter(isOld)) admin.delete(pod);
    const count = Math.min(workload.spec.replicas ?? 1, MAX_PODS);
    for (let place = 0; place < count; place++) admin.create(podOf(workload, place));
  }
}
