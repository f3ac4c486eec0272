import {
  ApiError,
  ConfigMap,
  type Controller,
  createReader,
  defineController,
  keyCheck,
  startReplica,
} from '../../index.js';
import { optionsSchema, parseBundle, type RequestHeaderBundle, type RequestHeaderOptions } from './bundle.js';
import type { Identity, NodeRequest } from './headers.js';
import { Settings } from './settings.js';

export type { Identity, RequestHeaderBundle, RequestHeaderOptions };

/**
 * What `createRequestHeader` gives: the front proxy's settings as this process knows them, and the means to
 * authenticate a request by them. The front proxy is the Kubernetes API server, when it passes a request on to an
 * extension API server.
 *
 * @example
 * ```ts
 * import { createRequestHeader, type RequestHeader } from 'kube-troupe/request-header';
 *
 * const frontProxy: RequestHeader = createRequestHeader();
 * frontProxy.onChange(({ clientCAs }) => console.log(`trusting ${clientCAs.length} CAs`));
 * await frontProxy.start();
 * ```
 * @category Authentication
 */
export interface RequestHeader {
  /**
   * The controller that keeps the settings up to date. `start` runs it alone, and you can instead give it to a replica
   * of your own.
   */
  readonly controller: Controller;
  /** The last good settings, if there have been any. They stay when the ConfigMap is deleted or cannot be parsed. */
  readonly bundle: RequestHeaderBundle | undefined;
  /** Calls `listener` after each real change of the settings. It returns a function that ends this. */
  onChange(listener: (bundle: RequestHeaderBundle) => void): () => void;
  /**
   * Reads the ConfigMap once. Its absence is no error. This throws for a value that cannot be parsed, and for a missing
   * right, with the `kubectl` command that grants it.
   */
  runOnce(connection?: { kubeconfig?: string; context?: string }): Promise<void>;
  /** Reads the ConfigMap as `runOnce` does, and then follows it until you call `stop`. */
  start(connection?: { kubeconfig?: string; context?: string; nats?: string }): Promise<{ stop(): Promise<void> }>;
  /**
   * Says who is calling, for an HTTP/1 or HTTP/2 request. It gives `undefined` unless the request came from the front
   * proxy and names a user, and for every request while the ConfigMap is deleted. Either way it removes the front
   * proxy's headers from the request.
   *
   * Your server needs `requestCert: true` and `rejectUnauthorized: false`. Node gives a connection's chain only to the
   * first call of `getPeerX509Certificate`, so leave that call to this method.
   */
  authenticate(request: NodeRequest): Identity | undefined;
}

function forbidden(cause: ApiError, { namespace, name }: RequestHeaderOptions): ApiError {
  const standard = namespace === 'kube-system' && name === 'extension-apiserver-authentication';
  const role = `${name}-reader`;
  const user = /User "([\w:.@-]+)"/.exec(cause.message)?.[1] ?? 'USER';
  const account = /^system:serviceaccount:(.+)/.exec(user)?.[1];
  const subject = account ? `--serviceaccount=${account}` : `--user=${user}`;
  const commands = [
    `kubectl create role ${role} -n ${namespace} --verb=get,list,watch --resource=configmaps --resource-name=${name}`,
    `kubectl create rolebinding ${role}:${account ?? user} -n ${namespace} --role=${role} ${subject}`,
  ];
  const fix = commands.slice(standard ? 1 : 0).join(' && ');
  return new ApiError(`may not read ConfigMap ${namespace}/${name}. To allow it, run: ${fix}`, 403, cause.reason);
}

/**
 * Lets an extension API server learn who is calling. It makes a controller that follows the ConfigMap in which
 * Kubernetes names its authentication headers, and gives the means to authenticate requests by them. `defaults` become
 * the defaults of that controller's options.
 *
 * @example
 * ```ts
 * import type { IncomingMessage } from 'node:http';
 * import { createRequestHeader } from 'kube-troupe/request-header';
 *
 * const frontProxy = createRequestHeader();
 * await frontProxy.start();
 * const userOf = (request: IncomingMessage) => frontProxy.authenticate(request)?.user;
 * ```
 * @category Authentication
 */
export function createRequestHeader(defaults: Partial<RequestHeaderOptions> = {}): RequestHeader {
  const settings = new Settings();
  const schema = optionsSchema(defaults);
  keyCheck<RequestHeaderOptions>(schema.shape)(defaults, 'createRequestHeader');
  let options = schema.parse({});

  const controller = defineController({
    name: 'request-header',
    options: schema,
    for: ({ namespace, name }) => ConfigMap.select({ namespace, name }),
    scope: 'every-replica',
    setup(context) {
      options = context.options;
    },
    sync(configMap, ctx) {
      if (settings.load(parseBundle(configMap, ctx.options))) ctx.log.info("loaded the front proxy's settings");
    },
    gone({ namespace, name }, { log }) {
      settings.distrust();
      log.warn(`ConfigMap ${namespace}/${name} is gone; keeping the last good settings, and trusting no one`);
    },
  });

  async function runOnce(connection: { kubeconfig?: string; context?: string } = {}): Promise<void> {
    const reader = await createReader(connection);
    try {
      const { revision } = settings;
      const configMap = await reader.get(ConfigMap, { namespace: options.namespace, name: options.name });
      if (settings.revision !== revision) return;
      if (configMap) settings.load(parseBundle(configMap, options));
      else settings.distrust();
    } catch (error) {
      throw error instanceof ApiError && error.code === 403 ? forbidden(error, options) : error;
    } finally {
      reader.close();
    }
  }

  return {
    controller,
    get bundle() {
      return settings.bundle;
    },
    onChange(listener) {
      settings.listeners.add(listener);
      return () => void settings.listeners.delete(listener);
    },
    runOnce,
    async start({ nats, ...connection } = {}) {
      await runOnce(connection);
      const replica = await startReplica({ ...connection, nats, controllers: [controller] });
      try {
        await replica.ready;
        // A ConfigMap that was deleted before the watch began never had an actor, so `gone` does not hear of it.
        await runOnce(connection);
      } catch (error) {
        await replica.stop();
        throw error;
      }
      return { stop: () => replica.stop() };
    },
    authenticate: (request) => settings.authenticate(request),
  };
}

/**
 * The controller `request-header`. It follows the ConfigMap `extension-apiserver-authentication` on every replica, and
 * only reports whether that is usable. To authenticate requests, use `createRequestHeader`.
 *
 * @example
 * ```ts
 * import { startReplica } from 'kube-troupe';
 * import requestHeader from 'kube-troupe/request-header';
 *
 * await startReplica({ controllers: [requestHeader] });
 * ```
 * @category Controllers
 */
export const requestHeader = createRequestHeader().controller;

export default requestHeader;
