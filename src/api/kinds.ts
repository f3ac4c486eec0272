/** The stable kinds that the API server itself stores. */
import type * as k8s from '#models';
import { type Kind, makeKind } from './kind.js';
import { pluralOf } from './names.js';
import type { ObjectMeta } from './types.js';

/**
 * One of the model types of `@kubernetes/client-node` as it is in JSON. Times are strings and not `Date`s, and a field
 * that is named after a reserved word has no leading underscore.
 *
 * @example
 * ```ts
 * const sent: Wire<{ startTime: Date; _default: number }> = { startTime: '2030-01-01T12:00:00Z', default: 1 };
 * ```
 * @category Kubernetes objects
 */
export type Wire<T> = T extends Date
  ? string
  : T extends readonly (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [K in keyof T as K extends `_${infer Name}` ? Name : K]: Wire<T[K]> }
      : T;

/**
 * The type of a stored object of a built-in kind, made from its model in `@kubernetes/client-node`. Types such as
 * `Deployment` are made with it. Use it with `defineKind` for a kind or a version that Troupe does not export.
 *
 * @example
 * ```ts
 * type OldAutoscaler = BuiltIn<{ spec: { maxReplicas: number } }, 'autoscaling/v1', 'HorizontalPodAutoscaler'>;
 * const mostOf = ({ spec }: OldAutoscaler) => spec.maxReplicas;
 * ```
 * @category Kubernetes objects
 */
export type BuiltIn<Model, ApiVersion extends string, Name extends string> = Wire<
  Omit<Model, 'apiVersion' | 'kind' | 'metadata'>
> & { apiVersion: ApiVersion; kind: Name; metadata: ObjectMeta };

/** Makes the kinds of one API version. */
function kindsIn<ApiVersion extends string>(apiVersion: ApiVersion) {
  return <T extends BuiltIn<object, ApiVersion, string>>(kind: T['kind'], scope?: 'cluster'): Kind<T> =>
    makeKind({ apiVersion, kind, plural: kind === 'Endpoints' ? 'endpoints' : pluralOf(kind), namespaced: !scope });
}

const core = kindsIn('v1');

/**
 * The type of a stored ConfigMap.
 *
 * @example
 * ```ts
 * const levelOf = ({ data }: ConfigMap) => data?.level;
 * ```
 * @category Built-in kinds
 */
export type ConfigMap = BuiltIn<k8s.V1ConfigMap, 'v1', 'ConfigMap'>;

/**
 * The kind ConfigMap in `v1`: settings that are not secret.
 *
 * @example
 * ```ts in=controller
 * reads: [ConfigMap],
 * async sync(site, ctx) {
 *   const config = await ctx.get(ConfigMap, { name: 'settings' });
 * },
 * ```
 * @category Built-in kinds
 */
export const ConfigMap = core<ConfigMap>('ConfigMap');

/**
 * The type of a stored Endpoints object.
 *
 * @example
 * ```ts
 * const subsetsOf = ({ subsets }: Endpoints) => subsets;
 * ```
 * @category Built-in kinds
 */
export type Endpoints = BuiltIn<k8s.V1Endpoints, 'v1', 'Endpoints'>;

/**
 * The kind Endpoints in `v1`: the addresses behind a Service, in the form that EndpointSlice replaces.
 *
 * @example
 * ```ts in=controller
 * reads: [Endpoints],
 * async sync(site, ctx) {
 *   const endpoints = await ctx.get(Endpoints, { name: 'web' });
 * },
 * ```
 * @category Built-in kinds
 */
export const Endpoints = core<Endpoints>('Endpoints');

/**
 * The type of a stored Event.
 *
 * @example
 * ```ts
 * const subjectOf = ({ involvedObject }: Event) => involvedObject.name;
 * ```
 * @category Built-in kinds
 */
export type Event = BuiltIn<k8s.CoreV1Event, 'v1', 'Event'>;

/**
 * The kind Event in `v1`: a report of something that happened to an object.
 *
 * @example
 * ```ts in=controller
 * reads: [Event],
 * async sync(site, ctx) {
 *   const events = await ctx.list(Event, { namespace: site.metadata.namespace });
 * },
 * ```
 * @category Built-in kinds
 */
export const Event = core<Event>('Event');

/**
 * The type of a stored LimitRange.
 *
 * @example
 * ```ts
 * const limitsOf = ({ spec }: LimitRange) => spec?.limits;
 * ```
 * @category Built-in kinds
 */
export type LimitRange = BuiltIn<k8s.V1LimitRange, 'v1', 'LimitRange'>;

/**
 * The kind LimitRange in `v1`: defaults and limits for the resources of each Pod or claim in a namespace.
 *
 * @example
 * ```ts in=controller
 * reads: [LimitRange],
 * async sync(site, ctx) {
 *   const ranges = await ctx.list(LimitRange, { namespace: site.metadata.namespace });
 * },
 * ```
 * @category Built-in kinds
 */
export const LimitRange = core<LimitRange>('LimitRange');

/**
 * The type of a stored Namespace.
 *
 * @example
 * ```ts
 * const phaseOf = ({ status }: Namespace) => status?.phase;
 * ```
 * @category Built-in kinds
 */
export type Namespace = BuiltIn<k8s.V1Namespace, 'v1', 'Namespace'>;

/**
 * The cluster-scoped kind Namespace in `v1`: a scope for the names of other objects.
 *
 * @example
 * ```ts in=controller
 * reads: [Namespace],
 * async sync(site, ctx) {
 *   const namespace = await ctx.get(Namespace, { name: 'shop' });
 * },
 * ```
 * @category Built-in kinds
 */
export const Namespace = core<Namespace>('Namespace', 'cluster');

/**
 * The type of a stored Node.
 *
 * @example
 * ```ts
 * const isCordoned = ({ spec }: Node) => spec?.unschedulable;
 * ```
 * @category Built-in kinds
 */
export type Node = BuiltIn<k8s.V1Node, 'v1', 'Node'>;

