/** The stable kinds that the API server itself stores. */
import type * as k8s from '#models';
import { type Kind, makeKind } from './kind.js';
import { pluralOf } from './names.js';
import type { ObjectMeta } from './types.js';

/** One of client-node's model types as it is in JSON: times are strings, and reserved words keep their names. */
export type Wire<T> = T extends Date
  ? string
  : T extends readonly (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [K in keyof T as K extends `_${infer Name}` ? Name : K]: Wire<T[K]> }
      : T;

export type BuiltIn<Model, ApiVersion extends string, Name extends string> = Wire<
  Omit<Model, 'apiVersion' | 'kind' | 'metadata'>
> & { apiVersion: ApiVersion; kind: Name; metadata: ObjectMeta };

/** Makes the kinds of one API version. */
function kindsIn<ApiVersion extends string>(apiVersion: ApiVersion) {
  return <T extends BuiltIn<object, ApiVersion, string>>(kind: T['kind'], scope?: 'cluster'): Kind<T> =>
    makeKind({ apiVersion, kind, plural: kind === 'Endpoints' ? 'endpoints' : pluralOf(kind), namespaced: !scope });
}

const core = kindsIn('v1');
export type ConfigMap = BuiltIn<k8s.V1ConfigMap, 'v1', 'ConfigMap'>;
export const ConfigMap = core<ConfigMap>('ConfigMap');
export type Endpoints = BuiltIn<k8s.V1Endpoints, 'v1', 'Endpoints'>;
export const Endpoints = core<Endpoints>('Endpoints');
export type Event = BuiltIn<k8s.CoreV1Event, 'v1', 'Event'>;
export const Event = core<Event>('Event');
export type LimitRange = BuiltIn<k8s.V1LimitRange, 'v1', 'LimitRange'>;
export const LimitRange = core<LimitRange>('LimitRange');
export type Namespace = BuiltIn<k8s.V1Namespace, 'v1', 'Namespace'>;
export const Namespace = core<Namespace>('Namespace', 'cluster');
export type Node = BuiltIn<k8s.V1Node, 'v1', 'Node'>;
export const Node = core<Node>('Node', 'cluster');
export type PersistentVolume = BuiltIn<k8s.V1PersistentVolume, 'v1', 'PersistentVolume'>;
export const PersistentVolume = core<PersistentVolume>('PersistentVolume', 'cluster');
export type PersistentVolumeClaim = BuiltIn<k8s.V1PersistentVolumeClaim, 'v1', 'PersistentVolumeClaim'>;
export const PersistentVolumeClaim = core<PersistentVolumeClaim>('PersistentVolumeClaim');
export type Pod = BuiltIn<k8s.V1Pod, 'v1', 'Pod'>;
export const Pod = core<Pod>('Pod');
export type PodTemplate = BuiltIn<k8s.V1PodTemplate, 'v1', 'PodTemplate'>;
export const PodTemplate = core<PodTemplate>('PodTemplate');
export type ReplicationController = BuiltIn<k8s.V1ReplicationController, 'v1', 'ReplicationController'>;
export const ReplicationController = core<ReplicationController>('ReplicationController');
export type ResourceQuota = BuiltIn<k8s.V1ResourceQuota, 'v1', 'ResourceQuota'>;
export const ResourceQuota = core<ResourceQuota>('ResourceQuota');
export type Secret = BuiltIn<k8s.V1Secret, 'v1', 'Secret'>;
export const Secret = core<Secret>('Secret');
export type Service = BuiltIn<k8s.V1Service, 'v1', 'Service'>;
export const Service = core<Service>('Service');
export type ServiceAccount = BuiltIn<k8s.V1ServiceAccount, 'v1', 'ServiceAccount'>;
export const ServiceAccount = core<ServiceAccount>('ServiceAccount');

const admission = kindsIn('admissionregistration.k8s.io/v1');
export type MutatingWebhookConfiguration = BuiltIn<
  k8s.V1MutatingWebhookConfiguration,
  'admissionregistration.k8s.io/v1',
  'MutatingWebhookConfiguration'
>;
export const MutatingWebhookConfiguration = admission<MutatingWebhookConfiguration>(
  'MutatingWebhookConfiguration',
  'cluster',
);
export type ValidatingAdmissionPolicy = BuiltIn<
  k8s.V1ValidatingAdmissionPolicy,
  'admissionregistration.k8s.io/v1',
  'ValidatingAdmissionPolicy'
>;
export const ValidatingAdmissionPolicy = admission<ValidatingAdmissionPolicy>('ValidatingAdmissionPolicy', 'cluster');
export type ValidatingAdmissionPolicyBinding = BuiltIn<
  k8s.V1ValidatingAdmissionPolicyBinding,
  'admissionregistration.k8s.io/v1',
  'ValidatingAdmissionPolicyBinding'
