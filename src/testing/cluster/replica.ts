import { fileURLToPath } from 'node:url';
import { keyCheck } from '../../api/known-keys.js';
import { checkWait, poll, type WaitOptions } from '../eventually.js';
import { Child, type Exit } from '../processes/child.js';
import type { FaultProxy } from '../proxies/fault-proxy.js';
import type { WebhookFront } from './webhook-front.js';

/**
 * Says which operator `cluster.install` installs. `startReplica` takes whatever it is not told from the last `install`
 * of its group, except for `args`.
 *
 * @example
 * ```ts
 * const operator: OperatorOptions = { controllers: ['./src/site.ts', 'secret-sync'], group: 'sites' };
 * await cluster.install(operator);
 * await cluster.startReplica({ group: 'sites' });
 * ```
 * @category Replicas
 */
export interface OperatorOptions {
  /** The paths of modules, or names of built-in controllers. */
  controllers: string | readonly (string | URL)[] | URL;
  /** The operator's name. Default: `troupe`. */
  group?: string;
  /** Where its ServiceAccount and Leases are. Default: `troupe-system`. */
  namespace?: string;
  /** Further flags for the command, such as a controller's options. `startReplica` never takes these from `install`. */
  args?: readonly string[];
}

/**
 * What `cluster.startReplica` takes.
 *
 * @example
 * ```ts
 * const options: TestReplicaOptions = { args: ['--lease-duration', '2s'], proxy: true };
 * const replica = await cluster.startReplica(options);
 * ```
 * @category Replicas
 */
export interface TestReplicaOptions extends Partial<OperatorOptions> {
  /**
   * Further variables for the process. It inherits the test's, except `KUBECONFIG` and those that start with `TROUPE_`.
   */
  env?: Record<string, string>;
  /** Flags for Node itself. */
  nodeArgs?: readonly string[];
  /** `false` for no NATS, or another URL, such as a proxy's. Default: the cluster's NATS. */
  nats?: boolean | string;
  /** Reaches the API server through a fault proxy: this one, or with `true` a new one. Default: no proxy. */
  proxy?: boolean | FaultProxy;
  /** The path of a kubeconfig to use in place of one with the ServiceAccount's token. */
  kubeconfig?: string;
  /** `false` returns at once, without waiting until the replica is ready. Default: true. */
  wait?: boolean;
  /** Is called with each line that the replica logs. */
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

/**
 * One line of a test replica's log, with all its fields. Output that is not JSON, such as that of a crash, becomes a
 * line with the level `raw`.
 *
 * @example
 * ```ts
 * const replica = await cluster.startReplica();
 * const errors: LogLine[] = replica.logs.filter(({ level }) => level === 'error');
 * ```
 * @category Replicas
 */
export interface LogLine {
  /** `debug`, `info`, `warn`, `error` or `raw`. */
  level: string;
  /** The line's text. */
  message: string;
  /** The replica's id. */
  replica?: string;
  /** The controller's name, in a line of one of its runs. */
  controller?: string;
  /** The object that the run or the webhook is for. */
  object?: string;
  [field: string]: unknown;
}

/**
 * One `troupe run` process, as `cluster.startReplica` gives it.
 *
 * @example
 * ```ts
 * const replica: Replica = await cluster.startReplica();
 * replica.kill();
 * await replica.exited;
 * await cluster.startReplica(); // This one must finish the work.
 * ```
 * @category Replicas
 */
export interface Replica {
  /** The id of its process. */
  readonly pid: number;
  /** The id by which Leases and status messages name it, from its log. It changes if the replica has to rejoin. */
  readonly member: string;
  /** Where it serves its probes and metrics, as `host:port`. */
  readonly address: string;
  /** Where it serves its webhooks, as `host:port`. It is `''` if it has none. */
  readonly webhookAddress: string;
  /** The lines that it has logged so far. A cluster with `record: false` keeps the last 1,000. */
  readonly logs: readonly LogLine[];
  /** The proxy between it and the API server, if it was started with one. */
  readonly proxy: FaultProxy | undefined;
  /** Resolves when the process has ended. */
  readonly exited: Promise<Exit>;
  /** Waits until the replica takes part in the work. This throws with its last output if it exits first. */
  ready(options?: WaitOptions): Promise<void>;
  /** Sends the process a signal, by default SIGKILL. */
  kill(signal?: NodeJS.Signals): void;
  /**
   * Takes the replica out of the webhooks' address, sends it SIGTERM, and waits until it has handed its objects over
   * and exited.
   */
  stop(): Promise<Exit>;
}

/** @internal From `dist/testing` and from `src/testing` alike. */
export const CLI = fileURLToPath(new URL('../../../dist/cli/main.js', import.meta.url));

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