/**
 * The cluster-scoped kind Node in `v1`: a machine that runs Pods.
 *
 * @example
 * ```ts in=controller
 * reads: [Node],
 * async sync(site, ctx) {
 *   const nodes = await ctx.list(Node);
 * },
 * ```
 * @category Built-in kinds
 */
export const Node = core<Node>('Node', 'cluster');

/**
 * The type of a stored PersistentVolume.
 *
 * @example
 * ```ts
 * const claimOf = ({ spec }: PersistentVolume) => spec?.claimRef?.name;
 * ```
 * @category Built-in kinds
 */
export type PersistentVolume = BuiltIn<k8s.V1PersistentVolume, 'v1', 'PersistentVolume'>;

/**
 * The cluster-scoped kind PersistentVolume in `v1`: a piece of storage.
 *
 * @example
 * ```ts in=controller
 * reads: [PersistentVolume],
 * async sync(site, ctx) {
 *   const volumes = await ctx.list(PersistentVolume);
 * },
 * ```
 * @category Built-in kinds
 */
export const PersistentVolume = core<PersistentVolume>('PersistentVolume', 'cluster');

/**
 * The type of a stored PersistentVolumeClaim.
 *
 * @example
 * ```ts
 * const volumeOf = ({ spec }: PersistentVolumeClaim) => spec?.volumeName;
 * ```
 * @category Built-in kinds
 */
export type PersistentVolumeClaim = BuiltIn<k8s.V1PersistentVolumeClaim, 'v1', 'PersistentVolumeClaim'>;

/**
 * The kind PersistentVolumeClaim in `v1`: a request for storage.
 *
 * @example
 * ```ts in=controller
 * reads: [PersistentVolumeClaim],
 * async sync(site, ctx) {
 *   const claim = await ctx.get(PersistentVolumeClaim, { name: 'data' });
 * },
 * ```
 * @category Built-in kinds
 */
export const PersistentVolumeClaim = core<PersistentVolumeClaim>('PersistentVolumeClaim');

/**
 * The type of a stored Pod.
 *
 * @example
 * ```ts
 * const nodeOf = ({ spec }: Pod) => spec?.nodeName;
 * ```
 * @category Built-in kinds
 */
export type Pod = BuiltIn<k8s.V1Pod, 'v1', 'Pod'>;

/**
 * The kind Pod in `v1`: containers that run together on one node.
 *
 * @example
 * ```ts in=controller
 * reads: [Pod],
 * async sync(site, ctx) {
 *   const pods = await ctx.list(Pod, { namespace: site.metadata.namespace });
 * },
 * ```
 * @category Built-in kinds
 */
export const Pod = core<Pod>('Pod');

/**
 * The type of a stored PodTemplate.
 *
 * @example
 * ```ts
 * const containersOf = ({ template }: PodTemplate) => template?.spec?.containers;
 * ```
 * @category Built-in kinds
 */
export type PodTemplate = BuiltIn<k8s.V1PodTemplate, 'v1', 'PodTemplate'>;

/**
 * The kind PodTemplate in `v1`: a stored description of a Pod.
 *
 * @example
 * ```ts in=controller
 * reads: [PodTemplate],
 * async sync(site, ctx) {
 *   const template = await ctx.get(PodTemplate, { name: 'worker' });
 * },
 * ```
 * @category Built-in kinds
 */
export const PodTemplate = core<PodTemplate>('PodTemplate');

/**
 * The type of a stored ReplicationController.
 *
 * @example
 * ```ts
 * const readyOf = ({ status }: ReplicationController) => status?.readyReplicas;
 * ```
 * @category Built-in kinds
 */
export type ReplicationController = BuiltIn<k8s.V1ReplicationController, 'v1', 'ReplicationController'>;

/**
 * The kind ReplicationController in `v1`: the forerunner of ReplicaSet.
 *
 * @example
 * ```ts in=controller
 * reads: [ReplicationController],
 * async sync(site, ctx) {
 *   const controllers = await ctx.list(ReplicationController, { namespace: site.metadata.namespace });
 * },
 * ```
 * @category Built-in kinds
 */
export const ReplicationController = core<ReplicationController>('ReplicationController');

/**
 * The type of a stored ResourceQuota.
 *
 * @example
 * ```ts
 * const usedOf = ({ status }: ResourceQuota) => status?.used;
 * ```
 * @category Built-in kinds
 */
export type ResourceQuota = BuiltIn<k8s.V1ResourceQuota, 'v1', 'ResourceQuota'>;

/**
 * The kind ResourceQuota in `v1`: limits on what a whole namespace may use.
 *
 * @example
 * ```ts in=controller
 * reads: [ResourceQuota],
 * async sync(site, ctx) {
 *   const quotas = await ctx.list(ResourceQuota, { namespace: site.metadata.namespace });
 * },
 * ```
 * @category Built-in kinds
 */
export const ResourceQuota = core<ResourceQuota>('ResourceQuota');

/**
 * The type of a stored Secret.
 *
 * @example
 * ```ts
 * const keysOf = ({ data }: Secret) => Object.keys(data ?? {});
 * ```
 * @category Built-in kinds
 */
export type Secret = BuiltIn<k8s.V1Secret, 'v1', 'Secret'>;

/**
 * The kind Secret in `v1`: confidential values, which are base64 in its `data`.
 *
 * @example
 * ```ts in=controller
 * reads: [Secret],
 * async sync(site, ctx) {
 *   const secret = await ctx.get(Secret, { name: 'db' });
 * },
 * ```
 * @category Built-in kinds
 */
export const Secret = core<Secret>('Secret');

/**
 * The type of a stored Service.
 *
 * @example
 * ```ts
 * const addressOf = ({ spec }: Service) => spec?.clusterIP;
 * ```
 * @category Built-in kinds
 */
export type Service = BuiltIn<k8s.V1Service, 'v1', 'Service'>;

/**
 * The kind Service in `v1`: one address in front of some Pods.
 *
 * @example
 * ```ts in=controller
 * reads: [Service],
 * async sync(site, ctx) {
 *   const service = await ctx.get(Service, { name: 'web' });
 * },
 * ```
 * @category Built-in kinds
 */
export const Service = core<Service>('Service');

