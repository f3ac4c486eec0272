import { TroupeError } from '../api/errors.js';

export type FaultReason =
  'UnknownState' | 'InvalidChart' | 'InvalidContext' | 'ChartError' | 'ChartStateLost' | 'TwoContents';

/** What is wrong with a chart or with its stored state. It stalls the object, and no `onError` hears of it. */
export class ChartFault extends TroupeError {
  constructor(reason: FaultReason, message: string, cause?: unknown) {
    super(message, { reason, cause });
  }
}

export const LOOP_LIMIT = 100;

/** A chart that does not come to rest. */
export class Loop extends Error {
  override name = 'Loop';

  constructor(state: string) {
    super(`the chart took ${LOOP_LIMIT} transitions without rest, through the state ${state}`);
  }
}
