/** Which login plugins may run, as the user's `kuberc` says for kubectl. */
import { accessSync, constants, existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../../api/errors.js';
import { issuesOf } from '../../api/issues.js';
import { documentsIn } from './kubeconfig-file.js';

const preference = z
  .object({
    credentialPluginPolicy: z.enum(['', 'AllowAll', 'DenyAll', 'Allowlist']).nullish(),
    // kubectl 1.35 calls an entry's command its `name`.
    credentialPluginAllowlist: z
      .array(z.object({ command: z.string().optional(), name: z.string().optional() }))
      .nullish(),
  })
  .refine(
    (it) => !it.credentialPluginAllowlist || it.credentialPluginPolicy === 'Allowlist',
    'credentialPluginAllowlist needs credentialPluginPolicy: Allowlist',
  );

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

function locate(command: string, { PATH = '' }: NodeJS.ProcessEnv): string | undefined {
  if (command.includes('/')) return resolve(command);
  return PATH.split(delimiter)
    .map((folder) => resolve(folder, command))
    .find(isExecutable);
}

/** A file that cannot be understood allows nothing. */
function preferencesIn(file: string): z.output<typeof preference>[] {
  try {
    return documentsIn(file).map((document) => {
      if (document.errors[0]) throw document.errors[0];
      const { data, error } = preference.safeParse(document.toJS() ?? {});
      if (error) throw new Error(issuesOf(error));
      return data;
    });
  } catch (error) {
    throw new Error(`no login plugin is run, since ${file} cannot be read: ${messageOf(error)}`);
  }
}

/** Throws unless `command` may run. Gives the program that was checked, which a plugin's own PATH must not change. */
export function allowedProgram(command: string, env: NodeJS.ProcessEnv): string {
  const file = env.KUBERC || join(homedir(), '.kube', 'kuberc');
  if (env.KUBERC === 'off' || env.KUBECTL_KUBERC === 'false' || (!env.KUBERC && !existsSync(file))) return command;
  const program = locate(command, env) ?? command;
  for (const { credentialPluginPolicy: policy, credentialPluginAllowlist: list } of preferencesIn(file)) {
    const allowed = (list ?? []).flatMap((entry) => entry.command || entry.name || []);
    const isListed = allowed.some((it) => (locate(it, env) ?? it) === program);
    if (policy === 'DenyAll' || (policy === 'Allowlist' && !isListed)) {
      throw new Error(`the plugin ${command} is not allowed: ${file} has credentialPluginPolicy: ${policy}`);
    }
  }
  return program;
}