/**
 * The type of a stored ServiceAccount.
 *
 * @example
 * ```ts
 * const pullSecretsOf = ({ imagePullSecrets }: ServiceAccount) => imagePullSecrets;
 * ```
 * @category Built-in kinds
 */
export type ServiceAccount = BuiltIn<k8s.V1ServiceAccount, 'v1', 'ServiceAccount'>;

/**
 * The kind ServiceAccount in `v1`: an identity for Pods.
 *
 * @example
 * ```ts in=controller
 * reads: [ServiceAccount],
 * async sync(site, ctx) {
 *   const account = await ctx.get(ServiceAccount, { name: 'builder' });
 * },
 * ```
 * @category Built-in kinds
 */
export const ServiceAccount = core<ServiceAccount>('ServiceAccount');

const admission = kindsIn('admissionregistration.k8s.io/v1');

/**
 * The type of a stored MutatingWebhookConfiguration.
 *
 * @example
 * ```ts
 * const webhooksOf = ({ webhooks }: MutatingWebhookConfiguration) => webhooks;
 * ```
 * @category Built-in kinds
 */
export type MutatingWebhookConfiguration = BuiltIn<
  k8s.V1MutatingWebhookConfiguration,
  'admissionregistration.k8s.io/v1',
  'MutatingWebhookConfiguration'
>;

/**
 * The cluster-scoped kind MutatingWebhookConfiguration in `admissionregistration.k8s.io/v1`: the registration of
 * webhooks that change objects.
 *
 * @example
 * ```ts in=controller
 * reads: [MutatingWebhookConfiguration],
 * async sync(site, ctx) {
 *   const configurations = await ctx.list(MutatingWebhookConfiguration);
 * },
 * ```
 * @category Built-in kinds
 */
export const MutatingWebhookConfiguration = admission<MutatingWebhookConfiguration>(
  'MutatingWebhookConfiguration',
  'cluster',
);

/**
 * The type of a stored ValidatingAdmissionPolicy.
 *
 * @example
 * ```ts
 * const rulesOf = ({ spec }: ValidatingAdmissionPolicy) => spec?.validations;
 * ```
 * @category Built-in kinds
 */
export type ValidatingAdmissionPolicy = BuiltIn<
  k8s.V1ValidatingAdmissionPolicy,
  'admissionregistration.k8s.io/v1',
  'ValidatingAdmissionPolicy'
>;

/**
 * The cluster-scoped kind ValidatingAdmissionPolicy in `admissionregistration.k8s.io/v1`: CEL rules by which the API
 * server refuses requests.
 *
 * @example
 * ```ts in=controller
 * reads: [ValidatingAdmissionPolicy],
 * async sync(site, ctx) {
 *   const policies = await ctx.list(ValidatingAdmissionPolicy);
 * },
 * ```
 * @category Built-in kinds
 */
export const ValidatingAdmissionPolicy = admission<ValidatingAdmissionPolicy>('ValidatingAdmissionPolicy', 'cluster');

/**
 * The type of a stored ValidatingAdmissionPolicyBinding.
 *
 * @example
 * ```ts
 * const policyOf = ({ spec }: ValidatingAdmissionPolicyBinding) => spec?.policyName;
 * ```
 * @category Built-in kinds
 */
export type ValidatingAdmissionPolicyBinding = BuiltIn<
  k8s.V1ValidatingAdmissionPolicyBinding,
  'admissionregistration.k8s.io/v1',
  'ValidatingAdmissionPolicyBinding'
>;

/**
 * The cluster-scoped kind ValidatingAdmissionPolicyBinding in `admissionregistration.k8s.io/v1`: what puts a
 * ValidatingAdmissionPolicy in force.
 *
 * @example
 * ```ts in=controller
 * reads: [ValidatingAdmissionPolicyBinding],
 * async sync(site, ctx) {
 *   const bindings = await ctx.list(ValidatingAdmissionPolicyBinding);
 * },
 * ```
 * @category Built-in kinds
 */
export const ValidatingAdmissionPolicyBinding = admission<ValidatingAdmissionPolicyBinding>(
  'ValidatingAdmissionPolicyBinding',
  'cluster',
);

/**
 * The type of a stored ValidatingWebhookConfiguration.
 *
 * @example
 * ```ts
 * const webhooksOf = ({ webhooks }: ValidatingWebhookConfiguration) => webhooks;
 * ```
 * @category Built-in kinds
 */
export type ValidatingWebhookConfiguration = BuiltIn<
  k8s.V1ValidatingWebhookConfiguration,
  'admissionregistration.k8s.io/v1',
  'ValidatingWebhookConfiguration'
>;

/**
 * The cluster-scoped kind ValidatingWebhookConfiguration in `admissionregistration.k8s.io/v1`: the registration of
 * webhooks that may refuse requests.
 *
 * @example
 * ```ts in=controller
 * reads: [ValidatingWebhookConfiguration],
 * async sync(site, ctx) {
 *   const configurations = await ctx.list(ValidatingWebhookConfiguration);
 * },
 * ```
 * @category Built-in kinds
 */
export const ValidatingWebhookConfiguration = admission<ValidatingWebhookConfiguration>(
  'ValidatingWebhookConfiguration',
  'cluster',
);

const apiextensions = kindsIn('apiextensions.k8s.io/v1');

/**
 * The type of a stored CustomResourceDefinition.
 *
 * @example
 * ```ts
 * const pluralOf = ({ spec }: CustomResourceDefinition) => spec.names.plural;
 * ```
 * @category Built-in kinds
 */
export type CustomResourceDefinition = BuiltIn<
  k8s.V1CustomResourceDefinition,
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition'
>;

/**
 * The cluster-scoped kind CustomResourceDefinition in `apiextensions.k8s.io/v1`: what adds a kind to the API server.
 *
 * @example
 * ```ts in=controller
 * reads: [CustomResourceDefinition],
 * async sync(site, ctx) {
 *   const crd = await ctx.get(CustomResourceDefinition, { name: 'sites.example.com' });
 * },
 * ```
 * @category Built-in kinds
 */
export const CustomResourceDefinition = apiextensions<CustomResourceDefinition>('CustomResourceDefinition', 'cluster');

