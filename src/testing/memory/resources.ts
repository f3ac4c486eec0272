/** How the server in memory serves each kind. */
import { isBuiltInGroup, type Kind } from '../../api/kind.js';
import { PRESERVE, type Shape } from '../../api/shapes/shape.js';
import { crdSchema } from '../../chart/stored.js';
import { kindId } from '../../kube/cache/cache.js';
import { builtInShape, metadataShape } from './built-in-shapes.js';

export interface Crd {
  apiVersion: string;
  kind: string;
  metadata: { name: string; annotations?: Record<string, string> };
  spec: {
    group: string;
    scope: string;
    names: { kind: string; plural: string };
    versions: {
      name: string;
      served: boolean;
      storage: boolean;
      schema?: { openAPIV3Schema?: Shape };
      subresources?: { status?: object; scale?: { specReplicasPath: string } };
    }[];
  };
}

export interface Resource {
  kind: Kind;
  isBuiltIn: boolean;
  shape: Shape;
  hasStatus: boolean;
  replicasPath: string[];
}

const versionOf = ({ apiVersion }: Kind): string => apiVersion.split('/').at(-1)!;

/** For a kind whose CRD someone else installs, and has not been given. */
function likelyCrd(kind: Kind): Crd {
  const openAPIV3Schema = kind.schema ?? { type: 'object', [PRESERVE]: true };
  const scale = { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' };
  const version = { name: versionOf(kind), served: true, storage: true, subresources: { status: {}, scale } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${kind.plural}.${kind.group}`, annotations: { 'api-approved.kubernetes.io': 'unapproved' } },
    spec: {
      group: kind.group,
      scope: kind.namespaced ? 'Namespaced' : 'Cluster',
      names: { kind: kind.kind, plural: kind.plural },
      versions: [{ ...version, schema: { openAPIV3Schema } }],
    },
  };
}

const ownCrds = new WeakMap<object, Crd>();

/** The one among `given`, else the kind's own. A built-in kind has none. */
export function crdFor(kind: Kind, given: readonly Crd[] = []): Crd | undefined {
  const { custom } = kind;
  if (isBuiltInGroup(kind.group) && !custom) return undefined;
  const found = given.find(({ spec }) => spec.group === kind.group && spec.names.kind === kind.kind);
  if (found || !custom) return found ?? likelyCrd(kind);
  if (!ownCrds.has(custom)) ownCrds.set(custom, custom.crd(crdSchema) as Crd);
  return ownCrds.get(custom);
}

export function resourceOf(kind: Kind, crds?: readonly Crd[]): Resource {
  const crd = crdFor(kind, crds);
  const replicasPath = ['spec', 'replicas'];
  if (!crd) return { kind, isBuiltIn: true, shape: builtInShape(kindId(kind)), hasStatus: true, replicasPath };
  const { schema, subresources } = crd.spec.versions.find(({ name }) => name === versionOf(kind)) ?? {};
  const root = schema?.openAPIV3Schema ?? { [PRESERVE]: true };
  const metadata = metadataShape();
  const name = root.properties?.metadata?.properties?.name;
  if (name) metadata.properties!.name = { ...metadata.properties!.name, allOf: [name] };
  return {
    kind,
    isBuiltIn: false,
    shape: { ...root, properties: { ...root.properties, apiVersion: {}, kind: {}, metadata } },
    hasStatus: Boolean(subresources?.status),
    replicasPath: subresources?.scale?.specReplicasPath.split('.').slice(1) ?? replicasPath,
  };
}
