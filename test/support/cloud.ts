/** A service outside Kubernetes that assigns ids, lags, throttles and drops replies, and keeps a log to be judged by. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

export class Cloud {
  /** Every call that arrived. `done` is set if it was carried out. */
  readonly log = [];
  /** Gives `down`, `throttled`, `dropped` (carried out, with no reply), `hangs` or nothing. */
  faultFor = (_call): string | undefined => undefined;
  retryAfter = 1000;
  /** How long a new thing says that it is starting. */
  startsIn = 0;
  private readonly versions = new Map();
  private readonly idsByKey = new Map();

  constructor(public lag = 2000) {}

  /** As they really are. */
  get things() {
    return [...this.versions.values()].flatMap((versions) => versions.at(-1).thing ?? []);
  }

  calls(verb) {
    return this.log.filter((call) => call.verb === verb);
  }

  /** What a person does in the service's console. */
  put(thing) {
    this.versions.set(thing.id, [...(this.versions.get(thing.id) ?? []), { at: performance.now(), thing }]);
    this.idsByKey.set(thing.key, new Set(this.idsByKey.get(thing.key)).add(thing.id));
  }

  remove(id) {
    this.versions.get(id)?.push({ at: performance.now() });
  }

  /** Gives `{ status, body }`, or nothing if there is no reply. */
  handle(request) {
    const call = { ...request, at: performance.now() };
    call.fault = this.faultFor(call);
    this.log.push(call);
    if (call.fault === 'down') return { status: 503 };
    if (call.fault === 'throttled') return { status: 429, body: { retryAfter: this.retryAfter } };
    if (call.fault === 'hangs') return undefined;
    const reply = this.serve(call);
    call.done = reply.status === 200;
    return call.fault === 'dropped' ? undefined : reply;
  }

  private lagging(id) {
    return this.versions.get(id)?.findLast(({ at }) => at <= performance.now() - this.lag)?.thing;
  }

  private shown(id) {
    const thing = this.lagging(id);
    return thing && { ...thing.spec, up: performance.now() >= this.versions.get(id)[0].at + this.startsIn };
  }

  private serve(call) {
    const { verb, key, spec } = call;
    const real = this.versions.get(call.id)?.at(-1).thing;
    const ok = (body?) => ({ status: 200, body });
    if (verb === 'create') {
      if (real) return { status: 409 };
      call.id ||= `net-${this.versions.size + 1}`;
      this.put({ id: call.id, key, spec });
      return ok({ id: call.id, token: `token-of-${call.id}-${this.log.length}` });
    }
    if (verb === 'find') return ok([...(this.idsByKey.get(key) ?? [])].filter((id) => this.lagging(id)?.key === key));
    if (verb === 'list')
      return ok([...this.versions.keys()].flatMap((id) => (this.shown(id) ? { id, state: this.shown(id) } : [])));
    if (verb === 'observe') return this.shown(call.id) ? ok(this.shown(call.id)) : { status: 404 };
    // Its lag goes for these too, so a thing that has just been made cannot be deleted.
    if (!real || !this.shown(call.id)) return { status: 404 };
    if (verb === 'update') this.put({ ...real, spec });
    else this.remove(call.id);
    return ok();
  }

  /**
   * A thing's `tag` says for which object and name it was made. `mayGo` gives the time from which a tag's thing was no
   * longer wanted, and `wanted` has the tags that are now.
   */
  offences(wanted: string[], mayGo: (tag: string) => number = () => Infinity): string[] {
    const alive = new Map();
    const found = [];
    for (const { verb, id, spec, at } of this.log.filter(({ done }) => done)) {
      if (verb === 'create' && [...alive.values()].includes(spec.tag)) found.push(`${spec.tag} was made twice`);
      if (verb === 'create') alive.set(id, spec.tag);
      if (verb === 'delete' && at < mayGo(alive.get(id)))
        found.push(`${alive.get(id)} was deleted, and should have stayed`);
      if (verb === 'delete') alive.delete(id);
    }
    const tags = [...alive.values()];
    return [
      ...found,
      ...tags.filter((tag) => !wanted.includes(tag)).map((tag) => `${tag} has leaked`),
      ...wanted.filter((tag) => !tags.includes(tag)).map((tag) => `${tag} is missing`),
    ];
  }

  /** The most calls that arrived within one second. */
  busiestSecond(): number {
    let first = 0;
    return this.log.reduce((most, { at }, index) => {
      while (this.log[first].at <= at - 1000) first++;
      return Math.max(most, index - first + 1);
    }, 0);
  }

  /** Serves it on loopback. */
  async listen() {
    const server = createServer(async (request, response) => {
      const call = await json(request).catch(() => undefined);
      const reply = call && this.handle(call);
      if (reply) response.writeHead(reply.status).end(JSON.stringify(reply.body ?? null));
      else if (this.log.at(-1)?.fault !== 'hangs') request.socket.destroy();
    });
    server.keepAliveTimeout = 600_000;
    await once(server.listen(0, '127.0.0.1').unref(), 'listening');
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    return { url, stop: () => server.close().closeAllConnections() };
  }
}
