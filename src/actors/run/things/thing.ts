import { type TerminalError, TroupeError } from '../../../api/errors.js';
import type { FullDriver, Naming } from '../../../api/external.js';
import type { KubeObject, Logger } from '../../../api/types.js';
import type { Notes } from '../../external/follower.js';
import { nextLookIn, type Observation } from '../../external/poll.js';
import {
  claimOf,
  claimsIn,
  type Entry,
  FORGET_ANNOTATION,
  keyOfEntry,
  saltOf,
  titleOfEntry,
  tokenOf,
} from '../../external/record.js';
import type { Outside, Writer } from '../../ports.js';
import type { RunOutput } from '../../report/output.js';
import { Unsettled } from '../../verdict.js';
import type { Client } from './client.js';
import type { RecordStore } from './record-store.js';

const MAX_ID_LENGTH = 512;
/** More than these with one key cannot be stragglers of retries. */
const MAX_FOUND = 8;
/** A record's times are by another replica's clock. */
const SKEW_MS = 60_000;

export interface ThingNeeds extends Pick<Outside, 'rivalOf'> {
  owner: KubeObject;
  ownerId: string;
  name: string;
  client: Client;
  /** A keyed digest of the client's credentials. */
  login: string | undefined;
  record: RecordStore;
  notes: Notes;
  writer: Pick<Writer, 'beforeEffect'>;
  output: Pick<RunOutput, 'requeueAfter' | 'notice'>;
  log: Logger;
}

export function checkId(id: unknown, from: string): string {
  if (typeof id === 'string' && id && id.length <= MAX_ID_LENGTH) return id;
  const what = typeof id === 'string' ? `${id.length} characters` : `a value of the type ${typeof id}`;
  throw new TypeError(`${from} must give an id as a text of 1 to ${MAX_ID_LENGTH} characters, and gave ${what}`);
}

/** The last sentence of a stall that a person can end. */
export function howToForget(entry: Entry): string {
  return `annotate this object with ${FORGET_ANNOTATION}=${tokenOf(entry)}`;
}

/** One of an object's things, in one run: its entry in the record, and what the service says of it. */
export class OwnThing {
  readonly title: string;
  readonly driver: FullDriver;
  readonly client: Client;
  readonly notes: Notes;

  constructor(readonly needs: ThingNeeds) {
    this.client = needs.client;
    this.driver = needs.client.driver;
    this.notes = needs.notes;
    this.title = titleOfEntry({ kind: this.driver.name, name: needs.name });
  }

  get entry(): Entry | undefined {
    return this.needs.record.find(this.title);
  }

  /** The id that the record vouches for. */
  get id(): string | undefined {
    const { entry } = this;
    if (!entry || entry.phase === 'creating' || entry.unproven) return undefined;
    const isRestored = entry.holder !== saltOf(this.needs.owner.metadata.uid);
    return isRestored && this.driver.find && !entry.adopted ? undefined : entry.id;
  }

  /** Whether something may exist of which the id is not known. */
  get isInDoubt(): boolean {
    const { entry } = this;
    return entry !== undefined && this.id === undefined && this.notes.unsent !== entry.since;
  }

  get naming(): Naming {
    const { owner, ownerId, name } = this.needs;
    const { namespace, name: ownerName } = owner.metadata;
    return { key: keyOfEntry(ownerId, this.draft), owner: { namespace, name: ownerName }, name };
  }

  /** What stays the same through all phases. */
  get draft(): Pick<Entry, 'kind' | 'name' | 'salt' | 'holder' | 'steps' | 'credentials' | 'secret' | 'nonce'> {
    const { owner, name } = this.needs;
    const holder = saltOf(owner.metadata.uid);
    const { salt = holder, steps, secret, nonce } = this.entry ?? {};
    return {
      kind: this.driver.name,
      name,
      salt,
      holder,
      steps,
      credentials: this.client.credentials?.key,
      secret,
      nonce,
    };
  }

  /** What is stored of a thing that the present credentials have reached. */
  get sighting(): OwnThing['draft'] & Pick<Entry, 'seenWith'> {
    return { ...this.draft, seenWith: this.needs.login };
  }

  /** Until then the service may say "not found" of something that exists. */
  get settledAt(): number {
    const { grace, lingers } = this.driver;
    const { entry } = this;
    const isOld = entry?.phase === 'seen' && !entry.unproven && Date.now() - Date.parse(entry.since) > grace + SKEW_MS;
    // The replica that stored that intent may have crashed while the service worked on its call.
    const unsure = entry?.phase === 'creating' ? lingers + grace : grace;
    return (this.notes.settledAt ??= performance.now() + (isOld ? 0 : unsure));
  }

  /** Stores that it is in a new phase. */
  enter(phase: 'created' | 'seen', fields: Partial<Entry>): Promise<void> {
    const { notes, driver } = this;
    notes.settledAt &&= Math.min(notes.settledAt, performance.now() + driver.grace);
    return this.needs.record.put({ ...this.sighting, phase, since: new Date().toISOString(), ...fields });
  }

  amend(fields: Partial<Entry>): Promise<void> {
    return this.needs.record.put({ ...this.entry!, ...fields });
  }

