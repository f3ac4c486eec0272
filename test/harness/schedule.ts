/** Plays one seed: changes, faults and moves of shards in a random order, then calm. It throws an `Offence` if it can. */
import { isWrite, Offence, World } from './world.js';
import { ConfigMap, Secret } from '../../src/index.js';
import { shardOf } from '../../src/api/identity.js';
import { childrenOf, HOME, OPTED_IN, Widget, widgetController } from './widgets.js';

const SHARDS = 2;
const WIDGETS = ['a', 'b', 'c'];
const SOURCES = ['one', 'two'];
const MISTAKES = ['returnsEarly', 'forgetsReturn', 'saysNotReady', 'forgetsAwait'];
const MOODS = [...Array(8).fill('fine'), 'slow', 'throws', 'terminal', 'garbles', ...MISTAKES];
const at = (name) => ({ name, namespace: HOME });
const versionsOf = (objects) => objects.map((it) => it && `${it.metadata.name}@${it.metadata.resourceVersion}`).join();
const childrenIn = (storage) => storage.list(ConfigMap).filter(({ metadata }) => metadata.name.includes('-'));

/** What a user, or another controller, may do next. */
function changesIn({ storage, network, dice }) {
  const put = ({ apiVersion, kind }, name, { labels, ...body }) =>
    storage.set({ apiVersion, kind, metadata: { ...at(name), labels }, ...body });
  const data = () => ({ value: String(dice.between(0, 999)) });
  const onChild = (act) => () => childrenIn(storage).length && act(dice.pick(childrenIn(storage)).metadata);
  const widget = (name = dice.pick(WIDGETS)) => {
    const spec = {
      source: dice.pick(SOURCES),
      copies: dice.between(0, 2),
      far: dice.chance(0.4),
      mood: dice.pick(MOODS),
    };
    put(Widget, name, { spec });
  };
  const source = (name = dice.pick(SOURCES)) => put(ConfigMap, name, { data: data() });
  const secret = () =>
    put(Secret, dice.pick(SOURCES), { labels: { opted: dice.pick(['in', 'in', 'out']) }, data: data() });
  const harms = [
    () => {
      network.fail({ verb: 'get', name: dice.pick(SOURCES) }, 403, 1);
      storage.patch(Widget, at('a'), { spec: { source: dice.pick(SOURCES) } });
    },
    () => storage.delete(Widget, at(dice.pick(WIDGETS))),
    () => storage.delete(ConfigMap, at(dice.pick(SOURCES))),
    onChild((child) => storage.delete(ConfigMap, child)),
    onChild((child) => storage.patch(ConfigMap, child, { data: data() })),
  ];
  const stripLabel = onChild((child) => storage.patch(ConfigMap, child, { metadata: { labels: { role: null } } }));
  return {
    widget,
    source,
    secret,
    stripLabel,
    all: [widget, widget, widget, source, source, secret, secret, ...harms],
  };
}

/** Since when each child has been wanted without a break, by what the server has. Call `update` after each change. */
function wishesIn({ storage }) {
  let since = new Map();
  const keyOf = ({ namespace, name }) => `${namespace}/${name}`;
  return {
    since: (ref) => since.get(keyOf(ref)) ?? Infinity,
    update() {
      const live = storage.list(Widget).filter(({ metadata }) => !metadata.deletionTimestamp);
      const wanted = live.flatMap((it) => childrenOf(it, storage.get(ConfigMap, at(it.spec.source)), []));
      since = new Map(wanted.map(({ metadata }) => [keyOf(metadata), since.get(keyOf(metadata)) ?? performance.now()]));
    },
  };
}

function addInvariants(world, { records, outside }, fenced, wishes) {
  world.onSend = (request) => {
    const { verb, name, body, headers } = request;
    const destroys = verb === 'delete' || (Array.isArray(body) && body.some(({ op }) => op === 'remove'));
    if (!destroys || !isWrite(request) || request.resource === 'podtemplates') return;
    const owner = name.split('-')[0];
    const actor = world.holderOf(Number(headers.shard)).supervisors[0].actors.get(`${HOME}/${owner}`);
    const record = records.get(owner);
    if (record?.failedRead && record.widget.metadata.uid === actor.uid)
      world.accuse(`${name} was destroyed after a failed read`);
    // A wish that came during the run may have come after its reads were confirmed.
    if (verb === 'delete' && wishes.since(request) < actor.run.startedAt)
      world.accuse(`${name} was deleted though it was wanted`);
  };

  const oneRunAtATime = () => {
    if (fenced) return;
    for (const [name, calls] of outside)
      if (calls > 1) throw new Offence(`${calls} runs of ${name} are under way at once`);
  };

  /** An actor may rest only on what its replica's cache shows. */
  const noLostWakeUp = () => {
    for (const { cache, supervisors } of world.replicas) {
      const storeOf = (kind) => cache.informers.find((it) => it.kind.kind === kind.kind).store;
      for (const { state, ref, key } of supervisors[0].actors.values()) {
        const record = records.get(ref.name);
        if ((state !== 'ready' && state !== 'waiting') || record.failedRead) continue;
        const secrets = storeOf(Secret);
        const opted = secrets.select({ namespace: HOME, selector: OPTED_IN }).sort();
        const cached = [
          storeOf(ConfigMap).get(`${HOME}/${record.widget.spec.source}`),
          ...opted.map((it) => secrets.get(it)),
        ];
        const seen = `${record.widget.metadata.generation} ${versionsOf([record.source, ...record.secrets])}`;
        const known = `${storeOf(Widget).get(key).object.metadata.generation} ${versionsOf(cached.map((it) => it?.object))}`;
        if (seen !== known)
          throw new Offence(`a wake-up was lost: ${key} rests on ${seen}, but the cache has ${known}`);
      }
    }
  };
  world.invariants.push(oneRunAtATime, noLostWakeUp);
}

