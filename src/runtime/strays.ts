import { currentOrigin } from '../actors/definition/origin.js';
import { messageOf } from '../api/errors.js';
import type { Logger } from '../api/types.js';

function framesOf(error: unknown): string | undefined {
  try {
    return (error as Error).stack!.match(/^\s+at .*/gm)?.join('\n');
  } catch {
    return undefined;
  }
}

/** Logs what nothing caught, such as a throw in a controller's timer, in place of ending the process. */
export function surviveStrays(log: Logger): void {
  const report = (what: string) => (error: unknown) => {
    const origin = currentOrigin();
    const fields = { stack: framesOf(error) };
    if (origin) origin.log.error(`${what}: ${messageOf(error)}`, fields);
    // No run's redaction applies here, so the message is left out.
    else log.error(what, fields);
  };
  process.on('uncaughtException', report('nothing caught an exception'));
  process.on('unhandledRejection', report('a controller left a rejected promise unhandled'));
  // Logging this one would cause it again.
  process.stderr.on('error', () => process.exit(1));
}