const apiregistration = kindsIn('apiregistration.k8s.io/v1');

/**
 * The type of a stored APIService.
 *
 * @example
 * ```ts
 * const serverOf = ({ spec }: APIService) => spec?.service?.name;
 * ```
 * @category Built-in kinds
 */
export type APIService = BuiltIn<k8s.V1APIService, 'apiregistration.k8s.io/v1', 'APIService'>;

/**
 * The cluster-scoped kind APIService in `apiregistration.k8s.io/v1`: the registration of an API group's version, and of
 * the server that has it.
 *
 * @example
 * ```ts in=controller
 * reads: [APIService],
 * async sync(site, ctx) {
 *   const services = await ctx.list(APIService);
 * },
 * ```
 * @category Built-in kinds
 */
export const APIService = apiregistration<APIService>('APIService', 'cluster');

const apps = kindsIn('apps/v1');

/**
 * The type of a stored ControllerRevision.
 *
 * @example
 * ```ts
 * const numberOf = ({ revision }: ControllerRevision) => revision;
 * ```
 * @category Built-in kinds
 */
export type ControllerRevision = BuiltIn<k8s.V1ControllerRevision, 'apps/v1', 'ControllerRevision'>;

/**
 * The kind ControllerRevision in `apps/v1`: one revision of a StatefulSet or a DaemonSet.
 *
 * @example
 * ```ts in=controller
 * reads: [ControllerRevision],
 * async sync(site, ctx) {
 *   const revisions = await ctx.list(ControllerRevision, { namespace: site.metadata.namespace });
 * },
 * ```
 * @category Built-in kinds
 */
export const ControllerRevision = apps<ControllerRevision>('ControllerRevision');

/**
 * The type of a stored DaemonSet.
 *
 * @example
 * ```ts
 * const readyOf = ({ status }: DaemonSet) => status?.numberReady;
 * ```
 * @category Built-in kinds
 */
export type DaemonSet = BuiltIn<k8s.V1DaemonSet, 'apps/v1', 'DaemonSet'>;

/**
 * The kind DaemonSet in `apps/v1`: a Pod on every node.
 *
 * @example
 * ```ts in=controller
 * reads: [DaemonSet],
 * async sync(site, ctx) {
 *   const daemonSet = await ctx.get(DaemonSet, { name: 'agent' });
 * },
 * ```
 * @category Built-in kinds
 */
export const DaemonSet = apps<DaemonSet>('DaemonSet');

/**
 * The type of a stored Deployment.
 *
 * @example
 * ```ts
 * const availableOf = ({ status }: Deployment) => status?.availableReplicas;
 * ```
 * @category Built-in kinds
 */
export type Deployment = BuiltIn<k8s.V1Deployment, 'apps/v1', 'Deployment'>;

/**
 * The kind Deployment in `apps/v1`: a number of like Pods, with rolling updates.
 *
 * @example
 * ```ts in=controller
 * reads: [Deployment],
 * async sync(site, ctx) {
 *   const deployment = await ctx.get(Deployment, { name: 'web' });
 * },
 * ```
 * @category Built-in kinds
 */
export const Deployment = apps<Deployment>('Deployment');

/**
 * The type of a stored ReplicaSet.
 *
 * @example
 * ```ts
 * const readyOf = ({ status }: ReplicaSet) => status?.readyReplicas;
 * ```
 * @category Built-in kinds
 */
export type ReplicaSet = BuiltIn<k8s.V1ReplicaSet, 'apps/v1', 'ReplicaSet'>;

/**
 * The kind ReplicaSet in `apps/v1`: the Pods of one revision of a Deployment.
 *
 * @example
 * ```ts in=controller
 * reads: [ReplicaSet],
 * async sync(site, ctx) {
 *   const replicaSets = await ctx.list(ReplicaSet, { namespace: site.metadata.namespace });
 * },
 * ```
 * @category Built-in kinds
 */
export const ReplicaSet = apps<ReplicaSet>('ReplicaSet');

/**
 * The type of a stored StatefulSet.
 *
 * @example
 * ```ts
 * const readyOf = ({ status }: StatefulSet) => status?.readyReplicas;
 * ```
 * @category Built-in kinds
 */
export type StatefulSet = BuiltIn<k8s.V1StatefulSet, 'apps/v1', 'StatefulSet'>;

/**
 * The kind StatefulSet in `apps/v1`: Pods with stable names and storage.
 *
 * @example
 * ```ts in=controller
 * reads: [StatefulSet],
 * async sync(site, ctx) {
 *   const statefulSet = await ctx.get(StatefulSet, { name: 'db' });
 * },
 * ```
 * @category Built-in kinds
 */
export const StatefulSet = apps<StatefulSet>('StatefulSet');

const autoscaling = kindsIn('autoscaling/v2');

/**
 * The type of a stored HorizontalPodAutoscaler.
 *
 * @example
 * ```ts
 * const wantedOf = ({ status }: HorizontalPodAutoscaler) => status?.desiredReplicas;
 * ```
 * @category Built-in kinds
 */
export type HorizontalPodAutoscaler = BuiltIn<
  k8s.V2HorizontalPodAutoscaler,
  'autoscaling/v2',
  'HorizontalPodAutoscaler'
>;

/**
 * The kind HorizontalPodAutoscaler in `autoscaling/v2`: what scales a workload by its metrics.
 *
 * @example
 * ```ts in=controller
 * reads: [HorizontalPodAutoscaler],
 * async sync(site, ctx) {
 *   const autoscaler = await ctx.get(HorizontalPodAutoscaler, { name: 'web' });
 * },
 * ```
 * @category Built-in kinds
 */
export const HorizontalPodAutoscaler = autoscaling<HorizontalPodAutoscaler>('HorizontalPodAutoscaler');

const batch = kindsIn('batch/v1');

/**
 * The type of a stored CronJob.
 *
 * @example
 * ```ts
 * const scheduleOf = ({ spec }: CronJob) => spec?.schedule;
 * ```
 * @category Built-in kinds
 */
export type CronJob = BuiltIn<k8s.V1CronJob, 'batch/v1', 'CronJob'>;

