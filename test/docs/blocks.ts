/** The code blocks of the manual and of doc comments. */
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

export interface Block {
  file: string;
  line: number;
  language: string;
  /** What follows the language, such as `in=controller`. */
  info: string;
  code: string;
  /** The text since the block before. */
  lead: string;
}

export function blocksIn(file: string): Block[] {
  const written = readFileSync(file, 'utf8');
  const text = file.endsWith('.md') ? written : written.replace(/^ *\* ?/gm, '');
  let end = 0;
  return [...text.matchAll(/^( *)```(\w*) ?(.*)\n([^]*?)^\1```/gm)].map((match) => {
    const [whole, indent, language, info, code] = match;
    const lead = text.slice(end, match.index);
    end = match.index + whole.length;
    const line = text.slice(0, match.index).split('\n').length;
    return { file, line, language, info, lead, code: code.replace(RegExp(`^${indent}`, 'gm'), '') };
  });
}

export function filesLike(...patterns: string[]): string[] {
  const args = ['ls-files', '--cached', '--others', '--exclude-standard', ...patterns];
  return execFileSync('git', args, { encoding: 'utf8' }).split('\n').filter(existsSync);
}

export const pages = (): string[] => filesLike('*.md', ':!reports');
