import { connect } from 'nats';

/** Answers snapshots for `count` objects, of which the last is stuck, without the half minute that making them takes. */
export async function startStandIn(servers: string, group: string, count: number) {
  const nats = await connect({ servers });
  const origin = { v: 1, replica: 'stand-in', controller: 'many', kind: 'ConfigMap', namespace: 'default', uid: 'u' };
  const run = { generation: 1, previous: 'syncing', reason: '', message: '', attempt: 0, cause: { type: 'created' } };
  const actors = Array.from({ length: count }, (_, index) => ({
    ...origin,
    ...run,
    name: `object-${String(index).padStart(5, '0')}`,
    state: index === count - 1 ? 'waiting' : 'ready',
    shard: 0,
    epoch: 1,
    seq: 1,
    time: new Date().toISOString(),
  }));
  const info = { v: 1, replica: 'stand-in', version: '0', phase: 'active', fence: 'off', controllers: ['many'] };
  const holdings = { unsharded: [], shardCount: 1, shards: [{ shard: 0, epoch: 1 }] };
  nats.subscribe(`${group}.snapshot`, {
    callback(_, request) {
      const wanted = request.json<{ actors?: boolean }>().actors === false ? [] : actors;
      for (let page = 0, last = false; !last; page++) {
        last = (page + 1) * 500 >= wanted.length;
        request.respond(
          JSON.stringify({ ...info, ...holdings, page, last, actors: wanted.slice(page * 500, (page + 1) * 500) }),
        );
      }
    },
  });
  await nats.flush();
  return nats;
}
