import type { ReplicaInfo } from '../bus/protocol.js';
import { type Blueprint, blueprintOf, externalsOf } from '../actors/definition/blueprint.js';
import { type Admission, admissionOf, hookOf } from '../admission/hooks.js';
import { type Controller, isController } from '../api/controller.js';
import { UsageError } from '../api/errors.js';
import { isWebhook, type Webhook } from '../api/webhook.js';

export type Definition = Controller | Webhook;

/** What a group runs, with each definition's options applied. */
export interface Operator {
  blueprints: readonly Blueprint[];
  admission: Admission;
}

export function operatorOf(
  definitions: readonly Definition[],
  options: Record<string, Record<string, unknown>> = {},
): Operator {
  const fake = definitions.findIndex((it) => !isController(it) && !isWebhook(it));
  if (fake >= 0) throw new UsageError(`controllers[${fake}] is not a controller; make it with defineController`);
  const names = definitions.map(({ name }) => name);
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice) throw new UsageError(`two controllers are named ${twice}; rename one`);
  if (!names.length) throw new UsageError('there is no controller to run; name one with --controllers');
  const blueprints = definitions.filter(isController).map((it) => blueprintOf(it, options[it.name]));
  const twin = blueprints.find((it) => blueprints.some((other) => other !== it && other.identity === it.identity));
  if (twin)
    throw new UsageError(`two controllers have or had the name ${twin.identity}, and would take each other's children`);
  const kinds = blueprints.flatMap(externalsOf);
  const namesake = kinds.find((it) => kinds.some((other) => other !== it && other.name === it.name));
  if (namesake) throw new UsageError(`two external kinds are named ${namesake.name}; define it once, or rename one`);
  const hooks = definitions.filter(isWebhook).map((it) => hookOf(it, options[it.name]));
  return { blueprints, admission: admissionOf(blueprints, hooks) };
}

/** What a replica tells observers of its controllers. */
export function controllersOf({
  blueprints,
}: Operator): Pick<ReplicaInfo, 'controllers' | 'formerNames' | 'unsharded'> {
  const renamed = blueprints.filter(({ name, identity }) => name !== identity);
  return {
    controllers: blueprints.map(({ name }) => name),
    formerNames: renamed.length ? Object.fromEntries(renamed.map(({ name, identity }) => [name, identity])) : undefined,
    unsharded: blueprints.filter(({ sharded }) => !sharded).map(({ name }) => name),
  };
}
