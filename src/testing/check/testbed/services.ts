/** The services outside Kubernetes that a scenario sees. They lag, and one of their calls may go wrong. */
import { type Blueprint, externalsOf } from '../../../actors/definition/blueprint.js';
import { currentOrigin } from '../../../actors/definition/origin.js';
import type { ObjectActor } from '../../../actors/object/actor.js';
import { STEPS_ANNOTATION } from '../../../actors/run/children/step-marks.js';
import { UsageError } from '../../../api/errors.js';
import type { External, FullDriver, Thing } from '../../../api/external.js';
import { isMap } from '../../../api/shapes/shape.js';
import type { KubeObject } from '../../../api/types.js';
import { restingMessage } from '../../../chart/states.js';
import { chartStateOf } from '../../../chart/stored.js';
import { formatJson, parseJson } from '../../../kube/objects/json.js';
import { type Carrier, ModelServices } from '../../outside/model.js';
import type { Dice } from '../../simulation/dice.js';
import type { Traffic } from './traffic.js';

/** These are short, so that a chart's timers do not fire while its things settle. */
export const MODEL = { lag: 300, grace: 600, poll: 1000 };

export function modelServices(dice: Dice): ModelServices {
  const { lag, grace, poll } = MODEL;
  return new ModelServices({ newId: () => dice.uuid(), lag, pace: () => ({ grace, poll }), imagines: true });
}

export function checkModelled(blueprints: readonly Blueprint[]): void {
  const kind = blueprints.flatMap(externalsOf).find(({ driver }) => !driver.create && !driver.model);
  if (kind) throw new UsageError(`a check cannot know what a ${kind.name} is like; give its driver a \`model\``);
}

/** `delay` never ends once its process has crashed. Only what a run asks for can go wrong. */
export function carrierFor(traffic: Pick<Traffic, 'calling'>, crash: () => void, delay: () => Promise<void>): Carrier {
  return async ({ kind, verb }, serve) => {
    const trouble = currentOrigin() && traffic.calling(`${verb} ${kind}`, /^(create|update|delete)$/.test(verb));
    if (trouble === 'crash-before') crash();
    await delay();
    if (trouble === 'refused') throw new Error('the service fails');
    const reply = serve();
    if (trouble === 'crash-after') crash();
    await delay();
    if (trouble === 'reply-lost') throw new Error('the reply was lost');
    return reply;
  };
}

/** Whether it waits, and the passing of time may change what it observes. */
export function isPolling(actor: ObjectActor): boolean {
  const { state, follower, context } = actor;
  const rests = context.message === restingMessage(chartStateOf(actor.charted) ?? '');
  return state === 'waiting' && Boolean(follower?.polls.size) && !rests;
}

/** Without a `model`, a state is only its spec. Code that looks for more would be blamed for what it does not find. */
export function guarded(thing: Thing, { driver }: External, accuse: (error: Error) => void): Thing {
  const { name, model, spec } = driver as FullDriver & { spec: { shape?: object } };
  if (model || !isMap(thing.state)) return thing;
  const get = (state: Record<string, unknown>, key: string | symbol): unknown => {
    if (typeof key === 'string' && !(key in state) && !(key in (spec.shape ?? {})) && !/^(then|toJSON)$/.test(key)) {
      const remedy = `Give its driver a \`model\`, such as: model: (spec, { id }) => ({ ...spec, ${key}: … })`;
      accuse(new UsageError(`the code reads state.${key} of a ${name}, which a check cannot know. ${remedy}`));
    }
    return Reflect.get(state, key);
  };
  return { ...thing, state: new Proxy(thing.state, { get }) };
}

/** Each thing as an object, with the actors whose records have it. Its id stands where a uid would. */
export function thingsAsObjects(
  { things }: ModelServices,
  actors: readonly ObjectActor[],
): { object: KubeObject; owners: ObjectActor[] }[] {
  return things.map(({ thing: { kind, id, spec }, name }, at) => {
    const entryIn = ({ follower }: ObjectActor): { steps?: string[] } | undefined =>
      follower?.record.things.find((it) => it.kind === kind && it.id === id);
    const owners = actors.filter(entryIn);
    const steps = owners[0] && entryIn(owners[0])!.steps?.join();
    const twins = things.slice(0, at).filter((it) => it.thing.kind === kind && it.name === name).length;
    const metadata = {
      name: twins ? `${name} (${twins + 1})` : name,
      uid: id,
      annotations: steps ? { [STEPS_ANNOTATION]: steps } : {},
      managedFields: [{ manager: 'troupe/model', fieldsV1: { 'f:spec': {} } }],
    };
    return { object: parseJson<KubeObject>(formatJson({ apiVersion: 'v1', kind, metadata, spec })), owners };
  });
}
