import type { CoordinationV1Api, HttpLibrary } from '@kubernetes/client-node';
import type { KubeClient } from './client.js';

/**
 * client-node's Lease client on `client`'s persistent connection. It does not retry, since its callers know better
 * how long they can wait. Refusals are thrown as `ApiError`.
 */
export async function coordinationApi(client: KubeClient, timeout: number): Promise<CoordinationV1Api> {
  const k8s = await import('./client-node.js');
  const send: HttpLibrary['send'] = (request) => {
    const { pathname, search } = new URL(request.getUrl());
    const method = request.getHttpMethod();
    const contentType = request.getHeaders()['Content-Type'];
    const reply = client.text({
      method,
      path: pathname + search,
      body: request.getBody(),
      contentType,
      timeout,
      retries: 0,
    });
    return new k8s.Observable(
      reply.then((text) => {
        const body = { text: async () => text, binary: async () => Buffer.from(text) };
        return new k8s.ResponseContext(200, { 'content-type': 'application/json' }, body);
      }),
    );
  };
  // The transport knows the real address, with its path prefix, and the credentials.
  const baseServer = new k8s.ServerConfiguration('https://kubernetes', {});
  return new k8s.CoordinationV1Api(k8s.createConfiguration({ baseServer, httpApi: { send } }));
}