/**
 * The kind CronJob in `batch/v1`: Jobs on a schedule.
 *
 * @example
 * ```ts in=controller
 * reads: [CronJob],
 * async sync(site, ctx) {
 *   const cronJob = await ctx.get(CronJob, { name: 'backup' });
 * },
 * ```
 * @category Built-in kinds
 */
export const CronJob = batch<CronJob>('CronJob');

/**
 * The type of a stored Job.
 *
 * @example
 * ```ts
 * const hasSucceeded = ({ status }: Job) => Boolean(status?.succeeded);
 * ```
 * @category Built-in kinds
 */
export type Job = BuiltIn<k8s.V1Job, 'batch/v1', 'Job'>;

/**
 * The kind Job in `batch/v1`: Pods that run until their work is done.
 *
 * @example
 * ```ts in=controller
 * reads: [Job],
 * async sync(site, ctx) {
 *   const job = await ctx.get(Job, { name: 'migrate' });
 * },
 * ```
 * @category Built-in kinds
 */
export const Job = batch<Job>('Job');

const certificates = kindsIn('certificates.k8s.io/v1');

/**
 * The type of a stored CertificateSigningRequest.
 *
 * @example
 * ```ts
 * const signerOf = ({ spec }: CertificateSigningRequest) => spec.signerName;
 * ```
 * @category Built-in kinds
 */
export type CertificateSigningRequest = BuiltIn<
  k8s.V1CertificateSigningRequest,
  'certificates.k8s.io/v1',
  'CertificateSigningRequest'
>;

/**
 * The cluster-scoped kind CertificateSigningRequest in `certificates.k8s.io/v1`: a request for a signed certificate.
 *
 * @example
 * ```ts in=controller
 * reads: [CertificateSigningRequest],
 * async sync(site, ctx) {
 *   const requests = await ctx.list(CertificateSigningRequest);
 * },
 * ```
 * @category Built-in kinds
 */
export const CertificateSigningRequest = certificates<CertificateSigningRequest>(
  'CertificateSigningRequest',
  'cluster',
);

const coordination = kindsIn('coordination.k8s.io/v1');

/**
 * The type of a stored Lease.
 *
 * @example
 * ```ts
 * const holderOf = ({ spec }: Lease) => spec?.holderIdentity;
 * ```
 * @category Built-in kinds
 */
export type Lease = BuiltIn<k8s.V1Lease, 'coordination.k8s.io/v1', 'Lease'>;

/**
 * The kind Lease in `coordination.k8s.io/v1`: a lock or a heartbeat with one holder.
 *
 * @example
 * ```ts in=controller
 * reads: [Lease],
 * async sync(site, ctx) {
 *   const lease = await ctx.get(Lease, { name: 'leader' });
 * },
 * ```
 * @category Built-in kinds
 */
export const Lease = coordination<Lease>('Lease');

const discovery = kindsIn('discovery.k8s.io/v1');

/**
 * The type of a stored EndpointSlice.
 *
 * @example
 * ```ts
 * const addressesOf = ({ endpoints }: EndpointSlice) => endpoints.flatMap((it) => it.addresses);
 * ```
 * @category Built-in kinds
 */
export type EndpointSlice = BuiltIn<k8s.V1EndpointSlice, 'discovery.k8s.io/v1', 'EndpointSlice'>;

/**
 * The kind EndpointSlice in `discovery.k8s.io/v1`: some of the addresses behind a Service.
 *
 * @example
 * ```ts in=controller
 * reads: [EndpointSlice],
 * async sync(site, ctx) {
 *   const slices = await ctx.list(EndpointSlice, { namespace: site.metadata.namespace });
 * },
 * ```
 * @category Built-in kinds
 */
export const EndpointSlice = discovery<EndpointSlice>('EndpointSlice');

const flowcontrol = kindsIn('flowcontrol.apiserver.k8s.io/v1');

/**
 * The type of a stored FlowSchema.
 *
 * @example
 * ```ts
 * const levelOf = ({ spec }: FlowSchema) => spec?.priorityLevelConfiguration.name;
 * ```
 * @category Built-in kinds
 */
export type FlowSchema = BuiltIn<k8s.V1FlowSchema, 'flowcontrol.apiserver.k8s.io/v1', 'FlowSchema'>;

/**
 * The cluster-scoped kind FlowSchema in `flowcontrol.apiserver.k8s.io/v1`: what sorts requests to the API server into
 * priority levels.
 *
 * @example
 * ```ts in=controller
 * reads: [FlowSchema],
 * async sync(site, ctx) {
 *   const schemas = await ctx.list(FlowSchema);
 * },
 * ```
 * @category Built-in kinds
 */
export const FlowSchema = flowcontrol<FlowSchema>('FlowSchema', 'cluster');

/**
 * The type of a stored PriorityLevelConfiguration.
 *
 * @example
 * ```ts
 * const limitsOf = ({ spec }: PriorityLevelConfiguration) => spec?.limited;
 * ```
 * @category Built-in kinds
 */
export type PriorityLevelConfiguration = BuiltIn<
  k8s.V1PriorityLevelConfiguration,
  'flowcontrol.apiserver.k8s.io/v1',
  'PriorityLevelConfiguration'
>;

/**
 * The cluster-scoped kind PriorityLevelConfiguration in `flowcontrol.apiserver.k8s.io/v1`: a share of the API server's
 * capacity.
 *
 * @example
 * ```ts in=controller
 * reads: [PriorityLevelConfiguration],
 * async sync(site, ctx) {
 *   const levels = await ctx.list(PriorityLevelConfiguration);
 * },
 * ```
 * @category Built-in kinds
 */
export const PriorityLevelConfiguration = flowcontrol<PriorityLevelConfiguration>(
  'PriorityLevelConfiguration',
  'cluster',
);

const networking = kindsIn('networking.k8s.io/v1');

/**
 * The type of a stored Ingress.
 *
 * @example
 * ```ts
 * const hostsOf = ({ spec }: Ingress) => spec?.rules?.map((it) => it.host);
 * ```
 * @category Built-in kinds
 */
