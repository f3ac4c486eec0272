import { TerminalError, TroupeError } from '../../../api/errors.js';
import type { External, ManageOptions, Thing } from '../../../api/external.js';
import { issuesOf } from '../../../api/issues.js';
import { Secret } from '../../../api/kinds.js';
import { keyCheck } from '../../../api/known-keys.js';
import type { KubeObject } from '../../../api/types.js';
import { isSecret } from '../../../telemetry/redact.js';
import { writableKind } from '../../definition/blueprint.js';
import { ownerOf } from '../../definition/ownership.js';
import type { Credentials } from '../../external/calls.js';
import {
  digestOf,
  type Entry,
  FORGET_ANNOTATION,
  KEEP_ANNOTATION,
  recordKeyOf,
  titleOfEntry,
  tokenOf,
} from '../../external/record.js';
import type { RunInput, RunPorts } from '../../ports.js';
import type { RunOutput } from '../../report/output.js';
import type { Children } from '../children/children.js';
import type { Unnamed } from '../children/prune.js';
import { Client, type Visit } from './client.js';
import { givenCredentials, mayFollow, recordedCredentials } from './credentials.js';
import { converge } from './drift.js';
import { ensureThing, type Wish } from './making.js';
import { OnceSecret, settingFree } from './once-secret.js';
import { RecordStore } from './record-store.js';
import type { Rehearsal } from './rehearsal.js';
import { removeThing, reprieve } from './removal.js';
import { howToForget, OwnThing } from './thing.js';

/** At their longest, these still fit an object's annotations. */
const MAX_THINGS = 200;
const MAX_NAME_LENGTH = 253;

const checkOptions = keyCheck<ManageOptions>({ credentials: true, adopt: true, secret: true });

interface Needs {
  input: Pick<RunInput, 'blueprint' | 'ownerId'>;
  ports: Pick<RunPorts, 'reader' | 'writer' | 'origin'>;
  owner: KubeObject;
  visit: Visit;
  rivalOf(claim: string): string | undefined;
  rehearsal: Rehearsal | undefined;
  output: RunOutput;
}

/** The call of `sync` or a step that names a thing. */
export interface Namer {
  children: Children;
  step: string | undefined;
}

export function isKept({ metadata }: KubeObject): boolean {
  return (metadata.annotations?.[KEEP_ANNOTATION] ?? 'false') !== 'false';
}

/** Such as `DnsRecord` for `dns-record`, which is likely to be the name of its constant. */
function constantFor(kind: string): string {
  return kind.replace(/(?:^|-)(.)/g, (_, letter: string) => letter.toUpperCase());
}

/** An object's own things outside Kubernetes, in one run. They share one record, so they are dealt with in turn. */
export class OwnThings {
  private readonly record: RecordStore;
  private last: Promise<unknown> = Promise.resolve();

  constructor(private readonly needs: Needs) {
    const { input, ports, owner, visit, rehearsal } = needs;
    const { blueprint, ownerId } = input;
    this.record = new RecordStore({
      kind: blueprint.for,
      owner,
      ownerId,
      annotation: recordKeyOf(blueprint.identity),
      sealKey: visit.externals.sealKey,
      follower: visit.follower,
      reader: ports.reader,
      writer: rehearsal ? undefined : ports.writer,
    });
  }

  /** Call first. */
  async open(): Promise<void> {
    const { owner, ports } = this.needs;
    await this.record.open();
    const token = owner.metadata.annotations?.[FORGET_ANNOTATION];
    const entry = token === undefined ? undefined : this.record.entries.find((it) => tokenOf(it) === token);
    if (!entry) return;
    await this.record.drop(titleOfEntry(entry));
    ports.origin.log.warn(`forgot ${titleOfEntry(entry)}, as the annotation ${FORGET_ANNOTATION} asks`, {
      id: entry.id,
    });
  }

  keep(namer: Namer, kind: External, name: string): void {
    this.keepSecret(namer.children, this.record.find(this.name(namer, kind, name)));
  }

