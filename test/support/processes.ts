import { spawnSync } from 'node:child_process';

/** A zombie counts as dead: in a container, nothing may ever reap it. */
export function isAlive(pid: number): boolean {
  return /^\s*[^Z\s]/.test(spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).stdout);
}