>;
export const ValidatingAdmissionPolicyBinding = admission<ValidatingAdmissionPolicyBinding>(
  'ValidatingAdmissionPolicyBinding',
  'cluster',
);
export type ValidatingWebhookConfiguration = BuiltIn<
  k8s.V1ValidatingWebhookConfiguration,
  'admissionregistration.k8s.io/v1',
  'ValidatingWebhookConfiguration'
>;
export const ValidatingWebhookConfiguration = admission<ValidatingWebhookConfiguration>(
  'ValidatingWebhookConfiguration',
  'cluster',
);

const apiextensions = kindsIn('apiextensions.k8s.io/v1');
export type CustomResourceDefinition = BuiltIn<
  k8s.V1CustomResourceDefinition,
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition'
>;
export const CustomResourceDefinition = apiextensions<CustomResourceDefinition>('CustomResourceDefinition', 'cluster');

const apiregistration = kindsIn('apiregistration.k8s.io/v1');
export type APIService = BuiltIn<k8s.V1APIService, 'apiregistration.k8s.io/v1', 'APIService'>;
export const APIService = apiregistration<APIService>('APIService', 'cluster');

const apps = kindsIn('apps/v1');
export type ControllerRevision = BuiltIn<k8s.V1ControllerRevision, 'apps/v1', 'ControllerRevision'>;
export const ControllerRevision = apps<ControllerRevision>('ControllerRevision');
export type DaemonSet = BuiltIn<k8s.V1DaemonSet, 'apps/v1', 'DaemonSet'>;
export const DaemonSet = apps<DaemonSet>('DaemonSet');
export type Deployment = BuiltIn<k8s.V1Deployment, 'apps/v1', 'Deployment'>;
export const Deployment = apps<Deployment>('Deployment');
export type ReplicaSet = BuiltIn<k8s.V1ReplicaSet, 'apps/v1', 'ReplicaSet'>;
export const ReplicaSet = apps<ReplicaSet>('ReplicaSet');
export type StatefulSet = BuiltIn<k8s.V1StatefulSet, 'apps/v1', 'StatefulSet'>;
export const StatefulSet = apps<StatefulSet>('StatefulSet');

const autoscaling = kindsIn('autoscaling/v2');
export type HorizontalPodAutoscaler = BuiltIn<
  k8s.V2HorizontalPodAutoscaler,
  'autoscaling/v2',
  'HorizontalPodAutoscaler'
>;
export const HorizontalPodAutoscaler = autoscaling<HorizontalPodAutoscaler>('HorizontalPodAutoscaler');

const batch = kindsIn('batch/v1');
export type CronJob = BuiltIn<k8s.V1CronJob, 'batch/v1', 'CronJob'>;
export const CronJob = batch<CronJob>('CronJob');
export type Job = BuiltIn<k8s.V1Job, 'batch/v1', 'Job'>;
export const Job = batch<Job>('Job');

const certificates = kindsIn('certificates.k8s.io/v1');
export type CertificateSigningRequest = BuiltIn<
  k8s.V1CertificateSigningRequest,
  'certificates.k8s.io/v1',
  'CertificateSigningRequest'
>;
export const CertificateSigningRequest = certificates<CertificateSigningRequest>(
  'CertificateSigningRequest',
  'cluster',
);

const coordination = kindsIn('coordination.k8s.io/v1');
export type Lease = BuiltIn<k8s.V1Lease, 'coordination.k8s.io/v1', 'Lease'>;
export const Lease = coordination<Lease>('Lease');

const discovery = kindsIn('discovery.k8s.io/v1');
export type EndpointSlice = BuiltIn<k8s.V1EndpointSlice, 'discovery.k8s.io/v1', 'EndpointSlice'>;
export const EndpointSlice = discovery<EndpointSlice>('EndpointSlice');

const flowcontrol = kindsIn('flowcontrol.apiserver.k8s.io/v1');
export type FlowSchema = BuiltIn<k8s.V1FlowSchema, 'flowcontrol.apiserver.k8s.io/v1', 'FlowSchema'>;
export const FlowSchema = flowcontrol<FlowSchema>('FlowSchema', 'cluster');
export type PriorityLevelConfiguration = BuiltIn<
  k8s.V1PriorityLevelConfiguration,
  'flowcontrol.apiserver.k8s.io/v1',
  'PriorityLevelConfiguration'
>;
export const PriorityLevelConfiguration = flowcontrol<PriorityLevelConfiguration>(
  'PriorityLevelConfiguration',
  'cluster',
);

const networking = kindsIn('networking.k8s.io/v1');
export type Ingress = BuiltIn<k8s.V1Ingress, 'networking.k8s.io/v1', 'Ingress'>;
export const Ingress = networking<Ingress>('Ingress');
export type IngressClass = BuiltIn<k8s.V1IngressClass, 'networking.k8s.io/v1', 'IngressClass'>;
export const IngressClass = networking<IngressClass>('IngressClass', 'cluster');
export type IPAddress = BuiltIn<k8s.V1IPAddress, 'networking.k8s.io/v1', 'IPAddress'>;
export const IPAddress = networking<IPAddress>('IPAddress', 'cluster');
export type NetworkPolicy = BuiltIn<k8s.V1NetworkPolicy, 'networking.k8s.io/v1', 'NetworkPolicy'>;
export const NetworkPolicy = networking<NetworkPolicy>('NetworkPolicy');
export type ServiceCIDR = BuiltIn<k8s.V1ServiceCIDR, 'networking.k8s.io/v1', 'ServiceCIDR'>;
export const ServiceCIDR = networking<ServiceCIDR>('ServiceCIDR', 'cluster');

