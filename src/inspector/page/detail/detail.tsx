import type { JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Description, ReadRef, ThingDescription } from '../../../bus/protocol.js';
import type { Chart } from '../../charts.js';
import {
  formatAge,
  formatCause,
  formatDuration,
  formatNotReady,
  formatObservation,
  formatReason,
  formatRef,
  restsInChart,
} from '../../summary.js';
import type { Outage, Past, Sighting } from '../../updates.js';
import { call } from '../call.js';
import { isListCovered } from '../choice.js';
import { Mark } from '../mark.js';
import { useNotice } from './notice.js';
import { OwnChart } from '../chart/own-chart.js';
import { type Row, sinceOf } from '../rows.js';
import { useAnswer } from '../state.js';
import { Statechart } from '../chart/statechart.js';
import { Timeline } from './timeline.js';
import { clockTime, OUTAGES, shownState, stateName } from '../words.js';

function Refs({ title, refs, omitted }: { title: string; refs: ReadRef[]; omitted: number }): JSX.Element {
  return (
    <div>
      <h3>
        {title} <span class="dim">{refs.length + omitted}</span>
      </h3>
      <ul aria-label={title} tabIndex={refs.length > 3 ? 0 : undefined}>
        {refs
          .toSorted((a, b) => Number(b.found === false) - Number(a.found === false))
          .map((ref) => (
            <li>
              {formatRef(ref)} {ref.found === false && <span class="badge waiting">missing</span>}
            </li>
          ))}
        {omitted > 0 && <li class="dim">and {omitted} more</li>}
        {!refs.length && <li class="dim">nothing</li>}
      </ul>
    </div>
  );
}

function Things({ things, now }: { things: ThingDescription[]; now: number }): JSX.Element {
  return (
    <div>
      <h3>
        Outside things <span class="dim">{things.length}</span>
      </h3>
      <ul aria-label="Outside things" tabIndex={0}>
        {things.map((thing) => (
          <li>
            {thing.kind} {thing.name} <code>{thing.id}</code> <span class="badge">{thing.phase}</span>
            <div class={thing.error ? 'backoff' : 'dim'}>{formatObservation(thing, now)}</div>
          </li>
        ))}
      </ul>
    </div>
  );
}

function withCode(text: string): JSX.Element {
  return <>{text.split('`').map((part, index) => (index % 2 ? <code>{part}</code> : part))}</>;
}

function Facts({
  status,
  description,
  now,
}: {
  status: Sighting;
  description: Description | undefined;
  now: number;
}): JSX.Element {
  const lastError = description?.lastError;
  // The description may be that of an earlier run.
  const advice =
    description && formatReason(description.status) === formatReason(status) ? description.advice : undefined;
  const { state, step, stepSince, cause, retryAt, attempt, replica, shard, epoch } = status;
  const isInChart = state === 'ready' || restsInChart(status);
  const facts: [string, JSX.Element | string | null | undefined][] = [
    [
      'State',
      <>
        <span class={`badge ${shownState(status)}`}>
          {[stateName(status), isInChart && step].filter(Boolean).join(': ')}
        </span>{' '}
        for {formatAge(sinceOf(status), now)}
      </>,
    ],
    ['Chart state', step && !isInChart ? step + (stepSince ? ` for ${formatAge(stepSince, now)}` : '') : ''],
    ['Why', restsInChart(status) ? '' : formatReason(status)],
    ['Means', advice && withCode(advice.meaning)],
    ['To do', advice && withCode(advice.remedy)],
    ['Not ready', status.notReadySince && `for ${formatNotReady(status, now)}`],
    ['Last run', formatCause(cause)],
    ['Next retry', retryAt && `in ${formatDuration(Date.parse(retryAt) - now)}, attempt ${attempt + 1}`],
    [
      'Last error',
      lastError && (
        <>
          <span class="backoff">{lastError.message}</span> <span class="dim">{formatAge(lastError.time, now)} ago</span>
        </>
      ),
    ],
    [
      'Runs on',
      <>
        <Mark replica={replica} /> {replica}{' '}
        <span class="dim">{shard === null ? 'and every other replica' : `shard ${shard}, epoch ${epoch}`}</span>
      </>,
    ],
  ];
  return <dl>{facts.map(([term, value]) => value && [<dt>{term}</dt>, <dd>{value}</dd>])}</dl>;
}

