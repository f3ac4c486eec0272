import { CLUSTER_LABEL } from '../../../api/clusters.js';
import { UsageError } from '../../../api/errors.js';
import { clustersUsedIn, type Outcome } from '../play/outcome.js';
import type { Project } from '../project/project.js';

const REMEDY = `Add a Secret for each cluster to the samples, with the label ${CLUSTER_LABEL} and the labels that they select`;

/** Which member clusters a check has come to, so that it passes no code that never ran. */
export class ClusterCoverage {
  private readonly used = new Set<string>();

  constructor(private readonly project: Pick<Project, 'members' | 'operator'>) {}

  note(outcome: Outcome): void {
    if (this.project.members.names.length) for (const name of clustersUsedIn(outcome)) this.used.add(name);
  }

  /** Says so if the clusters were made up. */
  defaults(): string[] {
    const { names, areDefault } = this.project.members;
    return areDefault
      ? [`clusters with labels: no sample registers one, so ${names.join(' and ')} were made. ${REMEDY}`]
      : [];
  }

  unreached(): string[] {
    return this.project.members.names.flatMap((it) => (this.used.has(it) ? [] : `the cluster ${it} was never used`));
  }

  refuseIfNone(): void {
    const { operator, members } = this.project;
    const names = operator.blueprints.flatMap(({ name, clusters }) => (clusters ? name : []));
    if (!names.length || this.used.size) return;
    const clusters = `${members.names.join(', ')}${members.areDefault ? ', which were made since no sample registers one' : ''}`;
    throw new UsageError(
      `${names.join(', ')} never used a member cluster, so that code was not reached. The clusters are ${clusters}.\n${REMEDY}.`,
    );
  }
}
