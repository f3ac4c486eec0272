/** Reads the sample files, and refuses what no cluster would take. */
import type { ZodType } from 'zod';
import { withData } from '../../../actors/definition/ownership.js';
import { converterOf } from '../../../admission/conversion.js';
import { UsageError } from '../../../api/errors.js';
import { issuesOf } from '../../../api/issues.js';
import { type Kind, makeKind } from '../../../api/kind.js';
import { isMap, own } from '../../../api/shapes/shape.js';
import type { KubeObject, Manifest } from '../../../api/types.js';
import { kindId } from '../../../kube/cache/cache.js';
import { placed, titleOf } from '../../../kube/objects/paths.js';
import { type Capture, covers, isCapture, parseCapture, readOfObject } from '../../capture/format.js';
import type { Crd } from '../../memory/resources.js';
import { readYamlFile } from '../../yaml.js';

export interface Sample {
  title: string;
  file: string;
  kind: Kind;
  /** Without what a server or a controller has added. Its owners are named without their uids. */
  object: Manifest & { metadata: Pick<KubeObject['metadata'], 'ownerReferences'> };
  status: object | undefined;
  /** The member cluster in which it exists. */
  cluster?: string | undefined;
  /** The member cluster whose Secret it is. */
  registers?: string;
}

export interface Document {
  file: string;
  object: KubeObject & { status?: object };
}

/** On a sample that is to exist in a member cluster. Its value is that cluster's name. */
export const IN_CLUSTER_ANNOTATION = 'troupe.dev/in-cluster';

const MAX_SAMPLES = 200;
/** A copy from a cluster has these. The first repeats a Secret's data. */
const ADDED =
  /^(kubectl\.kubernetes\.io\/last-applied-configuration$|troupe\.dev\/(chart-begun$|things-|clusters-)|event\.troupe\.dev\/)/;

interface Contents {
  file: string;
  documents: Document[];
  gaps: Capture['notCaptured'];
}

function contentsOf(file: string, parsed: unknown[]): Contents {
  const items = (it: unknown): unknown[] => (isMap(it) && Array.isArray(it.items) ? it.items : [it]);
  const captures = parsed.filter(isCapture).map(parseCapture);
  const documents = [...captures.flatMap((it) => [it.object, ...it.objects]), ...parsed.filter((it) => !isCapture(it))]
    .flatMap(items)
    .map((object, at) => {
      const { apiVersion, kind, metadata } = isMap(object) ? object : ({} as Record<string, unknown>);
      const fields = { apiVersion, kind, 'metadata.name': isMap(metadata) ? metadata.name : undefined };
      const missing = Object.entries(fields).find(([, value]) => typeof value !== 'string' || !value);
      if (missing) throw new Error(`object ${at + 1} needs ${missing[0]}, as text`);
      return { file, object: object as KubeObject };
    });
  return { file, documents, gaps: captures.flatMap(({ notCaptured }) => notCaptured) };
}

/** A read that a capture could not make must not pass for an absence. Its children are made anew, so none is missed. */
function refuseUnread({ file, gaps }: Contents, all: readonly Document[]): void {
  for (const { what, read, needs } of gaps) {
    if (!read || needs || all.some(({ object }) => read.name && covers(read, readOfObject(object)))) continue;
    const remedy = read.name ? 'Give it in another file, or if it was absent,' : 'Give those in another file, and';
    throw new UsageError(`${file} has not captured ${what}. ${remedy} remove its entry from \`notCaptured\``);
  }
}

export function readDocuments(files: readonly string[]): { documents: Document[]; crds: Crd[]; notCaptured: string[] } {
  const contents = files.map((file) => readYamlFile(file, (parsed) => contentsOf(file, parsed)));
  const all = contents.flatMap(({ documents }) => documents);
  for (const it of contents) refuseUnread(it, all);
  const notCaptured = contents.flatMap(({ file, gaps }) => gaps.map(({ what }) => `${file} has not captured ${what}`));
  const isCrd = ({ object }: Document): boolean => object.kind === 'CustomResourceDefinition';
  const documents = all.filter((it) => !isCrd(it));
  if (documents.length > MAX_SAMPLES)
    throw new UsageError(
      `the files hold ${documents.length} objects; give at most ${MAX_SAMPLES}, and a few are enough`,
    );
  const crds = all.filter(isCrd).map(({ file, object }) => {
    const { apiVersion, kind, metadata, spec } = object as unknown as Crd;
    if (!spec?.names || !Array.isArray(spec.versions))
      throw new UsageError(`${file}: the CRD ${metadata.name} is not complete`);
    const annotations = { 'api-approved.kubernetes.io': 'unapproved', ...metadata.annotations };
    return { apiVersion, kind, metadata: { name: metadata.name, annotations }, spec };
  });
  return { documents, crds, notCaptured };
}