function Absence({ past }: { past: Past }): JSX.Element {
  if (!past.gone) return <p>No replica reports an object of this name. Check its spelling, and its controller's.</p>;
  const { goneAfter, time, gap } = past.gone;
  const clock = (at: string): JSX.Element => <time dateTime={at}>{clockTime(at)}</time>;
  return (
    <p>
      <span class="badge gone">deleted</span>{' '}
      {gap === 'EndNotKept' ? 'after ' : goneAfter ? ['between ', clock(goneAfter), ' and '] : 'at '}
      {clock(time)} <span class="dim">or taken out of what its controller selects</span>
    </p>
  );
}

interface Props {
  path: string;
  row: Row | undefined;
  outage: Outage | undefined;
  /** Until then, an object that is not listed may yet come. */
  loaded: boolean;
  close(): void;
  now: number;
}

export function Detail({ path, row, outage, loaded, close, now }: Props): JSX.Element {
  const status = row?.status;
  const query = new URLSearchParams({ object: path, on: status?.shard === null ? status.replica : '' }).toString();
  const version = `${status?.epoch} ${status?.seq}`;
  const answers = status && !outage && row.trouble !== 'unattended' && status.state !== 'released';
  const described = useAnswer<Description & { shape?: Chart }>(`describe?${query}`, answers ? version : undefined, now);
  const description = status && described.value;
  // The server adds what the actor has told it to the timeline.
  const pastVersion = `${loaded} ${version} ${description?.status.epoch} ${description?.status.seq}`;
  const past = useAnswer<Past>(`past?${new URLSearchParams({ object: row?.key ?? path })}`, pastVersion, now);
  const [notice, report] = useNotice(Boolean(outage));
  const error = answers && described.version === version ? described.error : undefined;
  const poke = (): Promise<unknown> =>
    outage ? Promise.reject(new Error(OUTAGES[outage.culprit].title)) : call(`poke?${query}`, { method: 'POST' });

  const aside = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (isListCovered()) aside.current!.focus();
  }, []);

  return (
    <aside ref={aside} class={status?.step ? 'charted' : ''} aria-label="Object" tabIndex={-1}>
      <div class="toolbar">
        <h2>
          <span class="dim">{(status ?? past.value?.gone)?.kind}</span> {path.slice(path.indexOf('/') + 1)}
        </h2>
        <div class="toolbar">
          {' '}
          <button class="primary" disabled={!status} onClick={() => report(poke(), 'Asked for a sync.')}>
            Sync now
          </button>
          <button onClick={() => report(navigator.clipboard.writeText(location.href), 'Link copied.')}>
            Copy link
          </button>
          <button aria-label="Close" onClick={close}>
            ×
          </button>
        </div>
      </div>
      <p role="status" class={(notice?.failed ?? error) ? 'backoff' : 'dim'}>
        {notice?.text ?? error}
      </p>
      {!status && loaded && past.version === pastVersion && past.value && <Absence past={past.value} />}
      {row?.trouble === 'unattended' && <p class="waiting">No replica that answers runs it. This is its last state.</p>}
      {status && <Facts status={status} description={description} now={now} />}
      {description?.chart && description.shape && (
        <OwnChart
          chart={description.chart}
          shape={description.shape}
          status={status!}
          now={now}
          copy={(command) => report(navigator.clipboard.writeText(command), 'Command copied.')}
        />
      )}
      {description?.chart && <h3>Actor</h3>}
      {status && <Statechart status={status} />}
      {description && (
        <>
          <Refs title="Reads" refs={description.reads} omitted={description.omitted.reads} />
          <Refs title="Owns" refs={description.owns} omitted={description.omitted.owns} />
          {description.things && <Things things={description.things} now={now} />}
        </>
      )}
      {past.value?.entries[0] && (
        <>
          <h3>Timeline</h3>
          <Timeline past={past.value} now={now} />
        </>
      )}
    </aside>
  );
}
