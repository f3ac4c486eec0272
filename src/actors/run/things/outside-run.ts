import type { External, Thing, ThingRef } from '../../../api/external.js';
import { keyCheck } from '../../../api/known-keys.js';
import type { KubeObject } from '../../../api/types.js';
import { formatJson } from '../../../kube/objects/json.js';
import { isFailure, type Verdict } from '../../../machines/pace.js';
import type { Poll } from '../../external/poll.js';
import { titleOfEntry } from '../../external/record.js';
import type { Outside, RunInput, RunPorts } from '../../ports.js';
import type { RunOutput } from '../../report/output.js';
import type { InFlight } from '../../time/in-flight.js';
import { type Lifetime, withSignal } from '../../time/lifetime.js';
import { clip, waits } from '../../verdict.js';
import { Client, type Visit } from './client.js';
import { givenCredentials } from './credentials.js';
import { Rehearsal } from './rehearsal.js';
import { checkId } from './thing.js';
import { OwnThings } from './things.js';

/** It is there only while it is false. */
const OBSERVED_CONDITION = 'Observed';
const MAX_SHOWN_BYTES = 400;

const checkRef = keyCheck<ThingRef>({ id: true, credentials: true });

interface Needs {
  outside: Outside;
  /** That of the run's `ctx`. */
  lifetime: Lifetime;
  output: RunOutput;
  userWork: InFlight;
  /** The run's timeout does not run until this has settled. */
  offTheClock<T>(wait: Promise<T>): Promise<T>;
}

/** All that one run has to do with services outside Kubernetes. */
export class OutsideRun {
  /** Set once `open` has been called. */
  things: OwnThings | undefined;
  private readonly visit: Visit;
  private readonly rehearsal: Rehearsal | undefined;

  constructor(
    private readonly input: RunInput,
    private readonly ports: RunPorts,
    private readonly needs: Needs,
  ) {
    const { outside, lifetime, userWork, offTheClock } = needs;
    const { externals, follower, dryRun } = outside;
    const check = (): void => {
      ports.lifetime.check();
      lifetime.check();
    };
    const track = (call: Promise<unknown>): void => void userWork.add(call);
    const caller = withSignal({ origin: ports.origin, waitFor: offTheClock, check, track }, lifetime);
    const { setup, wake } = input;
    const { waitsOutside: freeSlot, wroteOutside: wrote } = ports.observer;
    const sofar = { begunAt: performance.now(), needed: new Set<Poll>(), handedOut: new Set<Poll>() };
    this.visit = { externals, follower, caller, setup, wake, freeSlot, wrote, ...sofar };
    this.rehearsal = dryRun && new Rehearsal(dryRun);
    follower.runBegins();
  }

  /** Reads the object's record. */
  async open(owner: KubeObject): Promise<void> {
    const { input, ports, visit, rehearsal } = this;
    const { outside, output } = this.needs;
    this.things = new OwnThings({ input, ports, owner, visit, rivalOf: outside.rivalOf, rehearsal, output });
    await this.things.open();
  }

  /** It is a read like any other: after one that failed nothing is destroyed, and it is confirmed before anything is. */
  async get(kind: External, ref: ThingRef): Promise<Thing | undefined> {
    const { reader } = this.ports;
    checkRef(ref ?? null, `ctx.get of a ${kind.name}`);
    const id = checkId(ref.id, `ctx.get of a ${kind.name}`);
    try {
      const client = new Client(this.visit, kind.name, givenCredentials(ref, `${kind.name} ${id}`), true);
      const observation = await client.observed(id);
      const poll = client.handOut(id, observation);
      reader.confirmAlso(poll, () => client.look(id));
      return observation.value === undefined ? undefined : Object.freeze({ id, state: observation.value });
    } catch (error) {
      throw reader.failed(error);
    }
  }

  /** Call before the status is written. */
  conclude(verdict: Verdict): Verdict {
    const { imagined } = this.rehearsal ?? {};
    if (imagined && verdict.type === 'failed')
      return waits({
        reason: 'DryRun',
        message: `the rest needs ${imagined}, which does not exist: ${verdict.message}`,
      });
    if (!this.things) return verdict;
    this.reportFailure(
      [...this.visit.needed].find(({ failure }) => failure),
      verdict,
    );
    for (const entry of this.visit.follower.record.things) {
      const poll = [...this.visit.needed].find(({ kind, id }) => kind === entry.kind && id === entry.id);
      if (poll) this.takeNotes(titleOfEntry(entry), poll, verdict);
    }
    return verdict.isDeferred && this.visit.isAmiss ? { ...verdict, isAmiss: true } : verdict;
  }

  /** Call last, however the run has ended. */
  end(verdict: Verdict): void {
    const { follower, needed } = this.visit;
    follower.runEnded(isFailure(verdict) || verdict.isDeferred ? undefined : needed);
  }

  private reportFailure(poll: Poll | undefined, { isDeferred }: Verdict): void {
    const { blueprint, peers, object } = this.input;
    const { output } = this.needs;
    const type = peers.length ? `${blueprint.identity}/${OBSERVED_CONDITION}` : OBSERVED_CONDITION;
    const message = poll && clip(poll.failure!.message, 1024);
    if (message && blueprint.writesStatus)
      output.setCondition({ type, status: false, reason: 'PollFailed', message }, object!.metadata.generation);
    else if (message) output.notice('Warning', 'PollFailed', message);
    else if (!isDeferred && !output.conditions.has(type)) output.removeCondition(type);
  }

  private takeNotes(title: string, poll: Poll, { type, isDeferred }: Verdict): void {
    const notes = this.visit.follower.notesOn(title);
    const { redactor } = this.ports.origin;
    const { value: state, sensitive = [] } = poll.last ?? {};
    if (type === 'waits' && !isDeferred && notes.changedAt !== undefined) poll.hurry(notes.changedAt);
    if (state === undefined || notes.shown?.state === state) return;
    for (const value of sensitive) redactor.noteValue(value);
    redactor.noteSecret({ stringData: notes.credentials?.data });
    notes.shown = { state, text: clip(formatJson(redactor.value(state)), MAX_SHOWN_BYTES) };
  }
}
