const LOOK_MS = 5000;
const LEAST_STEP_MS = 1000;

/**
 * Calls back after the wall clock has been set, or the machine has slept. Timers run on another clock, and so no longer
 * ring at the deadlines that they were set for. Returns the function that stops it.
 */
export function onClockStep(callback: () => void): () => void {
  const offsetNow = (): number => Date.now() - performance.now();
  let offset = offsetNow();
  const timer = setInterval(() => {
    if (Math.abs(offsetNow() - offset) < LEAST_STEP_MS) return;
    offset = offsetNow();
    callback();
  }, LOOK_MS).unref();
  return () => clearInterval(timer);
}
