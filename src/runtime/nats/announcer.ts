import type { Supervisor } from '../../actors/controller/supervisor.js';
import { latestSeq, type ObjectActor } from '../../actors/object/actor.js';
import { announcementOf, repetitionOf } from '../../actors/object/announcement.js';
import type { WriteSummary } from '../../actors/loops/write-loops.js';
import type { Logger } from '../../api/types.js';
import { Bus } from '../../bus/connection.js';
import { HistoryKeeper } from '../../bus/history/keeper.js';
import type { HistoryBounds, HistoryInfo, StatusMessage } from '../../bus/protocol.js';
import { statusSubject, subjects } from '../../bus/subjects.js';
import type { Metrics } from '../../telemetry/metrics.js';
import { actorsOf } from '../actors.js';

const KEPT_GONE = 10_000;
const PAGE = 250;
/** A connection that the server has stopped reading is replaced sooner than this. */
const RECONNECT_MS = 5000;
const STUCK_MS = 500;

interface Needs {
  /** The one that replicas talk to each other on. */
  bus: Bus;
  group: string;
  history: HistoryBounds | false;
  supervisors: readonly Pick<Supervisor, 'blueprint' | 'actors'>[];
  replicaId(): string;
  metrics: Pick<Metrics, 'dropped'>;
  log: Logger;
}

/**
 * Publishes what observers follow. Where the server has JetStream, that gets a connection of its own: a server may stop
 * reading a connection while it stores a message, and pings and messages between actors must not wait for its disk.
 */
export class Announcer {
  private own: Bus | undefined;
  /** Until then, `own` is expected back. */
  private patienceEnds = 0;
  private keeper: HistoryKeeper | undefined;
  /** The last messages of deleted objects, oldest first, until they are known to be stored. */
  private gone: StatusMessage[] = [];

  constructor(private readonly needs: Needs) {
    const { bus, history } = needs;
    this.reportLosses(bus);
    if (history) bus.on('up', () => bus.hasJetStream && !this.own && this.keepHistory(history));
  }

  get history(): HistoryInfo | undefined {
    const { bus, history } = this.needs;
    if (!history) return { state: 'off', problem: 'the replicas have --no-history' };
    return bus.hasJetStream ? this.keeper?.info : { state: 'off', problem: 'the NATS server has no JetStream' };
  }

  /** For an answer that should keep its place among the status messages, unless that would hold it up. */
  async answering(): Promise<Bus> {
    return (await this.own?.answersWithin(STUCK_MS)) ? this.own! : this.needs.bus;
  }

  /** Subscribers must hear a replica that is allowed only one connection. */
  private get bus(): Bus {
    const { own } = this;
    return own && (own.connected || performance.now() < this.patienceEnds) ? own : this.needs.bus;
  }

  announce(actor: ObjectActor, writes: readonly WriteSummary[]): void {
    const { group, replicaId } = this.needs;
    const status = announcementOf(actor, replicaId(), writes);
    this.bus.publishSoon(statusSubject(group, status), status);
    if (this.keeper && status.state === 'gone' && this.gone.push(status) > 2 * KEPT_GONE)
      this.gone.splice(0, KEPT_GONE);
  }

  publish(subject: string, value: unknown): void {
    this.bus.publish(subject, value);
  }

  async close(): Promise<void> {
    this.keeper?.stop();
    await this.own?.close();
  }

  private reportLosses(bus: Bus): void {
    const { group, metrics, replicaId } = this.needs;
    bus.on('dropped', () => metrics.dropped.inc());
    bus.on('recovered', () => bus.publish(subjects.gap(group), { v: 1, replica: replicaId() }));
  }

  private keepHistory(bounds: HistoryBounds): void {
    const { group, log } = this.needs;
    const bus = (this.own = new Bus(this.needs.bus.given));
    this.reportLosses(bus);
    bus.on('up', () => bus.once('down', () => (this.patienceEnds = performance.now() + RECONNECT_MS)));
    // The keeper has its own words for a refusal by JetStream.
    bus.on('refused', (reason) => reason.includes('$JS.') || this.needs.bus.emit('refused', reason));
    this.keeper = new HistoryKeeper({
      bus,
      group,
      bounds,
      log,
      lastSeq: latestSeq,
      onStored: (seq) => (this.gone = this.gone.filter((it) => it.seq > seq)),
      repeatAfter: (seq) => this.repeatAfter(seq, bus),
    });
  }

  private async repeatAfter(seq: number, bus: Bus): Promise<void> {
    const { group, supervisors, replicaId } = this.needs;
    const until = latestSeq();
    let sent = 0;
    const repeat = (status: StatusMessage): unknown => {
      bus.publishSoon(statusSubject(group, status), { ...status, repeated: true });
      return ++sent % PAGE || bus.pace();
    };
    for (const status of [...this.gone]) await repeat(status);
    for (const actor of actorsOf(supervisors, undefined))
      if (actor.seq > seq && actor.seq <= until) await repeat(repetitionOf(actor, replicaId()));
  }
}
