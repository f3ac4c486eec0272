import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

interface Props {
  /** When it changes, the lit state is scrolled into view. */
  state: string;
  diagram(): JSX.Element;
  children?: ComponentChildren;
}

/** A diagram is never shrunk until it cannot be read. What does not fit scrolls. */
function Viewport({ state, diagram }: Props): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const element = box.current!;
    const lit = element.querySelector('.node.lit:not(.title)')?.getBoundingClientRect();
    const { left, width } = element.getBoundingClientRect();
    if (lit) element.scrollLeft += lit.left + lit.width / 2 - (left + width / 2);
  }, [state]);
  return (
    <div ref={box} class="viewport" tabIndex={0}>
      {diagram()}
    </div>
  );
}

function Enlarged({ close, children }: { close(): void; children: ComponentChildren }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current!.showModal(), []);
  return (
    // Esc closes this, and not the object's panel too.
    <dialog ref={dialog} aria-label="Enlarged chart" onClose={close} onKeyDown={(event) => event.stopPropagation()}>
      <button onClick={() => dialog.current!.close()}>Close</button>
      {children}
    </dialog>
  );
}

/** A diagram in the object's panel, which can also be given the whole window. */
export function Figure({ state, diagram, children }: Props): JSX.Element {
  const [isEnlarged, setEnlarged] = useState(false);
  return (
    <figure>
      <button onClick={() => setEnlarged(true)}>Enlarge</button>
      <Viewport state={state} diagram={diagram} />
      {isEnlarged && (
        <Enlarged close={() => setEnlarged(false)}>
          <Viewport state={state} diagram={diagram} />
        </Enlarged>
      )}
      {children}
    </figure>
  );
}
