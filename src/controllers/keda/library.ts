/** What the scaled-object and scaled-job subpaths both export. */
export type { PodIdentity, ResolveOptions } from './auth.js';
export { expandEnv } from './env.js';
export type { Resolution, ResolvedTrigger } from './resolve.js';
export { ClusterTriggerAuthentication, TriggerAuthentication } from './resources.js';
export type { Problem } from './values.js';
export type { VaultOptions } from './vault/client.js';
