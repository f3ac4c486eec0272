/** The API server reads a `pattern` as Go does: without flags, by code points, and with its own escapes. */
import { type AST, parseRegExpLiteral } from '@eslint-community/regexpp';

type Atom = AST.Character | AST.CharacterClass | AST.CharacterSet;
type Range = [first: number, last: number];

/** Go's limit on a count, and on the product of nested counts. */
const MAX_COUNT = 1000;
const ASTRAL = '\\x{10000}-\\x{10ffff}';
const SURROGATES: Range = [0xd800, 0xdfff];

const ESCAPE = /\\[!-/:-@[-`{-~tnr]/.source;
const MEMBER = `(?:(?![-[\\]\\\\])[ -~]|${ESCAPE})`;
/** Atoms that mean the same to Go, or in the case of `.` a little more. */
const ALIKE = new RegExp(
  `^(?:(?![{}\\]])[ -~]|${ESCAPE}|\\\\[dDwW]|\\[\\^?(?!\\^)-?(?:${MEMBER}(?:-${MEMBER})?|\\\\[dw])+-?])$`,
);

class Untranslatable extends Error {}

function textOf([first, last]: Range): string {
  return Array.from({ length: last - first + 1 }, (_, offset) => String.fromCodePoint(first + offset)).join('');
}

const alphabets = new Map<boolean, string[]>();

/** Every character, in stretches without a gap. */
function alphabet(unicode: boolean): string[] {
  if (!alphabets.has(unicode)) {
    alphabets.set(unicode, [textOf([0, SURROGATES[0] - 1]), textOf([SURROGATES[1] + 1, unicode ? 0x10ffff : 0xffff])]);
  }
  return alphabets.get(unicode)!;
}

function spelt(code: number): string {
  const character = String.fromCodePoint(code);
  return /\w/.test(character) ? character : `\\x{${code.toString(16)}}`;
}

/** JavaScript itself says what an atom matches, whatever its escapes and the flags are. */
function rangesOf(source: string, flags: string): Range[] {
  const runs = new RegExp(`(?:${source}){1,4096}`, `${flags}g`);
  const ranges: Range[] = [];
  for (const [run] of alphabet(flags.includes('u')).flatMap((text) => [...text.matchAll(runs)])) {
    const first = run.codePointAt(0)!;
    const last = first + [...run].length - 1;
    if (ranges.at(-1)?.[1] === first - 1) ranges.at(-1)![1] = last;
    else ranges.push([first, last]);
  }
  return ranges;
}

class Translation {
  /** Without the flag `u`, these can match half of a character that Go sees whole. */
  private readonly splitting: AST.Node[] = [];
  private readonly classes = new Map<string, string>();
  private readonly flags: string;

  constructor(private readonly regex: RegExp) {
    this.flags = regex.flags.replace(/[^isu]/g, '');
  }

  whole(): string {
    const source = this.choice(parseRegExpLiteral(this.regex).pattern, MAX_COUNT);
    return this.splitting.every((node) => this.takesBothHalves(node)) ? source : `${source}|[${ASTRAL}]`;
  }

  private takesBothHalves({ type, raw, parent }: AST.Node): boolean {
    if (type === 'Assertion' || parent?.type !== 'Quantifier' || parent.max !== Infinity) return false;
    if (!new RegExp(`^(?:${raw})+$`, this.flags).test(textOf(SURROGATES))) return false;
    const isAlone = this.splitting.length === 1 && parent.parent.parent.type === 'Pattern';
    return parent.min === 0 || (parent.min === 1 && isAlone);
  }

  private choice({ alternatives }: { alternatives: AST.Alternative[] }, room: number): string {
    return alternatives.map(({ elements }) => elements.map((it) => this.element(it, room)).join('')).join('|');
  }

  private element(node: AST.Element, room: number): string {
    switch (node.type) {
      case 'Character':
      case 'CharacterClass':
      case 'CharacterSet':
        return this.atom(node);
      case 'CapturingGroup':
        return `(${this.choice(node, room)})`;
      case 'Group':
        if (node.modifiers) throw new Untranslatable();
        return `(?:${this.choice(node, room)})`;
      case 'Quantifier':
        return this.repeat(node, room);
      case 'Assertion':
        return this.assertion(node);
      default:
        throw new Untranslatable();
    }
  }

  private assertion(node: AST.Assertion): string {
    if (node.kind === 'word' && !(this.regex.ignoreCase && this.regex.unicode)) {
      if (node.negate) this.splitting.push(node);
      return node.raw;
    }
    if ((node.kind === 'start' || node.kind === 'end') && !this.regex.multiline) return node.raw;
    throw new Untranslatable();
  }

  private repeat({ element, raw, min, max }: AST.Quantifier, room: number): string {
    const count = Math.max(1, max === Infinity ? min : max);
    if (count <= room) return this.element(element, Math.floor(room / count)) + this.sign(raw, element, min, max);
    const least = Math.min(min, room);
    return `${this.element(element, Math.floor(room / Math.max(1, least)))}{${least},}`;
  }

  /** Go takes a count with a leading zero for text. */
  private sign(raw: string, element: AST.Node, min: number, max: number): string {
    const sign = raw[element.raw.length]!;
    if (sign !== '{') return sign;
    return min === max ? `{${min}}` : `{${min},${max === Infinity ? '' : max}}`;
  }

  private atom(node: Atom): string {
    const { regex, flags } = this;
    const source = node.type === 'Character' && !ALIKE.test(node.raw) ? this.escaped(node.value) : node.raw;
    const isAlike = ALIKE.test(source) && !(regex.dotAll && source === '.');
    const mayBeWide = !regex.unicode && (!isAlike || /^(\.|\\[DW]|\[\^.*)$/.test(source));
    const isWide = mayBeWide && new RegExp(source, flags).test(textOf(SURROGATES));
    if (isWide) this.splitting.push(node);
    if (isAlike && !(regex.ignoreCase && /[!-~]-[!-~]|[a-z]/i.test(source))) return source;
    if (!this.classes.has(source)) this.classes.set(source, this.spellOut(source, isWide));
    return this.classes.get(source)!;
  }

  private escaped(code: number): string {
    const digits = code.toString(16);
    return this.regex.unicode ? `\\u{${digits}}` : `\\u${digits.padStart(4, '0')}`;
  }

  private spellOut(source: string, isWide: boolean): string {
    const members = rangesOf(source, this.flags)
      .map(([first, last]) => (first === last ? spelt(first) : `${spelt(first)}-${spelt(last)}`))
      .concat(isWide ? ASTRAL : []);
    return members.length ? `[${members.join('')}]` : '[^\\x{0}-\\x{10ffff}]';
  }
}

/**
 * @internal A pattern for the API server that accepts every text that `regex` does, and as few others as Go can say.
 * There is none for look-around, back-references, the flag `v`, or anchors under the flag `m`.
 */
export function goPattern(regex: RegExp): string | undefined {
  if (regex.flags.includes('v')) return undefined;
  try {
    return new Translation(regex).whole();
  } catch (error) {
    if (error instanceof Untranslatable) return undefined;
    throw error;
  }
}
