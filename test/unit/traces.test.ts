import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import test from 'ava';
import fc from 'fast-check';
import { Authors } from '../../src/telemetry/authors.js';
import { resourceIn } from '../../src/telemetry/trace-request.js';
import { traceSettings } from '../../src/telemetry/trace-settings.js';
import { parseTraceparent, traceparentOf } from '../../src/telemetry/trace.js';

test('traces are on only if a variable asks for them, and a mistake is named', (t) => {
  const endpoint = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1:1' };
  const cases: [object, string | undefined | RegExp][] = [
    [{}, undefined],
    [{ OTEL_SERVICE_NAME: 'x', OTEL_EXPORTER_OTLP_ENDPOINT: ' ' }, undefined],
    [{ ...endpoint, OTEL_SDK_DISABLED: 'TRUE' }, undefined],
    [{ ...endpoint, OTEL_TRACES_EXPORTER: 'none' }, undefined],
    [endpoint, 'http/protobuf'],
    [{ OTEL_TRACES_EXPORTER: 'otlp' }, 'http/protobuf'],
    [{ OTEL_TRACES_EXPORTER: 'console' }, 'console'],
    [
      { ...endpoint, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc', OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: 'http/json' },
      'http/json',
    ],
    [{ ...endpoint, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, /PROTOCOL may be .* and is grpc/],
    [{ OTEL_TRACES_EXPORTER: 'zipkin' }, /and has zipkin/],
    [{ OTEL_TRACES_EXPORTER: 'otlp, console,otlp' }, 'http/protobuf,console'],
    [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'collector:4318' }, /must be a URL/],
  ];
  for (const [env, expected] of cases) {
    const { exporters, problems } = traceSettings(env);
    if (expected instanceof RegExp) t.regex(problems.join(), expected);
    else t.deepEqual([exporters.join() || undefined, problems], [expected, []]);
  }
  t.deepEqual(traceSettings({ OTEL_TRACES_EXPORTER: 'zipkin,console' }).exporters, ['console']);
});

test('a replica that is not asked for traces has no tracing, and loads no SDK', async (t) => {
  const script = `
    import { register } from 'node:module';
    register('data:text/javascript,export const load = (url, _, next) => { if (url.endsWith("/sdk.js")) throw Error("loaded"); return next(url); }');
    await import('${import.meta.resolve('../../src/runtime/replica.js')}');
    const { Tracing } = await import('${import.meta.resolve('../../src/runtime/tracing.js')}');
    const tracing = Tracing.ifWanted({});
    console.log(tracing ? await tracing.start().catch((error) => error.message) : 'off');`;
  const run = async (env: object) =>
    (await promisify(execFile)(process.execPath, ['--input-type=module', '-e', script], { env })).stdout.trim();
  t.deepEqual(await Promise.all([run({}), run({ OTEL_TRACES_EXPORTER: 'console' })]), ['off', 'loaded']);
});

test("a request's span is named by its resource, and by no object", (t) => {
  const names = {
    '/api/v1/namespaces/shop/secrets/db': 'secrets',
    '/api/v1/namespaces/shop/secrets': 'secrets',
    '/api/v1/namespaces/shop': 'namespaces',
    '/api/v1/namespaces/shop/status': 'namespaces/status',
    '/api/v1/nodes': 'nodes',
    '/apis/apps/v1/namespaces/status/deployments/web/scale': 'deployments/scale',
    '/apis/example.com/v1/widgets/a/status': 'widgets/status',
    '/apis/apps/v1': 'discovery',
  };
  t.deepEqual(Object.keys(names).map(resourceIn), Object.values(names));
});

test('a traceparent comes back as it went, and anything else is none', (t) => {
  const id = (length: number) => fc.stringMatching(RegExp(`^[1-9a-f][0-9a-f]{${length - 1}}$`));
  const context = fc.record({ traceId: id(32), spanId: id(16), traceFlags: fc.constantFrom(0, 1) });
  fc.assert(
    fc.property(context, (it) => void t.like(parseTraceparent(traceparentOf(it)), { ...it })),
    { seed: 18 },
  );
  const good = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
  for (const bad of [undefined, '', `${good}\n`, good.replaceAll('a', '0'), good.replace('b', 'z')])
    t.is(parseTraceparent(bad), undefined);
});

test('the authors of old versions are forgotten, unless they are still asked for', (t) => {
  const authors = new Authors(10);
  const [asked, forgotten] = [authors.of('asked'), authors.of('forgotten')];
  for (let version = 0; version < 100; version++) {
    authors.of(String(version));
    t.is(authors.of('asked'), asked);
  }
  t.not(authors.of('forgotten'), forgotten);
});
