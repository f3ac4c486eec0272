/** What the two threads of a check say to each other. */
import type { MessagePort } from 'node:worker_threads';
import type { RawRequest } from '../../memory/request.js';
import type { Bundle } from '../project/bundle.js';
import type { Options } from '../project/project.js';
import type { Finding, Summary } from '../report.js';
import type { Scenario } from '../scenarios/scenario.js';

export interface Job {
  present: Bundle;
  earlier: Bundle | undefined;
  samples: string[];
  options: Options;
  /** Further files, and the controllers' own flags. */
  args: string[];
  seed: number;
  seeds: number;
  minutes: number;
  replay: Scenario | undefined;
}

export interface WorkerData {
  job: Job;
  /** The real server's answers come here. `bell` is raised for each. */
  answers: MessagePort;
  bell: Int32Array;
}

export type Message =
  | { type: 'loaded'; manifests: object[]; samples: string[]; options: Options }
  | { type: 'request'; request: RawRequest; isAdmin: boolean }
  | { type: 'step'; scenario: Scenario; story: string[] }
  | { type: 'progress'; text: string; plays: number }
  | { type: 'finding'; finding: Finding }
  | { type: 'done'; summary: Summary }
  | { type: 'refused'; message: string };
