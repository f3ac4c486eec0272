/** What the `OTEL_*` variables ask of the bundled SDK. It reads the others itself. */

export type Exporter = 'http/protobuf' | 'http/json' | 'console';

/** One exporter that cannot work leaves the others on. */
export type TraceSettings = { exporters: Exporter[]; problems: string[] };

export function traceSettings(env: NodeJS.ProcessEnv): TraceSettings {
  const read = (name: string): string | undefined => env[`OTEL_${name}`]?.trim().toLowerCase() || undefined;
  const otlp = (name: string): string | undefined =>
    read(`EXPORTER_OTLP_TRACES_${name}`) ?? read(`EXPORTER_OTLP_${name}`);
  const endpoint = otlp('ENDPOINT');
  const protocol = otlp('PROTOCOL') ?? 'http/protobuf';
  const names = new Set((read('TRACES_EXPORTER') ?? (endpoint ? 'otlp' : 'none')).split(',').map((it) => it.trim()));
  const exporters: Exporter[] = [];
  const problems: string[] = [];
  for (const name of read('SDK_DISABLED') === 'true' ? [] : names) {
    if (name === 'none' || !name) continue;
    if (name === 'console') exporters.push(name);
    else if (name !== 'otlp') problems.push(`OTEL_TRACES_EXPORTER may list otlp, console or none, and has ${name}`);
    else if (protocol !== 'http/protobuf' && protocol !== 'http/json')
      problems.push(`OTEL_EXPORTER_OTLP_PROTOCOL may be http/protobuf or http/json, and is ${protocol}`);
    // The SDK would send to its default address in place of this one, which may hold a password and is not repeated.
    else if (endpoint && !(/^https?:\/\//.test(endpoint) && URL.canParse(endpoint)))
      problems.push('OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://collector:4318');
    else exporters.push(protocol);
  }
  return { exporters, problems };
}
