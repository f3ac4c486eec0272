/**
 * The parts of client-node that run. The package's 900 modules would take 0.9 s and 50 MB more to load, so the
 * build takes in only these. Import this file only when a cluster is needed.
 */
export {
  CoordinationV1Api,
  createConfiguration,
  ResponseContext,
  ServerConfiguration,
} from '@kubernetes/client-node/dist/gen/index.js';
export { Observable } from '@kubernetes/client-node/dist/gen/rxjsStub.js';
export { V1MicroTime } from '@kubernetes/client-node/dist/types.js';
export { quantityToScalar } from '@kubernetes/client-node/dist/util.js';
