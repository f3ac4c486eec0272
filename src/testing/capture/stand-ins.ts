/** Replaces secret values, each with the same text wherever it is. A stand-in is a serial number, so it tells nothing. */
import { isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';
import { unescape } from 'node:querystring';
import { CONTROLLER_LABEL, OWNER_ANNOTATION, OWNER_LABEL } from '../../api/identity.js';
import { isMap, own } from '../../api/shapes/shape.js';
import type { KubeObject } from '../../api/types.js';
import { textsIn } from '../../kube/objects/json.js';
import { managersOf } from '../../kube/objects/field-sets.js';
import { isSecret, linesOf, MIN_LENGTH, TELLING_LENGTH } from '../../telemetry/redact.js';
import { Swaps } from './swaps.js';

type Pair = readonly [real: string, standIn: string];
type Data = Record<string, string>;

const ALGORITHMS = ['md5', 'sha1', 'sha256', 'sha512'];
/** Any object has these by chance, and depends on them. */
const BOOLEAN = /^(true|false)$/i;
const DIGEST_KEY = /checksum|digest|hash|^troupe\.dev\/restart-/i;
const DIGEST = /^(?:\w+:)?([0-9a-f]{12,}|[A-Za-z0-9+/]{22,}={0,2})$/;
const URL_PASSWORD = /:\/\/[^\s:/@]*:([^\s/]+)@/g;
/** In JSON, YAML, a file of variables, a query or a connection string. */
const NAMED_PASSWORD =
  /(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|auth)["']?[ \t]*[:=][ \t]*(?:"((?:\\.|[^"\\\n])*)"|'(.*?)'|([^\s"'{[;&,]+))/gi;

const dataOf = (object: KubeObject): Data => (isSecret(object) && (own(object, 'data') as Data)) || {};
const base64 = (text: string): string => Buffer.from(text).toString('base64');

function digestsOf(value: string | Buffer): string[] {
  return ALGORITHMS.flatMap((algorithm) => [hash(algorithm, value, 'hex'), hash(algorithm, value, 'base64')]);
}

/** Each way to put a text in a URL leaves other characters as they are. */
function urlFormsOf(text: string): string[] {
  const strict = encodeURIComponent(text).replace(
    /[!'()*]/g,
    (it) => `%${it.charCodeAt(0).toString(16).toUpperCase()}`,
  );
  const { password } = Object.assign(new URL('x://x'), { password: text });
  const query = String(new URLSearchParams({ '': text })).slice(1);
  return [strict, strict.replaceAll('%20', '+'), password, query, encodeURI(text)];
}

function encodingsOf(bytes: Buffer): string[] {
  const text = bytes.toString();
  const hex = bytes.toString('hex');
  const plain = [text, text.trim(), JSON.stringify(text).slice(1, -1), encodeURIComponent(text)];
  const asInGo = JSON.stringify(text).replace(/[<>&]/g, (it) => `\\u00${it.charCodeAt(0).toString(16)}`);
  return [...plain, ...urlFormsOf(text), asInGo.slice(1, -1), hex, hex.toUpperCase()];
}

/** The parts of a value that code may take out, and that are secrets by themselves. */
function passwordsIn(text: string): string[] {
  const inUrls = [...text.matchAll(URL_PASSWORD)].map(([, it]) => unescape(it!));
  const named = [...text.matchAll(NAMED_PASSWORD)].map(
    ([, quoted, literal, bare]) => quoted?.replace(/\\(["\\/])/g, '$1') ?? literal ?? bare!,
  );
  return [...inUrls, ...named];
}

/** The texts by which objects and their parts find each other. */
function namesOf(object: KubeObject): string[] {
  const { labels = {}, annotations = {}, ...metadata } = object.metadata;
  const marks = [labels[OWNER_LABEL], labels[CONTROLLER_LABEL], annotations[OWNER_ANNOTATION]];
  const managedFields = managersOf(object).map((it) => ({ ...it, fieldsV1: undefined }));
  const ofSecret = isSecret(object) ? [own(object, 'type'), Object.keys(dataOf(object))] : [];
  return textsIn([object.apiVersion, object.kind, { ...metadata, managedFields }, marks, ofSecret]);
}

/** The values of the fields that are named and shaped like a digest. */
function digestsIn(value: unknown, key = ''): string[] {
  if (typeof value === 'string') return (DIGEST_KEY.test(key) && DIGEST.exec(value)?.slice(1)) || [];
  return typeof value === 'object' ? Object.entries(value ?? {}).flatMap(([name, it]) => digestsIn(it, name)) : [];
}

export class StandIns {
  /** Whether a digest was replaced whose source is unknown, so that a replay cannot come to the same. */
  readonly guessed: boolean;
  private readonly serials = new Map<string, string>();
  private readonly forms = new Map<string, string>();
  private readonly encoded = new Map<string, string>();
  private readonly digests = new Map<string, string>();
  private readonly names: Set<string>;
  private readonly swaps: Swaps;

  /** `names` stay as they are, like those of the objects. */
  constructor(objects: readonly KubeObject[], names: readonly string[]) {
    this.names = new Set([...names, ...objects.flatMap(namesOf)]);
    const secrets = objects.filter(isSecret).map(dataOf);
    // Whole values are numbered first, or the gaps between their numbers would count their lines.
    for (const data of secrets) this.standInsFor(data);
    for (const data of secrets) this.noteSecret(data);
    const known = [...this.digests];
    const unknown = digestsIn(objects).filter((digest) => !this.notePrefix(digest, known));
    for (const digest of unknown)
      this.digests.set(digest, hash('sha512', this.serialOf(digest)).slice(0, digest.length));
    this.guessed = unknown.length > 0;
    this.swaps = new Swaps(new Map([...this.digests, ...this.forms]), new Swaps(this.encoded));
  }

  /** A Secret comes back with `stringData`, which people can read and edit. */
  object(object: KubeObject): KubeObject {
    if (!isSecret(object)) return this.value(object);
    const { data, ...rest } = object as KubeObject & { data?: Data };
    return { ...this.value(rest), ...(data && { stringData: this.standInsFor(data) }) };
  }

  value<T>(value: T): T {
    if (typeof value === 'string') return this.text(value, MIN_LENGTH) as T;
    if (Array.isArray(value)) return value.map((item: unknown) => this.value(item)) as T;
    if (!isMap(value)) return value;
    const entries = Object.entries(value).map(([key, item]) => [this.text(key, TELLING_LENGTH), this.value(item)]);
    return Object.fromEntries(entries) as T;
  }

  /** Its keys and values become what they do in labels. */
  selector(selector: string): string {
    return selector.replace(/=([\w.-]+)|\((.*?)\)|[\w./-]+/g, (part, value?: string, set?: string) => {
      if (value) return `=${this.value(value)}`;
      return set ? `(${this.value(set.split(',')).join()})` : this.text(part, TELLING_LENGTH);
    });
  }

  private text(text: string, least: number): string {
    return this.names.has(text) ? text : this.swaps.applyTo(text, least);
  }

  /** Its twelve characters need no padding in base64, so it can stand inside a longer text there. */
  private serialOf(text: string): string {
    if (!this.serials.has(text)) this.serials.set(text, `redacted-${String(this.serials.size + 1).padStart(3, '0')}`);
    return this.serials.get(text)!;
  }

  /** It keeps the line breaks at the end, a common cause of faults, and is JSON where the API server may demand that. */
  private standInFor(bytes: Buffer): string {
    const text = bytes.toString('latin1');
    let end = text.length;
    while (end && '\r\n'.includes(text[end - 1]!)) end--;
    if (!end) return text;
    const serial = this.serialOf(text.slice(0, end));
    return (text.startsWith('{') && text[end - 1] === '}' ? `{"${serial}":{}}` : serial) + text.slice(end);
  }

  private standInsFor(data: Data, encode = (text: string): string => text): Data {
    const entries = Object.entries(data).map(([key, it]) => [key, encode(this.standInFor(Buffer.from(it, 'base64')))]);
    return Object.fromEntries(entries) as Data;
  }

  private noteSecret(data: Data): void {
    for (const encoded of Object.values(data)) {
      const bytes = Buffer.from(encoded, 'base64');
      const text = isUtf8(bytes) ? bytes.toString() : '';
      for (const whole of [bytes, Buffer.from(text.trim())]) {
        const standIn = this.noteValue(whole);
        this.noteDigests(whole, standIn);
        this.noteDigests(whole.toString('base64'), base64(standIn));
      }
      for (const part of [...linesOf(text), ...passwordsIn(text)]) this.noteValue(Buffer.from(part));
    }
    this.noteDigests(JSON.stringify(data), JSON.stringify(this.standInsFor(data, base64)));
  }

  /** Gives its stand-in. */
  private noteValue(real: Buffer): string {
    const standIn = this.standInFor(real);
    const text = real.toString().trim();
    if (text.length < MIN_LENGTH || BOOLEAN.test(text)) return standIn;
    const others = encodingsOf(Buffer.from(standIn));
    for (const [at, form] of encodingsOf(real).entries()) if (!this.forms.has(form)) this.forms.set(form, others[at]!);
    for (const it of ['base64url', 'base64'] as const)
      this.encoded.set(real.toString(it), Buffer.from(standIn).toString(it));
    return standIn;
  }

  private noteDigests(real: string | Buffer, standIn: string): void {
    const others = digestsOf(standIn);
    for (const [at, digest] of digestsOf(real).entries()) this.digests.set(digest, others[at]!);
  }

  /** False unless it is one of the `known` digests, or the start of one. */
  private notePrefix(digest: string, known: readonly Pair[]): boolean {
    const whole = known.find(([real]) => real.startsWith(digest));
    if (whole) this.digests.set(digest, whole[1].slice(0, digest.length));
    return Boolean(whole);
  }
}
