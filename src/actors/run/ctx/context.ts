/** Builds the `ctx` that a controller sees, over the parts of a run. */
import type {
  Context,
  Messages,
  NewCondition,
  PatchOptions,
  ReadContext,
  Recipient,
  Wait,
} from '../../../api/context.js';
import {
  type External,
  isExternal,
  type ManageOptions,
  type ThingContext,
  type ThingRef,
} from '../../../api/external.js';
import { issuesOf } from '../../../api/issues.js';
import type { Kind } from '../../../api/kind.js';
import { checkRef, keyCheck } from '../../../api/known-keys.js';
import { schemaFailure } from '../../../api/parsed.js';
import type { Condition } from '../../../api/resource.js';
import type { KubeObject, ObjectRef } from '../../../api/types.js';
import type { OnOmitted } from '../../../kube/cache/indexes.js';
import { declaredExternal, writableKind } from '../../definition/blueprint.js';
import type { Children } from '../children/children.js';
import type { OutsideRun } from '../things/outside-run.js';
import type { OwnThings } from '../things/things.js';
import type { Edits } from './edits.js';
import type { RunOutput } from '../../report/output.js';
import type { Found, Post, RunReader, RunInput } from '../../ports.js';
import { readContext } from './read-context.js';
import type { Restarts } from './restarts.js';
import type { Scope } from './scope.js';
import type { Subresources } from './subresources.js';

export type AnyContext = Context<Kind, Kind, Kind, Kind, Record<string, unknown>> &
  ThingContext<Kind | External, Kind | External, unknown>;

export interface ContextParts {
  input: Pick<RunInput, 'blueprint' | 'setup' | 'wake' | 'epoch' | 'inbox' | 'ownerId'>;
  /** That of the run's object. */
  namespace: string | undefined;
  generation: number | undefined;
  finalizing: boolean;
  scope: Scope;
  reader: RunReader;
  post: Post;
  /** Of a message that is sent now. */
  hops(): number;
  children: Children;
  outside: Pick<OutsideRun, 'get' | 'things'> | undefined;
  /** The chart's step that gets this `ctx`. */
  step: string | undefined;
  edits: Edits;
  subresources: Subresources;
  /** Unset unless the controller has `restarts`. */
  restarts: Restarts | undefined;
  output: RunOutput;
  /** Takes each wait that the controller makes. */
  waits: Wait[];
}

const checkCondition = keyCheck<NewCondition & Pick<Condition, 'lastTransitionTime' | 'observedGeneration'>>({
  type: true,
  status: true,
  reason: true,
  message: true,
  // Troupe keeps these two itself, but a condition that was read from a status has them.
  lastTransitionTime: true,
  observedGeneration: true,
});
const checkWait = keyCheck<{ prune?: boolean }>({ prune: true });

interface Message {
  type: 'send' | 'ask';
  to: Recipient<Messages>;
  ref: ObjectRef;
  message: string;
  input: unknown;
}

async function deliver({ post, hops, scope, namespace: home }: ContextParts, sent: Message): Promise<unknown> {
  const { type, to, ref, message } = sent;
  const namespace = ref.namespace ?? home ?? '';
  const input = scope.origin.redactor.value(sent.input);
  const request = { type, controller: to.name, namespace, name: ref.name, message, input, hops: hops() };
  const send = (traceparent?: string): Promise<unknown> => post(to, { ...request, traceparent }, scope.lifetime.signal);
  const recipient = { 'troupe.recipient': [to.name, namespace, ref.name].filter(Boolean).join('/') };
  const reply = await (scope.origin.trace?.child(`${type} ${message}`, recipient, send) ?? send());
  const parsed = type === 'ask' ? to.messages?.[message]?.reply?.safeParse(reply) : undefined;
  if (parsed?.error) throw new Error(`the reply to ${message} is not valid: ${issuesOf(parsed.error)}`);
  return parsed?.data;
}