export type Ingress = BuiltIn<k8s.V1Ingress, 'networking.k8s.io/v1', 'Ingress'>;

/**
 * The kind Ingress in `networking.k8s.io/v1`: HTTP routes from outside the cluster to Services.
 *
 * @example
 * ```ts in=controller
 * reads: [Ingress],
 * async sync(site, ctx) {
 *   const ingress = await ctx.get(Ingress, { name: 'web' });
 * },
 * ```
 * @category Built-in kinds
 */
export const Ingress = networking<Ingress>('Ingress');

/**
 * The type of a stored IngressClass.
 *
 * @example
 * ```ts
 * const controllerOf = ({ spec }: IngressClass) => spec?.controller;
 * ```
 * @category Built-in kinds
 */
export type IngressClass = BuiltIn<k8s.V1IngressClass, 'networking.k8s.io/v1', 'IngressClass'>;

/**
 * The cluster-scoped kind IngressClass in `networking.k8s.io/v1`: what names the controller of some Ingresses.
 *
 * @example
 * ```ts in=controller
 * reads: [IngressClass],
 * async sync(site, ctx) {
 *   const ingressClass = await ctx.get(IngressClass, { name: 'public' });
 * },
 * ```
 * @category Built-in kinds
 */
export const IngressClass = networking<IngressClass>('IngressClass', 'cluster');

/**
 * The type of a stored IPAddress.
 *
 * @example
 * ```ts
 * const holderOf = ({ spec }: IPAddress) => spec?.parentRef.name;
 * ```
 * @category Built-in kinds
 */
export type IPAddress = BuiltIn<k8s.V1IPAddress, 'networking.k8s.io/v1', 'IPAddress'>;

/**
 * The cluster-scoped kind IPAddress in `networking.k8s.io/v1`: one address that is allocated, as to a Service.
 *
 * @example
 * ```ts in=controller
 * reads: [IPAddress],
 * async sync(site, ctx) {
 *   const addresses = await ctx.list(IPAddress);
 * },
 * ```
 * @category Built-in kinds
 */
export const IPAddress = networking<IPAddress>('IPAddress', 'cluster');

/**
 * The type of a stored NetworkPolicy.
 *
 * @example
 * ```ts
 * const directionsOf = ({ spec }: NetworkPolicy) => spec?.policyTypes;
 * ```
 * @category Built-in kinds
 */
export type NetworkPolicy = BuiltIn<k8s.V1NetworkPolicy, 'networking.k8s.io/v1', 'NetworkPolicy'>;

/**
 * The kind NetworkPolicy in `networking.k8s.io/v1`: the traffic that some Pods may send and receive.
 *
 * @example
 * ```ts in=controller
 * reads: [NetworkPolicy],
 * async sync(site, ctx) {
 *   const policy = await ctx.get(NetworkPolicy, { name: 'web' });
 * },
 * ```
 * @category Built-in kinds
 */
export const NetworkPolicy = networking<NetworkPolicy>('NetworkPolicy');

/**
 * The type of a stored ServiceCIDR.
 *
 * @example
 * ```ts
 * const rangesOf = ({ spec }: ServiceCIDR) => spec?.cidrs;
 * ```
 * @category Built-in kinds
 */
export type ServiceCIDR = BuiltIn<k8s.V1ServiceCIDR, 'networking.k8s.io/v1', 'ServiceCIDR'>;

/**
 * The cluster-scoped kind ServiceCIDR in `networking.k8s.io/v1`: ranges from which Services get their addresses.
 *
 * @example
 * ```ts in=controller
 * reads: [ServiceCIDR],
 * async sync(site, ctx) {
 *   const ranges = await ctx.list(ServiceCIDR);
 * },
 * ```
 * @category Built-in kinds
 */
export const ServiceCIDR = networking<ServiceCIDR>('ServiceCIDR', 'cluster');

const node = kindsIn('node.k8s.io/v1');

/**
 * The type of a stored RuntimeClass.
 *
 * @example
 * ```ts
 * const handlerOf = ({ handler }: RuntimeClass) => handler;
 * ```
 * @category Built-in kinds
 */
export type RuntimeClass = BuiltIn<k8s.V1RuntimeClass, 'node.k8s.io/v1', 'RuntimeClass'>;

/**
 * The cluster-scoped kind RuntimeClass in `node.k8s.io/v1`: a container runtime that Pods can choose.
 *
 * @example
 * ```ts in=controller
 * reads: [RuntimeClass],
 * async sync(site, ctx) {
 *   const runtime = await ctx.get(RuntimeClass, { name: 'sandboxed' });
 * },
 * ```
 * @category Built-in kinds
 */
export const RuntimeClass = node<RuntimeClass>('RuntimeClass', 'cluster');

const policy = kindsIn('policy/v1');

/**
 * The type of a stored PodDisruptionBudget.
 *
 * @example
 * ```ts
 * const allowedOf = ({ status }: PodDisruptionBudget) => status?.disruptionsAllowed;
 * ```
 * @category Built-in kinds
 */
export type PodDisruptionBudget = BuiltIn<k8s.V1PodDisruptionBudget, 'policy/v1', 'PodDisruptionBudget'>;

/**
 * The kind PodDisruptionBudget in `policy/v1`: a limit on how many Pods may be evicted at once.
 *
 * @example
 * ```ts in=controller
 * reads: [PodDisruptionBudget],
 * async sync(site, ctx) {
 *   const budget = await ctx.get(PodDisruptionBudget, { name: 'web' });
 * },
 * ```
 * @category Built-in kinds
 */
export const PodDisruptionBudget = policy<PodDisruptionBudget>('PodDisruptionBudget');

const rbac = kindsIn('rbac.authorization.k8s.io/v1');

/**
 * The type of a stored ClusterRole.
 *
 * @example
 * ```ts
 * const rulesOf = ({ rules }: ClusterRole) => rules;
 * ```
 * @category Built-in kinds
 */
export type ClusterRole = BuiltIn<k8s.V1ClusterRole, 'rbac.authorization.k8s.io/v1', 'ClusterRole'>;