export function kindsIn({ spec: { group, names, scope, versions } }: Crd): Kind[] {
  const common = { kind: names.kind, plural: names.plural, namespaced: scope === 'Namespaced' };
  return versions
    .filter(({ served }) => served)
    .map(({ name }) => makeKind({ ...common, apiVersion: `${group}/${name}` }));
}

/** In the version that the controller reads, if the resource has conversions. */
function converted({ file, object }: Document, kinds: readonly Kind[]): Document['object'] {
  const kind = kinds.find((it) => kindId(it) === kindId(object));
  const version = own(kind?.custom?.versions, object.apiVersion.split('/')[1] ?? '') as { spec: ZodType } | undefined;
  if (!kind || !version) return object;
  const refuse = (fault: string): never => {
    throw new UsageError(`${file}: ${titleOf(object, object.metadata)} ${fault}`);
  };
  const { error, data: spec } = version.spec.safeParse(own(object, 'spec') ?? {});
  if (error) refuse(`does not pass the schema of its spec: ${issuesOf(error)}`);
  return converterOf(kind)({ ...object, spec } as KubeObject, kind.apiVersion, (fault) =>
    refuse(`cannot be converted: ${fault}`),
  );
}

function sampleOf(document: Document, kinds: readonly Kind[]): Sample {
  const [{ file }, given] = [document, converted(document, kinds)];
  const { status, metadata, ...body } = given;
  const refusal = (fault: string): UsageError => new UsageError(`${file}: ${titleOf(given, metadata)} ${fault}`);
  const kind = kinds.find((it) => kindId(it) === kindId(given));
  if (!kind) {
    const namesake = kinds.find((it) => it.kind === given.kind);
    if (namesake) throw refusal(`has the apiVersion ${given.apiVersion}; did you mean ${namesake.apiVersion}?`);
    throw refusal('is of a kind that is neither built in nor declared; add its CRD to the files');
  }
  if (kind.apiVersion !== given.apiVersion) throw refusal(`must be in ${kind.apiVersion}, which the controller reads`);
  const { name, namespace = 'default', labels, ownerReferences } = metadata;
  const { [IN_CLUSTER_ANNOTATION]: cluster, ...others } = metadata.annotations ?? {};
  const annotations = Object.entries(others).filter(([key]) => !ADDED.test(key));
  const kept = {
    name,
    ...(kind.namespaced && { namespace: namespace || 'default' }),
    ...(labels && { labels }),
    ...(annotations.length > 0 && { annotations: Object.fromEntries(annotations) }),
    ...(ownerReferences && { ownerReferences }),
  };
  const notText = Object.entries((body as { stringData?: object }).stringData ?? {}).find(
    ([, it]) => typeof it !== 'string',
  );
  if (notText) throw refusal(`is not valid: stringData.${notText[0]} must be text, so put it in quotes`);
  const object = withData({ ...body, metadata: kept });
  const { error } = kind.custom?.schema.safeParse(object) ?? {};
  if (error) throw refusal(`does not pass its schema: ${issuesOf(error)}`);
  return { title: placed(titleOf(kind, kept), cluster), file, kind, object, status, cluster };
}

/** In the order in which they can be made: namespaces first, and owners before what they own. */
export function samplesOf(documents: readonly Document[], kinds: readonly Kind[]): Sample[] {
  const samples = documents.map((document) => sampleOf(document, kinds));
  const twice = samples.find(({ title }, at) => samples.findIndex((it) => it.title === title) !== at);
  if (twice) throw new UsageError(`${twice.file}: ${twice.title} is given twice; give each sample a name of its own`);
  const depthOf = ({ kind, object }: Sample, seen = 0): number => {
    const [owner] = object.metadata.ownerReferences ?? [];
    const above = samples.find((it) => it.kind.kind === owner?.kind && it.object.metadata.name === owner.name);
    return kindId(kind) === ' Namespace' ? -1 : above && seen < 5 ? depthOf(above, seen + 1) + 1 : 0;
  };
  return samples.sort((a, b) => depthOf(a) - depthOf(b));
}
