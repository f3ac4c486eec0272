/** One kubeconfig file, checked, and with its paths made absolute. */
import { accessSync, constants, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { type Document, isMap, parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { issuesOf } from '../../api/issues.js';

/** Go reads null as it does a field that is left out, and kubectl writes it for an empty list. */
const optional = <T extends z.ZodType>(schema: T): z.ZodOptional<z.ZodType<z.output<T> | undefined>> =>
  schema
    .nullable()
    .transform((value) => value ?? undefined)
    .optional();

const text = optional(z.string());
const texts = optional(z.array(z.string()));
/** kubectl reads YAML 1.1, in which `yes` and `off` are booleans too. */
const toggle = optional(z.union([z.boolean(), z.stringbool()], 'must be true or false'));

const cluster = z.object({
  server: text,
  'tls-server-name': text,
  'insecure-skip-tls-verify': toggle,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'proxy-url': text,
  'disable-compression': toggle,
  extensions: optional(z.array(z.object({ name: z.string(), extension: z.unknown() }))),
});

const exec = z.object({
  apiVersion: text,
  command: z.string().min(1),
  args: texts,
  env: optional(z.array(z.object({ name: z.string().min(1), value: text }))),
  installHint: text,
  provideClusterInfo: toggle,
  interactiveMode: optional(z.enum(['', 'Never', 'IfAvailable', 'Always'])),
});

const user = z.object({
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  as: text,
  'as-uid': text,
  'as-groups': texts,
  'as-user-extra': optional(z.record(z.string(), z.array(z.string()))),
  'auth-provider': optional(z.object({ name: z.string(), config: optional(z.record(z.string(), text)) })),
  exec: optional(exec),
});

const context = z.object({ cluster: text, user: text, namespace: text });

const document = z.object({
  kind: optional(z.literal('Config')),
  'current-context': text,
  clusters: optional(z.array(z.object({ name: text, cluster: optional(cluster) }))),
  users: optional(z.array(z.object({ name: text, user: optional(user) }))),
  contexts: optional(z.array(z.object({ name: text, context: optional(context) }))),
});

export type ClusterEntry = z.output<typeof cluster>;
export type UserEntry = z.output<typeof user> & { origin?: { file: string; name: string | undefined } };
export type ExecEntry = z.output<typeof exec>;

export interface Kubeconfig {
  current: string | undefined;
  clusters: Map<string, ClusterEntry>;
  users: Map<string, UserEntry>;
  contexts: Map<string, z.output<typeof context>>;
}

function byName<Item extends { name?: string }, Entry>(
  what: string,
  items: Item[] = [],
  entryOf: (item: Item) => Entry,
): Map<string, Entry> {
  const entries = new Map<string, Entry>();
  for (const item of items) {
    const name = item.name ?? '';
    if (entries.has(name)) throw new Error(`it has two ${what} named ${name}`);
    entries.set(name, entryOf(item));
  }
  return entries;
}

export function documentsIn(file: string): Document[] {
  return documentsOf(readFileSync(file));
}

export function documentsOf(bytes: Buffer): Document[] {
  // As `kubectl config view > file` writes it in Windows PowerShell.
  const source = new TextDecoder(bytes[0] === 0xff ? 'utf-16le' : 'utf-8').decode(bytes);
  const documents = parseAllDocuments(source, { merge: true, uniqueKeys: false });
  const [error] = documents[0]?.errors ?? [];
  // The parser's own message may quote the file, which holds credentials.
  if (error) throw new Error(`line ${error.linePos?.[0].line} is not YAML (${error.code})`);
  try {
    for (const it of documents) it.toJS();
  } catch {
    throw new Error('it has an alias or a merge that cannot be resolved; quote any value that begins with *');
  }
  return documents;
}

/** Gives a function that changes settings of a user's auth-provider. It throws at once if that could not be done. */
export function providerEditor({ file, name }: NonNullable<UserEntry['origin']>): (settings: object) => void {
  const edited = (settings: object): string => {
    const documents = documentsIn(file);
    const index = document.parse(documents[0]?.toJS()).users?.findIndex((it) => it.name === name);
    const config = documents[0]!.getIn(['users', index, 'user', 'auth-provider', 'config']);
    if (!isMap(config)) throw new Error(`${file} does not spell out the auth-provider of ${name}`);
    for (const [key, value] of Object.entries(settings)) config.set(key, value);
    return documents.map((it) => it.toString({ lineWidth: 0 })).join('');
  };
  accessSync(file, constants.W_OK);
  edited({});
  return (settings) => {
    // kubectl's own lock.
    writeFileSync(`${file}.lock`, '', { flag: 'wx' });
    try {
      writeFileSync(file, edited(settings));
    } finally {
      rmSync(`${file}.lock`);
    }
  };
}

export function readKubeconfig(file: string, documents = documentsIn(file)): Kubeconfig {
  const { data, error } = document.safeParse(documents[0]?.toJS() ?? {});
  if (error) throw new Error(issuesOf(error));
  const beside = (path: string | undefined): string | undefined => path && resolve(dirname(file), path);
  // A bare name is looked for on PATH.
  const located = (command: string): string => (basename(command) === command ? command : beside(command)!);
  return {
    current: data['current-context'],
    contexts: byName('contexts', data.contexts, ({ context = {} }) => context),
    clusters: byName('clusters', data.clusters, ({ cluster = {} }) => ({
      ...cluster,
      'certificate-authority': beside(cluster['certificate-authority']),
    })),
    users: byName('users', data.users, ({ name, user = {} }) => ({
      ...user,
      origin: { file: resolve(file), name },
      'client-certificate': beside(user['client-certificate']),
      'client-key': beside(user['client-key']),
      tokenFile: beside(user.tokenFile),
      exec: user.exec && { ...user.exec, command: located(user.exec.command) },
    })),
  };
}
