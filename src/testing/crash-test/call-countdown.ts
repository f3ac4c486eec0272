/** `crashTest` loads this into a replica. It counts the runs' outside calls down in a file, and freezes at the last. */
import { subscribe } from 'node:diagnostics_channel';
import { readFileSync, writeFileSync, writeSync } from 'node:fs';
import { type CallEvent, CALLS_CHANNEL } from '../../actors/external/calls.js';

const file = process.env.CRASH_TEST_COUNTDOWN!;

subscribe(CALLS_CHANNEL, (event) => {
  const { kind, verb, moment } = event as CallEvent;
  // Nothing is different before a call that only reads.
  if (moment === 'before' && !/^(create|update|delete)$/.test(verb)) return;
  const left = Number(readFileSync(file, 'utf8')) - 1;
  writeFileSync(file, String(left));
  if (left) return;
  writeSync(
    2,
    `\n${JSON.stringify({ level: 'info', message: 'frozen for a crash', at: `${moment} ${verb} ${kind}` })}\n`,
  );
  process.kill(process.pid, 'SIGSTOP');
});
