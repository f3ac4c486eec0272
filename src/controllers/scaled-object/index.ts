import { Deployment, StatefulSet } from '../../index.js';
import { defineResolver } from '../keda/controller.js';
import { resolveScaledObject } from '../keda/resolve.js';
import { ScaledObject } from '../keda/resources.js';

export * from '../keda/library.js';
export { resolveScaledObject, ScaledObject };

/**
 * The controller `scaled-object`. It says whether the triggers of each KEDA ScaledObject have the variables and
 * credentials that they need, and names what is missing in a Warning Event. It scales nothing and never writes to
 * KEDA's objects, so it can run beside KEDA.
 *
 * @example
 * ```ts
 * import { startReplica } from 'kube-troupe';
 * import scaledObject from 'kube-troupe/scaled-object';
 *
 * const options = { 'scaled-object': { clusterObjectNamespace: 'keda' } };
 * await startReplica({ controllers: [scaledObject], options });
 * ```
 * @category Controllers
 */
export const scaledObject = defineResolver({
  name: 'scaled-object',
  for: ScaledObject,
  reads: [Deployment, StatefulSet].map((kind) => kind.select({ fields: ['spec.template'] })),
  resolve: resolveScaledObject,
});

export default scaledObject;