  manage(namer: Namer, kind: External, name: string, spec: unknown, options: ManageOptions = {}): Promise<Thing> {
    const { owner, rehearsal } = this.needs;
    const title = this.name(namer, kind, name);
    if (owner.metadata.deletionTimestamp)
      throw new TypeError('finalize cannot call ctx.manage; ctx.children gives the things that there are');
    checkOptions(options, 'ctx.manage');
    const wish = this.wishOf(namer, kind, title, spec, options);
    const credentials = givenCredentials(options, title);
    return this.inTurn(async () => {
      const entry = this.record.find(title);
      wish.secret?.checkUnclaimed(title, this.record.entries);
      if (!entry && this.record.entries.length >= MAX_THINGS)
        throw new TerminalError(`${title} would be one too many: an object may have ${MAX_THINGS} outside things`);
      const thing = this.thingAt(kind.name, name, credentials);
      if (rehearsal) return rehearsal.manage(thing, wish);
      if (entry?.deleting) await reprieve(thing);
      const observation = await converge(thing, wish, await ensureThing(thing, wish));
      const id = thing.id!;
      await wish.secret?.check({ ...thing.entry, id }, title);
      if (thing.entry!.secret !== wish.secret?.name) await thing.amend({ secret: wish.secret?.name });
      thing.client.handOut(id, observation);
      return Object.freeze({ id, state: observation.value });
    });
  }

  /** Those that exist. */
  list(kind: External): Promise<(Thing & { name: string })[]> {
    return this.inTurn(async () => {
      const things: (Thing & { name: string })[] = [];
      for (const entry of this.record.entries.filter(
        (it) => it.kind === kind.name && mayFollow(it, this.needs.owner),
      )) {
        const thing = await this.recorded(entry);
        const id = thing.id ?? (this.needs.rehearsal ? entry.id : await thing.search());
        if (id === undefined) continue;
        const observation = await thing.client.observed(id);
        thing.client.handOut(id, observation);
        if (observation.value !== undefined) things.push({ name: entry.name, id, state: observation.value });
      }
      return things;
    });
  }

  /** The last made first. Call before the unnamed children are listed, since a thing that stays keeps its Secret. */
  unnamed({ children }: Pick<Namer, 'children'>): Unnamed[] {
    const { record } = this;
    const entries = record.entries.filter((it) => !children.names(titleOfEntry(it))).reverse();
    const isOf =
      (entry: Entry): Unnamed['isOf'] =>
      (kind) =>
        'external' in kind && kind.name === entry.kind;
    for (const entry of entries)
      if (this.stays(entry) || !children.pruned?.some(isOf(entry))) this.keepSecret(children, entry);
    return entries.map((entry) => ({
      id: titleOfEntry(entry),
      title: titleOfEntry(entry),
      kind: constantFor(entry.kind),
      steps: entry.steps ?? [],
      holdsData: true,
      isOutside: true,
      isOf: isOf(entry),
      release: (step) => this.inTurn(() => record.put({ ...entry, steps: entry.steps?.filter((it) => it !== step) })),
      remove: () => this.inTurn(() => this.remove(entry)),
    }));
  }

  /** The last made first, and each only when the one before it is gone. */
  async removeAll(): Promise<void> {
    for (const entry of this.record.entries.toReversed()) await this.remove(entry);
  }

