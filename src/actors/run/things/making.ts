/** Brings it about that an object has a thing, and only one. */
import { randomUUID } from 'node:crypto';
import { messageOf, TerminalError, TroupeError } from '../../../api/errors.js';
import type { DriverCall, FullDriver } from '../../../api/external.js';
import { isMap } from '../../../api/shapes/shape.js';
import { retryAfterOf } from '../../external/calls.js';
import type { Notes } from '../../external/follower.js';
import type { Observation } from '../../external/poll.js';
import { ADOPT_PREFIX, type Entry } from '../../external/record.js';
import type { OnceSecret } from './once-secret.js';
import { checkId, howToForget, type OwnThing } from './thing.js';

const MAX_WAIT_MS = 300_000;

/** What one call of `ctx.manage` asks for. */
export interface Wish {
  spec: unknown;
  digest: string;
  mayAdopt: boolean;
  /** Set if the driver has `secret`. */
  secret: OnceSecret | undefined;
  /** The chart's step that asks. */
  step: string | undefined;
}

/** The id that the object's annotation asks for, if it does not have that thing already. */
export function idToAdopt(thing: OwnThing, { mayAdopt }: Wish): string | undefined {
  const { owner, name } = thing.needs;
  const forKind = `${ADOPT_PREFIX}${thing.driver.name}.${name}`;
  const key = [forKind, ADOPT_PREFIX + name].find((it) => owner.metadata.annotations?.[it]);
  const id = key && owner.metadata.annotations![key]!.trim();
  if (!id || id === thing.id) return undefined;
  if (mayAdopt) return checkId(id, `the annotation ${key}`);
  // `find` may yet show that it is the object's own.
  if (id === thing.entry?.id && !thing.entry.adopted && thing.driver.find) return undefined;
  const message = `this controller does not let ${thing.title} be adopted. Remove the annotation ${key}, or name another kind in it, as in ${ADOPT_PREFIX}KIND.${name}`;
  throw new TroupeError(message, { reason: 'AdoptionRefused' });
}

export function chosenId({ driver, naming }: OwnThing, { spec }: Wish): string | undefined {
  return driver.id && checkId(driver.id(spec, naming), `the id of ${driver.name}`);
}

export function clashWith({ driver }: OwnThing, id: string): TerminalError {
  return new TroupeError(`${driver.name} ${id} exists and was made by someone else, so it is left alone`, {
    reason: 'Clash',
  });
}

function stepsWith({ entry }: OwnThing, { step }: Wish): string[] | undefined {
  return step === undefined || entry?.steps?.includes(step) ? entry?.steps : [...(entry?.steps ?? []), step];
}

async function adopt(thing: OwnThing, wish: Wish, id: string): Promise<void> {
  const { driver, client, title, entry, isInDoubt } = thing;
  const askedAt = performance.now();
  const mayHaveMadeOther = isInDoubt && !entry!.unproven && (entry!.id ?? id) !== id;
  const canTell = !entry?.adopted && (Boolean(driver.find) || mayHaveMadeOther);
  const made = entry?.adopted ? undefined : (thing.id ?? (canTell && (await thing.search())));
  if (made && made !== id) {
    const message = `${id} cannot be adopted, since ${title} has been made already, as ${made}`;
    throw new TroupeError(message, { reason: 'Clash' });
  }
  if (made) return;
  if (canTell && isInDoubt) thing.checkNoneWasMade(askedAt);
  thing.checkUnclaimed(id);
  if ((await client.look(id)).value === undefined)
    throw new TroupeError(`${driver.name} ${id} cannot be adopted, since it does not exist`, { reason: 'Missing' });
  await thing.enter('seen', { id, adopted: true, nonce: undefined, steps: stepsWith(thing, wish) });
  thing.needs.log.info(`adopted ${id} as ${title}`);
}

/** What the result of a `create` means. */
export function madeBy(driver: FullDriver, result: unknown, chosen: string | undefined): NonNullable<Notes['made']> {
  // It may be the client's whole reply.
  if (chosen && !driver.secret) return { id: chosen, secret: undefined };
  const { id, secret } = (isMap(result) ? result : { id: result }) as Partial<NonNullable<Notes['made']>>;
  return { id: checkId(chosen ?? id, `the create of ${driver.name}`), secret };
}

/** Stores the intent, and then calls `create`. What that gives is noted at once, even if the run has ended by then. */
async function create(thing: OwnThing, wish: Wish, id: string | undefined): Promise<void> {
  const { driver, client, notes, title, naming } = thing;
  const { record } = thing.needs;
  const since = new Date().toISOString();
  const intent: Entry = {
    ...thing.draft,
    phase: 'creating',
    since,
    id,
    spec: wish.digest,
    steps: stepsWith(thing, wish),
    secret: wish.secret?.name,
    nonce: wish.secret && randomUUID(),
  };
  let refusal: TerminalError | undefined;
  client.enter();
  notes.unsent = since;
  await record.put(intent, true);
  const send = async (call: DriverCall): Promise<void> => {
    const count = (notes.created?.count ?? 0) + 1;
    const sentAt = performance.now();
    Object.assign(notes, { unsent: undefined, settledAt: Infinity } satisfies Notes);
    Object.assign(notes, { updated: undefined, deleted: undefined, reprievedAt: undefined } satisfies Notes);
    try {
      notes.made = madeBy(driver, await driver.create!(wish.spec, { ...call, ...naming, id: id ?? '' }), id);
      for (const value of Object.values(notes.made.secret ?? {})) call.sensitive(value);
    } catch (error) {
      if (error instanceof TerminalError) refusal = error;
      throw error;
    } finally {
      const at = performance.now();
      // If `find` is at fault, each try makes one more. So they become rare.
      const patience = notes.made ? 0 : Math.min(driver.grace * 2 ** (count - 1), MAX_WAIT_MS);
      // The service works on when a run's end cuts the call short.
      const endsAt = call.signal.aborted && !notes.made ? Math.max(at, sentAt + driver.lingers) : at;
      Object.assign(notes, {
        created: { at, count },
        changedAt: at,
        settledAt: endsAt + Math.max(driver.grace, patience),
      });
    }
  };
  try {
    await client.call('create', title, send);
  } catch (error) {
    if (notes.created && !notes.unsent) notes.created.error = messageOf(error);
    // What is in the way may be the work of an earlier try, which `find` can still give at the deletion.
    if (refusal && driver.find && retryAfterOf(refusal) === undefined) await thing.amend({ refused: true });
    else if (refusal) await record.drop(title);
    throw error;
  }
}

