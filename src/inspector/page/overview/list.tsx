import type { JSX } from 'preact';
import { useEffect, useMemo, useRef } from 'preact/hooks';
import { formatAge, formatNotReady, formatReason, isTerminating, pathOf, restsInChart } from '../../summary.js';
import { useChoice } from '../choice.js';
import { Mark, markOf } from '../mark.js';
import type { Navigate, Route } from '../route.js';
import { type Row, sinceOf } from '../rows.js';
import { useVirtualRows } from './virtual-rows.js';
import { shownState, stateName } from '../words.js';

/** By its mark, or its id with or without the random end. Any less of an id would match every row. */
function names(word: string, replica: string): boolean {
  return word === markOf(replica).text || word === replica || word === replica.slice(0, replica.lastIndexOf('-'));
}

function select(rows: Row[], { q, controller, state, replica }: Route): Row[] {
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  return rows.filter(({ status, trouble }) => {
    if ((controller && status.controller !== controller) || (replica && status.replica !== replica)) return false;
    if (state && !(state === 'stuck' ? trouble : shownState(status) === state)) return false;
    if (!words.length) return true;
    const { kind, step = '', reason, message } = status;
    const text = `${pathOf(status)} ${kind} ${stateName(status)} ${step} ${reason} ${message}`.toLowerCase();
    return words.every((word) => text.includes(word) || names(word, status.replica.toLowerCase()));
  });
}

function noteOf({ status, trouble }: Row): string {
  const why = formatReason(status) || (status.rest?.why ?? '');
  if (trouble === 'unattended') return ['No replica that answers runs it', why].filter(Boolean).join('. Last: ');
  if (isTerminating(status)) return status.message.replace(/^.* and waits/, 'waits');
  const attempts = status.attempt ? `${status.attempt}× ` : '';
  if (status.step && (status.state === 'ready' || restsInChart(status))) return status.step;
  return attempts + (why || (status.step ?? (trouble === 'slow' ? 'for over a minute' : '')));
}

function ageOf({ status, trouble }: Row, now: number): string {
  return (trouble && formatNotReady(status, now)) || formatAge(sinceOf(status), now);
}

interface Props {
  rows: Row[];
  stuck: number;
  /** Until then, what is above the list is still growing. */
  loaded: boolean;
  route: Route;
  navigate: Navigate;
  now: number;
}

export function ObjectList({ rows, stuck, loaded, route, navigate, now }: Props): JSX.Element {
  const shown = useMemo(() => select(rows, route), [rows, route]);
  const scroller = useRef<HTMLDivElement>(null);
  const { virtualizer, lines, height } = useVirtualRows(scroller, shown.length);
  const { chosen, place, choose, onSearchKey, onListKey } = useChoice(
    shown,
    route,
    navigate,
    virtualizer.scrollToIndex,
  );

  // The chosen row is kept in view as it moves, until someone scrolls to look at others.
  const leftBehind = useRef('');
  const leave = (): unknown => (leftBehind.current = route.object);
  useEffect(() => void (leftBehind.current = ''), [route.object]);
  useEffect(() => {
    if (chosen >= 0 && leftBehind.current !== route.object) virtualizer.scrollToIndex(chosen);
  }, [chosen, height, virtualizer.getTotalSize()]);
  useEffect(() => {
    if (chosen >= 0) scroller.current!.parentElement!.scrollIntoView({ block: 'nearest' });
  }, [route.object, chosen < 0, lines, loaded]);

  const drawn = virtualizer.getVirtualItems();
  const filters = (['controller', 'state', 'replica'] as const).filter((key) => route[key] && route[key] !== 'stuck');

  return (
    <section class={`objects lines-${lines}`} aria-label="Objects">
      <div class="toolbar">
        <h2>
          Objects{' '}
          <span class="dim">
            {shown.length < rows.length && `${shown.length.toLocaleString()} of `}
            {rows.length.toLocaleString()}
          </span>
        </h2>
        <button
          class={stuck ? 'waiting' : ''}
          aria-pressed={route.state === 'stuck'}
          onClick={() => navigate({ state: route.state === 'stuck' ? '' : 'stuck' })}
        >
          {stuck.toLocaleString()} stuck
        </button>
        {filters.map((key) => (
          <button aria-pressed aria-label={`Remove the filter ${route[key]}`} onClick={() => navigate({ [key]: '' })}>
            {route[key]} ×
          </button>
        ))}
        <input
          type="search"
          class="push"
          aria-label="Search"
          placeholder="Search names, states, messages, marks"
          value={route.q}
          onInput={(event) => navigate({ q: event.currentTarget.value }, 'typing')}
          onKeyDown={onSearchKey}
        />
      </div>
      <div class="row head" aria-hidden>
        <span>State</span>
        <span>Controller</span>
        <span>Object</span>
        <span>Why</span>
        <span class="number">For</span>
        <span>On</span>
      </div>
      <div
        ref={scroller}
        class="scroller"
        role="listbox"
        tabIndex={0}
        aria-label="Objects, stuck ones first"
        aria-activedescendant={drawn.some(({ index }) => index === place) ? `row-${place}` : undefined}
        onKeyDown={onListKey}
        onWheel={leave}
        onPointerDown={leave}
      >
        <div style={{ height: `${virtualizer.getTotalSize()}px` }}>
          {drawn.map(({ index, start, size }) => {
            const row = shown[index]!;
            const { controller, namespace, name, replica } = row.status;
            return (
              <div
                key={row.key}
                id={`row-${index}`}
                role="option"
                class={index === place ? 'row place' : 'row'}
                aria-selected={index === chosen}
                aria-posinset={index + 1}
                aria-setsize={shown.length}
                style={{ top: `${start}px`, height: `${size}px` }}
                onClick={() => choose(row)}
              >
                <span class={`badge ${row.trouble === 'unattended' ? 'released' : shownState(row.status)}`}>
                  {stateName(row.status)}
                </span>
                <span class="dim" title={controller}>
                  {controller}
                </span>
                <span class="path" title={row.key}>
                  {namespace && <span class="dim">{namespace}/</span>}
                  <b>{name}</b>
                </span>
                <span class={row.trouble ? '' : 'dim'} title={noteOf(row)}>
                  {noteOf(row)}
                </span>
                <span class="number dim">{ageOf(row, now)}</span>
                <Mark replica={replica} />
              </div>
            );
          })}
        </div>
      </div>
      {!shown.length && <p class="dim empty">{rows.length ? 'No object matches.' : 'No object is known yet.'}</p>}
    </section>
  );
}
