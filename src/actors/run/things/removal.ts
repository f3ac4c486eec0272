/** Deletes a thing, and takes it out of the record once the service says that it is gone. */
import type { OwnThing } from './thing.js';

const LEAST_PAUSE_MS = 1000;
const MAX_PAUSE_MS = 3_600_000;

/** Stores the intent. False if there is nothing to delete. */
async function begin(thing: OwnThing): Promise<boolean> {
  const { isInDoubt, title } = thing;
  const askedAt = performance.now();
  const found = await thing.search();
  // One that the service does not show yet is deleted all the same.
  const id = found ?? thing.id ?? thing.notes.made?.id;
  if (found === undefined && !thing.id) thing.checkSameAccount();
  if (id === undefined) {
    if (isInDoubt) thing.checkNoneWasMade(askedAt);
    return false;
  }
  const rival = thing.rivalFor(id);
  if (rival) {
    thing.needs.output.notice('Warning', 'Clash', `${title} (${id}) stays, since ${rival} has it too`);
    return false;
  }
  await thing.needs.writer.beforeEffect({ destroys: true });
  if (id === thing.id) await thing.amend({ ...(found && thing.sighting), deleting: true });
  else await thing.enter(found ? 'seen' : 'created', { id, deleting: true });
  return true;
}

/** A service that lags may have answered "not found" to the last one. */
function nextDeleteAt({ driver, notes: { deleted } }: OwnThing): number {
  if (!deleted) return -Infinity;
  return deleted.at + Math.min(Math.max(driver.grace, LEAST_PAUSE_MS) * 2 ** (deleted.count - 1), MAX_PAUSE_MS);
}

async function finish(thing: OwnThing): Promise<void> {
  const { driver, client, notes, title } = thing;
  const id = thing.id!;
  let observation = await client.observed(id);
  notes.reprievedAt = undefined;
  if (observation.value === undefined) thing.checkSameAccount();
  // One "not found" may be a slip of the service, and nobody would look again.
  const mayExist = observation.value !== undefined || !notes.deleted;
  if (mayExist && performance.now() >= nextDeleteAt(thing)) {
    await thing.needs.writer.beforeEffect({ destroys: true });
    await client.call('delete', title, (call) => driver.delete!(id, call));
    notes.changedAt = performance.now();
    notes.deleted = { at: notes.changedAt, count: (notes.deleted?.count ?? 0) + 1 };
    // The right account has had the delete, so a rotation from here on must not hold the object up.
    if (thing.entry!.seenWith) await thing.amend({ seenWith: undefined });
    observation = await client.look(id);
  }
  const young = `${title} (${id}) is so new that the service may just not show it, so Troupe waits to be sure that it is gone`;
  if ((await thing.believed(observation, 'Deleting', young)).value !== undefined)
    throw thing.wait('Deleting', `${title} (${id}) is being deleted`, nextDeleteAt(thing));
  client.unfollow(id);
  thing.needs.log.info(`deleted ${title} (${id})`);
}

/** For a thing that is named again after its deletion has begun. It throws until it is known whether that took effect. */
export async function reprieve(thing: OwnThing): Promise<void> {
  const { driver, client, notes, title, id } = thing;
  if (id === undefined || (await client.observed(id)).value === undefined) return;
  const until = (notes.reprievedAt ??= performance.now()) + driver.grace;
  if (performance.now() < until)
    throw thing.wait('Deleting', `waiting to see whether an earlier delete of ${title} (${id}) takes effect`, until);
  if ((await client.look(id)).value === undefined) return;
  await thing.amend({ deleting: undefined });
  notes.deleted = undefined;
  notes.reprievedAt = undefined;
}

/** It throws for as long as the thing may be there. */
export async function removeThing(thing: OwnThing): Promise<void> {
  if ((thing.id && thing.entry!.deleting) || (await begin(thing))) await finish(thing);
  await thing.needs.record.drop(thing.title);
}
