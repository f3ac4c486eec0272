/** Runs a kubeconfig's login plugin. It has the terminal, so that it can ask for a code or show a link. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import { isMainThread } from 'node:worker_threads';
import { parse } from 'yaml';
import { z } from 'zod';
import type { Login } from './access.js';
import type { ClusterEntry, ExecEntry } from './kubeconfig-file.js';
import { allowedProgram } from './plugin-policy.js';

const GROUP = 'client.authentication.k8s.io';

const credential = z.object({
  apiVersion: z.string().optional(),
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
  }),
});

function clusterInfo(cluster: ClusterEntry, ca: string | undefined): object {
  const { extensions, 'certificate-authority': _file, ...settings } = cluster;
  return {
    ...settings,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    config: extensions?.find(({ name }) => name === `${GROUP}/exec`)?.extension ?? null,
  };
}

/** No error quotes `output`, which holds a credential. */
function loginIn(output: string, { command, apiVersion }: ExecEntry): Login {
  let printed: z.output<typeof credential>;
  try {
    printed = credential.parse(parse(output, { logLevel: 'error' }));
  } catch {
    throw new Error(`the plugin ${command} did not print an ExecCredential with a valid status`);
  }
  if (apiVersion && printed.apiVersion && printed.apiVersion !== apiVersion) {
    throw new Error(`the plugin ${command} answered in ${printed.apiVersion}, and the kubeconfig says ${apiVersion}`);
  }
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp: expiry } = printed.status;
  if (!token && !cert) throw new Error(`the plugin ${command} gave neither a token nor a certificate`);
  return {
    token: token || undefined,
    cert: cert || undefined,
    key: key || undefined,
    expiresAt: expiry ? Date.parse(expiry) : Infinity,
  };
}

export async function runPlugin(
  exec: ExecEntry,
  cluster: ClusterEntry,
  ca: string | undefined,
  signal: AbortSignal,
): Promise<Login> {
  const { command, args = [], env = [], interactiveMode, installHint } = exec;
  const apiVersion = exec.apiVersion || `${GROUP}/v1beta1`;
  if (![`${GROUP}/v1`, `${GROUP}/v1beta1`].includes(apiVersion)) {
    throw new Error(`the plugin ${command} is set to ${apiVersion}; change that to ${GROUP}/v1beta1`);
  }
  const interactive = interactiveMode !== 'Never' && isMainThread && isatty(0);
  if (interactiveMode === 'Always' && !interactive) {
    throw new Error(`the plugin ${command} has interactiveMode Always, and standard input is not a terminal`);
  }
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(cluster, ca) : undefined };
  const child = spawn(allowedProgram(command, process.env), args, {
    signal,
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    env: {
      ...process.env,
      ...Object.fromEntries(env.map(({ name, value = '' }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
    },
  });
  const [output] = await Promise.all([text(child.stdout), once(child, 'close')]).catch(
    (error: NodeJS.ErrnoException) => {
      const why = error.code === 'ENOENT' ? `it is not installed. ${installHint ?? ''}` : error.message;
      throw new Error(`cannot run the plugin ${command}: ${why}`);
    },
  );
  if (child.exitCode !== 0) throw new Error(`the plugin ${command} exited with ${child.signalCode ?? child.exitCode}`);
  return loginIn(output, exec);
}
