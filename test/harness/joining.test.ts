/** `troupe join` and `troupe leave`, against API servers in memory. */
import test from 'ava';
import * as kinds from '../../src/api/kinds.js';
import { ConfigMap, Secret } from '../../src/index.js';
import { FenceKind } from '../../src/leader/fence/policy.js';
import { join, leave } from '../../src/runtime/clusters/joining.js';
import { operatorOf } from '../../src/runtime/operator.js';
import { memoryClient } from '../../src/testing/memory/client.js';
import { parseRequest } from '../../src/testing/memory/request.js';
import { Server } from '../../src/testing/memory/server.js';
import { Storage } from '../../src/testing/memory/storage.js';
import { spread } from './fleets.js';
import { controller } from './things.js';

function admin(id) {
  let uids = 0;
  const storage = new Storage(() => `${id}-${++uids}`);
  const server = new Server(storage, [...Object.values(kinds).filter((it) => it?.plural), FenceKind]);
  storage.set({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'kube-system' } });
  const client = memoryClient(async (exchange) => {
    const request = parseRequest(exchange);
    const { code, body } =
      request.subresource === 'token' ? { code: 200, body: { status: { token: 't' } } } : server.answer(request);
    return { status: code, text: JSON.stringify(body) };
  });
  client.credentials.target = { server: 'https://127.0.0.1:1', cluster: {} };
  return { storage, client };
}
const site = { group: 'g', namespace: 'n', watchNamespaces: [], fence: false, tokenLifetime: 1e9 };
const operator = () => operatorOf([controller({ clusters: { owns: [ConfigMap] }, sync: spread })]);

test.serial('a second join without --label or --member-server keeps both', async (t) => {
  const [home, paris] = [admin('home'), admin('paris')];
  const seen = () => {
    const { metadata, data } = home.storage.list(Secret)[0];
    return [metadata.labels.region, /server: (.*)/.exec(atob(data.kubeconfig))[1]];
  };
  await join(home.client, paris.client, operator(), {
    ...site,
    name: 'paris',
    labels: { region: 'eu' },
    memberServer: 'https://127.0.0.1:2',
  });
  const before = seen();
  await join(home.client, paris.client, operator(), { ...site, name: 'paris', labels: {} });
  t.deepEqual(seen(), before);
  await join(home.client, paris.client, operator(), { ...site, name: 'paris', labels: { region: undefined } });
  t.deepEqual(seen(), [undefined, 'https://127.0.0.1:2']);
});

test.serial('leave does not delete a Secret that every group shares and join did not make', async (t) => {
  const home = admin('home');
  const labels = { 'troupe.dev/cluster': 'paris', 'cluster.x-k8s.io/cluster-name': 'paris' };
  home.storage.set({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'paris-kubeconfig', namespace: 'n', labels },
  });
  await t.throwsAsync(leave(home.client, undefined, 'paris', site), { message: /Remove its label/ });
  t.is(home.storage.list(Secret).length, 1);
});

test.serial("leave with another cluster's kubeconfig uninstalls nothing there", async (t) => {
  const [home, oslo] = [admin('home'), admin('oslo')];
  await join(home.client, oslo.client, operator(), { ...site, name: 'oslo', labels: {} });
  // As a restore or a GitOps replace does: the same Secret with a new uid, which no replica has used yet.
  const [secret] = home.storage.list(Secret);
  home.storage.delete(Secret, secret.metadata);
  home.storage.set({ ...secret, metadata: { ...secret.metadata, uid: undefined } });
  await t.throwsAsync(leave(home.client, oslo.client, 'pairs', site), { message: /it leads to oslo/ });
  t.is(oslo.storage.list(kinds.ServiceAccount).length, 1);
});
