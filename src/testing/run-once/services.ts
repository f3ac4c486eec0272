/** The services outside Kubernetes that one `runOnce` sees. */
import { randomBytes } from 'node:crypto';
import { type Blueprint, externalsOf } from '../../actors/definition/blueprint.js';
import { Externals } from '../../actors/external/externals.js';
import { UsageError } from '../../api/errors.js';
import { keyCheck, suggestion } from '../../api/known-keys.js';
import type { Logger } from '../../api/types.js';
import { type Carrier, type ModelCall, ModelServices, type ModelThing } from '../outside/model.js';

/**
 * Says how the services outside Kubernetes misbehave during a `runOnce`.
 *
 * @example
 * ```ts
 * const service: ServiceFaults = { losesReply: ['create'] };
 * const lost = await runOnce(controller, site, { service });
 * const next = await runOnce(controller, lost.object, { things: lost.things });
 * assert.equal(next.things.length, 1); // The thing was not made twice.
 * ```
 * @category Things outside Kubernetes
 */
export interface ServiceFaults {
  /** What the run changes does not show before it ends, and the drivers' `grace` has not passed. Default: false. */
  lags?: boolean;
  /** The calls that throw and do nothing. */
  fails?: readonly ModelCall['verb'][];
  /** The calls that are carried out, and then throw. */
  losesReply?: readonly ModelCall['verb'][];
}

/** Always the same, so that a record stays valid from one run to the next. */
export const TEST_SEAL_KEY = 'test';

const VERBS = ['create', 'find', 'observe', 'update', 'delete'];

const checkFaults = keyCheck<ServiceFaults>({ lags: true, fails: true, losesReply: true });
const checkThing = keyCheck<ModelThing>({ kind: true, id: true, spec: true, state: true, key: true });

export function servicesFor(
  blueprint: Blueprint,
  { things = [], service = {} }: { things?: readonly ModelThing[]; service?: ServiceFaults },
  log: Logger,
): { externals: Externals; outcome(): { things: ModelThing[]; calls: ModelCall[] } } {
  const kinds = externalsOf(blueprint);
  const names = kinds.map(({ name }) => name);
  checkFaults(service, 'runOnce, service');
  const { lags = false, fails = [], losesReply = [] } = service;
  const verb = [...fails, ...losesReply].find((it) => !VERBS.includes(it));
  if (verb) throw new UsageError(`runOnce, service: there is no call "${verb}"; ${suggestion(verb, VERBS)}`);
  for (const thing of things) {
    checkThing(thing, 'runOnce, things');
    if (!names.includes(thing.kind))
      throw new UsageError(
        `${blueprint.name} has no external kind "${thing.kind}"; ${suggestion(String(thing.kind), names)}`,
      );
  }
  const model = new ModelServices(
    {
      newId: (kind) => `${kind}-${randomBytes(6).toString('hex')}`,
      lag: lags ? Number.MAX_SAFE_INTEGER : 0,
      pace: ({ poll, grace }) => ({ poll, grace: lags ? Math.max(grace, 1000) : 0 }),
      imagines: false,
    },
    things,
  );
  const calls: ModelCall[] = [];
  const carry: Carrier = async (call, serve) => {
    calls.push(call);
    if (fails.includes(call.verb)) throw new Error('the service fails');
    const reply = serve();
    if (losesReply.includes(call.verb)) throw new Error('the reply was lost');
    return reply;
  };
  const metrics = { called: (): void => undefined };
  const externals = new Externals({ kinds, log, metrics, driverOf: (kind) => model.driverOf(kind, carry) });
  externals.sealKey = TEST_SEAL_KEY;
  return { externals, outcome: () => ({ things: model.things.map(({ thing }) => thing), calls }) };
}