/**
 * The cluster-scoped kind ClusterRole in `rbac.authorization.k8s.io/v1`: rights that are not tied to one namespace.
 *
 * @example
 * ```ts in=controller
 * reads: [ClusterRole],
 * async sync(site, ctx) {
 *   const role = await ctx.get(ClusterRole, { name: 'view' });
 * },
 * ```
 * @category Built-in kinds
 */
export const ClusterRole = rbac<ClusterRole>('ClusterRole', 'cluster');

/**
 * The type of a stored ClusterRoleBinding.
 *
 * @example
 * ```ts
 * const roleOf = ({ roleRef }: ClusterRoleBinding) => roleRef.name;
 * ```
 * @category Built-in kinds
 */
export type ClusterRoleBinding = BuiltIn<
  k8s.V1ClusterRoleBinding,
  'rbac.authorization.k8s.io/v1',
  'ClusterRoleBinding'
>;

/**
 * The cluster-scoped kind ClusterRoleBinding in `rbac.authorization.k8s.io/v1`: what grants a ClusterRole in the whole
 * cluster.
 *
 * @example
 * ```ts in=controller
 * reads: [ClusterRoleBinding],
 * async sync(site, ctx) {
 *   const bindings = await ctx.list(ClusterRoleBinding);
 * },
 * ```
 * @category Built-in kinds
 */
export const ClusterRoleBinding = rbac<ClusterRoleBinding>('ClusterRoleBinding', 'cluster');

/**
 * The type of a stored Role.
 *
 * @example
 * ```ts
 * const rulesOf = ({ rules }: Role) => rules;
 * ```
 * @category Built-in kinds
 */
export type Role = BuiltIn<k8s.V1Role, 'rbac.authorization.k8s.io/v1', 'Role'>;

/**
 * The kind Role in `rbac.authorization.k8s.io/v1`: rights within one namespace.
 *
 * @example
 * ```ts in=controller
 * reads: [Role],
 * async sync(site, ctx) {
 *   const role = await ctx.get(Role, { name: 'reader' });
 * },
 * ```
 * @category Built-in kinds
 */
export const Role = rbac<Role>('Role');

/**
 * The type of a stored RoleBinding.
 *
 * @example
 * ```ts
 * const roleOf = ({ roleRef }: RoleBinding) => roleRef.name;
 * ```
 * @category Built-in kinds
 */
export type RoleBinding = BuiltIn<k8s.V1RoleBinding, 'rbac.authorization.k8s.io/v1', 'RoleBinding'>;

/**
 * The kind RoleBinding in `rbac.authorization.k8s.io/v1`: what grants a role within one namespace.
 *
 * @example
 * ```ts in=controller
 * reads: [RoleBinding],
 * async sync(site, ctx) {
 *   const bindings = await ctx.list(RoleBinding, { namespace: site.metadata.namespace });
 * },
 * ```
 * @category Built-in kinds
 */
export const RoleBinding = rbac<RoleBinding>('RoleBinding');

const resource = kindsIn('resource.k8s.io/v1');

/**
 * The type of a stored DeviceClass.
 *
 * @example
 * ```ts
 * const selectorsOf = ({ spec }: DeviceClass) => spec.selectors;
 * ```
 * @category Built-in kinds
 */
export type DeviceClass = BuiltIn<k8s.V1DeviceClass, 'resource.k8s.io/v1', 'DeviceClass'>;

/**
 * The cluster-scoped kind DeviceClass in `resource.k8s.io/v1`: a class of devices that Pods can claim.
 *
 * @example
 * ```ts in=controller
 * reads: [DeviceClass],
 * async sync(site, ctx) {
 *   const classes = await ctx.list(DeviceClass);
 * },
 * ```
 * @category Built-in kinds
 */
export const DeviceClass = resource<DeviceClass>('DeviceClass', 'cluster');

/**
 * The type of a stored ResourceClaim.
 *
 * @example
 * ```ts
 * const allocationOf = ({ status }: ResourceClaim) => status?.allocation;
 * ```
 * @category Built-in kinds
 */
export type ResourceClaim = BuiltIn<k8s.ResourceV1ResourceClaim, 'resource.k8s.io/v1', 'ResourceClaim'>;

/**
 * The kind ResourceClaim in `resource.k8s.io/v1`: a request for devices.
 *
 * @example
 * ```ts in=controller
 * reads: [ResourceClaim],
 * async sync(site, ctx) {
 *   const claim = await ctx.get(ResourceClaim, { name: 'gpu' });
 * },
 * ```
 * @category Built-in kinds
 */
export const ResourceClaim = resource<ResourceClaim>('ResourceClaim');

/**
 * The type of a stored ResourceClaimTemplate.
 *
 * @example
 * ```ts
 * const devicesOf = ({ spec }: ResourceClaimTemplate) => spec.spec.devices;
 * ```
 * @category Built-in kinds
 */
export type ResourceClaimTemplate = BuiltIn<k8s.V1ResourceClaimTemplate, 'resource.k8s.io/v1', 'ResourceClaimTemplate'>;

/**
 * The kind ResourceClaimTemplate in `resource.k8s.io/v1`: what a ResourceClaim is made from for each Pod.
 *
 * @example
 * ```ts in=controller
 * reads: [ResourceClaimTemplate],
 * async sync(site, ctx) {
 *   const template = await ctx.get(ResourceClaimTemplate, { name: 'gpu' });
 * },
 * ```
 * @category Built-in kinds
 */
export const ResourceClaimTemplate = resource<ResourceClaimTemplate>('ResourceClaimTemplate');

/**
 * The type of a stored ResourceSlice.
 *
 * @example
 * ```ts
 * const driverOf = ({ spec }: ResourceSlice) => spec.driver;
 * ```
 * @category Built-in kinds
 */
export type ResourceSlice = BuiltIn<k8s.V1ResourceSlice, 'resource.k8s.io/v1', 'ResourceSlice'>;

/**
 * The cluster-scoped kind ResourceSlice in `resource.k8s.io/v1`: devices that a driver offers.
 *
 * @example
 * ```ts in=controller
 * reads: [ResourceSlice],
 * async sync(site, ctx) {
 *   const slices = await ctx.list(ResourceSlice);
 * },
 * ```
 * @category Built-in kinds
 */
