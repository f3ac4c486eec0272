/**
 * Follows a page as its reader would. A block is written to the file that the sentence before it ends with, a diff
 * changes the last such file, and commands are run. A block of text after them is what the last one must print, where
 * "…" stands for anything. An output that only a long story could bring about is marked "```text sample", and is not
 * compared. Commands that another test covers are marked "```sh elsewhere=FILE", and are not run.
 */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { poll } from '../../src/testing/eventually.js';
import { type Block, blocksIn, filesLike } from './blocks.js';

const NAMES_FILE = /(?<appends>to the end of )?`(?<path>[\w/.-]+\.(?:ts|yaml))`:\s*$/;

export const fileOf = ({ lead }: Block) => NAMES_FILE.exec(lead)?.groups;

export const guidesWithController = (): string[] =>
  filesLike('docs/guides/*.md').filter((page) =>
    blocksIn(page).some((block) => fileOf(block)?.path === 'src/controller.ts'),
  );

export function withDiff(text: string, diff: string): string {
  const without = (sign: string) => diff.replace(RegExp(`^[${sign}].*\n`, 'gm'), '').replace(/^./gm, '');
  if (!text.includes(without('+'))) throw new Error(`the file lacks these lines:\n${without('+')}`);
  return text.replace(without('+'), () => without('-'));
}

export function shows(output: string, expected: string): boolean {
  const plain = (text: string): string => text.replace(/\s+/g, ' ').trim();
  let from = 0;
  return expected.split('…').every((part) => {
    const at = plain(output).indexOf(plain(part), from);
    from = at + plain(part).length;
    return at >= 0;
  });
}

/** Stands in for a command, or prepares for it. Gives the command to run, if there still is one. */
type Adapt = (command: string, folder: string) => Promise<string | undefined> | string | undefined;

export class Reader {
  private dev: { stop(): Promise<unknown>; output: string } | undefined;
  /** Where the first terminal's output stood when the controller was last saved. */
  private savedAt: number | undefined;
  private lastOutput = '';
  private file: string;

  constructor(
    private folder: string,
    private readonly env: Record<string, string>,
    private readonly adapt: Adapt = (command) => command,
    /** Takes out of both outputs what may differ. */
    private readonly mask = (text: string) => text,
  ) {}

  /** Gives how many outputs it has compared. */
  async follow(page: string): Promise<number> {
    const blocks = blocksIn(page);
    let compared = 0;
    for (const [index, block] of blocks.entries()) {
      const next = blocks[index + 1];
      const expected = block.language === 'sh' && next?.language === 'text' && !next.info ? next.code : undefined;
      try {
        if (fileOf(block) || block.language === 'diff') this.save(block);
        if (block.language !== 'sh' || block.info) continue;
        await this.type(block.code.replaceAll('\\\n', '').trim().split('\n'), expected);
        if (expected) compared++;
      } catch (error) {
        throw new Error(
          `${page}:${block.line}: ${error.message}\nThe first terminal:\n${this.dev?.output.slice(-1500)}`,
        );
      }
    }
    return compared;
  }

  async type(commands: string[], expected?: string): Promise<void> {
    await this.reloaded();
    const last = expected && commands.pop();
    // Lines that share a shell variable have to share a shell.
    for (const command of /^[a-z]+=\$/.test(commands[0]) ? [commands.join(' && ')] : commands) {
      const { code, output } = await this.run(command);
      if (code) throw new Error(`${command} exits with ${code}:\n${output}`);
    }
    if (!last) return;
    // A reader is slower than the operator, and looks again if not.
    await poll(async () => shows(this.mask((await this.run(last)).output), this.mask(expected))).catch(() => {
      throw new Error(`${last} prints:\n${this.lastOutput}\nand the page shows:\n${expected}`);
    });
  }

  async stop(): Promise<void> {
    await this.dev?.stop();
  }

  private save(block: Block): void {
    const { path, appends } = fileOf(block) ?? {};
    if (path) this.file = join(this.folder, path);
    const text = block.language === 'diff' ? withDiff(readFileSync(this.file, 'utf8'), block.code) : block.code;
    if (this.file.endsWith('src/controller.ts')) this.savedAt = this.dev?.output.length;
    mkdirSync(dirname(this.file), { recursive: true });
    writeFileSync(this.file, text, { flag: appends ? 'a' : 'w' });
  }

  private async reloaded(): Promise<void> {
    const { savedAt } = this;
    if (savedAt === undefined) return;
    const outcome = await poll(() => /reloaded|not loaded/.exec(this.dev.output.slice(savedAt))?.[0]);
    if (outcome !== 'reloaded') throw new Error('the controller does not load');
    this.savedAt = undefined;
  }

  private async run(written: string): Promise<{ code?: number; output?: string }> {
    const command = await this.adapt(
      written.replace(/\bPID\b/, () => this.pidOfDescribed()),
      this.folder,
    );
    if (command?.startsWith('npm run dev')) await this.startDev(command);
    else if (command?.startsWith('cd ')) this.folder = join(this.folder, command.slice(3));
    else if (command?.startsWith('export ')) Object.assign(this.env, Object.fromEntries([command.slice(7).split('=')]));
    else if (command) {
      return new Promise((resolve) => {
        const options = { cwd: this.folder, env: this.env };
        execFile('bash', ['-o', 'pipefail', '-c', command], options, (error, stdout, stderr) =>
          resolve({ code: error ? Number(error.code ?? 1) : 0, output: (this.lastOutput = stdout + stderr) }),
        );
      });
    }
    return {};
  }

  /** That of the replica which the last command has named. */
  private pidOfDescribed(): string {
    const [, member] = /^Replica: +(\S+)/m.exec(this.lastOutput);
    return RegExp(`pid (\\d+) \\(${member}\\)`).exec(this.dev.output)[1];
  }

  private async startDev(command: string): Promise<void> {
    const child = spawn('bash', ['-c', `exec ${command}`], { cwd: this.folder, env: this.env, detached: true });
    const closed = once(child, 'close');
    const dev = (this.dev = { output: '', stop: () => (process.kill(-child.pid, 'SIGINT'), closed) });
    for (const stream of [child.stdout, child.stderr])
      stream.setEncoding('utf8').on('data', (text) => (dev.output += text));
    await poll(() => dev.output.includes('Ctrl-C'), { timeout: 150_000 });
    const pasted = `${/^ +export .*/m.exec(dev.output)[0]}; exec node -p 'JSON.stringify(process.env)'`;
    Object.assign(this.env, JSON.parse((await this.run(pasted)).output));
  }
}
