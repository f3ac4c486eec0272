/** Builds the `ctx` that a controller sees, over the parts of a run. */
import type { Context, Messages, ReadContext, Recipient } from '../api/context.js';
import type { Kind } from '../api/kind.js';
import type { KubeObject, Logger, Manifest, ObjectRef } from '../api/types.js';
import { issuesOf } from '../bus/requests.js';
import type { Redactor } from '../telemetry/redact.js';
import { isNoOp } from './compare.js';
import type { Reads } from './reads.js';
import type { Run } from './run.js';
import type { Scope } from './scope.js';
import type { Supervisor } from './supervisor.js';

export type AnyContext = Context<Kind, Kind, Kind, Kind, Record<string, unknown>>;

interface Reading {
  supervisor: Supervisor;
  scope: Scope;
  reads: Reads;
  redactor: Redactor;
  log: Logger;
}

export function readContext({ supervisor, scope, reads, redactor, log }: Reading): ReadContext {
  const read = <T>(work: () => Promise<unknown>): Promise<T> =>
    scope.run(() =>
      work().catch((error: unknown) => {
        reads.failure ??= error;
        throw error;
      }),
    ) as Promise<T>;
  return {
    options: supervisor.blueprint.options,
    setup: supervisor.setup,
    log,
    get signal() {
      return scope.signal;
    },
    get: (kind, ref) => read(() => reads.get(kind, ref)),
    list: (kind, options) => read(() => reads.list(kind, options)),
    discover: (apiVersion, kind) => read(() => reads.discover(apiVersion, kind)),
    sensitive: (value) => (redactor.noteValue(value), value),
  };
}

async function create(run: Run, manifest: Manifest): Promise<KubeObject> {
  const kind = run.supervisor.declared(manifest, 'owns');
  const namespace = kind.namespaced ? (manifest.metadata.namespace ?? run.actor.ref.namespace) : undefined;
  const created = await run.writes.create(kind, { ...manifest, metadata: { ...manifest.metadata, namespace } });
  return run.reads.handOut(created.object);
}

async function patch(run: Run, object: KubeObject, changes: object): Promise<KubeObject> {
  const kind = run.supervisor.declared(object, 'patches', 'owns');
  const current = run.patched.get(object.metadata.uid) ?? object;
  if (isNoOp(current, changes)) return current;
  await run.reads.confirmIfLagging();
  const result = (await run.writes.merge(kind, current, changes)).object;
  run.notePatched(result);
  return run.reads.handOut(result);
}

async function remove(run: Run, object: KubeObject): Promise<void> {
  const kind = run.supervisor.declared(object, 'owns');
  if (object.metadata.deletionTimestamp) return;
  await run.reads.confirm();
  await run.writes.delete(kind, run.patched.get(object.metadata.uid) ?? object);
}

async function post(
  run: Run,
  type: 'send' | 'ask',
  to: Recipient<Messages>,
  ref: ObjectRef,
  message: string,
  input: unknown,
): Promise<unknown> {
  const namespace = ref.namespace ?? run.actor.ref.namespace ?? '';
  const request = { type, controller: to.name, namespace, name: ref.name, message, input: run.redactor.value(input) };
  const reply = await run.services.post(to, request, run.scope.signal);
  const parsed = type === 'ask' ? to.messages?.[message]?.reply?.safeParse(reply) : undefined;
  if (parsed?.error) throw new Error(`the reply to ${message} is not valid: ${issuesOf(parsed.error)}`);
  return parsed?.data;
}

export function runContext(run: Run): AnyContext {
  const { scope, children, actor, supervisor } = run;
  const call = <T>(work: () => Promise<unknown>): Promise<T> => scope.run(work) as Promise<T>;
  const more: Omit<AnyContext, keyof ReadContext> = {
    cause: actor.cause,
    epoch: actor.tenure?.epoch ?? 0,
    inbox: (run.inbox = [...(actor.inbox ?? [])]),
    self: supervisor.blueprint.spec,
    apply: (child, options) => call(() => children.apply(child, options)),
    applyAll: (all, options) => call(() => children.applyAll(all, options)),
    ensure: (child) => call(() => children.ensure(child)),
    create: (object) => call(() => create(run, object)),
    patch: (object, changes) => call(() => patch(run, object, changes)),
    delete: (object) => call(() => remove(run, object)),
    restart: (target, cause, options) => call(() => run.restarts.request(target, cause, options)),
    send: (to, ref, type, input) => call(() => post(run, 'send', to, ref, type, input)),
    ask: (to, ref, type, input) => call(() => post(run, 'ask', to, ref, type, input)),
    wait: (reason, message, options) => ({ reason, message, prune: options?.prune ?? false }),
    keep(kind, ref) {
      scope.check();
      children.keep(supervisor.declared(kind, 'owns'), ref);
    },
    setStatus(status: object) {
      scope.check();
      if (!supervisor.blueprint.own)
        throw new TypeError("ctx.setStatus needs a `for` kind that is the controller's own");
      Object.assign(run.statusFields, status);
    },
    event(type, reason, message) {
      scope.check();
      run.events.add(type, reason, message);
    },
    requeueAfter(milliseconds) {
      scope.check();
      if (!(milliseconds >= 0)) throw new RangeError(`ctx.requeueAfter needs milliseconds, not ${milliseconds}`);
      run.requeueIn = Math.min(run.requeueIn, milliseconds);
    },
  };
  return Object.assign(readContext(run), more) as AnyContext;
}
