/** Holds a real driver to its contract, against a real service. */
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect, isDeepStrictEqual } from 'node:util';
import { stateOf } from '../../actors/external/poll.js';
import { retryAfterOf } from '../../actors/external/calls.js';
import { matchesSpec } from '../../actors/run/things/drift.js';
import { madeBy } from '../../actors/run/things/making.js';
import { messageOf, TerminalError, UsageError } from '../../api/errors.js';
import { type DriverCall, type External, type FullDriver, isExternal, type Naming } from '../../api/external.js';
import { keyCheck } from '../../api/known-keys.js';
import { Redactor } from '../../telemetry/redact.js';

/**
 * What `checkDriver` takes.
 *
 * @example
 * ```ts
 * const options: DriverCheckOptions<{ size: number }> = { specs: [{ size: 1 }, { size: 2 }], timeout: 60_000 };
 * await checkDriver(Network, options);
 * ```
 * @category Things outside Kubernetes
 */
export interface DriverCheckOptions<Spec = unknown, Setup = unknown> {
  /**
   * The thing is made with the first spec, and updated to each of the others. A driver with `update` needs at least
   * two.
   */
  specs: readonly [Spec, ...Spec[]];
  /** What the controller's `setup` would return, which the driver gets as `call.setup`. */
  setup?: Setup;
  /** The decoded data of the Secret that a run would pass, which the driver gets as `call.credentials`. */
  credentials?: Record<string, string>;
  /**
   * How long the service may take to carry out an update or a deletion, in milliseconds, on top of the driver's
   * `grace`. Default: 10 s.
   */
  timeout?: number;
}

const LOOK_MS = 100;

const checkOptions = keyCheck<DriverCheckOptions>({ specs: true, setup: true, credentials: true, timeout: true });

function newNaming(): Naming {
  const key = randomBytes(12).toString('hex');
  return { key, owner: { namespace: 'troupe-check', name: `driver-${key.slice(0, 8)}` }, name: 'main' };
}

/** One thing's life, from before its making until after its deletion. */
class Trial {
  readonly held: string[] = [];
  /** What has yet to be deleted. */
  readonly made = new Set<string>();
  readonly redactor = new Redactor([]);
  readonly ending = new AbortController();
  private readonly naming = newNaming();
  private readonly announced: string[] = [];
  private id = '';

  constructor(
    private readonly driver: FullDriver,
    private readonly options: DriverCheckOptions,
  ) {
    this.redactor.noteSecret({ stringData: options.credentials });
  }

  async run(first: unknown, later: readonly unknown[]): Promise<void> {
    const { driver } = this;
    this.follow();
    await this.create(first);
    await this.settle('after create', first);
    await this.checkAnswers(first);
    for (const spec of driver.update ? later : []) await this.update(spec);
    if (driver.watch && driver.update && later.length)
      await this.until('watch gives the id of a thing that changes', this.patience, () =>
        this.announced.includes(this.id),
      );
    await this.delete();
  }

  /** It waits out a throttle, as a replica would. */
  async call<T>(verb: string, work: (call: DriverCall) => T): Promise<Awaited<T>> {
    for (let tries = 5; ; tries--) {
      try {
        return await work(this.callWith(AbortSignal.timeout(this.driver.timeout)));
      } catch (cause) {
        const pause = retryAfterOf(cause);
        if (pause === undefined || !tries || verb === 'create')
          throw new Error(`${verb} throws: ${messageOf(cause)}`, { cause });
        await sleep(pause);
      }
    }
  }

  private callWith(signal: AbortSignal): DriverCall {
    const { setup, credentials = {} } = this.options;
    const sensitive = (value: string): string => {
      this.redactor.noteValue(value);
      return value;
    };
    return { signal, setup, credentials, sensitive };
  }

  private must(rule: string, holds: boolean, found?: unknown): void {
    if (!holds)
      throw new Error(`this does not hold: ${rule}${found === undefined ? '' : `. It gave ${inspect(found)}`}`);
    if (!this.held.includes(rule)) this.held.push(rule);
  }

  /** `patience` comes on top of the driver's `grace`. */
  private async until(rule: string, patience: number, holds: () => boolean | Promise<boolean>): Promise<void> {
    for (const end = performance.now() + this.driver.grace + patience; ; await sleep(LOOK_MS)) {
      const isLate = performance.now() >= end;
      const isSo = await holds();
      if (isSo || isLate) return this.must(rule, isSo);
    }
  }

  private get patience(): number {
    return this.options.timeout ?? 10_000;
  }

  private async observe(id = this.id): Promise<unknown> {
    return stateOf(await this.call('observe', (call) => this.driver.observe(id, call)));
  }

  private find(naming: Naming): Promise<readonly string[]> {
    return this.call('find', (call) => this.driver.find!(naming.key, { ...call, ...naming }));
  }

  private follow(): void {
    const listen = async (): Promise<void> => {
      for await (const id of this.driver.watch?.(this.callWith(this.ending.signal)) ?? []) this.announced.push(id);
    };
    // A watch that fails announces nothing, which is reported.
    listen().catch(() => undefined);
  }

  private async send(spec: unknown, chosen: string): Promise<{ id: string; secret: Record<string, string> }> {
    const { driver, naming } = this;
    const result: unknown = await this.call('create', (call) =>
      driver.create!(spec, { ...call, ...naming, id: chosen }),
    );
    const { id, secret = {} } = madeBy(driver, result, chosen || undefined);
    this.made.add(id);
    return { id, secret };
  }

