import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { eventually } from 'kube-troupe/testing';

/** A running Node program, with what it has printed so far. */
export function startNode(args: string[], env: object = {}) {
  const child = spawn(process.execPath, args, { env: { ...process.env, ...env } });
  const running = {
    child,
    stdout: '',
    stderr: '',
    done: once(child, 'close').then(([code]) => ({ code, stdout: running.stdout, stderr: running.stderr })),
    /** Waits for `pattern` in what is printed from `from` on. */
    prints: (pattern: RegExp, from = 0): Promise<RegExpExecArray> =>
      eventually(
        () => {
          const found = pattern.exec(running.stdout.slice(from));
          if (!found) throw new Error(`${pattern} is not in:\n${running.stdout}${running.stderr}`);
          return found;
        },
        { timeout: 120_000 },
      ),
  };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text) => (running[stream] += text));
  }
  return running;
}

export const startTroupe = (args: string[], env?: object) => startNode(['dist/cli/main.js', ...args], env);
