/**
 * An extension API server that tells callers who they are. Register it with an APIService for
 * v1.whoami.example.com, and bind its account to the Role extension-apiserver-authentication-reader in kube-system.
 *
 *   npx tsx examples/extension-api-server.ts --cert tls.crt --key tls.key --port 8443
 *   kubectl get --raw /apis/whoami.example.com/v1/whoami
 */
import { SSL_OP_NO_TICKET } from 'node:constants';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { parseArgs } from 'node:util';
import { createRequestHeader, type Identity } from 'kube-troupe/request-header';

const GROUP_VERSION = 'whoami.example.com/v1';

const { values: flags } = parseArgs({
  options: {
    cert: { type: 'string', default: 'tls.crt' },
    key: { type: 'string', default: 'tls.key' },
    host: { type: 'string', default: '127.0.0.1' },
    port: { type: 'string', default: '8443' },
    kubeconfig: { type: 'string' },
  },
});

function failure(code: number, reason: string): [number, object] {
  return [code, { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, reason, message: reason }];
}

// A server with anything to protect would also authorize the caller, with a SubjectAccessReview.
function answer(url: string, caller: Identity | undefined): [number, object] {
  if (!caller) return failure(401, 'Unauthorized');
  switch (url.split('?')[0]) {
    case `/apis/${GROUP_VERSION}`:
      return [200, { apiVersion: 'v1', kind: 'APIResourceList', groupVersion: GROUP_VERSION, resources: [] }];
    case `/apis/${GROUP_VERSION}/whoami`:
      return [200, caller];
    default:
      return failure(404, 'NotFound');
  }
}

const frontProxy = createRequestHeader();
const watch = await frontProxy.start({ kubeconfig: flags.kubeconfig });

const server = createServer(
  {
    cert: readFileSync(flags.cert),
    key: readFileSync(flags.key),
    // The certificate is asked for here and judged by `authenticate`, against the CA of the moment.
    requestCert: true,
    rejectUnauthorized: false,
    // A resumed session has forgotten the client's intermediate certificates.
    secureOptions: SSL_OP_NO_TICKET,
  },
  (request, response) => {
    const [code, body] = answer(request.url ?? '', frontProxy.authenticate(request));
    response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  },
);
server.listen(Number(flags.port), flags.host, () => {
  console.log(`listening on port ${(server.address() as AddressInfo).port}`);
});

process.once('SIGTERM', () => {
  server.close();
  void watch.stop();
});
