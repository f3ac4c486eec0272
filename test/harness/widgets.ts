/** The controller that seeded schedules run. It is careless on purpose, and keeps a record for the invariants. */
import { ConfigMap, defineController, defineResource, Secret, TerminalError, z } from '../../src/index.js';

export const HOME = 'home';
export const OPTED_IN = { matchLabels: { opted: 'in' } };
const CHILD = { role: 'child' };

export const Widget = defineResource({
  group: 'harness.troupe.dev',
  version: 'v1',
  kind: 'Widget',
  spec: z.object({ source: z.string(), copies: z.int(), far: z.boolean(), mood: z.string() }),
  status: z.object({ secrets: z.string() }),
});

/** A child's name starts with its owner's. One that is `far` can have no ownerReference. */
export function childrenOf({ metadata, spec }, source, secrets) {
  return Array.from({ length: source ? spec.copies : 0 }, (_, index) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: `${metadata.name}-${index}`, namespace: spec.far && index ? 'far' : HOME, labels: CHILD },
    data: { value: source.data.value, secrets: secrets.map(({ data }) => data.value).join() },
  }));
}

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export function widgetController({ fenced, narrowed, finalizes, concurrency }, dice) {
  /** By the object's name: the latest run's reads, and the calls to an outside service that are under way. */
  const records = new Map();
  const outside = new Map();

  async function callOutside(name, milliseconds) {
    outside.set(name, (outside.get(name) ?? 0) + 1);
    await sleep(milliseconds);
    outside.set(name, outside.get(name) - 1);
  }

  /** Takes a failed read for an absence. */
  async function read(widget, ctx) {
    const record = { widget, failedRead: false };
    const swallow = () => void (record.failedRead = true);
    records.set(widget.metadata.name, record);
    record.source = await ctx.get(ConfigMap, { name: widget.spec.source }).catch(swallow);
    record.secrets = (await ctx.list(Secret, { namespace: HOME, selector: OPTED_IN }).catch(swallow)) ?? [];
    if (record.failedRead) ctx.requeueAfter(100);
    return record;
  }

  async function sync(widget, ctx) {
    const { mood } = widget.spec;
    const { source, secrets } = await read(widget, ctx);
    if (!fenced) await callOutside(widget.metadata.name, mood === 'slow' ? 900 : dice.between(0, 20));
    else if (mood === 'slow') await sleep(900);
    if (mood === 'throws') throw dice.pick([new Error('it broke'), Object.create(null), undefined]);
    if (mood === 'terminal') throw new TerminalError('no way');
    if (mood === 'garbles') ctx.setStatus({ conditions: [undefined] });
    if (mood === 'returnsEarly') return;
    const apply = () => ctx.applyAll(childrenOf(widget, source, secrets));
    if (mood === 'forgetsReturn') ctx.wait('Forgotten', 'this is not returned');
    else if (mood === 'saysNotReady') ctx.setCondition({ type: 'Ready', status: false, reason: 'NotYet' });
    else if (mood === 'forgetsAwait')
      ctx
        .get(Widget, widget.metadata)
        .then(() => sleep(5))
        .then(apply)
        .catch(() => {});
    else await apply();
    ctx.setStatus({ secrets: secrets.map(({ metadata }) => metadata.name).join() });
    ctx.prune();
    return source ? undefined : ctx.wait('SourceMissing', 'there is no source', { prune: true });
  }

  const controller = defineController({
    name: 'widget',
    for: Widget,
    reads: [ConfigMap, Secret],
    owns: [narrowed ? ConfigMap.select({ selector: { matchLabels: CHILD } }) : ConfigMap],
    effects: fenced ? 'kubernetes' : undefined,
    concurrency,
    timeout: 600,
    backoff: { initial: 40, max: 1000 },
    sync,
    ...(finalizes && { finalize: async (widget, ctx) => void (await read(widget, ctx)) }),
  });
  return { controller, records, outside };
}