/** The values go first, since `find` can give the id again. */
async function storeMade(thing: OwnThing, { secret }: Wish): Promise<void> {
  const { notes, title, driver } = thing;
  const { id, secret: values } = notes.made!;
  if (values) await secret?.write({ ...thing.entry, id }, values);
  await thing.enter('created', { id, spec: thing.entry?.spec });
  notes.made = undefined;
  notes.created = undefined;
  thing.needs.log.info(`created ${title} as ${id}`);
  if (values && !secret) throw new TypeError(`the create of ${driver.name} gave a secret, so it must list \`secret\``);
}

/** What a thing that has been found is known to have been given. */
function specOfFound({ entry, driver }: OwnThing, id: string): string | undefined {
  if (!entry || entry.unproven) return '';
  // A create of several steps may have been cut short, which an update makes up for.
  const isKnown = entry.phase === 'creating' ? !driver.update : entry.id === id;
  return isKnown ? entry.spec : '';
}

/** For an object that has none, or whose thing has vanished. */
async function findOrCreate(thing: OwnThing, wish: Wish): Promise<void> {
  const { entry, id: vanished, client, title, isInDoubt } = thing;
  const askedAt = performance.now();
  const found = await thing.search();
  if (found !== undefined) {
    if (found === vanished) return;
    thing.checkUnclaimed(found);
    return thing.enter('seen', { id: found, spec: specOfFound(thing, found), steps: stepsWith(thing, wish) });
  }
  client.noteAmiss();
  thing.checkSameAccount();
  if (isInDoubt) thing.checkNoneWasMade(askedAt);
  const id = chosenId(thing, wish);
  if (id !== undefined && id !== vanished) {
    thing.checkUnclaimed(id);
    if ((await client.look(id)).value !== undefined) throw clashWith(thing, id);
  }
  await wish.secret?.checkFree(async (other) => other !== vanished && (await thing.exists(other)));
  if (vanished && vanished !== id) client.unfollow(vanished);
  if (vanished && !entry!.deleting)
    thing.needs.output.notice('Warning', 'Vanished', `${title} (${vanished}) is gone, and is made again`);
  await create(thing, wish, id);
  await storeMade(thing, wish);
  await client.look(thing.id!);
}

async function sighted(thing: OwnThing): Promise<Observation> {
  const message = `${thing.title} has been made as ${thing.id}, and the service does not show it yet`;
  const observation = await thing.client.observed(thing.id!);
  if (observation.value === undefined) thing.client.noteAmiss();
  return thing.believed(observation, 'NotVisible', message);
}

/** Throws if a thing that is absent must not be made again. */
function checkMayRemake(thing: OwnThing): void {
  const { title, id } = thing;
  const entry = thing.entry!;
  if (entry.adopted) throw new TroupeError(`${title} was adopted as ${id}, which is gone`, { reason: 'Missing' });
  if (entry.phase === 'seen' || entry.deleting) return;
  // If `observe` is at fault, each try would leak one.
  const message = `${title} has been made as ${id}, but observe has never found it. If it does not exist, ${howToForget(entry)}`;
  throw new TroupeError(message, { reason: 'Missing' });
}

/** Gives an observation of the thing, which exists. Its id is then `thing.id`. */
export async function ensureThing(thing: OwnThing, wish: Wish): Promise<Observation> {
  const adoptee = idToAdopt(thing, wish);
  if (thing.notes.made) await storeMade(thing, wish);
  if (adoptee) await adopt(thing, wish, adoptee);
  if (!thing.id) await findOrCreate(thing, wish);
  let observation = await sighted(thing);
  if (observation.value === undefined) {
    checkMayRemake(thing);
    await findOrCreate(thing, wish);
    observation = await sighted(thing);
    if (observation.value === undefined) checkMayRemake(thing);
  }
  const { id, title } = thing;
  const entry = thing.entry!;
  const steps = stepsWith(thing, wish);
  const news = { ...thing.sighting, steps };
  const chosen = entry.adopted ? undefined : chosenId(thing, wish);
  if (chosen !== undefined && chosen !== id) {
    const message = `${title} is ${id}, and cannot become ${chosen}. Undo the edit`;
    throw new TroupeError(message, { reason: 'Immutable' });
  }
  await thing.checkStillOwn();
  if (entry.phase === 'created') await thing.enter('seen', { id, spec: entry.spec, steps });
  else if (Object.entries(news).some(([key, value]) => entry[key] !== value)) await thing.amend(news);
  return observation;
}