export function runContext(parts: ContextParts): AnyContext {
  const { input, scope, reader, children, edits, subresources, restarts, output } = parts;
  const { blueprint, setup } = input;
  const call = <T>(method: string, work: () => Promise<unknown>): Promise<T> => scope.call(method, work) as Promise<T>;
  const asRead = (reply: Promise<unknown>): Promise<unknown> =>
    reply.catch((error: unknown) => Promise.reject(reader.failed(error)));
  const owned = (kind: Kind): Kind => writableKind(blueprint, kind, 'owns');
  const namer = { children, step: parts.step };
  const thingsOf = (kind: External): OwnThings => {
    declaredExternal(blueprint, kind, 'owns');
    return parts.outside!.things!;
  };
  const handOut = ({ kind, object }: Found): KubeObject => scope.handOut(kind, object);
  const checkStatus = (method: string): void => {
    scope.lifetime.check();
    if (!blueprint.writesStatus) throw new TypeError(`ctx.${method} needs a \`for\` kind that is the controller's own`);
  };
  // One bad object must not stop the work for the rest. But `finalize` destroys, and so needs the whole answer.
  const omit: OnOmitted = (error) => {
    reader.failed(error);
    if (parts.finalizing) throw error;
    output.notice('Warning', error.reason, error.message);
  };
  const more: Omit<AnyContext, keyof ReadContext | 'manage'> = {
    cause: input.wake.cause,
    epoch: input.epoch,
    inbox: input.inbox.map(({ hops, traceparent, ...letter }) => letter),
    self: blueprint.spec,
    apply: (child, options) => call('apply', () => children.apply(child, options).then(handOut)),
    applyAll: (all, options) =>
      call('applyAll', async () => {
        const result = await children.applyAll(all, options);
        return { ...result, applied: result.applied.map(handOut) };
      }),
    ensure: (child) =>
      call('ensure', async () => {
        const found = await children.ensure(child);
        const object = handOut(found);
        const failure = schemaFailure(found.kind, found.object);
        if (failure) throw failure;
        return object;
      }),
    children: (kind: Kind | External) =>
      call<never>('children', async () => {
        if (isExternal(kind)) return asRead(thingsOf(kind).list(kind));
        owned(kind);
        return (await children.list(kind)).map(handOut);
      }),
    create: (object) => call('create', () => edits.create(object).then(handOut)),
    patch: (object: KubeObject, changes: object, options?: PatchOptions) =>
      call<never>('patch', () => edits.patch(object, changes, options).then(handOut)),
    applyFields: (object, fields) =>
      call('applyFields', () => edits.applyFields(object, fields, input.ownerId).then(handOut)),
    patchStatus: (object, status) =>
      call('patchStatus', () => subresources.patchStatus(object, status as object).then(handOut)),
    scale: (object, replicas) => call('scale', () => subresources.scale(object, replicas)),
    evict: (pod) => call('evict', () => subresources.evict(pod)),
    token: (account, options) => call('token', () => subresources.token(account, options)),
    call: (subresource, object, body) =>
      call('call', () => {
        const reply = subresources.call(subresource, object, body as object);
        return subresource.verb === 'get' ? asRead(reply) : reply;
      }),
    delete: (object) => call('delete', () => edits.delete(object)),
    restart: (target, cause, options) =>
      call('restart', () => {
        if (!restarts) throw new TypeError('ctx.restart needs `restarts: true` in the definition');
        return restarts.request(target, cause, options);
      }),
    send: (to, ref, message, input) => call('send', () => deliver(parts, { type: 'send', to, ref, message, input })),
    ask: (to, ref, message, input) =>
      call('ask', () => asRead(deliver(parts, { type: 'ask', to, ref, message, input }))),
    wait(reason, message, options) {
      checkWait(options, 'ctx.wait');
      const wait = { reason, message, prune: options?.prune ?? false };
      parts.waits.push(wait);
      return wait;
    },
    keep(kind: Kind | External, ref: ObjectRef) {
      scope.lifetime.check();
      if (isExternal(kind)) return void thingsOf(kind).keep(namer, kind, ref?.name);
      const declared = owned(kind);
      if (typeof ref?.name !== 'string')
        throw new TypeError('ctx.keep needs a kind and `{ name }`, such as the metadata of a child');
      checkRef(ref, kind.kind);
      children.keep(declared, { name: ref.name, namespace: ref.namespace || kind.selection?.namespace });
    },
    prune(...kinds: (Kind | External)[]) {
      scope.lifetime.check();
      if (kinds.some((kind) => !isExternal(kind) && !kind?.selection))
        throw new TypeError('ctx.prune takes only kinds, such as PersistentVolumeClaim');
      kinds.forEach((kind) => (isExternal(kind) ? thingsOf(kind) : owned(kind)));
      children.prune(kinds);
    },
    setStatus(status: object) {
      checkStatus('setStatus');
      if (blueprint.chart && status && 'chart' in status) throw new TypeError('ctx.setStatus cannot set `chart`');
      output.setStatus(status);
    },
    setCondition(condition) {
      checkStatus('setCondition');
      checkCondition(condition, 'ctx.setCondition');
      output.setCondition(condition, parts.generation);
    },
    removeCondition(type) {
      checkStatus('removeCondition');
      output.removeCondition(type);
    },
    event(type, reason, message) {
      scope.lifetime.check();
      output.notice(type, reason, message);
    },
    requeueAfter(milliseconds) {
      scope.lifetime.check();
      output.requeueAfter(milliseconds);
    },
  };
  const reading = readContext({ options: blueprint.options, setup, scope, reader, omit });
  const getObject = reading.get;
  const outward = {
    get: (kind: Kind | External, ref: ObjectRef & ThingRef) =>
      isExternal(kind)
        ? call('get', () => {
            declaredExternal(blueprint, kind, 'reads', 'owns');
            return parts.outside!.get(kind, ref);
          })
        : getObject(kind, ref),
    manage: (kind: External, name: string, spec: unknown, options?: ManageOptions) =>
      call('manage', () => thingsOf(kind).manage(namer, kind, name, spec, options)),
  };
  return Object.assign(reading, more, outward) as AnyContext;
}
