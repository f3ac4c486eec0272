import { defineResolver } from '../keda/controller.js';
import { resolveScaledJob } from '../keda/resolve.js';
import { ScaledJob } from '../keda/resources.js';

export * from '../keda/library.js';
export { resolveScaledJob, ScaledJob };

/** Says whether each ScaledJob's triggers have the variables and credentials that they need. */
export const scaledJob = defineResolver({ name: 'scaled-job', for: ScaledJob, resolve: resolveScaledJob });

export default scaledJob;
