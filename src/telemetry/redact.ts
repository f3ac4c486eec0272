import type { KubeObject } from '../api/types.js';

/** Shorter values, such as `1`, occur in any text by chance, and masking them would give them away. */
export const MIN_LENGTH = 4;
/** Shorter ones, such as `postgres`, may be in a name or an image by chance. */
export const TELLING_LENGTH = 16;
const MASK = '[redacted]';

interface SecretBody {
  data?: Record<string, string>;
  stringData?: Record<string, string>;
}

export function isSecret({ apiVersion, kind }: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean {
  return kind === 'Secret' && apiVersion === 'v1';
}

/** The ways in which a value commonly gets into a text. */
export function formsOf(value: string): string[] {
  const bytes = Buffer.from(value);
  const encoded = [JSON.stringify(value).slice(1, -1), encodeURIComponent(bytes.toString()), bytes.toString('base64')];
  return [value, value.trim(), ...encoded];
}

/** The lines of a longer value that are secret by themselves. */
export function linesOf(value: string): string[] {
  return value.includes('\n') ? value.split('\n').filter((line) => line.length >= TELLING_LENGTH) : [];
}

const everywhere = new Set<string>();

/** Redacts `value` in all that this process says from now on, and returns it. */
export function alwaysRedact(value: string): string {
  everywhere.add(value);
  return value;
}

/** The secret values that one run has seen. Noting a Secret costs nothing until there is text to redact. */
export class Redactor {
  private readonly secrets: SecretBody[] = [];
  private readonly forms = new Set<string>();
  private longestFirst?: string[];
  private spared: Set<string> | undefined;
  private notedEverywhere = 0;

  /** `names` are public, and stay readable even if a Secret holds the same text, as a token's `namespace` does. */
  constructor(private readonly names: readonly (string | undefined)[]) {}

  noteSecret(secret: object): void {
    this.secrets.push(secret);
  }

  noteValue(value: string): void {
    if (typeof value !== 'string' || value.length < MIN_LENGTH || this.names.includes(value)) return;
    for (const form of [...formsOf(value), ...linesOf(value)]) if (form.length >= MIN_LENGTH) this.forms.add(form);
    this.longestFirst = undefined;
  }

  /** This very text is public, though a secret value may occur in it. */
  spare(text: string): void {
    (this.spared ??= new Set()).add(text);
  }

  text(text: string): string {
    if (!text || this.spared?.has(text)) return text;
    return this.known().reduce((result, form) => result.replaceAll(form, MASK), text);
  }

  /** The secret values in a text that cannot be there by chance. */
  valuesIn(text: string): string[] {
    if (this.spared?.has(text)) return [];
    return this.known().filter((form) => form.length >= TELLING_LENGTH && text.includes(form));
  }

  private known(): string[] {
    if (this.notedEverywhere < everywhere.size) for (const value of everywhere) this.noteValue(value);
    this.notedEverywhere = everywhere.size;
    for (const { data, stringData } of this.secrets.splice(0)) {
      for (const value of Object.values(stringData ?? {})) this.noteValue(value);
      for (const encoded of Object.values(data ?? {})) {
        const decoded = Buffer.from(String(encoded), 'base64').toString();
        this.noteValue(decoded);
        // Bytes that are not text, and values too short to mask as text, are still masked in base64.
        if (!this.names.includes(decoded) && String(encoded).length >= MIN_LENGTH) this.forms.add(String(encoded));
      }
      this.longestFirst = undefined;
    }
    return (this.longestFirst ??= [...this.forms].sort((a, b) => b.length - a.length));
  }

  /** A copy fit for JSON, with every string redacted. With `keys`, so are the keys below its top level. */
  value<T>(value: T, keys = false, parents: readonly object[] = []): T {
    if (typeof value === 'string') return this.text(value) as T;
    if (typeof value !== 'object' || value === null || value instanceof Date) return value;
    if (ArrayBuffer.isView(value)) return MASK as T;
    if (parents.includes(value)) return '[circular]' as T;
    if (value instanceof Error) return this.text(value.stack ?? value.message) as T;
    if (value instanceof URL) return this.text(value.href) as T;
    if (Array.isArray(value)) return value.map((item: unknown) => this.value(item, keys, [...parents, value])) as T;
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [
        keys && parents.length ? this.text(key) : key,
        this.value(item, keys, [...parents, value]),
      ]),
    ) as T;
  }
}
