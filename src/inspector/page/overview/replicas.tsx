import type { JSX } from 'preact';
import { formatAge } from '../../summary.js';
import { isUnheard, type Overview } from '../../updates.js';
import { Mark, markOf } from '../mark.js';
import type { TableProps } from '../rows.js';

function lastMoves({ moves }: Overview, now: number): string {
  const last = moves.at(-1);
  if (!last) return '';
  const together = moves.filter(({ time }) => Date.parse(last.time) - Date.parse(time) < 3000);
  const count = new Set(together.map(({ shard }) => shard)).size;
  const how = [...new Set(together.map(({ reason }) => reason))].join(', ');
  return `${count} moved ${formatAge(last.time, now)} ago (${how})`;
}

export function Replicas({ overview, rows, route, navigate, now }: TableProps & { now: number }): JSX.Element {
  const { replicas, shards } = overview;
  const noneAnswers = overview.outage?.culprit === 'replicas';
  const answering = new Set(replicas.filter(({ silent }) => !silent).map(({ replica }) => replica));
  const silent = new Set(replicas.map(({ replica }) => replica).filter((replica) => !answering.has(replica)));
  const actors = new Map<string, number>();
  for (const { status } of rows) actors.set(status.replica, (actors.get(status.replica) ?? 0) + 1);
  const isHeld = (replica: string): boolean => replica !== '' && !silent.has(replica) && !noneAnswers;
  const isNew = noneAnswers || !isUnheard(overview.outage);
  const held = shards.filter(({ replica }) => isHeld(replica)).length;

  return (
    <section class="replicas" aria-label="Replicas">
      <h2>
        Replicas{' '}
        <span class="dim">
          {noneAnswers ? 0 : answering.size} {isNew ? 'answering' : 'last heard'}
        </span>
      </h2>
      <table>
        <thead>
          <tr>
            <th>Member</th>
            <th>Phase</th>
            <th>Fence</th>
            <th class="number">Shards</th>
            <th class="number">Actors</th>
          </tr>
        </thead>
        <tbody>
          {replicas
            .map((it) => ({ ...it, silent: it.silent || noneAnswers }))
            .map(({ replica, phase, fence, version, silent, apiOutage }) => (
              <tr key={replica} class={silent ? 'silent' : ''}>
                <th scope="row">
                  <button
                    class="link"
                    title={`${replica}, version ${version}`}
                    aria-pressed={route.replica === replica}
                    onClick={() => navigate({ replica: route.replica === replica ? '' : replica })}
                  >
                    <Mark replica={replica} />
                    <span class="tail">
                      <bdi>{replica}</bdi>
                    </span>
                  </button>
                </th>
                <td class={silent || apiOutage ? 'backoff' : phase === 'active' ? '' : 'waiting'}>
                  {silent ? 'silent' : apiOutage ? 'no API server' : phase}
                </td>
                <td class={fence === 'unproven' && !silent ? 'waiting' : ''}>{silent ? '' : fence}</td>
                <td class="number">{shards.filter((shard) => shard.replica === replica).length}</td>
                <td class="number">{(actors.get(replica) ?? 0).toLocaleString()}</td>
              </tr>
            ))}
        </tbody>
      </table>
      <h2>
        Shards <span class="dim">{noneAnswers ? 'no holder answers' : `${held} of ${shards.length} held`}</span>
        <span class="dim push clipped">{lastMoves(overview, now)}</span>
      </h2>
      <ol class="shards" aria-label="Shards">
        {shards.map(({ replica, epoch }, shard) => {
          const holder = replica ? `${replica}${isHeld(replica) ? '' : ' (silent)'}` : 'nobody';
          const label = `Shard ${shard}: ${holder}, epoch ${epoch}`;
          return (
            // A new key replays the flash.
            <li
              key={`${shard} ${replica}`}
              class={isHeld(replica) ? 'held' : 'unheld'}
              style={markOf(replica).style}
              title={label}
              aria-label={label}
            >
              <small>{shard}</small>
              {replica ? markOf(replica).text : '–'}
            </li>
          );
        })}
      </ol>
    </section>
  );
}
