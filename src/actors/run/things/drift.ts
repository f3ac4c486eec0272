/** Keeps a thing as its spec says. */
import { isDeepStrictEqual } from 'node:util';
import { TroupeError } from '../../../api/errors.js';
import type { FullDriver } from '../../../api/external.js';
import { isMap } from '../../../api/shapes/shape.js';
import type { Observation } from '../../external/poll.js';
import type { Wish } from './making.js';
import type { OwnThing } from './thing.js';

const FIRST_PAUSE_MS = 60_000;
const MAX_PAUSE_MS = 3_600_000;
/** After so many, a thing that keeps changing is not on its way either. */
const MAX_UPDATES = 3;

/** A service adds fields of its own, at any depth. */
function holds(wanted: unknown, found: unknown): boolean {
  if (Array.isArray(wanted))
    return Array.isArray(found) && found.length === wanted.length && wanted.every((it, at) => holds(it, found[at]));
  if (!isMap(wanted) || [Date, Set, Map].some((type) => wanted instanceof type))
    return isDeepStrictEqual(wanted, found);
  const fields = isMap(found) ? found : {};
  return Object.entries(wanted).every(([key, it]) => it === undefined || holds(it, fields[key]));
}

export function matchesSpec(driver: FullDriver, spec: unknown, state: unknown): boolean {
  const answer: unknown = driver.matches ? driver.matches(spec, state) : holds(spec, state);
  // A promise is truthy, and so would hide all drift.
  if (answer instanceof Promise) throw new TypeError(`the matches of ${driver.name} must not be async`);
  return Boolean(answer);
}

/** Names fields, and no value, since a spec may hold a password. */
function difference({ driver, title }: OwnThing, spec: unknown, state: unknown): string {
  const fields =
    isMap(spec) && !driver.matches ? Object.keys(spec).filter((key) => !holds({ [key]: spec[key] }, state)) : [];
  return `${title} differs from its spec${fields.length ? ` in ${fields.join(', ')}` : ''}`;
}

/** Throws until it is time for another update. */
function awaitEffect(thing: OwnThing, { spec }: Wish, { value: state, askedAt }: Observation): void {
  const { driver, notes } = thing;
  const { at, count, before } = notes.updated!;
  const what = difference(thing, spec, state);
  const pause = Math.min(Math.max(FIRST_PAUSE_MS, driver.grace) * 2 ** (count - 1), MAX_PAUSE_MS);
  const updating = `${what}, and has been sent an update`;
  if (askedAt < at + driver.grace) throw thing.wait('Updating', updating, at + driver.grace);
  if (performance.now() >= at + pause) return;
  const wait = thing.wait('Updating', updating, at + pause);
  if (count < MAX_UPDATES && !isDeepStrictEqual(before, state)) throw wait;
  const message = `${what} even after an update. Something else undoes it, or the service stores it in another form, which the driver's \`matches\` must allow`;
  throw new TroupeError(message, { reason: 'Contested' });
}

async function update(thing: OwnThing, wish: Wish, before: unknown, count: number): Promise<Observation> {
  const { driver, client, notes, title } = thing;
  const id = thing.id!;
  client.enter();
  // If the reply is lost and the edit undone, the old digest would say that there is nothing to send.
  if (thing.entry!.spec !== wish.digest && thing.entry!.spec !== '') await thing.amend({ spec: '' });
  await thing.needs.writer.beforeEffect({ destroys: false });
  await client.call('update', title, (call) => driver.update!(id, wish.spec, call));
  notes.changedAt = performance.now();
  notes.updated = { at: notes.changedAt, count, before };
  thing.needs.log.info(`updated ${title}`);
  if (thing.entry!.spec !== wish.digest) await thing.amend({ spec: wish.digest });
  return client.look(id);
}

/**
 * Gives an observation in which the thing matches. An edit is sent even if it seems to change nothing: the service may
 * not show the field, or the edit may have removed one.
 */
export async function converge(thing: OwnThing, wish: Wish, first: Observation): Promise<Observation> {
  const { driver, client, notes, title } = thing;
  const { spec: digest = wish.digest } = thing.entry!;
  const isEdited = digest !== wish.digest && Boolean(digest || driver.update);
  const fits = ({ value }: Observation): boolean => {
    if (value === undefined) throw thing.wait('NotVisible', `the service does not show ${title} just now`, 0);
    return matchesSpec(driver, wish.spec, value);
  };
  const isOutdated = ({ isListed, askedAt }: Observation): boolean => {
    const { at = -Infinity } = notes.updated ?? {};
    return Boolean(isListed) || (askedAt < at + driver.grace && performance.now() >= at + driver.grace);
  };
  if (isEdited || !fits(first)) client.noteAmiss();
  let observation = !isEdited && !fits(first) && isOutdated(first) ? await client.look(thing.id!) : first;
  if (isEdited || !fits(observation)) {
    if (!driver.update) {
      // Someone has changed the thing, so an edit that follows suit must not count as a change.
      if (!isEdited && digest) await thing.amend({ spec: '' });
      const message = `${difference(thing, wish.spec, observation.value)}, and a ${driver.name} cannot be changed. Undo the change`;
      throw new TroupeError(message, { reason: 'Immutable' });
    }
    const earlier = isEdited ? undefined : notes.updated;
    if (earlier) awaitEffect(thing, wish, observation);
    observation = await update(thing, wish, observation.value, (earlier?.count ?? 0) + 1);
    if (!fits(observation)) awaitEffect(thing, wish, observation);
  }
  notes.updated = undefined;
  if (thing.entry!.spec !== wish.digest) await thing.amend({ spec: wish.digest });
  return observation;
}
