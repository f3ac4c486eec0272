/** Builds the `ctx` that a controller sees, over the parts of a run. */
import type { ClusterContext } from '../../../api/clusters.js';
import type { Context, Messages, NewCondition, ReadContext, Recipient, Wait } from '../../../api/context.js';
import {
  type External,
  isExternal,
  type ManageOptions,
  type ThingContext,
  type ThingRef,
} from '../../../api/external.js';
import { issuesOf } from '../../../api/issues.js';
import type { Kind } from '../../../api/kind.js';
import { keyCheck } from '../../../api/known-keys.js';
import type { Condition } from '../../../api/resources/resource.js';
import { checkSendable } from '../../../api/sendable.js';
import type { ObjectRef } from '../../../api/types.js';
import type { OnOmitted } from '../../../kube/cache/indexes.js';
import { kindId } from '../../../kube/cache/cache.js';
import { declaredExternal, writableKind } from '../../definition/blueprint.js';
import type { OutsideRun } from '../things/outside-run.js';
import type { OwnThings } from '../things/things.js';
import type { RunOutput } from '../../report/output.js';
import { checkStatusFields } from '../../report/status-fields.js';
import type { Post, RunInput } from '../../ports.js';
import { type Call, readContext } from './read-context.js';
import type { Restarts } from './restarts.js';
import type { Scope } from './scope.js';
import { keptChild, type Site, writeCalls } from './write-calls.js';

export type AnyContext = Context<Kind, Kind, Kind, Kind, Record<string, unknown>> &
  ThingContext<Kind | External, Kind | External, unknown> &
  ClusterContext<Kind, Kind, Kind, Kind | External>;

export interface ContextParts {
  input: Pick<RunInput, 'blueprint' | 'setup' | 'wake' | 'epoch' | 'inbox' | 'ownerId'>;
  /** That of the run's object. */
  namespace: string | undefined;
  generation: number | undefined;
  scope: Scope;
  home: Site;
  /** Hears of each object that a list leaves out. */
  omit: OnOmitted;
  post: Post;
  /** Of a message that is sent now. */
  hops(): number;
  outside: Pick<OutsideRun, 'get' | 'things'> | undefined;
  /** The chart's step that gets this `ctx`. */
  step: string | undefined;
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
  const { input, scope, home, omit, restarts, output } = parts;
  const { reader, children } = home;
  const { blueprint, setup } = input;
  const call: Call<Site> = (method, work) => scope.call(method, () => work(home)) as Promise<never>;
  const asRead = (reply: Promise<unknown>): Promise<unknown> =>
    reply.catch((error: unknown) => Promise.reject(reader.failed(error)));
  const namer = { children, step: parts.step };
  const thingsOf = (kind: External): OwnThings => {
    declaredExternal(blueprint, kind, 'owns');
    return parts.outside!.things!;
  };
  const checkStatus = (method: string): void => {
    scope.use(method);
    if (!blueprint.writesStatus) throw new TypeError(`ctx.${method} needs a \`for\` kind that is the controller's own`);
  };
  const writes = writeCalls(call, scope, input.ownerId);
  const more: Omit<
    AnyContext,
    keyof ReadContext | keyof typeof writes | 'manage' | 'clusters' | 'cluster' | 'eachCluster'
  > = {
    cause: input.wake.cause,
    epoch: input.epoch,
    inbox: input.inbox.map(({ hops, traceparent, ...letter }) => letter),
    self: blueprint.spec,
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
      scope.use('keep');
      if (isExternal(kind)) return void thingsOf(kind).keep(namer, kind, ref?.name);
      children.keep(...keptChild(blueprint, kind, ref));
    },
    prune(...kinds: (Kind | External)[]) {
      scope.use('prune');
      if (kinds.some((kind) => !isExternal(kind) && !kind?.selection))
        throw new TypeError('ctx.prune takes only kinds, such as PersistentVolumeClaim');
      for (const kind of kinds) {
        if (isExternal(kind)) thingsOf(kind);
        else if (!blueprint.clusters?.owns.some((it) => kindId(it) === kindId(kind)))
          writableKind(blueprint, kind, 'owns');
      }
      children.prune(kinds);
    },
    setStatus(status: object) {
      checkStatus('setStatus');
      if (blueprint.chart && status && 'chart' in status) throw new TypeError('ctx.setStatus cannot set `chart`');
      checkSendable(status, 'ctx.setStatus');
      checkStatusFields(blueprint.for, status);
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
      scope.use('event');
      output.notice(type, reason, message);
    },
    requeueAfter(milliseconds) {
      scope.use('requeueAfter');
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
    children: (kind: Kind | External) =>
      isExternal(kind) ? call('children', () => asRead(thingsOf(kind).list(kind))) : writes.children(kind),
    manage: (kind: External, name: string, spec: unknown, options?: ManageOptions) =>
      call('manage', () => thingsOf(kind).manage(namer, kind, name, spec, options)),
  };
  return Object.assign(reading, writes, more, outward) as AnyContext;
}
