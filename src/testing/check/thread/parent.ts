import { join } from 'node:path';
import { MessageChannel, Worker } from 'node:worker_threads';
import { messageOf, UsageError } from '../../../api/errors.js';
import { DIST } from '../project/bundle.js';
import type { Summary } from '../report.js';
import type { Scenario } from '../scenarios/scenario.js';
import type { Job, Message, WorkerData } from './protocol.js';
import type { RealServer } from './real-server.js';

/** The user's code has stopped the thread, in the last of these steps. */
export interface Halt {
  scenario: Scenario;
  story: string[];
  how: string;
}

interface Needs {
  /** Is called once the thread knows what has to be installed there. */
  realServer(manifests: object[]): Promise<RealServer>;
  onMessage(message: Message): void;
}

/** In looks that found no news. They are counted and not timed, so that a busy machine does not pass for a loop. */
const LOOK_MS = 100;
const LOOKS_IN_A_STEP = 60;
const LOOKS_WHILE_LOADING = 600;
const MAX_HEAP_MB = 2048;

/** Runs a job in a thread of its own, and ends that thread if it no longer answers. */
export async function runThread(job: Job, { realServer, onMessage }: Needs): Promise<Summary | Halt> {
  const { port1, port2 } = new MessageChannel();
  const bell = new Int32Array(new SharedArrayBuffer(4));
  const workerData: WorkerData = { job, answers: port2, bell };
  const worker = new Worker(join(DIST, 'testing/check/thread/worker.js'), {
    workerData,
    transferList: [port2],
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MB, maxYoungGenerationSizeMb: 96 },
    // What the controllers print would bury the report.
    stdout: true,
    stderr: true,
  });
  for (const stream of [worker.stdout, worker.stderr]) stream.resume();
  let server: Promise<RealServer> | undefined;
  let step: Omit<Halt, 'how'> | undefined;
  let looks = 0;
  let watch: NodeJS.Timeout | undefined;
  try {
    return await new Promise((resolve, reject) => {
      const halt = (how: string): void =>
        step ? resolve({ ...step, how }) : reject(new UsageError(`the code ${how} while its modules load`));
      watch = setInterval(
        () =>
          ++looks > (step ? LOOKS_IN_A_STEP : LOOKS_WHILE_LOADING) && halt('blocks the thread, and does not return'),
        LOOK_MS,
      );
      worker.on('error', (error) => halt(`brings the process down: ${messageOf(error)}`));
      worker.on('exit', (code) =>
        halt(code === 13 ? 'awaits something that never comes' : `ends the process, with the code ${code}`),
      );
      worker.on('message', (message: Message) => {
        looks = 0;
        onMessage(message);
        if (message.type === 'done') resolve(message.summary);
        if (message.type === 'refused') reject(new UsageError(message.message));
        if (message.type === 'step') step = message;
        if (message.type === 'loaded') (server = realServer(message.manifests)).catch(reject);
        if (message.type !== 'request') return;
        looks = -Infinity;
        server!
          .then((it) => it.answer(message.request, message.isAdmin))
          .then((answer) => {
            looks = 0;
            port1.postMessage(answer);
            Atomics.store(bell, 0, 1);
            Atomics.notify(bell, 0);
          }, reject);
      });
    });
  } finally {
    clearInterval(watch);
    port1.close();
    await worker.terminate();
  }
}
