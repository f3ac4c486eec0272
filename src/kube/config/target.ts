/** Chooses the server and the user, by kubectl's rules. */
import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { messageOf, UsageError } from '../../api/errors.js';
import { type ClusterEntry, documentsOf, type Kubeconfig, readKubeconfig, type UserEntry } from './kubeconfig-file.js';
import { parseProxy, proxyFor } from '../http/proxy.js';

const POD_FILES = '/var/run/secrets/kubernetes.io/serviceaccount';

export interface TargetOptions {
  kubeconfig?: string;
  context?: string;
}

/** Where a client goes, and as whom. It is plain data, so that another thread can go to the same place. */
export interface Target {
  server: string;
  proxy?: string;
  namespace: string;
  cluster: ClusterEntry;
  user: UserEntry;
  /** Where it was read. A Pod's has none. */
  source?: { files: string[]; context: string; user: string | undefined };
}

function unusable(files: string[], cause: unknown): UsageError {
  const message = `cannot use the kubeconfig ${files.join(delimiter)}: ${messageOf(cause)}`;
  return new UsageError(`${message}. Mend it or pass --kubeconfig.`);
}

/** The first file to set the current context, or to use a name, decides. */
function merge(files: string[]): Kubeconfig {
  const configs = files.map((file) => {
    try {
      return readKubeconfig(file);
    } catch (cause) {
      throw unusable([file], cause);
    }
  });
  const lastFirst = configs.toReversed();
  return {
    current: configs.find(({ current }) => current)?.current,
    clusters: new Map(lastFirst.flatMap(({ clusters }) => [...clusters])),
    users: new Map(lastFirst.flatMap(({ users }) => [...users])),
    contexts: new Map(lastFirst.flatMap(({ contexts }) => [...contexts])),
  };
}

function serverOf({ server }: ClusterEntry): URL {
  const text = server?.includes('://') ? server : `http://${server ?? ''}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error('its cluster needs a server such as https://host:6443');
  return new URL(url.origin + url.pathname);
}

/** What kubectl refuses, because it would have to guess which of two settings is meant. */
function checkConflicts(cluster: ClusterEntry, user: UserEntry): void {
  const fields: Record<string, unknown> = { ...cluster, ...user };
  const conflicts = [
    ['certificate-authority', 'certificate-authority-data'],
    ['certificate-authority', 'insecure-skip-tls-verify'],
    ['certificate-authority-data', 'insecure-skip-tls-verify'],
    ['client-certificate', 'client-certificate-data'],
    ['client-key', 'client-key-data'],
    ['token', 'username'],
    ['token', 'password'],
    ['auth-provider', 'exec'],
  ];
  const conflict = conflicts.find((names) => names.every((name) => fields[name]));
  if (conflict) throw new Error(`it sets both ${conflict.join(' and ')}`);
  const qualified = user['as-uid'] || user['as-groups']?.length || Object.keys(user['as-user-extra'] ?? {}).length;
  if (qualified && !user.as) throw new Error('it sets as-uid, as-groups or as-user-extra without as');
}

function select(config: Kubeconfig, files: string[], name: string | undefined): Target {
  const known = [...config.contexts.keys()].sort().join(', ');
  if (!known && !config.clusters.size) throw new Error('it is empty');
  const context = name ? config.contexts.get(name) : undefined;
  if (!name || !context) {
    const problem = name ? `it has no context ${name}` : 'it has no current-context';
    throw new Error(known && files.length ? `${problem}; --context takes one of ${known}` : problem);
  }
  const cluster = config.clusters.get(context.cluster ?? '');
  if (!cluster) throw new Error(`the context ${name} names no cluster that it has`);
  const server = serverOf(cluster);
  const user = config.users.get(context.user ?? '');
  if (!user && context.user && server.protocol === 'https:') throw new Error(`it has no user ${context.user}`);
  checkConflicts(cluster, user ?? {});
  const proxy = cluster['proxy-url'] ? parseProxy(cluster['proxy-url'], 'proxy-url') : proxyFor(server, process.env);
  return {
    server: server.href,
    proxy: proxy?.href,
    namespace: context.namespace || 'default',
    cluster,
    user: user ?? {},
    source: { files: files.map((file) => resolve(file)), context: name, user: context.user },
  };
}

/** From a kubeconfig that is in no file. Its paths count from the root, and an only context needs no `current-context`. */
export function targetIn(bytes: Buffer): Target {
  const config = readKubeconfig(
    '/kubeconfig',
    documentsOf(bytes).filter((it) => it.errors.length || it.toJS() !== null),
  );
  const [first, second] = config.contexts.keys();
  return select(config, [], config.current || (second === undefined ? first : undefined));
}

/** It takes no proxy: a Pod's `HTTPS_PROXY` is for the way out of the cluster. */
function podTarget(host: string, port: string): Target {
  const namespace = join(POD_FILES, 'namespace');
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    namespace: (existsSync(namespace) && readFileSync(namespace, 'utf8').trim()) || 'default',
    cluster: { 'certificate-authority': join(POD_FILES, 'ca.crt') },
    user: { tokenFile: join(POD_FILES, 'token') },
  };
}

/** Where kubectl would fall back to localhost:8080, this throws. */
export function findTarget({ kubeconfig, context }: TargetOptions): Target {
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  const listed = KUBECONFIG ? KUBECONFIG.split(delimiter) : [join(homedir(), '.kube', 'config')];
  const files = kubeconfig ? [kubeconfig] : listed.filter((file) => existsSync(file));
  const config = merge(files);
  const name = context || config.current;
  if (host && !kubeconfig && !name) return podTarget(host, port);
  if (!files.length) {
    const looked = `found no cluster to talk to: there is no ${listed.filter(Boolean).join(' or ')}`;
    throw new UsageError(`${looked}. Pass --kubeconfig FILE, set KUBECONFIG, or run in a Pod without --context.`);
  }
  try {
    return select(config, files, name);
  } catch (cause) {
    throw unusable(files, cause);
  }
}

/**
 * The same context as its files have it now, which a login may have renewed. It throws if that has become another
 * server or user, so that no credential goes where it was not meant to.
 */
export function rereadTarget(target: Target): Target {
  const { source } = target;
  if (!source?.files.length) return target;
  const now = select(merge(source.files.filter((file) => existsSync(file))), source.files, source.context);
  if (now.server !== target.server || now.source!.user !== source.user) {
    throw new Error(`the context ${source.context} now names another server or user; restart to follow it`);
  }
  return { ...now, proxy: target.proxy };
}