  private async create(spec: unknown): Promise<void> {
    const { driver, naming } = this;
    const chosen = driver.id?.(spec, naming) ?? '';
    if (driver.id) {
      this.must('id gives the same each time', driver.id(spec, naming) === chosen);
      this.must('observe gives undefined for an id that is free', (await this.observe(chosen)) === undefined);
    }
    if (driver.find) this.must('find gives nothing for a new key', isDeepStrictEqual(await this.find(naming), []));
    if (chosen) this.made.add(chosen);
    const { id, secret } = await this.send(spec, chosen);
    this.id = id;
    for (const value of Object.values<string>(secret)) this.redactor.noteValue(value);
    const keys = Object.keys(secret).sort();
    this.must(
      'create gives the values that `secret` lists',
      isDeepStrictEqual(keys, [...(driver.secret ?? [])].sort()),
      keys,
    );
    await this.until('observe finds a new thing within `grace`', 0, async () => (await this.observe()) !== undefined);
    if (!driver.find) return;
    await this.until('find gives a new thing within `grace`', 0, async () => (await this.find(naming)).includes(id));
    const [own, other] = [await this.find(naming), await this.find(newNaming())];
    this.must('find gives nothing but what has the key', own.length === 1 && !other.length, { own, other });
  }

  private settle(when: string, spec: unknown): Promise<void> {
    const fits = (state: unknown): boolean => state !== undefined && matchesSpec(this.driver, spec, state);
    return this.until(`the thing matches its spec ${when}`, this.patience, async () => fits(await this.observe()));
  }

  private async checkAnswers(spec: unknown): Promise<void> {
    const { driver, id } = this;
    await this.until('observe gives the same while nothing changes', this.patience, async () => {
      const state = await this.observe();
      // A clock in the answer may count whole seconds.
      await sleep(1000);
      return isDeepStrictEqual(state, await this.observe());
    });
    const cancelled = await (async () => driver.observe(id, this.callWith(AbortSignal.abort())))().catch(() => 'threw');
    this.must('observe throws if it cannot ask, and does not give undefined', stateOf(cancelled) !== undefined);
    if (driver.list) {
      await this.until('list gives what observe does', 0, async () => {
        const listed = (await this.call('list', (call) => driver.list!(call))).find((it) => it.id === id);
        return isDeepStrictEqual(stateOf(listed?.state), await this.observe());
      });
    }
    if (!driver.id || driver.find) return;
    const refusal = await this.send(spec, id).catch((error: Error) => error.cause ?? error);
    const rule = 'create of an id that is taken throws a TerminalError, if it throws, so that Troupe claims nothing';
    this.must(rule, refusal instanceof TerminalError || !(refusal instanceof Error), messageOf(refusal));
  }

  private async update(spec: unknown): Promise<void> {
    const { driver, id } = this;
    await this.call('update', (call) => driver.update!(id, spec, call));
    await this.settle('after update', spec);
    await this.call('a second update', (call) => driver.update!(id, spec, call));
    await this.settle('after the same update again', spec);
  }

  private async delete(): Promise<void> {
    const { driver, id } = this;
    await this.call('delete', (call) => driver.delete!(id, call));
    await this.until(
      'observe gives undefined after delete',
      this.patience,
      async () => (await this.observe()) === undefined,
    );
    this.made.delete(id);
    await this.call('delete of a thing that is gone', (call) => driver.delete!(id, call));
    this.must('delete succeeds for a thing that is gone', true);
  }
}

type Types<X extends External> = NonNullable<X['types']>;

/**
 * Tests a driver from `defineExternal` against the real service. It makes one thing, changes it and deletes it. It
 * throws at the first rule for drivers that is broken, and otherwise gives the rules that held. It deletes the thing in
 * either case, and its error names one that it could not delete.
 *
 * @example
 * ```ts
 * test('the driver keeps the rules', async () => {
 *   await checkDriver(Network, { specs: [{ size: 1 }, { size: 2 }] });
 * });
 * ```
 * @category Things outside Kubernetes
 */
export async function checkDriver<X extends External>(
  kind: X,
  options: DriverCheckOptions<Types<X>['spec'], Types<X>['setup']>,
): Promise<string[]> {
  checkOptions(options ?? null, 'checkDriver');
  if (!isExternal(kind) || !kind.driver.create)
    throw new UsageError('checkDriver takes a kind from defineExternal that has `create`');
  const { driver } = kind;
  if (!(options.specs?.length >= (driver.update ? 2 : 1)))
    throw new UsageError(`checkDriver needs \`specs\`: one to make a ${driver.name} with, and another for its update`);
  const [first, ...later] = options.specs.map((spec) => driver.spec!.parse(spec));
  const trial = new Trial(driver, options);
  try {
    await trial.run(first, later);
    return trial.held;
  } catch (error) {
    const left: string[] = [];
    for (const id of trial.made)
      await trial.call('delete', (call) => driver.delete!(id, call)).catch(() => left.push(id));
    const note = left.length ? `. Delete ${left.join(', ')} by hand` : '';
    throw new Error(trial.redactor.text(`the driver of ${driver.name}: ${messageOf(error)}${note}`));
  } finally {
    trial.ending.abort();
  }
}
