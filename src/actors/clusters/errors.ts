import { CLUSTER_LABEL } from '../../api/clusters.js';
import { Deferred, Unsettled } from '../verdict.js';

/** A member cluster cannot be used at present. The message names it. */
export class ClusterDown extends Unsettled {}

/** A cluster's Secret, or what it leads to, is not acceptable. A person has to mend that. */
export class ClusterRefusal extends Error {}

export function missingCluster(name: string): ClusterDown {
  const message = `the cluster ${name} is not registered: run "troupe join", or label its Secret with ${CLUSTER_LABEL}`;
  return new ClusterDown(message, { reason: 'ClusterMissing' });
}

export function awaitingCluster(name: string, why: string): Deferred {
  return new Deferred(`the cluster ${name} ${why}`, { reason: 'AwaitingCluster' });
}
