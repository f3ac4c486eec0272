import { mkdtempSync, readFileSync, writeFileSync, chmodSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { Child } from '../../src/testing/processes/child.js';
import { poll } from '../../src/testing/eventually.js';
import type { Image } from './builder.js';

interface Pod {
  account: string;
  /** Default: the image's command. */
  args?: string[];
  /** As `uid:gid`. Default: the image's. */
  user?: string;
  /** Files to put in /run/files, by their names. */
  files?: Record<string, string>;
}

function volume(parent: string, files: Record<string, string>): string {
  const folder = mkdtempSync(join(parent, 'volume-'));
  chmodSync(folder, 0o755);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text, { mode: 0o644 });
  return folder;
}

/**
 * Runs an image as a kubelet would the chart's Pod: as PID 1, on a read-only root, as another user with no
 * capabilities, and with nothing but its ServiceAccount's files to find the cluster by. It shares only the network.
 */
export async function startContainer(cluster, { root, config }: Image, pod: Pod) {
  const namespace = 'troupe-system';
  const kubeconfig = await cluster.kubeconfigFor({ namespace, name: pod.account });
  const { token } = parse(readFileSync(kubeconfig, 'utf8')).users[0].user;
  const account = volume(cluster.folder, { token, namespace, 'ca.crt': readFileSync(cluster.tls.caFile, 'utf8') });
  const { hostname, port } = new URL(cluster.url);
  const env = {
    ...Object.fromEntries(config.Env.map((variable) => variable.split('='))),
    HOME: '/',
    KUBERNETES_SERVICE_HOST: hostname,
    KUBERNETES_SERVICE_PORT: port,
    TROUPE_HTTP_ADDR: '127.0.0.1:0',
    TROUPE_NATS: cluster.natsUrl,
  };
  const [uid, gid] = (pod.user ?? config.User).split(':');
  const args = [
    ['--ro-bind', root, '/', '--proc', '/proc', '--dev', '/dev', '--perms', '1777', '--tmpfs', '/tmp'],
    ['--tmpfs', '/run', '--ro-bind', volume(cluster.folder, pod.files ?? {}), '/run/files'],
    ['--dir', '/run/secrets/kubernetes.io', '--ro-bind', account, '/run/secrets/kubernetes.io/serviceaccount'],
    ['--unshare-pid', '--as-pid-1', '--chdir', config.WorkingDir],
    // In a user namespace it would still own root's files, and so could read what a Pod cannot.
    ['setpriv', `--reuid=${uid}`, `--regid=${gid}`, '--clear-groups', '--bounding-set=-all', '--no-new-privs'],
    config.Entrypoint,
    pod.args ?? config.Cmd ?? [],
  ];
  const lines: string[] = [];
  const sandbox = new Child('/usr/bin/bwrap', args.flat(), { env, onLine: (line) => lines.push(line) });
  const pid = () => Number.parseInt(readFileSync(`/proc/${sandbox.pid}/task/${sandbox.pid}/children`, 'utf8'));
  const giveUp = () => sandbox.assertRunning('the container');
  return {
    logs: (pattern: RegExp) => poll(() => pattern.exec(lines.join('\n')), { what: `${pattern} in its log`, giveUp }),
    inspect: (file: string) => readFileSync(`/proc/${pid()}/${file}`, 'utf8'),
    /** Sends SIGTERM, and gives the exit code. */
    async stop() {
      process.kill(pid(), 'SIGTERM');
      return (await poll(() => sandbox.exit, { what: 'the container to exit' })).code;
    },
    kill: () => void (sandbox.exit || process.kill(-sandbox.pid, 'SIGKILL')),
  };
}
