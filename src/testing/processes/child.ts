import { type ChildProcess, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

/**
 * How a replica's process ended.
 *
 * @example
 * ```ts
 * const replica = await cluster.startReplica();
 * const { code }: Exit = await replica.stop();
 * assert.equal(code, 0);
 * ```
 * @category Replicas
 */
export interface Exit {
  /** Its exit code, or `null` if a signal ended it. */
  code: number | null;
  /** The signal that ended it, or `null` if it exited by itself. */
  signal: NodeJS.Signals | null;
}

/**
 * Runs a shell command when this process ends, however it ends: the shell waits on a pipe that only this process
 * holds. Returns a function that calls it off.
 */
function afterDeath(script: string, argument: string): () => void {
  const shell = spawn('/bin/sh', ['-c', `read -r _; ${script}`, 'troupe-cleanup', argument], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  shell.unref();
  (shell.stdin as Socket).unref();
  return () => void shell.kill('SIGKILL');
}

/** @internal A folder that does not outlive this process. */
export function scratchFolder(): { path: string; remove(): Promise<void> } {
  const path = mkdtempSync(join(tmpdir(), 'troupe-'));
  // The pause lets the servers that write there die first.
  const cancel = afterDeath('sleep 1; rm -rf "$1"', path);
  return { path, remove: () => rm(path, { recursive: true, force: true, maxRetries: 3 }).then(cancel) };
}

const TAIL = 20;

/** @internal A process that does not outlive this one. It has its own process group, so Ctrl-C does not reach it. */
export class Child {
  readonly exited: Promise<Exit>;
  readonly tail: string[] = [];
  exit?: Exit;
  readonly #process: ChildProcess;

  constructor(command: string, args: string[], options: { env?: NodeJS.ProcessEnv; onLine?(line: string): void } = {}) {
    const child = spawn(command, args, { detached: true, env: options.env, stdio: ['ignore', 'pipe', 'pipe'] });
    this.#process = child;
    const cancel = child.pid ? afterDeath('kill -s KILL -- "-$1"', String(child.pid)) : () => {};
    const hear = (line: string): void => {
      if (this.tail.push(line) > TAIL) this.tail.shift();
      options.onLine?.(line);
    };
    for (const input of [child.stdout, child.stderr]) createInterface({ input }).on('line', hear);
    child.on('error', (error) => hear(error.message)).on('exit', cancel);
    this.exited = new Promise((resolve) =>
      child.on('close', (code, signal) => resolve((this.exit = { code, signal }))),
    );
  }

  get pid(): number {
    return this.#process.pid!;
  }

  kill(signal: NodeJS.Signals): void {
    this.#process.kill(signal);
  }

  /** Throws, with the last output, if the process has ended. */
  assertRunning(name: string): void {
    if (this.exit)
      throw new Error(`${name} exited with ${this.exit.signal ?? this.exit.code}:\n${this.tail.join('\n')}`);
  }
}

const taken = new Set<number>();

/** @internal Below the range that the system gives to outgoing connections, so it stays free while a server restarts. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(12_000, 32_000);
    if (taken.has(port)) continue;
    taken.add(port);
    const free = await new Promise<boolean>((resolve, reject) => {
      const probe = createServer().listen(port, '127.0.0.1', () => probe.close(() => resolve(true)));
      probe.on('error', (error: NodeJS.ErrnoException) =>
        error.code === 'EADDRINUSE' ? resolve(false) : reject(error),
      );
    });
    if (free) return port;
  }
}
