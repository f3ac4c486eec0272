import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { StatusMessage } from '../../../bus/protocol.js';
import type { Chart } from '../../charts.js';
import { call } from '../call.js';
import { Diagram } from './diagram.js';
import { Figure } from './figure.js';
import { draw, type Drawing } from './layout.js';
import { captionOf, shownState } from '../words.js';

let drawn: Drawing | undefined;

/** The object chart, laid out from the machine that the server runs, with the last step and the present state lit. */
export function Statechart({ status }: { status: StatusMessage }): JSX.Element | null {
  const { state, previous } = status;
  const [drawing, setDrawing] = useState(drawn);
  useEffect(() => {
    if (!drawing) void call<Chart>('chart').then((chart) => setDrawing((drawn = draw(chart, false))));
  }, [state]);
  if (!drawing) return null;

  return (
    <Figure
      state={state}
      diagram={() => (
        <Diagram
          drawing={drawing}
          title={`Statechart, in the state ${state}`}
          tone={shownState(status)}
          labelled={false}
          isActive={(id) => id === state}
          wasTaken={(from, to) => from === previous && to === state}
        />
      )}
    >
      <figcaption class="dim">{captionOf(status)}</figcaption>
    </Figure>
  );
}
