/** Which cluster an object was read in. In any other it is absent, so a delete there would pass for done. */
import type { KubeObject } from '../../../api/types.js';
import { titleOf } from '../../../kube/objects/paths.js';

const fromMembers = new WeakMap<KubeObject, string>();

export function noteCluster(object: KubeObject, cluster: string | undefined): KubeObject {
  if (cluster) fromMembers.set(object, cluster);
  return object;
}

/** `cluster` is unset at home. Only what Troupe has handed out is frozen, and nothing is known of a copy. */
export function checkCluster(object: KubeObject, cluster: string | undefined): void {
  const source = fromMembers.get(object);
  if (source === cluster || !Object.isFrozen(object)) return;
  const [place, caller] = source ? [`the cluster ${source}`, `ctx.cluster('${source}')`] : ['the home cluster', 'ctx'];
  throw new TypeError(`this ${titleOf(object, object.metadata)} was read in ${place}, so only ${caller} can change it`);
}