  private async remove(entry: Entry): Promise<void> {
    const { owner, input, ports, rehearsal } = this.needs;
    const title = titleOfEntry(entry);
    if (this.stays(entry)) {
      await this.leaveSecret(entry);
      await this.record.drop(title);
      return ports.origin.log.info(`left ${title} in place`, { id: entry.id });
    }
    if (!input.blueprint.externals.owns.some(({ name }) => name === entry.kind)) {
      const message = `${input.blueprint.name} no longer declares the kind of ${title}, and so cannot delete it. List the kind in \`formerly.owns\`. To leave the thing behind, ${howToForget(entry)}`;
      throw new TroupeError(message, { reason: 'UnnamedChildren' });
    }
    if (!mayFollow(entry, owner)) {
      const message = `the record of ${title} was not sealed by this group, so the Secret ${entry.credentials} of another namespace is not used to delete it. Restore the group's Secret with the seal key. To leave the thing behind, ${howToForget(entry)}`;
      throw new TroupeError(message, { reason: 'Clash' });
    }
    const thing = await this.recorded(entry);
    if (rehearsal) rehearsal.remove(thing);
    else await removeThing(thing);
  }

  private stays(entry: Entry): boolean {
    return Boolean(entry.adopted) || isKept(this.needs.owner);
  }

  /** It has the only copy of what opens the thing, and would go with the object. */
  private async leaveSecret({ secret: name }: Entry): Promise<void> {
    const { input, ports } = this.needs;
    const kind = input.blueprint.owns.find(isSecret);
    const live = kind && name && (await ports.reader.lookUp(kind, { name }))?.object;
    if (live && ownerOf(input.blueprint, live) === input.ownerId)
      await ports.writer.merge(kind, live, settingFree(live));
  }

  private name({ children }: Namer, kind: External, name: string): string {
    if (typeof name !== 'string' || !name || name.length > MAX_NAME_LENGTH)
      throw new TypeError(`a ${kind.name} needs a name of 1 to ${MAX_NAME_LENGTH} characters, such as 'main'`);
    const title = titleOfEntry({ kind: kind.name, name });
    children.name(title);
    return title;
  }

  private keepSecret(children: Children, entry: Entry | undefined): void {
    const kind = this.needs.input.blueprint.owns.find(isSecret);
    if (kind && entry?.secret) children.keep(kind, { name: entry.secret });
  }

  private wishOf(
    { children, step }: Namer,
    { driver }: External,
    title: string,
    given: unknown,
    { adopt = false, secret: name }: ManageOptions,
  ): Wish {
    const { input, ports, visit } = this.needs;
    const { data: spec, error } = driver.spec!.safeParse(given);
    if (error) throw new TerminalError(`the spec of ${title} is not valid: ${issuesOf(error)}`);
    const digest = digestOf(visit.externals.sealKey, spec);
    children.checkContent(title, digest);
    if (Boolean(driver.secret) !== (name !== undefined)) {
      const remedy = name
        ? 'its driver lists no `secret`'
        : `it needs { secret: NAME } for ${driver.secret?.join(', ')}`;
      throw new TypeError(`ctx.manage of ${title}: ${remedy}`);
    }
    const kind = name === undefined ? undefined : writableKind(input.blueprint, Secret, 'owns');
    const secret = kind && new OnceSecret({ driver, kind, name: name!, children, reader: ports.reader });
    return { spec, digest, mayAdopt: adopt, secret, step };
  }

  private async recorded(entry: Entry): Promise<OwnThing> {
    const notes = this.needs.visit.follower.notesOn(titleOfEntry(entry));
    return this.thingAt(entry.kind, entry.name, await recordedCredentials(entry, notes, this.needs.ports.reader));
  }

  private thingAt(kind: string, name: string, credentials: Credentials | undefined): OwnThing {
    const { input, ports, owner, visit, rivalOf, output } = this.needs;
    const { ownerId } = input;
    const { writer, origin } = ports;
    const notes = visit.follower.notesOn(titleOfEntry({ kind, name }));
    const client = new Client(visit, kind, credentials);
    notes.credentials = credentials;
    return new OwnThing({
      owner,
      ownerId,
      name,
      client,
      login: credentials && digestOf(visit.externals.sealKey, credentials.data),
      record: this.record,
      notes,
      rivalOf,
      writer,
      output,
      log: origin.log,
    });
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.last.then(work);
    this.last = result.catch(() => undefined);
    return result;
  }
}