export const ResourceSlice = resource<ResourceSlice>('ResourceSlice', 'cluster');

const scheduling = kindsIn('scheduling.k8s.io/v1');

/**
 * The type of a stored PriorityClass.
 *
 * @example
 * ```ts
 * const priorityOf = ({ value }: PriorityClass) => value;
 * ```
 * @category Built-in kinds
 */
export type PriorityClass = BuiltIn<k8s.V1PriorityClass, 'scheduling.k8s.io/v1', 'PriorityClass'>;

/**
 * The cluster-scoped kind PriorityClass in `scheduling.k8s.io/v1`: a priority that Pods can name.
 *
 * @example
 * ```ts in=controller
 * reads: [PriorityClass],
 * async sync(site, ctx) {
 *   const priority = await ctx.get(PriorityClass, { name: 'urgent' });
 * },
 * ```
 * @category Built-in kinds
 */
export const PriorityClass = scheduling<PriorityClass>('PriorityClass', 'cluster');

const storage = kindsIn('storage.k8s.io/v1');

/**
 * The type of a stored CSIDriver.
 *
 * @example
 * ```ts
 * const needsAttaching = ({ spec }: CSIDriver) => spec.attachRequired;
 * ```
 * @category Built-in kinds
 */
export type CSIDriver = BuiltIn<k8s.V1CSIDriver, 'storage.k8s.io/v1', 'CSIDriver'>;

/**
 * The cluster-scoped kind CSIDriver in `storage.k8s.io/v1`: what a storage driver supports.
 *
 * @example
 * ```ts in=controller
 * reads: [CSIDriver],
 * async sync(site, ctx) {
 *   const drivers = await ctx.list(CSIDriver);
 * },
 * ```
 * @category Built-in kinds
 */
export const CSIDriver = storage<CSIDriver>('CSIDriver', 'cluster');

/**
 * The type of a stored CSINode.
 *
 * @example
 * ```ts
 * const driversOf = ({ spec }: CSINode) => spec.drivers.map((it) => it.name);
 * ```
 * @category Built-in kinds
 */
export type CSINode = BuiltIn<k8s.V1CSINode, 'storage.k8s.io/v1', 'CSINode'>;

/**
 * The cluster-scoped kind CSINode in `storage.k8s.io/v1`: the storage drivers on one node.
 *
 * @example
 * ```ts in=controller
 * reads: [CSINode],
 * async sync(site, ctx) {
 *   const nodes = await ctx.list(CSINode);
 * },
 * ```
 * @category Built-in kinds
 */
export const CSINode = storage<CSINode>('CSINode', 'cluster');

/**
 * The type of a stored CSIStorageCapacity.
 *
 * @example
 * ```ts
 * const roomOf = ({ capacity }: CSIStorageCapacity) => capacity;
 * ```
 * @category Built-in kinds
 */
export type CSIStorageCapacity = BuiltIn<k8s.V1CSIStorageCapacity, 'storage.k8s.io/v1', 'CSIStorageCapacity'>;

/**
 * The kind CSIStorageCapacity in `storage.k8s.io/v1`: the room that a storage class has in one part of the cluster.
 *
 * @example
 * ```ts in=controller
 * reads: [CSIStorageCapacity],
 * async sync(site, ctx) {
 *   const capacities = await ctx.list(CSIStorageCapacity, { namespace: site.metadata.namespace });
 * },
 * ```
 * @category Built-in kinds
 */
export const CSIStorageCapacity = storage<CSIStorageCapacity>('CSIStorageCapacity');

/**
 * The type of a stored StorageClass.
 *
 * @example
 * ```ts
 * const provisionerOf = ({ provisioner }: StorageClass) => provisioner;
 * ```
 * @category Built-in kinds
 */
export type StorageClass = BuiltIn<k8s.V1StorageClass, 'storage.k8s.io/v1', 'StorageClass'>;

/**
 * The cluster-scoped kind StorageClass in `storage.k8s.io/v1`: a class of storage that claims can ask for.
 *
 * @example
 * ```ts in=controller
 * reads: [StorageClass],
 * async sync(site, ctx) {
 *   const storageClass = await ctx.get(StorageClass, { name: 'fast' });
 * },
 * ```
 * @category Built-in kinds
 */
export const StorageClass = storage<StorageClass>('StorageClass', 'cluster');

/**
 * The type of a stored VolumeAttachment.
 *
 * @example
 * ```ts
 * const isAttached = ({ status }: VolumeAttachment) => status?.attached;
 * ```
 * @category Built-in kinds
 */
export type VolumeAttachment = BuiltIn<k8s.V1VolumeAttachment, 'storage.k8s.io/v1', 'VolumeAttachment'>;

/**
 * The cluster-scoped kind VolumeAttachment in `storage.k8s.io/v1`: the attachment of a volume to a node.
 *
 * @example
 * ```ts in=controller
 * reads: [VolumeAttachment],
 * async sync(site, ctx) {
 *   const attachments = await ctx.list(VolumeAttachment);
 * },
 * ```
 * @category Built-in kinds
 */
export const VolumeAttachment = storage<VolumeAttachment>('VolumeAttachment', 'cluster');

/**
 * The type of a stored VolumeAttributesClass.
 *
 * @example
 * ```ts
 * const driverOf = ({ driverName }: VolumeAttributesClass) => driverName;
 * ```
 * @category Built-in kinds
 */
export type VolumeAttributesClass = BuiltIn<k8s.V1VolumeAttributesClass, 'storage.k8s.io/v1', 'VolumeAttributesClass'>;

/**
 * The cluster-scoped kind VolumeAttributesClass in `storage.k8s.io/v1`: settings of a volume that can change while it
 * is in use.
 *
 * @example
 * ```ts in=controller
 * reads: [VolumeAttributesClass],
 * async sync(site, ctx) {
 *   const classes = await ctx.list(VolumeAttributesClass);
 * },
 * ```
 * @category Built-in kinds
 */
export const VolumeAttributesClass = storage<VolumeAttributesClass>('VolumeAttributesClass', 'cluster');
