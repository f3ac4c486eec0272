import { useEffect, useState } from 'preact/hooks';

const SHOWN_MS = { done: 4000, failed: 10_000 };

export interface Notice {
  text: string;
  failed: boolean;
}

/** Says how a button's work went, for a few seconds. A failure during an outage stays for as long as the outage. */
export function useNotice(outage: boolean): [Notice | undefined, (work: Promise<unknown>, done: string) => void] {
  const [notice, setNotice] = useState<Notice>();
  useEffect(() => setNotice(undefined), [outage]);
  useEffect(() => {
    if (!notice || (notice.failed && outage)) return;
    const timer = setTimeout(() => setNotice(undefined), SHOWN_MS[notice.failed ? 'failed' : 'done']);
    return () => clearTimeout(timer);
  }, [notice]);
  const report = (work: Promise<unknown>, done: string): void => {
    setNotice(undefined);
    work.then(
      () => setNotice({ text: done, failed: false }),
      (error: Error) => setNotice({ text: `That did not work: ${error.message}.`, failed: true }),
    );
  };
  return [notice, report];
}
