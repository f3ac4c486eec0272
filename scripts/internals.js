// What the scripts and a benchmark use beyond the public API. The build makes it dist/internals.js, which shares the
// package's own modules.
export { isServed } from '../src/admission/hooks.js';
export { configurations, servingObjects } from '../src/admission/manifests.js';
export { builtInNames, loadControllers } from '../src/cli/controllers.js';
export { admissionRules } from '../src/leader/fence/coverage.js';
export { fencePolicy } from '../src/leader/fence/policy.js';
export { firstStep, nextStep } from '../src/machines/object-step.js';
export { objectMachine } from '../src/machines/object.js';
export { wakes } from '../src/machines/wake.js';
export { reasonSubjects } from '../src/reasons/catalogue.js';
export { manifestsFor, tenureList } from '../src/runtime/installation/manifests.js';
export { operatorOf } from '../src/runtime/operator.js';
export * from '../src/runtime/installation/permissions.js';
export { findProgram, fromCache } from '../src/testing/processes/programs.js';
