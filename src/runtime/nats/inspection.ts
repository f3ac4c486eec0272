import type { AnyActorRef, AnyMachineSnapshot } from 'xstate';
import { z } from 'zod';
import type { Supervisor } from '../../actors/controller/supervisor.js';
import type { ObjectActor } from '../../actors/object/actor.js';
import { addressOf } from '../../actors/object/describe.js';
import type { Bus, Incoming } from '../../bus/connection.js';
import type { ActorAddress, ActorFilter, InspectionEvent } from '../../bus/protocol.js';
import { filterSchema, parseIncoming, refusalOf } from '../../bus/requests.js';
import { addressKey, isSelected, subjects } from '../../bus/subjects.js';
import { storedOf } from '../../chart/stored.js';
import { definitionOf } from '../../machines/definition.js';
import { actorsOf } from '../actors.js';

type Step = Omit<InspectionEvent, 'v' | 'replica' | 'time'>;

interface Listener {
  subject: string;
  filter: ActorFilter | undefined;
  expiry: NodeJS.Timeout;
  /** The revision of each durable chart that it was last sent. */
  shown: WeakMap<ObjectActor, number>;
}

interface Needs {
  bus: Bus;
  group: string;
  supervisors: readonly Pick<Supervisor, 'blueprint' | 'actors'>[];
  /** The member's id changes when it rejoins, but its charts go on under the first. */
  firstId: string;
  replicaId(): string;
}

const LISTEN_MS = 5000;
const MAX_LISTENERS = 16;
const requestSchema = z.object({
  v: z.literal(1),
  listener: z.string().regex(/^[a-zA-Z0-9]{1,64}$/),
  filter: filterSchema,
});

function objectStep(actor: ObjectActor, event: string): Step {
  const status = actor.state === 'gone' || actor.state === 'released' ? 'done' : 'active';
  return { chart: 'object', id: addressKey(addressOf(actor)), event, value: actor.state, status };
}

/** Where the actor's durable chart is, unless the listener knows. */
function chartStep(actor: ObjectActor, { shown }: Listener): Step | undefined {
  const stored = storedOf(actor.charted);
  if (!stored || shown.get(actor) === stored.revision) return undefined;
  const definition = shown.has(actor) ? undefined : definitionOf(actor.host.blueprint.chart!.source);
  const event = (shown.has(actor) && stored.transitions?.at(-1)?.event) || 'attach';
  const parentId = addressKey(addressOf(actor));
  shown.set(actor, stored.revision);
  return {
    chart: 'machine',
    id: `${parentId}#machine`,
    parentId,
    event,
    value: stored.value,
    status: 'active',
    definition,
  };
}

/** Calls back after each step of the chart itself, and not of what it invokes. */
function onStep(chart: AnyActorRef, callback: (event: string) => void): void {
  chart.system.inspect((it) => {
    if (it.type === '@xstate.snapshot' && it.actorRef === chart) callback(it.event.type);
  });
}

/** Sends the steps of statecharts to whoever is listening, built from names and states alone. */
export class Inspection {
  private readonly listeners = new Map<string, Listener>();
  private readonly charts: ((event: string) => Step)[] = [];

  constructor(private readonly needs: Needs) {
    needs.bus.subscribe(subjects.inspect(needs.group), (incoming) => this.listen(incoming));
  }

  objectStepped(actor: ObjectActor, event: string): void {
    if (!this.listeners.size) return;
    if (!actor.context.step) this.emit(objectStep(actor, event), addressOf(actor));
    for (const listener of this.listeners.values()) this.showChart(actor, listener);
  }

  /** Follows the member's chart, or a shard's. */
  followChart(chart: AnyActorRef, shard?: number): void {
    const member = `member@${this.needs.firstId}`;
    const stepOf = (event: string): Step => {
      const { value, status } = chart.getSnapshot() as AnyMachineSnapshot;
      if (shard === undefined) return { chart: 'member', id: member, event, value, status };
      return { chart: 'shard', id: `shard/${shard}@${this.needs.firstId}`, parentId: member, event, value, status };
    };
    this.charts.push(stepOf);
    onStep(chart, (event) => this.listeners.size && this.emit(stepOf(event)));
  }

  private listen(incoming: Incoming): void {
    try {
      const { listener: id, filter } = parseIncoming(incoming, requestSchema);
      if (this.listeners.get(id)?.expiry.refresh() || this.listeners.size >= MAX_LISTENERS) return;
      const expiry = setTimeout(() => this.listeners.delete(id), LISTEN_MS).unref();
      const listener = { subject: subjects.inspection(this.needs.group, id), filter, expiry, shown: new WeakMap() };
      this.listeners.set(id, listener);
      void this.attach(listener);
    } catch (error) {
      incoming.respond(refusalOf(error));
    }
  }

  private async attach(listener: Listener): Promise<void> {
    for (const stepOf of this.charts) this.emit(stepOf('attach'), undefined, [listener]);
    let sent = 0;
    for (const actor of actorsOf(this.needs.supervisors, listener.filter)) {
      this.emit(objectStep(actor, 'attach'), undefined, [listener]);
      this.showChart(actor, listener);
      if (++sent % 500 === 0) await this.needs.bus.pace();
    }
  }

  private showChart(actor: ObjectActor, listener: Listener): void {
    const step = isSelected(listener.filter, addressOf(actor)) && chartStep(actor, listener);
    if (step) this.emit(step, undefined, [listener]);
  }

  private emit(step: Step, address?: ActorAddress, listeners: Iterable<Listener> = this.listeners.values()): void {
    const event: InspectionEvent = { v: 1, replica: this.needs.replicaId(), ...step, time: new Date().toISOString() };
    for (const { subject, filter } of listeners) {
      if (!address || isSelected(filter, address)) this.needs.bus.publish(subject, event);
    }
  }
}
