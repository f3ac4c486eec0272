import { configMapFor } from './job.js';
import { createChild, forEachIn } from './loop.js';

await forEachIn('/api/v1/namespaces', ({ metadata }) => {
  const owner = { apiVersion: 'v1', kind: 'Namespace', metadata };
  return createChild(`/api/v1/namespaces/${metadata.name}/configmaps`, 'publisher', owner, configMapFor(metadata.name));
});