const node = kindsIn('node.k8s.io/v1');
export type RuntimeClass = BuiltIn<k8s.V1RuntimeClass, 'node.k8s.io/v1', 'RuntimeClass'>;
export const RuntimeClass = node<RuntimeClass>('RuntimeClass', 'cluster');

const policy = kindsIn('policy/v1');
export type PodDisruptionBudget = BuiltIn<k8s.V1PodDisruptionBudget, 'policy/v1', 'PodDisruptionBudget'>;
export const PodDisruptionBudget = policy<PodDisruptionBudget>('PodDisruptionBudget');

const rbac = kindsIn('rbac.authorization.k8s.io/v1');
export type ClusterRole = BuiltIn<k8s.V1ClusterRole, 'rbac.authorization.k8s.io/v1', 'ClusterRole'>;
export const ClusterRole = rbac<ClusterRole>('ClusterRole', 'cluster');
export type ClusterRoleBinding = BuiltIn<
  k8s.V1ClusterRoleBinding,
  'rbac.authorization.k8s.io/v1',
  'ClusterRoleBinding'
>;
export const ClusterRoleBinding = rbac<ClusterRoleBinding>('ClusterRoleBinding', 'cluster');
export type Role = BuiltIn<k8s.V1Role, 'rbac.authorization.k8s.io/v1', 'Role'>;
export const Role = rbac<Role>('Role');
export type RoleBinding = BuiltIn<k8s.V1RoleBinding, 'rbac.authorization.k8s.io/v1', 'RoleBinding'>;
export const RoleBinding = rbac<RoleBinding>('RoleBinding');

const resource = kindsIn('resource.k8s.io/v1');
export type DeviceClass = BuiltIn<k8s.V1DeviceClass, 'resource.k8s.io/v1', 'DeviceClass'>;
export const DeviceClass = resource<DeviceClass>('DeviceClass', 'cluster');
export type ResourceClaim = BuiltIn<k8s.ResourceV1ResourceClaim, 'resource.k8s.io/v1', 'ResourceClaim'>;
export const ResourceClaim = resource<ResourceClaim>('ResourceClaim');
export type ResourceClaimTemplate = BuiltIn<k8s.V1ResourceClaimTemplate, 'resource.k8s.io/v1', 'ResourceClaimTemplate'>;
export const ResourceClaimTemplate = resource<ResourceClaimTemplate>('ResourceClaimTemplate');
export type ResourceSlice = BuiltIn<k8s.V1ResourceSlice, 'resource.k8s.io/v1', 'ResourceSlice'>;
export const ResourceSlice = resource<ResourceSlice>('ResourceSlice', 'cluster');

const scheduling = kindsIn('scheduling.k8s.io/v1');
export type PriorityClass = BuiltIn<k8s.V1PriorityClass, 'scheduling.k8s.io/v1', 'PriorityClass'>;
export const PriorityClass = scheduling<PriorityClass>('PriorityClass', 'cluster');

const storage = kindsIn('storage.k8s.io/v1');
export type CSIDriver = BuiltIn<k8s.V1CSIDriver, 'storage.k8s.io/v1', 'CSIDriver'>;
export const CSIDriver = storage<CSIDriver>('CSIDriver', 'cluster');
export type CSINode = BuiltIn<k8s.V1CSINode, 'storage.k8s.io/v1', 'CSINode'>;
export const CSINode = storage<CSINode>('CSINode', 'cluster');
export type CSIStorageCapacity = BuiltIn<k8s.V1CSIStorageCapacity, 'storage.k8s.io/v1', 'CSIStorageCapacity'>;
export const CSIStorageCapacity = storage<CSIStorageCapacity>('CSIStorageCapacity');
export type StorageClass = BuiltIn<k8s.V1StorageClass, 'storage.k8s.io/v1', 'StorageClass'>;
export const StorageClass = storage<StorageClass>('StorageClass', 'cluster');
export type VolumeAttachment = BuiltIn<k8s.V1VolumeAttachment, 'storage.k8s.io/v1', 'VolumeAttachment'>;
export const VolumeAttachment = storage<VolumeAttachment>('VolumeAttachment', 'cluster');
export type VolumeAttributesClass = BuiltIn<k8s.V1VolumeAttributesClass, 'storage.k8s.io/v1', 'VolumeAttributesClass'>;
export const VolumeAttributesClass = storage<VolumeAttributesClass>('VolumeAttributesClass', 'cluster');
