/** OpenTelemetry's SDK, which is loaded only when it is asked for. The build bundles it: installed, it takes 16 MB. */
import { context, diag, DiagLogLevel, propagation, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { setGlobalErrorHandler, W3CTraceContextPropagator } from '@opentelemetry/core';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor, ConsoleSpanExporter } from '@opentelemetry/sdk-trace-base';
import type { Exporter } from './trace-settings.js';

const EXPORTERS = { 'http/protobuf': ProtobufExporter, 'http/json': JsonExporter, console: ConsoleSpanExporter };

/** Registers it for the whole process. Gives the function that sends the spans which still wait. */
export function startSdk(
  exporters: readonly Exporter[],
  defaults: Record<string, string>,
  onProblem: (problem: unknown) => void,
): () => Promise<void> {
  const logger = { error: onProblem, warn: onProblem, info: onProblem, debug: onProblem, verbose: onProblem };
  diag.setLogger(logger, { logLevel: DiagLogLevel.WARN, suppressOverrideMessage: true });
  setGlobalErrorHandler(onProblem);
  const provider = new BasicTracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes(defaults))
      .merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: exporters.map((it) => new BatchSpanProcessor(new EXPORTERS[it]())),
  });
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  propagation.setGlobalPropagator(new W3CTraceContextPropagator());
  trace.setGlobalTracerProvider(provider);
  return () => provider.forceFlush().catch(onProblem);
}
