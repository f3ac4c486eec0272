import { type JSX, render } from 'preact';
import { useEffect, useMemo } from 'preact/hooks';
import { rankOf, troubleOf } from '../summary.js';
import { Controllers } from './controllers.js';
import { Detail } from './detail.js';
import { ObjectList, type Row } from './list.js';
import { Replicas } from './replicas.js';
import { type Live, useLive, useNow, useRoute } from './state.js';

function rowsOf({ actors, overview }: Live, now: number): Row[] {
  const answering = new Set(overview?.replicas.filter(({ silent }) => !silent).map(({ replica }) => replica));
  // A replica that has just joined speaks of its actors before it is first asked about itself.
  const holding = new Set(overview?.shards.map(({ replica }) => replica));
  const known = new Set(overview?.replicas.map(({ replica }) => replica));
  const joined = (replica: string, time: string): boolean =>
    holding.has(replica) && !known.has(replica) && now - Date.parse(time) < 5000;
  const rows = [...actors].map(([key, status]) => {
    const trouble = troubleOf(status, now, answering.has(status.replica) || joined(status.replica, status.time));
    return { key, status, trouble, rank: rankOf(trouble) };
  });
  return rows.sort((a, b) => a.rank - b.rank);
}

/** What is wrong with the page's own view, and whether that makes the rest out of date. */
function problemOf({ connected, overview }: Live): { title: string; text: string; stale: boolean } | undefined {
  const frozen = 'This is the last that was heard. Reconnecting…';
  if (!connected) return { title: 'troupe inspect does not answer', text: frozen, stale: true };
  if (!overview) return undefined;
  if (!overview.nats)
    return { title: 'NATS is disconnected', text: `Controllers work without it. ${frozen}`, stale: true };
  if (overview.loaded && overview.replicas.every(({ silent }) => silent)) {
    const text = overview.refusal || `Check that replicas of the group ${overview.group} run with this --nats.`;
    return { title: 'No replica answers', text, stale: true };
  }
  return overview.refusal ? { title: 'NATS refused a request', text: overview.refusal, stale: false } : undefined;
}

function toggleTheme(): void {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  localStorage.setItem('theme', (dataset.theme = dark ? 'light' : 'dark'));
}

function App(): JSX.Element {
  const live = useLive();
  const now = useNow();
  const [route, navigate] = useRoute();
  const rows = useMemo(() => rowsOf(live, now), [live, now]);
  const { overview } = live;
  const problem = problemOf(live);
  const stuck = rows.filter(({ trouble }) => trouble).length;
  const selected = route.object
    ? (live.actors.get(route.object) ?? rows.find(({ key }) => key.startsWith(`${route.object}@`))?.status)
    : undefined;

  useEffect(() => {
    document.title = `${problem?.stale ? '(no data) ' : stuck ? `(${stuck}) ` : ''}Troupe · ${overview?.group ?? ''}`;
  });
  useEffect(() => {
    addEventListener('keydown', (event) => {
      if (event.key === 'Escape') navigate({ object: '' });
      if (event.key !== '/' || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      document.querySelector('input')?.focus();
    });
  }, []);

  return (
    <>
      <header>
        <img src="icon.svg" alt="" width="20" height="20" />
        <h1>Troupe</h1>
        <span class="dim">
          group <b>{overview?.group}</b>
        </span>
        <span role="status" class={`badge ${problem?.stale ? 'backoff' : overview?.loaded ? 'ready' : 'pending'}`}>
          {problem?.stale ? 'not live' : overview?.loaded ? 'live' : 'loading'}
        </span>
        <span class="push dim keys">
          <kbd>/</kbd> search <kbd>↑</kbd>
          <kbd>↓</kbd> choose <kbd>Esc</kbd> close
        </span>
        <button onClick={toggleTheme}>Light / dark</button>
      </header>
      {problem && (
        <p role="alert" class="banner">
          <b>{problem.title}.</b> {problem.text}
        </p>
      )}
      {overview && (
        <main class={problem?.stale ? 'stale' : ''}>
          <div class="overview">
            <Replicas overview={overview} rows={rows} route={route} navigate={navigate} now={now} />
            <Controllers overview={overview} rows={rows} route={route} navigate={navigate} />
            <ObjectList rows={rows} stuck={stuck} route={route} navigate={navigate} now={now} />
          </div>
          {route.object && (
            <Detail key={route.object} path={route.object} status={selected} navigate={navigate} now={now} />
          )}
        </main>
      )}
    </>
  );
}

document.documentElement.dataset.theme = localStorage.getItem('theme') ?? '';
render(<App />, document.body);
