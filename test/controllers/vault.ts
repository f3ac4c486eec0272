import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { eventually, findProgram } from 'kube-troupe/testing';

/** A server on loopback that records the paths that it is asked for. */
export async function startRecorder(answer) {
  const requests = [];
  const server = createServer((request, response) => (requests.push(request.url), answer(request, response)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => server.close().closeAllConnections();
  return { address: `http://127.0.0.1:${server.address().port}`, requests, stop };
}

/**
 * A Vault in development mode, with KV 2 at `secret`, KV 1 at `kv1`, and a Kubernetes login at `k8s` for the token in
 * `tokenFile`. At `strictAddress` it has TLS, and wants the front proxy's client certificate.
 */
export async function startVault(cluster, rootToken) {
  const probes = await Promise.all([1, 2].map(() => startRecorder(() => {})));
  for (const probe of probes) probe.stop();
  const [address, strictAddress] = [probes[0].address, probes[1].address.replace('http:', 'https:')];
  const tcp = {
    address: new URL(strictAddress).host,
    cluster_address: '127.0.0.1:0',
    tls_cert_file: cluster.tls.certFile,
    tls_key_file: cluster.tls.keyFile,
    tls_client_ca_file: cluster.frontProxy.caFile,
    tls_require_and_verify_client_cert: true,
  };
  const config = join(cluster.folder, 'vault.json');
  writeFileSync(config, JSON.stringify({ listener: [{ tcp }] }));
  const flags = [
    `-config=${config}`,
    `-dev-listen-address=${new URL(address).host}`,
    `-dev-root-token-id=${rootToken}`,
  ];
  const child = spawn(await findProgram('vault'), ['server', '-dev', '-dev-no-store-token', ...flags], {
    env: { HOME: cluster.folder },
  });
  process.once('exit', () => child.kill('SIGKILL'));
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const unsealKey = await eventually(() => /Unseal Key: (\S+)\n/.exec(output)?.[1]);

  async function write(path, body = {}) {
    const headers = { 'x-vault-token': rootToken };
    const reply = await fetch(`${address}/v1/${path}`, { method: 'POST', headers, body: JSON.stringify(body) });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`${path}: ${text}`);
    return text && JSON.parse(text);
  }

  const account = { namespace: 'default', name: 'vault-client' };
  await cluster.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: account });
  await cluster.kubectl(
    'create',
    'clusterrolebinding',
    'vault',
    '--clusterrole=system:auth-delegator',
    '--serviceaccount=default:vault-client',
  );
  const tokenFile = join(cluster.folder, 'vault-login');
  writeFileSync(tokenFile, `\uFEFF${(await cluster.kubectl('create', 'token', account.name)).trim()}\r\n`);

  const auditFile = join(cluster.folder, 'vault-audit.log');
  await write('sys/audit/file', { type: 'file', options: { file_path: auditFile, log_raw: 'true' } });
  await write('sys/mounts/kv1', { type: 'kv', options: { version: '1' } });
  await write('sys/policies/acl/reader', { policy: 'path "secret/data/*" { capabilities = ["read"] }' });
  await write('sys/auth/k8s', { type: 'kubernetes' });
  const kubernetes_ca_cert = readFileSync(cluster.tls.caFile, 'utf8');
  await write('auth/k8s/config', { kubernetes_host: cluster.url, kubernetes_ca_cert, disable_local_ca_jwt: true });

  const audited = () =>
    readFileSync(auditFile, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  return {
    address,
    strictAddress,
    tokenFile,
    write,
    unseal: () => write('sys/unseal', { key: unsealKey }),
    addRole: (role, token_ttl = '1h') =>
      write(`auth/k8s/role/${role}`, {
        bound_service_account_names: account.name,
        bound_service_account_namespaces: account.namespace,
        token_policies: 'reader',
        token_ttl,
      }),
    logins: (role) =>
      audited().filter(
        ({ type, request, response }) =>
          type === 'response' && request.path === 'auth/k8s/login' && response?.auth?.metadata.role === role,
      ).length,
    /** How often `path` was asked for with success. */
    served: (path, matches = (_request) => true) =>
      audited().filter(
        ({ type, request, error }) => type === 'response' && request.path === path && !error && matches(request),
      ).length,
    denials: (role) =>
      audited().filter(({ type, auth, error }) => type === 'response' && error && auth?.metadata?.role === role).length,
    stop: () => child.kill('SIGKILL'),
  };
}
