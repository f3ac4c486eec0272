/** The member clusters among the samples: the Secrets that register them, and the objects that exist in them. */
import { CLUSTER_LABEL } from '../../../api/clusters.js';
import { UsageError } from '../../../api/errors.js';
import { Secret } from '../../../api/kinds.js';
import { titleOf } from '../../../kube/objects/paths.js';
import { GROUP_LABEL } from '../../../leader/members/lease-format.js';
import { isSecret } from '../../../telemetry/redact.js';
import { registrationOf } from '../../memory/members.js';
import { HOME } from '../../simulation/names.js';
import type { Edit } from '../scenarios/scenario.js';
import { IN_CLUSTER_ANNOTATION, type Sample } from './samples.js';

export interface Members {
  names: string[];
  /** No sample registers one, so they were made up. */
  areDefault: boolean;
}

const DEFAULT_NAMES = ['member-1', 'member-2'];

const labelsOf = ({ object }: Sample): Record<string, string> => object.metadata.labels ?? {};

/** Only the labels are kept, so no kubeconfig can reach a server or a report. */
function registration(file: string, { name, labels = {} }: Sample['object']['metadata']): Sample {
  const { [GROUP_LABEL]: _, ...kept } = labels;
  const registers = labels[CLUSTER_LABEL];
  if (!registers)
    throw new UsageError(`${file}: the label ${CLUSTER_LABEL} of Secret ${name} must be a cluster's name`);
  const object = { apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace: HOME, labels: kept } };
  return { title: titleOf(Secret, object.metadata), file, kind: Secret, object, status: undefined, registers };
}

function checkNames(samples: readonly Sample[], names: readonly string[]): void {
  for (const sample of samples) {
    const { file, title, cluster, registers } = sample;
    if (registers && samples.find((it) => it.registers === registers || it.title === title) !== sample)
      throw new UsageError(`${file}: ${title} registers ${registers}, and an earlier Secret has its name or cluster`);
    if (cluster === undefined || names.includes(cluster)) continue;
    const known = names.length ? `the clusters are ${names.join(', ')}` : 'no controller declares `clusters`';
    throw new UsageError(`${file}: ${title} cannot be made, since ${known}. Mend its ${IN_CLUSTER_ANNOTATION}`);
  }
}

/** The samples with each cluster's Secret first, and in the group's namespace. */
export function withMembers(given: Sample[], areDeclared: boolean): { samples: Sample[]; members: Members } {
  const isRegistration = (it: Sample): boolean =>
    areDeclared && it.cluster === undefined && isSecret(it.object) && CLUSTER_LABEL in labelsOf(it);
  const areDefault = areDeclared && !given.some(isRegistration);
  const secrets = areDefault
    ? DEFAULT_NAMES.map((name) => registration('', registrationOf(name).metadata))
    : given.filter(isRegistration).map(({ file, object }) => registration(file, object.metadata));
  const samples = [...secrets, ...given.filter((it) => !isRegistration(it))];
  const names = secrets.map(({ registers }) => registers!);
  checkNames(samples, names);
  return { samples, members: { names, areDefault } };
}

/** What the other clusters have for each label that has this value in one of them. A cluster's name is a label too. */
export function otherLabelValues(value: string, samples: readonly Sample[]): string[] {
  const all = samples.filter(({ registers }) => registers).map(labelsOf);
  const keys = all.flatMap((labels) => Object.keys(labels).filter((key) => labels[key] === value));
  return [...new Set(keys.flatMap((key) => all.flatMap((labels) => labels[key] ?? [])))].filter((it) => it !== value);
}

/** Each label of a cluster as another cluster has it, and removed. */
export function relabellingsOf(secret: Sample, samples: readonly Sample[]): Edit[] {
  const own = labelsOf(secret);
  const all = samples.filter(({ registers }) => registers).flatMap((it) => Object.entries(labelsOf(it)));
  const others = new Map(all.filter(([key, value]) => own[key] !== value));
  const keys = [...new Set([...Object.keys(own), ...others.keys()])].filter((key) => key !== CLUSTER_LABEL);
  const edits = keys.flatMap((key): Edit[] => {
    const path = ['metadata', 'labels', key];
    return [...(others.has(key) ? [{ path, value: others.get(key) }] : []), ...(key in own ? [{ path }] : [])];
  });
  return edits.length ? edits : [{ path: ['metadata', 'labels', 'example.com/team'], value: 'blue' }];
}
