import { fileURLToPath } from 'node:url';
import { keyCheck } from '../api/known-keys.js';
import { Child, type Exit } from './child.js';
import { checkWait, poll, type WaitOptions } from './eventually.js';
import type { FaultProxy } from './fault-proxy.js';
import type { WebhookFront } from './webhook-front.js';

/** Which operator is meant. What `startReplica` is not told, it takes from the group's last `install`. */
export interface OperatorOptions {
  /** Names of built-in controllers, or paths of modules. */
  controllers: string | readonly (string | URL)[] | URL;
  /** Default: `troupe`. */
  group?: string;
  /** Where its ServiceAccount and Leases are. Default: `troupe-system`. */
  namespace?: string;
  /** Further flags for the command. These are never taken from `install`. */
  args?: readonly string[];
}

export interface TestReplicaOptions extends Partial<OperatorOptions> {
  env?: Record<string, string>;
  /** Flags for Node itself. */
  nodeArgs?: readonly string[];
  /** `false` for none, or another URL such as a TCP proxy's. Default: the cluster's NATS. */
  nats?: boolean | string;
  /** Reach the API server through a fault proxy: this one, or with `true` a new one. */
  proxy?: boolean | FaultProxy;
  /** Use this kubeconfig in place of one with the ServiceAccount's token. */
  kubeconfig?: string;
  /** `false` returns at once, without waiting for `ready()`. */
  wait?: boolean;
  onLog?(line: LogLine): void;
  /** @internal The `troupe` command of another release. */
  cli?: string;
}

const OPERATOR_KEYS = { controllers: true, group: true, namespace: true, args: true } as const;
/** @internal */
export const checkOperator = keyCheck<OperatorOptions>(OPERATOR_KEYS);
/** @internal */
export const checkReplica = keyCheck<TestReplicaOptions>({
  ...OPERATOR_KEYS,
  env: true,
  nodeArgs: true,
  nats: true,
  proxy: true,
  kubeconfig: true,
  wait: true,
  onLog: true,
  cli: true,
});

/** Output that is not JSON, such as a crash's, becomes a line with the level `raw`. */
export interface LogLine {
  level: string;
  message: string;
  replica?: string;
  controller?: string;
  object?: string;
  [field: string]: unknown;
}

/** One `troupe run` process. */
export interface Replica {
  readonly pid: number;
  /** Its member id, from its last log line that has one. It changes when the replica rejoins. */
  readonly member: string;
  /** `host:port` of its probes and metrics. */
  readonly address: string;
  /** `host:port` of its webhooks, or `''` if it serves none. */
  readonly webhookAddress: string;
  readonly logs: readonly LogLine[];
  readonly proxy: FaultProxy | undefined;
  readonly exited: Promise<Exit>;
  /** Waits until it is an active member. Throws with its last output if it exits first. */
  ready(options?: WaitOptions): Promise<void>;
  /** Sends a signal, by default SIGKILL. */
  kill(signal?: NodeJS.Signals): void;
  /** Sends SIGTERM and waits until it has drained and exited. */
  stop(): Promise<Exit>;
}

/** @internal From `dist/testing` and from `src/testing` alike. */
export const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** @internal */
export function operatorFlags({
  controllers,
  group = 'troupe',
  namespace = 'troupe-system',
}: OperatorOptions): string[] {
  const names = [controllers].flat().map((entry) => (entry instanceof URL ? fileURLToPath(entry) : entry));
  return ['--controllers', names.join(','), '--group', group, '--namespace', namespace];
}

/** @internal The caller's own settings could point a replica at a real NATS or cluster. */
export function cleanEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(TROUPE_|KUBECONFIG$)/.test(name)));
}

/** @internal Variables, so that a caller's own flags win. */
export function webhookEnvironment({ url }: WebhookFront): Record<string, string> {
  return { TROUPE_WEBHOOK_URL: url, TROUPE_WEBHOOK_ADDR: '127.0.0.1:0' };
}

function parseLine(text: string): LogLine {
  try {
    const line = JSON.parse(text) as LogLine;
    if (typeof line.message === 'string') return line;
  } catch {
    // Not a log line.
  }
  return { level: 'raw', message: text };
}

/** @internal */
export class ReplicaProcess implements Replica {
  readonly logs: LogLine[] = [];
  readonly exited: Promise<Exit>;
  member = '';
  address = '';
  webhookAddress = '';
  #leaveFront: (() => void) | undefined;
  readonly #child: Child;

  constructor(
    args: string[],
    options: TestReplicaOptions,
    readonly proxy: FaultProxy | undefined,
    keptLines: number,
    front: WebhookFront,
  ) {
    this.#child = new Child(process.execPath, [...(options.nodeArgs ?? []), options.cli ?? CLI, 'run', ...args], {
      env: { ...cleanEnvironment(), ...webhookEnvironment(front), ...options.env },
      onLine: (text) => {
        const line = parseLine(text);
        if (this.logs.push(line) > keptLines) this.logs.shift();
        this.member = line.replica ?? this.member;
        if (line.message === 'serving probes') this.address = String(line.address);
        if (line.message === 'serving webhooks') {
          this.webhookAddress = String(line.address);
          this.#leaveFront = front.add(this.webhookAddress);
        }
        options.onLog?.(line);
      },
    });
    this.exited = this.#child.exited.finally(() => this.#leaveFront?.());
  }

  get pid(): number {
    return this.#child.pid;
  }

  async ready(options?: WaitOptions): Promise<void> {
    checkWait(options, 'replica.ready');
    const active = async (): Promise<boolean> => {
      if (!this.address) throw new Error('it does not serve its probes yet');
      const reply = await fetch(`http://${this.address}/readyz?active`);
      const text = await reply.text();
      if (!reply.ok) throw new Error(`/readyz gave ${reply.status} ${text}`);
      // Its log comes through a pipe, which may be slower than its probes.
      return (
        this.member !== '' &&
        (this.webhookAddress !== '' || !this.logs.some(({ message }) => message === 'serving a certificate'))
      );
    };
    const name = `the replica with pid ${this.pid}`;
    await poll(active, { ...options, what: `${name} to be ready`, giveUp: () => this.#child.assertRunning(name) });
  }

  kill(signal: NodeJS.Signals = 'SIGKILL'): void {
    this.#child.kill(signal);
  }

  stop(): Promise<Exit> {
    this.#leaveFront?.();
    this.kill('SIGTERM');
    this.kill('SIGCONT');
    return this.exited;
  }

  readonly tail = (): string => {
    const { exit, tail } = this.#child;
    const state = exit ? `, exited with ${exit.signal ?? exit.code}` : '';
    return [`replica ${this.member} (pid ${this.pid}${state}):`, ...tail.slice(-8)].join('\n  ');
  };
}
