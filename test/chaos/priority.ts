import type { ChildProcess } from 'node:child_process';
import { subscribe } from 'node:diagnostics_channel';
import { readFileSync, writeFileSync } from 'node:fs';
import { setPriority } from 'node:os';

const NICE = 10;

const autogroupOf = (pid: number | 'self'): string => `/proc/${pid}/autogroup`;

/** Where Linux shares the cores among sessions first, only a session's priority counts. */
function lower(pid: number): void {
  try {
    setPriority(pid, NICE);
    const shared = readFileSync(autogroupOf(pid), 'utf8') === readFileSync(autogroupOf('self'), 'utf8');
    if (!shared) writeFileSync(autogroupOf(pid), String(NICE));
  } catch (error) {
    const { code, info } = error as { code: string; info?: { code: string } };
    // Only root may set more than ten sessions' priorities in a second.
    if (code === 'EAGAIN') setTimeout(lower, 100, pid).unref();
    // The process has ended, or the system has no such groups.
    else if (!['ESRCH', 'ENOENT'].includes(info?.code ?? code)) throw error;
  }
}

/**
 * Makes every later child of this process give way to it. Its proxies are the replicas' network, and on full cores
 * they would stand still for seconds: a partition of every replica, which the judge knows nothing of.
 */
export function putProxiesFirst(): void {
  subscribe('child_process', (message) => {
    const child = (message as { process: ChildProcess }).process;
    child.once('spawn', () => lower(child.pid!));
  });
}
