import { defineResolver } from '../keda/controller.js';
import { resolveScaledJob } from '../keda/resolve.js';
import { ScaledJob } from '../keda/resources.js';

export * from '../keda/library.js';
export { resolveScaledJob, ScaledJob };

/**
 * The controller `scaled-job`. It says whether the triggers of each KEDA ScaledJob have the variables and credentials
 * that they need, and names what is missing in a Warning Event. It starts no Job and never writes to KEDA's objects, so
 * it can run beside KEDA.
 *
 * @example
 * ```ts
 * import { startReplica } from 'kube-troupe';
 * import scaledJob from 'kube-troupe/scaled-job';
 *
 * await startReplica({ controllers: [scaledJob], options: { 'scaled-job': { clusterObjectNamespace: 'keda' } } });
 * ```
 * @category Controllers
 */
export const scaledJob = defineResolver({ name: 'scaled-job', for: ScaledJob, resolve: resolveScaledJob });

export default scaledJob;
