/** What is checked: the user's program with its options, the samples, and the kinds that a server needs for them. */
import { type Blueprint, kindsIn as declaredIn, kindsOf } from '../../../actors/definition/blueprint.js';
import { ownerOf } from '../../../actors/definition/ownership.js';
import { EventKind } from '../../../actors/write/reports.js';
import { UsageError } from '../../../api/errors.js';
import type { Kind } from '../../../api/kind.js';
import * as builtIn from '../../../api/kinds.js';
import type { KubeObject } from '../../../api/types.js';
import { kindId, versionId } from '../../../kube/cache/cache.js';
import { manifestsFor } from '../../../runtime/installation/manifests.js';
import { type Definition, type Operator, operatorOf } from '../../../runtime/operator.js';
import { type Crd, crdFor } from '../../memory/resources.js';
import { GROUP, HOME } from '../../simulation/names.js';
import { checkModelled } from '../testbed/services.js';
import { type Members, withMembers } from './members.js';
import type { Program } from './program.js';
import { kindsIn, readDocuments, type Sample, samplesOf } from './samples.js';

export type Options = Record<string, Record<string, unknown>>;

export interface Project {
  program: Program;
  /** The version that scenarios start under, if there is one. */
  earlier: { program: Program; operator: Operator } | undefined;
  options: Options;
  operator: Operator;
  samples: Sample[];
  members: Members;
  /** What the captures among the files say that they lack. */
  notCaptured: string[];
  /** By `kindId`: the status that a child gets, where a sample of such a child has one. */
  answers: Map<string, object>;
  kinds: Kind[];
  crds: Crd[];
  /** What a real server needs: the CRDs, and the generated RBAC. */
  manifests: object[];
}

/** A sample of a controller's `for` kind. */
export interface Subject {
  blueprint: Blueprint;
  sample: Sample;
}

export interface Loaded {
  program: Program;
  definitions: Definition[];
}

/** An earlier version is given those of the options that it knows. */
export function optionsFor({ name, spec }: Definition, options: Options): Record<string, unknown> {
  return Object.fromEntries(Object.entries(options[name] ?? {}).filter(([key]) => key in (spec.options?.shape ?? {})));
}

/** Those that it declares for member clusters. */
export const memberKindsOf = ({ clusters }: Blueprint): Kind[] => (clusters ? declaredIn(clusters) : []);

function declaredBy({ blueprints, admission }: Operator): Kind[] {
  return [
    ...blueprints.flatMap((it) => [...kindsOf(it), ...it.subresources.map(({ kind }) => kind)]),
    ...blueprints.flatMap((it) => [...memberKindsOf(it), ...(it.clusters?.subresources ?? []).map(({ kind }) => kind)]),
    ...admission.hooks.flatMap((it) => [it.for, ...it.reads]),
  ];
}

function rightsOf(operator: Operator, suffix: string): object[] {
  const site = { group: GROUP, namespace: HOME, watchNamespaces: [], crds: false, fence: false };
  const all = manifestsFor(operator, site) as { kind: string; metadata: { name: string }; roleRef?: object }[];
  return all.flatMap((object) => {
    if (object.kind === 'ServiceAccount') return object;
    const name = object.metadata.name + suffix;
    const roleRef = object.roleRef && { ...object.roleRef, name };
    return object.kind.includes('Role') ? { ...object, metadata: { ...object.metadata, name }, roleRef } : [];
  });
}

export function projectOf(present: Loaded, earlier: Loaded | undefined, options: Options, files: string[]): Project {
  const operator = operatorOf(present.definitions, options);
  const earlierOptions = Object.fromEntries(earlier?.definitions.map((it) => [it.name, optionsFor(it, options)]) ?? []);
  const old = earlier ? [operatorOf(earlier.definitions, earlierOptions)] : [];
  checkModelled([operator, ...old].flatMap(({ blueprints }) => blueprints));
  const { documents, crds: given, notCaptured } = readDocuments(files);
  const declared = [operator, ...old].flatMap(declaredBy);
  const withSchemaFirst = [...declared.filter(({ custom }) => custom), ...declared];
  const all = [...withSchemaFirst, ...given.flatMap(kindsIn), EventKind, ...Object.values(builtIn)] as Kind[];
  const kinds = all.filter((kind, at) => all.findIndex((it) => versionId(it) === versionId(kind)) === at);
  const distinct = kinds.filter((kind, at) => kinds.findIndex((it) => kindId(it) === kindId(kind)) === at);
  // Only one version is ever used, so none has to be converted.
  const crds = distinct
    .flatMap((kind) => crdFor(kind, kind.custom?.install ? [] : given) ?? [])
    .map((crd) => ({ ...crd, spec: { ...crd.spec, conversion: undefined } }));
  for (const { name, for: kind } of operator.blueprints) {
    const isDescribed = kind.custom ?? kind.schema ?? given.some(({ spec }) => spec.names.kind === kind.kind);
    if (isDescribed || !crdFor(kind)) continue;
    throw new UsageError(
      `${name} is for ${kind.kind}, whose schema is unknown, so no valid edit can be made. Add its CRD to the files ` +
        `(kubectl get crd ${kind.plural}.${kind.group} -o yaml), or write the kind again with troupe types`,
    );
  }
  const hasMembers = [operator, ...old].some(({ blueprints }) => blueprints.some(({ clusters }) => clusters));
  const { samples, members } = withMembers(samplesOf(documents, kinds), hasMembers);
  const isChild = ({ object }: Sample): boolean => operator.blueprints.some((it) => ownerOf(it, object as KubeObject));
  return {
    program: present.program,
    earlier: earlier && { program: earlier.program, operator: old[0]! },
    options,
    operator,
    samples: samples.filter((it) => !isChild(it)),
    members,
    notCaptured,
    answers: new Map(samples.flatMap((it) => (isChild(it) && it.status ? [[kindId(it.kind), it.status]] : []))),
    kinds,
    crds,
    manifests: [...crds, ...rightsOf(operator, ''), ...old.flatMap((it) => rightsOf(it, '-earlier'))],
  };
}

/** A controller whose objects are another's children needs no sample of its own. */
export function subjectsOf({ operator: { blueprints }, samples }: Project): Subject[] {
  if (!blueprints.length) throw new UsageError('there are only webhooks to check; name their controller too');
  return blueprints.flatMap((blueprint) => {
    const isOfKind = (kind: Kind): boolean => kindId(kind) === kindId(blueprint.for);
    const own = samples.filter(({ kind, cluster, registers }) => isOfKind(kind) && !cluster && !registers);
    if (own.length || blueprints.some((other) => other !== blueprint && other.owns.some(isOfKind)))
      return own.map((sample) => ({ blueprint, sample }));
    const found = [...new Set(samples.filter(({ file }) => file).map(({ kind }) => kind.kind))].join(', ');
    throw new UsageError(
      `${blueprint.name} is for ${blueprint.for.kind} (${blueprint.for.apiVersion}), and no sample is one: ` +
        `the files hold ${found ? `only ${found}` : 'no object'}`,
    );
  });
}
