import { own } from '../../../api/shapes/shape.js';
import type { KubeObject, Manifest } from '../../../api/types.js';
import { placed } from '../../../kube/objects/paths.js';
import type { Answer } from '../../memory/answers.js';
import { isApply, isWrite } from '../../memory/request.js';
import type { Network, SentRequest } from '../../simulation/network.js';
import { Unplayable, Violated } from '../laws/violation.js';
import type { Mark, Trouble } from '../scenarios/scenario.js';
import type { Refused } from '../state/state.js';

export interface SeenRequest extends Mark {
  isWrite: boolean;
  /** The member cluster that it went to. */
  cluster: string | undefined;
}

const MAX_REQUESTS = 3000;
const MAX_REPEATS = 300;
/** The client tries again by itself, and the controller hears of a failure only after the last. */
const CLIENT_TRIES = 5;

const resourceOf = ({ resource, subresource }: SentRequest): string =>
  [resource, subresource].filter(Boolean).join('/');

function titleOfRequest(request: SentRequest, cluster: string | undefined): string {
  const { verb, name, dryRun } = request;
  const words = [dryRun && 'dry run of', isApply(request) ? 'apply' : verb, resourceOf(request), name];
  return placed(words.filter(Boolean).join(' '), cluster);
}

const isRepeatOf = (a: SentRequest, b: SentRequest): boolean =>
  a.raw.method === b.raw.method && a.raw.path === b.raw.path && a.name === b.name;

const TOLD: Record<Trouble['type'], string> = {
  'crash-before': 'the replica crashes just before',
  'crash-after': 'the replica crashes just after',
  refused: 'the API server fails',
  'reply-lost': 'the reply is lost to',
};

interface Needs {
  /** The home's comes first. */
  networks: readonly Network[];
  crash(): void;
  accuse(error: Error): void;
  /** The replica has changed something. */
  onWrite(): void;
}

/** The replica's requests: it keeps a record of them, and makes one of them go wrong. */
export class Traffic {
  readonly refusals: Refused[] = [];
  /** By uid: what the replica sent to make each of its objects, and whether that was a plain create. */
  readonly made = new Map<string, { body: Manifest; isCreated: boolean }>();
  /** Those of the present step. */
  requests: SeenRequest[] = [];
  /** Says what has gone wrong in the present step, if anything has yet. */
  told: string | undefined;
  /** Is called now and then while requests keep coming. */
  onBusy = (): void => undefined;
  private trouble: Trouble | undefined;
  private victim: SentRequest | undefined;
  private readonly repeats = new Map<string, number>();
  /** How many more tries of the victim are to fail. */
  private failures = 0;
  private victimsCluster: string | undefined;
  /** Without probes, which come with time alone. */
  private sentToMembers = 0;

  constructor(private readonly needs: Needs) {
    for (const network of needs.networks) network.onAnswer = (request, answer) => this.answered(request, answer);
  }

  beginStep(trouble: Trouble | undefined): void {
    this.requests = [];
    this.trouble = trouble;
    this.victim = undefined;
    this.told = undefined;
  }

  /** Hears of each request that a run makes. */
  sending(request: SentRequest, cluster?: string): void {
    const victim = cluster === this.victimsCluster ? this.victim : undefined;
    if (request.verb === 'watch' || !request.resource || request.resource === 'events') return;
    this.count(request, cluster);
    const name = `${request.dryRun ? 'try' : request.verb} ${resourceOf(request)}`;
    const trouble = this.mark(placed(name, cluster), isWrite(request), cluster);
    if (trouble) this.strike(request, trouble, cluster);
    else if (this.failures && victim && isRepeatOf(victim, request)) {
      this.failures--;
      request.fault = 503;
    }
  }

  /** Hears of each call that a run makes to an outside service, and says what is to go wrong with it. */
  calling(name: string, changes: boolean): Trouble['type'] | undefined {
    const { type } = this.mark(name, changes) ?? {};
    if (type) this.told = `${type === 'refused' ? 'the service fails' : TOLD[type]} this call: ${name}`;
    return type;
  }

  private mark(request: string, isWrite: boolean, cluster?: string): Trouble | undefined {
    const { requests, trouble } = this;
    const nth = requests.filter((it) => it.request === request).length + 1;
    requests.push({ request, nth, isWrite, cluster });
    return trouble?.request === request && trouble.nth === nth ? trouble : undefined;
  }

  private strike(request: SentRequest, { type }: Trouble, cluster: string | undefined): void {
    this.victim = request;
    this.victimsCluster = cluster;
    this.told = `${TOLD[type]} this request: ${titleOfRequest(request, cluster)}`;
    if (type === 'crash-before') this.needs.crash();
    if (type === 'reply-lost') request.fault = 'replyLost';
    if (type !== 'refused') return;
    request.fault = 503;
    const isSentOnce = request.verb === 'create' && (request.subresource ?? !request.name);
    this.failures = isSentOnce ? 0 : CLIENT_TRIES - 1;
  }

  private answered(request: SentRequest, { code, body }: Answer): void {
    const { needs } = this;
    const message = own(body, 'message');
    if (code >= 400 && ![409, 503].includes(code) && request.verb !== 'get' && typeof message === 'string')
      this.refusals.push({ resource: resourceOf(request), message });
    if (code < 300 && isWrite(request)) this.written(request, body as KubeObject);
    if (request === this.victim && this.trouble?.type === 'crash-after') needs.crash();
  }

  private written(request: SentRequest, { metadata }: KubeObject): void {
    const makes = request.verb === 'create' ? !request.subresource : request.body?.metadata?.resourceVersion === '1';
    if (makes && !this.made.has(metadata.uid))
      this.made.set(metadata.uid, { body: request.body, isCreated: !isApply(request) });
    this.needs.onWrite();
  }

  private count(request: SentRequest, cluster: string | undefined): void {
    const { networks, accuse } = this.needs;
    if (cluster) this.sentToMembers++;
    const sent = networks[0]!.sent.length + this.sentToMembers;
    const title = titleOfRequest(request, cluster);
    const repeats = (this.repeats.get(title) ?? 0) + 1;
    this.repeats.set(title, repeats);
    if (sent % 100 === 0) this.onBusy();
    if (sent > MAX_REQUESTS) accuse(new Unplayable(`the controller makes more than ${MAX_REQUESTS} requests`));
    if (repeats <= MAX_REPEATS) return;
    const cause =
      'Each run, or a loop in the code, goes on until something changes that never does. Return ctx.wait(…) in its place.';
    accuse(
      new Violated({ problem: `the controller repeats this request without end: ${title}`, cause, key: 'Contested' }),
    );
  }
}
