/** Shortcuts for tests of durable charts. */
import { isDeepStrictEqual } from 'node:util';
import { createMachine } from 'xstate';
import { at, controller, emptyScene, Thing } from './things.js';
import { sentTo } from '../../src/chart/events.js';
import { waitingEvents } from '../../src/chart/receipts.js';
import { annotationFor } from '../../src/chart/send.js';
import { ConfigMap, z } from '../../src/index.js';

export const SECOND = 1000;
export const HOUR = 3_600_000;
export const noFields = (...types) => Object.fromEntries(types.map((type) => [type, z.object({})]));

export const charted = (config, { provide, ...spec } = {}) =>
  controller({ chart: createMachine(config, provide), owns: [ConfigMap], ...spec });

export function withCharts(it) {
  const stored = (name = 'a') => it.storage.get(Thing, at(name))?.status?.chart;
  const annotate = (annotations, name = 'a') => it.storage.patch(Thing, at(name), { metadata: { annotations } });
  return Object.assign(it, {
    stored,
    annotate,
    send: (id, text, name?) => annotate({ [`event.troupe.dev/${id}`]: text }, name),
    /** As `troupe send` does. Gives the id. */
    stamp(type, { name = 'a', ...sending } = {}) {
      const { id, annotations } = annotationFor(it.storage.get(Thing, at(name)), { type, ...sending });
      annotate(annotations, name);
      return id;
    },
    annotated: (name = 'a') => sentTo(it.storage.get(Thing, at(name))).map(({ id }) => id),
    queued: (name = 'a') => waitingEvents(stored(name) ?? {}, it.storage.get(Thing, at(name))),
    enters: (state, name?, limit?) => it.until(() => stored(name)?.state === state, limit),
    /** Each revision that was stored, in order. */
    revisions(name = 'a') {
      const charts = it.storage.history
        .filter(({ after }) => after?.kind === 'Thing' && after.metadata.name === name)
        .flatMap(({ after }) => after.status?.chart ?? []);
      return charts.filter((chart, index) => chart.revision !== charts[index - 1]?.revision);
    },
    /** The state after each write that held a transition. */
    path: (name?) =>
      it
        .revisions(name)
        .filter(({ transitions }, index, all) => !isDeepStrictEqual(transitions, all[index - 1]?.transitions))
        .map(({ state }) => state),
    restart: (name?) => annotate({ 'troupe.dev/chart-begun': null }, name),
    warnings: () =>
      it.storage.history
        .filter(({ before, after }) => !before && after.kind === 'Event' && after.type === 'Warning')
        .map(({ after }) => `${after.reason}: ${after.note}`),
    children: () =>
      it.storage
        .list(ConfigMap)
        .map(({ metadata }) => metadata.name)
        .sort(),
    statusWrites: () => it.writes({ subresource: 'status' }).length,
    rest: () => it.pass(5 * SECOND),
    /** Stops the first replica's work, and gives its shard to one that runs this controller. */
    async replaceWith(next) {
      await it.finish(it.handOver(0, await it.start(next)));
    },
  });
}

/** One replica with this chart, and the object `a`. */
export async function chartScene(t, config, spec?, objectSpec = {}) {
  const it = withCharts(await emptyScene(t));
  await it.start(charted(config, spec));
  it.thing('a', objectSpec);
  return it;
}
