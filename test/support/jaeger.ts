/** A real Jaeger, and the collector that it needs: conda-forge's build is from before Jaeger took OTLP itself. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { JaegerExporter } from '@opentelemetry/exporter-jaeger';
import { eventually, findProgram } from 'kube-troupe/testing';
import { Child, freePort } from '../../src/testing/processes/child.js';

/** As Jaeger's own page is given it. */
export interface FoundSpan {
  traceID: string;
  spanID: string;
  operationName: string;
  tags: Record<string, unknown>;
  events: Record<string, unknown>[];
  parent: string | undefined;
  links: string[];
}

const SERVERS = [
  'admin.http',
  'collector.grpc-server',
  'collector.http-server',
  'http-server',
  'query.grpc-server',
  'query.http-server',
];
const AGENTS = ['jaeger-binary', 'jaeger-compact', 'zipkin-compact'];

const fromOtlp = (attributes = []) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
const fromJaeger = (tags) => Object.fromEntries(tags.map(({ key, value }) => [key, value]));
const timeOf = (nanoseconds: string | bigint) => [
  Number(BigInt(nanoseconds) / 10n ** 9n),
  Number(BigInt(nanoseconds) % 10n ** 9n),
];

/** From OTLP's JSON to the form that the SDK gives an exporter. */
function readable(span, resource) {
  const { traceId, spanId, parentSpanId, startTimeUnixNano: start, endTimeUnixNano: end } = span;
  return {
    ...span,
    kind: span.kind - 1,
    spanContext: () => ({ traceId, spanId, traceFlags: 1 }),
    parentSpanContext: parentSpanId && { traceId, spanId: parentSpanId },
    startTime: timeOf(start),
    duration: timeOf(BigInt(end) - BigInt(start)),
    attributes: fromOtlp(span.attributes),
    links: span.links.map((context) => ({ context })),
    events: span.events.map((it) => ({ ...it, time: timeOf(it.timeUnixNano), attributes: fromOtlp(it.attributes) })),
    resource: { attributes: fromOtlp(resource.attributes) },
  };
}

export async function startJaeger() {
  const at: Record<string, string> = {};
  for (const name of SERVERS) at[name] = `127.0.0.1:${await freePort()}`;
  const jaeger = new Child(
    await findProgram('jaeger-all-in-one'),
    [
      ...SERVERS.map((name) => `--${name}.host-port=${at[name]}`),
      ...AGENTS.map((name) => `--processor.${name}.server-host-port=127.0.0.1:0`),
      `--reporter.grpc.host-port=${at['collector.grpc-server']}`,
      // It would trace itself, to its agent's usual port.
    ],
    { env: { JAEGER_DISABLED: 'true' } },
  );
  const url = `http://${at['query.http-server']}`;
  await eventually(async () => (jaeger.assertRunning('Jaeger'), (await fetch(`${url}/api/services`)).ok));

  const endpoint = `http://${at['collector.http-server']}/api/traces`;
  const collector = createServer(async (request, response) => {
    const { resourceSpans } = await json(request);
    for (const { resource, scopeSpans } of resourceSpans) {
      const spans = scopeSpans.flatMap((it) => it.spans.map((span) => readable(span, resource)));
      await new Promise((resolve) => new JaegerExporter({ endpoint }).export(spans, resolve));
    }
    response.setHeader('content-type', 'application/json').end('{}');
  });
  await once(collector.listen(0, '127.0.0.1'), 'listening');

  return {
    url,
    endpoint,
    otlp: `http://127.0.0.1:${(collector.address() as AddressInfo).port}`,
    async spans(service = 'troupe'): Promise<FoundSpan[]> {
      const { data } = await (await fetch(`${url}/api/traces?service=${service}&limit=10000`)).json();
      return (data ?? [])
        .flatMap(({ spans }) => spans)
        .map((span) => {
          const referred = (type: string) => span.references.filter((it) => it.refType === type).map((it) => it.spanID);
          const events = span.logs.map(({ fields }) => fromJaeger(fields));
          return {
            ...span,
            events,
            tags: fromJaeger(span.tags),
            parent: referred('CHILD_OF')[0],
            links: referred('FOLLOWS_FROM'),
          };
        });
    },
    stop() {
      collector.close().closeAllConnections();
      jaeger.kill('SIGKILL');
      return jaeger.exited;
    },
  };
}
