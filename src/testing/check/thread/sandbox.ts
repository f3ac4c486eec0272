/** Keeps the thread in which the user's code runs from reaching anything outside it. */
import childProcess from 'node:child_process';
import dgram from 'node:dgram';
import dns from 'node:dns';
import { syncBuiltinESMExports } from 'node:module';
import net from 'node:net';
import { UsageError } from '../../../api/errors.js';

/** These are taken before the clock is replaced. */
const real = { setTimeout, clearTimeout, setImmediate };
/** Something that stays open for good, such as a watch on a file, must not stop the clock. */
const MAX_OUTSIDE_WORK_MS = 4000;

export class OutsideCall extends Error {}

function addressIn(args: unknown[]): string {
  const [first, second] = args.flat();
  if (typeof first === 'number') return `${typeof second === 'string' ? second : 'localhost'}:${first}`;
  if (typeof first !== 'object' || first instanceof URL) return String(first);
  const { url, path, host = 'localhost', port } = first as Record<string, string | undefined>;
  return url ?? (port ? `${host}:${port}` : String(path));
}

/** Every connection, datagram, lookup and program is refused from now on, and `tell` hears of it. */
export function forbidOutsideCalls(tell: (call: OutsideCall) => void): void {
  const forbid = (owner: object, names: RegExp, what: string): void => {
    const refuse = (...args: unknown[]): never => {
      const call = new OutsideCall(
        `${what} ${addressIn(args).replace(/\/\/[^/]*@|[?#].*/g, (it) => (it[0] === '/' ? '//' : ''))}`,
      );
      tell(call);
      throw call;
    };
    for (const name of Object.getOwnPropertyNames(owner).filter((it) => names.test(it)))
      Object.assign(owner, { [name]: refuse });
  };
  forbid(globalThis, /^fetch$/, 'fetch');
  forbid(net.Socket.prototype, /^connect$/, 'connect to');
  forbid(net.Server.prototype, /^listen$/, 'listen on');
  forbid(dgram, /^createSocket$/, 'open a socket of the type');
  forbid(childProcess, /^(spawn|exec|fork)/, 'run');
  for (const owner of [dns, dns.promises, dns.Resolver.prototype, dns.promises.Resolver.prototype])
    forbid(owner, /^(lookup|resolve|reverse)/, 'look up');
  syncBuiltinESMExports();
}

/** Resolves when the thread has no real work left, such as reading a file or making a key. */
export function outsideWork(): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      real.clearTimeout(timer);
      process.off('beforeExit', done);
      // A thread ends after this event, unless it is given more to do.
      real.setImmediate(resolve);
    };
    const timer = real.setTimeout(done, MAX_OUTSIDE_WORK_MS).unref();
    process.on('beforeExit', done);
  });
}

export function refusalOf({ message }: OutsideCall, at: string | undefined): UsageError {
  return new UsageError(
    `the code tries to ${message}${at ? `, at ${at}` : ''}, and a check never touches your services. ` +
      'Reach them through what `setup` returns, and give the controller a stand-in for that: check: { setup: () => … }',
  );
}
