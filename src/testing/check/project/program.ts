import { createRequire, isBuiltin, SourceMap, type SourceMapPayload } from 'node:module';
import { pathToFileURL } from 'node:url';
import { Script } from 'node:vm';
import { isController } from '../../../api/controller.js';
import { isWebhook } from '../../../api/webhook.js';
import type { Definition } from '../../../runtime/operator.js';
import type { Bundle } from './bundle.js';

type Body = (
  load: (place: number) => Promise<unknown>,
  require: (name: string) => unknown,
  give: (...modules: object[]) => void,
) => Promise<void>;

let programs = 0;

/** The user's modules, which can be run again and again. */
export class Program {
  private readonly filename = `troupe-program-${++programs}`;
  private readonly body: Body;
  private readonly imported = new Map<number, Promise<unknown>>();

  constructor(private readonly bundle: Bundle) {
    const source = `(async (__import, require, __export) => { 'use strict';\n${bundle.code}\n})`;
    this.body = new Script(source, { filename: this.filename, lineOffset: -1 }).runInThisContext() as Body;
  }

  /** Gives the controllers and webhooks of a process that has just started. */
  async start(): Promise<Definition[]> {
    const { externals } = this.bundle;
    const load = (place: number): Promise<unknown> => {
      const path = externals[place]!;
      if (!this.imported.has(place))
        this.imported.set(place, import(isBuiltin(path) ? path : pathToFileURL(path).href));
      return this.imported.get(place)!;
    };
    const require = (name: string): unknown => createRequire(import.meta.url)(externals[Number(name.split(':')[1])]!);
    let exported: unknown[] = [];
    await this.body(load, require, (...modules) => (exported = modules.flatMap((it) => Object.values(it).flat())));
    return [...new Set(exported.filter((it) => isController(it) || isWebhook(it)))];
  }

  /** The line of the user's files that an error came through first, such as `src/app.ts:12`. */
  lineOf(error: unknown): string | undefined {
    const frame = new RegExp(`${this.filename}:(\\d+):(\\d+)`).exec((error as Error | undefined)?.stack ?? '');
    if (!frame) return undefined;
    const origin = new SourceMap(JSON.parse(this.bundle.map) as SourceMapPayload).findOrigin(+frame[1]!, +frame[2]!);
    return 'fileName' in origin ? `${origin.fileName}:${origin.lineNumber}` : undefined;
  }
}
