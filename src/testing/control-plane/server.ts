import { poll } from '../eventually.js';
import { Child } from '../processes/child.js';
import type { Program } from '../processes/packages.js';
import { findProgram } from '../processes/programs.js';

/**
 * One of a test cluster's servers: `cluster.apiServer`, `cluster.etcd` or `cluster.nats`. It keeps its port and its
 * data over a restart.
 *
 * @example
 * ```ts
 * const nats: Server = cluster.nats;
 * await nats.stop(); // The controllers must go on without it.
 * await nats.start();
 * ```
 * @category Test clusters
 */
export interface Server {
  /** The id of its process, or `undefined` while it is stopped. */
  readonly pid: number | undefined;
  /** Starts the server unless it is running, and resolves when it is ready. */
  start(): Promise<void>;
  /** Kills the server, and resolves when it has gone. */
  stop(): Promise<void>;
  /** Kills the server and starts it again. */
  restart(): Promise<void>;
}

/**
 * One of `cluster.apiServers`. Besides stopping it, you can freeze it, as if its machine were lost.
 *
 * @example
 * ```ts
 * const cluster = await startCluster({ apiServers: 2 });
 * const first: ApiServer = cluster.apiServers[0];
 * first.freeze(); // Work must go on through the other.
 * ```
 * @category Test clusters
 */
export interface ApiServer extends Server {
  /** Its own address, which does not go through the balancer. */
  readonly url: string;
  /** Pauses the process. Its connections stay open and get no answer, as when its machine is lost. */
  freeze(): void;
  /** Lets a frozen server go on. */
  thaw(): void;
}

const DEFAULTS = {
  GOGC: '400',
  // An API server cannot ask an old etcd for its progress, and would send quiet watches no bookmarks. As a flag, this
  // would stop an etcd that does not know it.
  ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL: '1s',
};

/** @internal */
export class ServerProcess implements Server {
  #child?: Child;
  /** When the present process was started. */
  startedAt = 0;
  frozen = false;

  constructor(
    private readonly program: Program,
    private readonly args: string[],
    /** A line that it prints, or a probe. */
    private readonly ready: RegExp | (() => Promise<boolean>),
    private readonly kubernetes?: string,
  ) {}

  get pid(): number | undefined {
    return this.#child?.exit ? undefined : this.#child?.pid;
  }

  #printed = false;

  async start(): Promise<void> {
    const { program, ready } = this;
    const path = await findProgram(program, undefined, this.kubernetes);
    if (!this.pid) {
      this.#printed = false;
      this.frozen = false;
      this.startedAt = Date.now();
      const onLine = (line: string): void => void (this.#printed ||= ready instanceof RegExp && ready.test(line));
      this.#child = new Child(path, this.args, { onLine, env: { ...DEFAULTS, ...withoutEtcdSettings() } });
    }
    const child = this.#child!;
    const check = ready instanceof RegExp ? () => this.#printed : ready;
    await poll(check, { what: `${program} to start`, timeout: 120_000, giveUp: () => child.assertRunning(program) });
  }

  async stop(): Promise<void> {
    this.#child?.kill('SIGKILL');
    await this.#child?.exited;
  }

  async restart(): Promise<void> {
    await this.stop();
    await this.start();
  }

  freeze(): void {
    this.frozen = true;
    this.#child?.kill('SIGSTOP');
  }

  thaw(): void {
    this.frozen = false;
    this.#child?.kill('SIGCONT');
  }
}

/** etcd refuses to start when a variable repeats one of its flags. */
function withoutEtcdSettings(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('ETCD_')));
}
