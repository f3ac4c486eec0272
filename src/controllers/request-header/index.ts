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

/** The front proxy's settings as this process knows them. */
export interface RequestHeader {
  /** Keeps the settings up to date. `start` runs it alone; it can also join a replica of your own. */
  readonly controller: Controller;
  /** The last good settings, if there have been any. */
  readonly bundle: RequestHeaderBundle | undefined;
  /** Calls `listener` after each real change, until the function that this returns is called. */
  onChange(listener: (bundle: RequestHeaderBundle) => void): () => void;
  /** Reads the ConfigMap once. Its absence is no error. */
  runOnce(connection?: { kubeconfig?: string; context?: string }): Promise<void>;
  /** Reads the ConfigMap, and follows it until `stop` is called. */
  start(connection?: { kubeconfig?: string; context?: string; nats?: string }): Promise<{ stop(): Promise<void> }>;
  /**
   * Says who is calling, or `undefined` unless the request came from the front proxy and names a user. Either way it
   * removes the front proxy's headers. The server needs `requestCert: true` and `rejectUnauthorized: false`.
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

/** Makes a controller together with the settings that it keeps. `defaults` become the defaults of its options. */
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

/** Follows the ConfigMap on every replica, and reports whether it is usable. */
export const requestHeader = createRequestHeader().controller;

export default requestHeader;