  /** Asks the service which thing is this object's now. Two are one too many. */
  async search(): Promise<string | undefined> {
    const { driver, client, entry, notes, naming, title } = this;
    if (entry?.unproven && (entry.adopted ?? !driver.find)) throw this.unproven(entry);
    // Without `find`, whatever has the id that was absent before `create` must be taken for its work.
    const expected = this.isInDoubt && !driver.find ? entry!.id : undefined;
    const found = driver.find
      ? await client.call('find', title, (call) => driver.find!(naming.key, { ...call, ...naming }))
      : [];
    if (!Array.isArray(found)) throw new TypeError(`the find of ${driver.name} must give an array of ids`);
    const known = [this.id, notes.made?.id, expected].filter((id) => id !== undefined);
    const ids = [...new Set([...known, ...found.map((id) => checkId(id, `the find of ${driver.name}`))])];
    const alive: string[] = [];
    // A search may go on listing what has been deleted.
    for (const id of ids.slice(0, MAX_FOUND)) if (await this.exists(id, known.includes(id))) alive.push(id);
    if (alive.length < 2 && ids.length <= MAX_FOUND) return alive[0];
    const listed = (alive.length < 2 ? ids : alive).slice(0, MAX_FOUND).join(', ');
    throw this.stall(
      'Duplicates',
      `the service has more than one ${title}, with the key ${naming.key}: ${listed}. Troupe deletes none of them; delete all but one`,
    );
  }

  /** Asks the service. One that is absent is polled no further, unless it `isExpected`. */
  async exists(id: string, isExpected = false): Promise<boolean> {
    const { value } = await this.client.look(id);
    if (value === undefined && !isExpected) this.client.unfollow(id);
    return value !== undefined;
  }

  /** For one that has not been found. Throws if that may be because the credentials are of another account. */
  checkSameAccount(): void {
    const { entry, client, title } = this;
    if (!entry || entry.refused || this.notes.unsent === entry.since) return;
    const isSeen = entry.seenWith !== undefined && !entry.unproven;
    if (isSeen ? entry.seenWith === this.needs.login : entry.credentials === client.credentials?.key) return;
    const earlier = entry.credentials === client.credentials?.key ? 'earlier values of the Secret' : 'the Secret';
    throw this.stall(
      'CredentialsChanged',
      `${title} was last reached with ${entry.credentials ? `${earlier} ${entry.credentials}` : 'no Secret'}, and is not found with the present credentials. ` +
        `Go back to that account. If the thing is gone, or may be left behind, ${howToForget(entry)}`,
    );
  }

  /** For one that is in doubt and has not been found. It returns once that can be believed. */
  checkNoneWasMade(askedAt: number): void {
    const { entry, driver, notes, title } = this;
    if (!driver.find && !entry!.id) {
      const why = notes.created?.error ? ` (${notes.created.error})` : '';
      throw new TroupeError(
        `a create of ${title} was begun at ${entry!.since} and gave no id${why}, and its driver has no \`find\`. ` +
          `Look in the service, and adopt or delete what it made. If nothing is there, ${howToForget(entry!)}`,
        { reason: 'CreateUnknown' },
      );
    }
    if (askedAt >= this.settledAt) return;
    notes.changedAt ??= performance.now();
    const waiting = `waiting to see whether an earlier create of ${title} has made it`;
    const message = [notes.created?.error, waiting].filter(Boolean).join('; ');
    throw this.wait(
      'CreatePending',
      message,
      Math.min(this.settledAt, performance.now() + nextLookIn(notes.changedAt)),
    );
  }

  /** Gives an observation that is there, or whose absence can be believed. */
  async believed(observation: Observation, reason: string, message: string): Promise<Observation> {
    const { settledAt } = this;
    if (observation.value !== undefined || (observation.askedAt >= settledAt && !observation.isListed))
      return observation;
    if (performance.now() >= settledAt) return this.client.look(this.id!);
    this.notes.changedAt ??= performance.now();
    throw this.wait(reason, message, settledAt);
  }

  /** Throws if another object of the controller has this thing, or this one under another name. */
  checkUnclaimed(id: string): void {
    const rival = this.rivalFor(id);
    if (rival)
      throw this.stall('Clash', `${this.driver.name} ${id} exists and belongs to ${rival}, so it is left alone`);
  }

  rivalFor(id: string): string | undefined {
    const { record, owner, name, rivalOf } = this.needs;
    const claim = claimOf({ ...this.draft, id });
    const sibling = claimsIn(record.entries, owner).find((it) => it.name !== name && claimOf(it) === claim);
    return sibling ? `this object's ${titleOfEntry(sibling)}` : rivalOf(claim);
  }

  /** Like `checkUnclaimed`, for the id in the record. The loser of a tie gives its claim up. */
  async checkStillOwn(): Promise<void> {
    const { entry, draft, title } = this;
    try {
      this.checkUnclaimed(entry!.id!);
    } catch (error) {
      if (entry!.credentials === draft.credentials && entry!.holder === draft.holder)
        await this.needs.record.drop(title);
      throw error;
    }
  }

  /** The actor runs again at `until`, by `performance.now()`, or when the poll has news. */
  wait(reason: string, message: string, until: number): Unsettled {
    this.needs.output.requeueAfter(Math.max(0, Math.ceil(until - performance.now())) + 1);
    return new Unsettled(message, { reason });
  }

  /** For what may end without a change to anything that is followed. */
  stall(reason: string, message: string): TerminalError {
    this.needs.output.requeueAfter(this.driver.poll);
    return new TroupeError(message, { reason });
  }

  private unproven(entry: Entry): TerminalError {
    const message =
      `the record of ${this.title} was not sealed by this group, so ${entry.id ?? 'the thing'} may be someone else's. ` +
      `After a restore into another cluster, restore the group's Secret with the seal key too. Otherwise adopt the thing, or ${howToForget(entry)}`;
    return new TroupeError(message, { reason: 'Clash' });
  }
}
