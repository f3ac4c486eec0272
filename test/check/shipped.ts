/** The examples and the built-in controllers, each with its samples. */
const samples = (...names) => names.map((name) => `test/check/samples/${name}.yaml`);
const example = (name) => ({ name, controllers: `examples/${name}.ts`, samples: samples(name) });
const builtIn = (name, more = {}) => ({ name, controllers: name, samples: samples(name), ...more });

export const SHIPPED = [
  ...['smallest', 'canary', 'upgrade', 'conversation', 'config-reloader', 'bucket', 'fleet'].map(example),
  {
    ...example('database'),
    options: { database: { server: 'postgres://admin@db/postgres' } },
  },
  { ...example('web'), controllers: 'test/check/web.ts' },
  builtIn('secret-sync'),
  builtIn('service-account', { controllers: ['service-account', 'service-account-injector'] }),
  builtIn('fluent-bit'),
  builtIn('request-header', { options: { 'request-header': { namespace: 'shop', name: 'front-proxy' } } }),
  ...['scaled-object', 'scaled-job'].map((name) => builtIn(name, { samples: samples(name, 'keda') })),
];
