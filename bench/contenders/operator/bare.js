import { createChild, forEachIn, get, patch } from '../loop.js';
import { APPS, childrenOf, FINALIZER, statusOf } from './job.js';

const api = `/apis/${APPS.group}/${APPS.version}`;

await forEachIn(`${api}/apps`, async (app) => {
  const { name, namespace } = app.metadata;
  const [own, core] = [`${api}/namespaces/${namespace}/apps/${name}`, `/api/v1/namespaces/${namespace}`];
  await patch(own, 'json-patch+json', [{ op: 'add', path: '/metadata/finalizers', value: [FINALIZER] }]);
  const settings = await get(`${core}/configmaps/${name}`);
  const [deployment, service] = childrenOf(app, settings, await get(`${core}/secrets/${name}`));
  await createChild(`/apis/apps/v1/namespaces/${namespace}/deployments`, 'app', app, deployment);
  await createChild(`${core}/services`, 'app', app, service);
  await patch(`${own}/status`, 'merge-patch+json', { status: statusOf(app, settings) });
});
