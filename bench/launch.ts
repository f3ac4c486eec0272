/** Starts the contenders' processes. */
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { findProgram, type Replica, type TestReplicaOptions } from 'kube-troupe/testing';
import { parse } from 'yaml';
import { Child } from '../src/testing/processes/child.js';
import { type Arena, contender } from './arena.js';
import { profiling } from './measure.js';

export interface Running {
  pid: number;
  /** Resolves to its last output. */
  exited: Promise<string>;
  stop(): Promise<unknown>;
  replica?: Replica;
}

function child(command: string, args: string[]): Running {
  const process = new Child(command, args);
  const exited = process.exited.then(() => process.tail.join('\n'));
  return { pid: process.pid, exited, stop: () => (process.kill('SIGKILL'), exited) };
}

export function bare({ cluster, kubeconfig }: Arena, script: string, fenced = true): Running {
  const { token } = parse(readFileSync(kubeconfig, 'utf8')).users[0].user;
  return child(process.execPath, [fileURLToPath(contender(script)), cluster.url, token, fenced ? 'fenced' : '']);
}

export function clientNode({ kubeconfig }: Arena, script: string): Running {
  return child(process.execPath, [fileURLToPath(contender(script)), kubeconfig]);
}

export async function go({ kubeconfig }: Arena, ...flags: string[]): Promise<Running> {
  return child(await findProgram('kube-controller-manager'), [
    ...[`--kubeconfig=${kubeconfig}`, '--leader-elect=false', '--secure-port=0'],
    ...['--kube-api-qps=100000', '--kube-api-burst=100000', ...flags],
  ]);
}

export async function troupe(
  { cluster, kubeconfig }: Arena,
  script: string,
  options: TestReplicaOptions = {},
): Promise<Running> {
  const replica = await cluster.startReplica({
    controllers: contender(script),
    kubeconfig,
    nodeArgs: profiling,
    wait: false,
    ...options,
  });
  const exited = replica.exited.then(() =>
    replica.logs
      .slice(-20)
      .map(({ message }) => message)
      .join('\n'),
  );
  return { pid: replica.pid, exited, stop: () => replica.stop(), replica };
}