/** What still differs from the declared state. A child that has lost its label and is unwanted cannot be seen. */
function difference({ storage }) {
  const secrets = storage.list(Secret).filter(({ metadata }) => metadata.labels.opted === 'in');
  const show = (children) =>
    JSON.stringify(
      children.map(({ metadata, data }) => [metadata.namespace, metadata.name, data.value, data.secrets]).sort(),
    );
  const widgets = storage.list(Widget);
  secrets.sort((a, b) => a.metadata.name.localeCompare(b.metadata.name));
  for (const { metadata, spec, status } of widgets) {
    const ready = storage.get(ConfigMap, at(spec.source)) ? 'Synced' : 'SourceMissing';
    const reported = status?.observedGeneration === metadata.generation && status.conditions[0].reason === ready;
    if (metadata.deletionTimestamp || !reported) return `${metadata.name} has the status ${JSON.stringify(status)}`;
  }
  const wanted = show(widgets.flatMap((it) => childrenOf(it, storage.get(ConfigMap, at(it.spec.source)), secrets)));
  const found = show(childrenIn(storage).filter(({ metadata }) => metadata.labels.role));
  return wanted === found ? undefined : `the children are ${found}, and not ${wanted}`;
}

export async function play(seed: number) {
  const world = await World.create({ seed, kinds: [Widget], shards: SHARDS, recordStatuses: false });
  try {
    await playIn(world);
    return world;
  } catch (error) {
    error.message = `seed ${seed}: ${error.message}`;
    throw error;
  } finally {
    world.stop();
  }
}

async function playIn(world) {
  const { dice, storage, network } = world;
  const [fenced, narrowed, finalizes, twoReplicas] = [0.5, 0.5, 0.5, 0.3].map((odds) => dice.chance(odds));
  const traits = { fenced, narrowed, finalizes, concurrency: dice.pick([1, 2, 16]) };
  const subject = widgetController(traits, dice);
  const changes = changesIn(world);
  const moves = new Map();

  function move() {
    const shard = dice.between(0, SHARDS - 1);
    const to = dice.pick(world.replicas);
    if (moves.has(shard)) return;
    // Only the replica that made an outside call can wait for it. Another has to trust the Lease.
    if (dice.chance(0.5))
      return void setTimeout(world.seize(shard, fenced ? to : world.holderOf(shard)), dice.between(0, 50));
    const names = WIDGETS.filter((name) => shardOf('widget', at(name), SHARDS) === shard);
    moves.set(
      shard,
      world.handOver(shard, to).then((drained) => {
        moves.delete(shard);
        if (drained && names.some((name) => subject.outside.get(name)))
          world.accuse(`shard ${shard} was drained with a call under way`);
      }),
    );
  }

  for (const name of SOURCES) changes.source(name);
  changes.secret();
  changes.widget('a');
  storage.patch(Widget, at('a'), { spec: { copies: 2, mood: 'fine' } });
  const wishes = wishesIn(world);
  wishes.update();
  addInvariants(world, subject, fenced, wishes);
  world.linger = dice.pick([0, 30, 10_000]);
  await world.start(subject.controller);
  if (twoReplicas) await world.start(subject.controller);

  await world.pass(dice.pick([0, 150, 150]));
  network.unrest = dice.pick([0, 0.05, 0.2]);
  for (let count = dice.between(4, 9); count > 0; count--) {
    dice.pick([...changes.all, changes.stripLabel, move, move])();
    wishes.update();
    await world.pass(dice.pick([0, 5, 20, 60, 250]));
  }

  network.calm();
  for (const { metadata } of storage.list(Widget)) storage.patch(Widget, metadata, { spec: { mood: 'fine' } });
  await comesToRest(world, () => !moves.size);
  const writes = world.writes().length;
  await world.finish(world.handOver(0, world.replicas.at(-1)));
  await comesToRest(world, () => true);
  if (world.writes().length > writes) throw new Offence('a move of settled objects wrote something');
}

/** At rest, no actor has run for longer than any delay of the network. */
async function comesToRest(world, isStill) {
  const begun = () => world.replicas.every(({ supervisors }) => !supervisors[0].behind);
  const resting = () =>
    isStill() && begun() && world.actors().every(({ state }) => state === 'ready' || state === 'waiting');
  for (let round = 0; round < 100; round++) {
    const changes = world.storage.version;
    await world.pass(450);
    if (resting() && world.storage.version === changes && !difference(world)) return;
  }
  const states = world.actors().map(({ key, state, context }) => `${key} ${state} ${context.message}`);
  throw new Offence(`it does not come to rest: ${difference(world) ?? 'it keeps running'}; ${states.join('; ')}`);
}
