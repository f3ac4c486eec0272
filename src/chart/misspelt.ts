/** XState ignores a key that it does not know, so a misspelt `guard` would let everything through. */
import type { AnyStateNode } from 'xstate';
import { messageOf } from '../api/errors.js';
import { type KeyCheck, keyCheck } from '../api/known-keys.js';

const checkOf = (keys: string): KeyCheck => keyCheck(Object.fromEntries(keys.split(' ').map((key) => [key, true])));

const STATE =
  'id type initial history target states on always after invoke onDone entry exit tags output meta description order route';
const checkState = checkOf(STATE);
const checkRoot = checkOf(`${STATE} context version types schemas options`);
const checkInvoke = checkOf('src id systemId input onDone onError onSnapshot meta description');
const checkTransition = checkOf('target guard actions reenter meta description');

type Config = Record<string, unknown>;

function mapsIn(...values: unknown[]): Config[] {
  return values.flat().filter((value): value is Config => typeof value === 'object' && value !== null);
}

function faultOf(check: KeyCheck, given: object, subject: string): string[] {
  try {
    check(given, subject);
    return [];
  } catch (error) {
    return [messageOf(error)];
  }
}

export function misspeltKeys({ config, parent }: AnyStateNode, place: string): string[] {
  const invokes = mapsIn(config.invoke);
  const transitions = mapsIn(
    config.initial,
    config.always,
    config.onDone,
    ...Object.values(config.on ?? {}),
    ...Object.values(config.after ?? {}),
    ...invokes.flatMap(({ onDone, onError }) => [onDone, onError]),
  );
  return [
    ...faultOf(parent ? checkState : checkRoot, config, place),
    ...invokes.flatMap((invoke) => faultOf(checkInvoke, invoke, `an invoke of ${place}`)),
    ...transitions.flatMap((transition) => faultOf(checkTransition, transition, `a transition of ${place}`)),
  ];
}
