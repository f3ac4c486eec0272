export { z } from 'zod';
export type {
  ApplyOptions,
  ApplyResult,
  Context,
  DiscoveredKind,
  Letter,
  ListOptions,
  Live,
  Messages,
  Question,
  ReadContext,
  Reader,
  Recipient,
  RestartOptions,
  StatusOf,
  Wait,
} from './api/context.js';
export { defineController } from './api/controller.js';
export type { Controller, ControllerSpec, SetupContext, SyncResult } from './api/controller.js';
export type { FromOptions } from './api/declarations.js';
export { type ChartDescription, chartTypes, type ChartView, forAnySpec, step, type StoredChart } from './api/chart.js';
export type { Checks, Law, Moment, Waiver } from './api/checks.js';
export { defineExternal } from './api/external.js';
export type { CreateCall, Driver, DriverCall, External, ManageOptions, Thing, ThingOf } from './api/external.js';
export type { NewCondition, PatchOperation, Token } from './api/context.js';
export { type KeyCheck, keyCheck } from './api/known-keys.js';
export { legalName } from './api/names.js';
export type { OwnMetrics } from './api/metrics.js';
export { defineSubresource, type Subresource } from './api/subresource.js';
export type { FieldMeta, Rule } from './api/resources/field-meta.js';
export { type AdmissionContext, defineWebhook, type SentKind, type Webhook } from './api/webhook.js';
export type { ClusterQuery, EachResult, MemberCluster } from './api/clusters.js';
export type { ClusterOf, ContextOf } from './api/declared.js';
export {
  ApiError,
  isInterruption,
  isRefusal,
  isShardLost,
  isStale,
  isTimeout,
  isUsageError,
  TerminalError,
} from './api/errors.js';
export { defineKind } from './api/kind.js';
export type { IndexFunction, Kind, KindNames, ObjectOf, Selection } from './api/kind.js';
export {
  APIService,
  CSIDriver,
  CSINode,
  CSIStorageCapacity,
  CertificateSigningRequest,
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  ControllerRevision,
  CronJob,
  CustomResourceDefinition,
  DaemonSet,
  Deployment,
  DeviceClass,
  EndpointSlice,
  Endpoints,
  Event,
  FlowSchema,
  HorizontalPodAutoscaler,
  IPAddress,
  Ingress,
  IngressClass,
  Job,
  Lease,
  LimitRange,
  MutatingWebhookConfiguration,
  Namespace,
  NetworkPolicy,
  Node,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
  PodDisruptionBudget,
  PodTemplate,
  PriorityClass,
  PriorityLevelConfiguration,
  ReplicaSet,
  ReplicationController,
  ResourceClaim,
  ResourceClaimTemplate,
  ResourceQuota,
  ResourceSlice,
  Role,
  RoleBinding,
  RuntimeClass,
  Secret,
  Service,
  ServiceAccount,
  ServiceCIDR,
  StatefulSet,
  StorageClass,
  ValidatingAdmissionPolicy,
  ValidatingAdmissionPolicyBinding,
  ValidatingWebhookConfiguration,
  VolumeAttachment,
  VolumeAttributesClass,
} from './api/kinds.js';
export type { BuiltIn, Wire } from './api/kinds.js';
export { defineResource } from './api/resources/resource.js';
export type { Condition, PrinterColumn, ResourceObject, ResourceSpec, ShapeOutput } from './api/resources/resource.js';
export type {
  ActorState,
  Cause,
  KubeObject,
  LabelSelector,
  LogFields,
  Logger,
  Manifest,
  ManifestMeta,
  MergePatch,
  ObjectMeta,
  ObjectRef,
  OwnerReference,
  PolicyRule,
} from './api/types.js';
export type {
  ActorAddress,
  ActorFilter,
  ChartTransition,
  GapReason,
  HistoryBounds,
  RecordedStatus,
  ShardMessage,
  StatusMessage,
} from './bus/protocol.js';
export { type StatusSubscription, type SubscribeOptions, subscribeStatus } from './bus/subscribe.js';
export type { NatsOptions } from './bus/options.js';
export { proxyOptions } from './kube/http/proxy.js';
export { createReader, type LiveReader } from './runtime/live-reader.js';
export type { ReplicaOptions } from './runtime/settings.js';
export { type RunningReplica, startReplica } from './runtime/start.js';
