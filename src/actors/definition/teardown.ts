import { messageOf } from '../../api/errors.js';
import type { Logger } from '../../api/types.js';

/** With the drain before it, this stays within the 30 s that a Pod gets to end. */
const LIMIT_MS = 5000;

/** Waits for a definition's `teardown`, but not for ever. What goes wrong in it is logged. */
export async function tearDown(teardown: () => unknown, log: Logger): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise((_, reject) => {
    timer = setTimeout(reject, LIMIT_MS, new Error(`it took more than ${LIMIT_MS} ms`));
  });
  try {
    await Promise.race([teardown(), late]);
  } catch (error) {
    log.warn(`teardown failed: ${messageOf(error)}`);
  } finally {
    clearTimeout(timer);
  }
}
