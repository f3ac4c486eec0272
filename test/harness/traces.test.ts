import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import test from 'ava';
import { cloudScene, POLL } from './clouds.js';
import { at, controller, emptyScene, manifest, sleep, Thing } from './things.js';
import { Traces } from '../../src/actors/controller/traces.js';
import { ConfigMap } from '../../src/index.js';
import { Authors } from '../../src/telemetry/authors.js';

/** A Thing `writes` its value into the ConfigMap of its name, or `reads` others' and `takes` its time. */
const spec = {
  owns: [ConfigMap],
  reads: [ConfigMap],
  async sync({ metadata, spec: { writes, reads = [], takes } }, ctx) {
    if (writes) await ctx.apply(manifest(ConfigMap, metadata.name, { data: { value: writes } }));
    for (const name of reads) await ctx.get(ConfigMap, { name });
    if (takes) await sleep(takes);
    ctx.prune();
  },
};

/** With a `delay`, a write's author is known only so much later, as from another replica. */
async function tracedScene(t, delay = 0) {
  const exporter = new InMemorySpanExporter();
  const tracer = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer('test');
  const authors = new Authors();
  const announce = (version, run) => {
    if (!delay) return;
    authors.of(version).run = undefined;
    setTimeout(() => (authors.of(version).run = run), delay);
  };
  const it = await emptyScene(t);
  it.traces = new Traces({ tracer, authors, announce });
  await it.start(controller(spec));
  const titleOf = ({ attributes }) => `${attributes['troupe.object'].slice(5)}${attributes['troupe.generation']}`;
  return Object.assign(it, {
    spans: (name) =>
      exporter.getFinishedSpans().filter(({ attributes }) => attributes['troupe.object'] === `home/${name}`),
    /** For each run of this Thing, the runs that it links to, as name and generation. */
    async links(name) {
      await it.pass(60_000);
      const linked = ({ context }) =>
        exporter.getFinishedSpans().find((span) => span.spanContext().spanId === context.spanId);
      return this.spans(name).map(({ links }) => links.map(linked).map(titleOf).sort());
    },
  });
}

test.serial(
  "wakes that collapse into one run are a link each, and a run's own writes and a person's are none",
  async (t) => {
    const it = await tracedScene(t);
    it.thing('reader', { writes: 'own', reads: ['a', 'b', 'c'], takes: 5000 });
    await it.pass(1000);
    it.thing('a', { writes: '1' });
    it.thing('b', { writes: '1' });
    it.put(ConfigMap, 'c');
    await it.pass(1000);
    it.thing('a', { writes: '2' });
    t.deepEqual(await it.links('reader'), [[], ['a1', 'a2', 'b1']]);

    it.thing('b', { writes: '' });
    t.deepEqual((await it.links('reader')).slice(2), [['b2']]);
    t.is(it.spans('reader')[2].links[0].attributes['troupe.cause.detail'], 'ConfigMap home/b deleted');
  },
);

test.serial(
  'an author who is heard of after the run has ended is still linked, and the span keeps its length',
  async (t) => {
    const it = await tracedScene(t, 800);
    it.thing('reader', { reads: ['a'] });
    await it.reaches('reader', 'ready');
    it.thing('a', { writes: '1' });
    t.deepEqual(await it.links('reader'), [[], ['a1']]);
    const [seconds, nanoseconds] = it.spans('reader')[1].duration;
    t.true(seconds + nanoseconds / 1e9 < 0.5);
  },
);

test.serial('every actor of a fan-out links to its cause', async (t) => {
  const it = await tracedScene(t);
  const readers = Array.from({ length: 40 }, (_, index) => `r${index}-`);
  for (const name of readers) it.thing(name, { reads: ['a'] });
  await it.pass(10_000);
  it.thing('a', { writes: '1' });
  for (const name of readers) t.deepEqual(await it.links(name), [[], ['a1']]);
});

test.serial('the first run of an object links to the run that made it', async (t) => {
  const it = await tracedScene(t);
  await it.finish(
    it.handOver(
      0,
      await it.start(
        controller({
          owns: [Thing],
          sync: ({ spec }, ctx) =>
            spec.makes && ctx.apply(manifest(Thing, spec.makes, { spec: {} })).then(() => undefined),
        }),
      ),
    ),
  );
  it.thing('maker', { makes: 'made' });
  t.deepEqual((await it.links('made'))[0], ['maker1']);
});

test.serial('a run that ends with its object or its shard is no error', async (t) => {
  const it = await tracedScene(t);
  it.thing('a', { takes: 5000 });
  await it.pass(1000);
  it.seize(0, await it.start(controller({ sync() {}, finalize() {} })))();
  await it.reaches('a', 'ready');
  // So the watch is the first to say that the finalizer has gone.
  it.network.fail({ verb: 'patch', resource: 'things' }, 'replyLost');
  it.storage.delete(Thing, at('a'));
  await it.pass(60_000);
  t.deepEqual(
    it
      .spans('a')
      .map(({ name, attributes, status }) => `${name}: ${attributes['troupe.verdict']} ${status.code}`)
      .sort(),
    ['finalize thing: gone 0', 'sync thing: released 0', 'sync thing: synced 0'],
  );
});

test.serial("a driver's call is a span of its run, or of its own for a poll, and says why it failed", async (t) => {
  const exporter = new InMemorySpanExporter();
  const tracer = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer('test');
  const it = await cloudScene(t, { start: false });
  it.traces = new Traces({ tracer, authors: new Authors(), announce() {} });
  await it.boot();
  it.thing('a');
  await it.says('a');
  it.cloud.faultFor = () => 'down';
  await it.pass(POLL);
  const spans = exporter.getFinishedSpans();
  const create = spans.find(({ name }) => name === 'create network');
  t.is(spans.find((span) => span.spanContext().spanId === create.parentSpanContext.spanId).name, 'sync thing');
  t.like(
    spans.findLast(({ name }) => name === 'observe network'),
    {
      parentSpanContext: undefined,
      attributes: { 'troupe.thing': 'network net-1' },
      status: { message: 'cannot observe network net-1: the cloud answered 503' },
    },
  );
});
