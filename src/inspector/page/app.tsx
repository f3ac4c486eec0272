import { type JSX, render } from 'preact';
import { useEffect, useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { isUnheard } from '../updates.js';
import { Banner } from './banner.js';
import { Clusters } from './overview/clusters.js';
import { Controllers } from './overview/controllers.js';
import { Detail } from './detail/detail.js';
import { ObjectList } from './overview/list.js';
import { Replicas } from './overview/replicas.js';
import { type Navigate, useRoute } from './route.js';
import { indexOfChosen, rowsOf } from './rows.js';
import { useAnswer, useLive, useNow } from './state.js';

const CLOSED = { object: '', on: '' };

function useKeys(navigate: Navigate): void {
  useEffect(() => {
    addEventListener('keydown', (event) => {
      const isOpen = document.querySelector('aside');
      if (event.key === 'Escape' && isOpen) {
        // It would empty the search box too.
        event.preventDefault();
        navigate(CLOSED);
      }
      if (event.key !== '/' || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      document.querySelector('input')?.focus();
    });
  }, []);
}

/** When the object's panel closes and takes the focus with it, the list gets it. */
function useFocusReturn(isOpen: boolean): void {
  const wasOpen = useRef(false);
  useLayoutEffect(() => {
    const lost = wasOpen.current && !isOpen && document.activeElement === document.body;
    if (lost) document.querySelector<HTMLElement>('[role=listbox]')?.focus();
    wasOpen.current = isOpen;
  }, [isOpen]);
}

function toggleTheme(): void {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  localStorage.setItem('theme', (dataset.theme = dark ? 'light' : 'dark'));
}

function App(): JSX.Element {
  const live = useLive();
  const clock = useNow();
  const [route, navigate] = useRoute();
  const stately = useAnswer<{ url?: string }>('stately', 'once', clock).value?.url;
  const { overview, outage } = live;
  // The last known view does not age.
  const now = outage && isUnheard(outage) ? Date.parse(outage.since) : clock;
  const rows = useMemo(() => rowsOf(live, now), [live, now]);
  const stuck = rows.filter(({ trouble }) => trouble).length;
  const { object } = route;
  const selected = rows[indexOfChosen(rows, route)];
  const loaded = overview?.loaded ?? false;

  useEffect(() => {
    document.title = `${outage ? '(not live) ' : stuck ? `(${stuck}) ` : ''}Troupe · ${overview?.group ?? ''}`;
  });
  useKeys(navigate);
  useFocusReturn(Boolean(object));

  return (
    <>
      <header>
        <div class="toolbar">
          <img src="icon.svg" alt="" width="20" height="20" />
          <h1>Troupe</h1>
          <span class="dim">
            group <b>{overview?.group}</b>
          </span>
          <span role="status" class={`badge ${outage ? 'backoff' : loaded ? 'ready' : 'pending'}`}>
            {outage ? 'not live' : loaded ? 'live' : 'loading'}
          </span>
          <span class="push" />
          <span class="dim keys">
            <kbd>/</kbd> search <kbd>↑</kbd>
            <kbd>↓</kbd> choose <kbd>Esc</kbd> close
          </span>
          {stately && <a href="stately">Stately inspector</a>}
          <button onClick={toggleTheme}>Light / dark</button>
        </div>
        <Banner live={live} now={clock} />
      </header>
      {overview && (
        <main class={outage ? 'stale' : ''}>
          <div class="overview">
            <div class="summary">
              <Replicas overview={overview} rows={rows} route={route} navigate={navigate} now={now} />
              <Controllers overview={overview} rows={rows} route={route} navigate={navigate} />
            </div>
            <Clusters clusters={overview.clusters} />
            <ObjectList rows={rows} stuck={stuck} loaded={loaded} route={route} navigate={navigate} now={now} />
          </div>
          {object && (
            <Detail
              key={selected?.status.shard === null ? selected.key : object}
              path={object}
              row={selected}
              outage={outage}
              loaded={loaded}
              close={() => navigate(CLOSED)}
              now={now}
            />
          )}
        </main>
      )}
    </>
  );
}

document.documentElement.dataset.theme = localStorage.getItem('theme') ?? '';
render(<App />, document.body);
