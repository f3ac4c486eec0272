import { elementScroll, observeElementOffset, observeElementRect, Virtualizer } from '@tanstack/virtual-core';
import type { RefObject } from 'preact';
import { useLayoutEffect, useReducer, useState } from 'preact/hooks';

const LINE_HEIGHT = 20;
const PADDING = 10;

/** In a narrow list, a row takes more lines so that its name stays readable. */
function linesAt(width: number): number {
  if (width >= 860) return 1;
  return width >= 540 ? 2 : 3;
}

/** Draws only the rows in view. */
export function useVirtualRows(
  scroller: RefObject<HTMLDivElement | null>,
  count: number,
): { virtualizer: Virtualizer<HTMLDivElement, Element>; lines: number; height: number } {
  const [, redraw] = useReducer((draws: number, _: unknown) => draws + 1, 0);
  const [lines, setLines] = useState(1);
  const [height, setHeight] = useState(0);
  const options = {
    count,
    overscan: 10,
    estimateSize: () => lines * LINE_HEIGHT + PADDING,
    getScrollElement: () => scroller.current,
    scrollToFn: elementScroll,
    observeElementRect,
    observeElementOffset,
    onChange: redraw,
  };
  const [virtualizer] = useState(() => new Virtualizer<HTMLDivElement, Element>(options));
  virtualizer.setOptions(options);
  useLayoutEffect(() => virtualizer._didMount(), []);
  useLayoutEffect(() => virtualizer._willUpdate());
  useLayoutEffect(() => virtualizer.measure(), [lines]);
  useLayoutEffect(() => {
    const element = scroller.current!;
    const observer = new ResizeObserver(() => {
      setLines(linesAt(element.offsetWidth));
      setHeight(element.offsetHeight);
    });
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return { virtualizer, lines, height };
}
