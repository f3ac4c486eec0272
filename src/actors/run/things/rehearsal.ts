/** What a dry run does in place of making, changing and deleting things. It calls nothing but `observe`. */
import type { Thing } from '../../../api/external.js';
import { isMap } from '../../../api/shapes/shape.js';
import type { KubeObject } from '../../../api/types.js';
import type { WouldWrite } from '../../ports.js';
import { matchesSpec } from './drift.js';
import { chosenId, clashWith, idToAdopt, type Wish } from './making.js';
import type { OwnThing } from './thing.js';

function asObject({ driver, needs }: OwnThing, spec?: unknown): KubeObject {
  return { apiVersion: '', kind: driver.name, metadata: { name: needs.name }, spec } as unknown as KubeObject;
}

export class Rehearsal {
  /** The first thing whose state had to be made up. */
  imagined: string | undefined;

  constructor(private readonly tell: (write: WouldWrite) => void) {}

  async manage(thing: OwnThing, wish: Wish): Promise<Thing> {
    const { driver, client, entry, title } = thing;
    const { spec } = wish;
    const own = idToAdopt(thing, wish) ?? entry?.id;
    const id = own ?? chosenId(thing, wish);
    const observation = id === undefined ? undefined : await client.observed(id);
    const state = observation?.value;
    if (state === undefined) {
      const standIn = id ?? `(the id of ${title})`;
      this.imagined ??= title;
      this.tell({ action: 'create', after: asObject(thing, spec) });
      return { id: standIn, state: driver.model?.(spec, { id: standIn, age: Infinity }) ?? spec };
    }
    if (!own) throw clashWith(thing, id!);
    client.handOut(own, observation!);
    if (!matchesSpec(driver, spec, state) || (driver.update && (entry?.spec ?? wish.digest) !== wish.digest)) {
      const fields = isMap(spec) && isMap(state) ? Object.keys(spec).map((key) => [key, state[key]]) : undefined;
      const before = asObject(thing, fields ? Object.fromEntries(fields) : state);
      this.tell({ action: 'change', before, after: asObject(thing, spec) });
    }
    return { id: own, state };
  }

  remove(thing: OwnThing): void {
    this.tell({ action: 'delete', before: asObject(thing) });
  }
}
