import { Deployment, StatefulSet } from '../../index.js';
import { defineResolver } from '../keda/controller.js';
import { resolveScaledObject } from '../keda/resolve.js';
import { ScaledObject } from '../keda/resources.js';

export * from '../keda/library.js';
export { resolveScaledObject, ScaledObject };

/** Says whether each ScaledObject's triggers have the variables and credentials that they need. */
export const scaledObject = defineResolver({
  name: 'scaled-object',
  for: ScaledObject,
  reads: [Deployment, StatefulSet].map((kind) => kind.select({ fields: ['spec.template'] })),
  resolve: resolveScaledObject,
});

export default scaledObject;
