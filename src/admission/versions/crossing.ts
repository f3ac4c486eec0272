/** Takes one object from one version to the next. The result loses nothing, and the API server accepts it. */
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../api/errors.js';
import { defaulted, pruned, type Shape } from '../../api/shapes/shape.js';
import type { KubeObject } from '../../api/types.js';
import {
  faultOf,
  type Overflow,
  OVERFLOW_FIELD,
  overflowOf,
  UNCONVERTED_ANNOTATION,
} from '../../api/resources/versions.js';
import { formatJson, parseJson } from '../../kube/objects/json.js';
import {
  type Annotations,
  asAnnotations,
  asOverflow,
  bulkLosses,
  bytesOf,
  fieldLosses,
  isKept,
  MAX_ANNOTATION_BYTES,
} from './kept.js';
import { type Loss, lossesOf, restore } from './loss.js';

/** The parts of an object that differ between versions. */
export interface Body {
  spec?: unknown;
  status?: Record<string, unknown>;
}

export interface Side {
  version: string;
  shape: Shape;
  /** Makes the other side's body from this one's. */
  across(body: Body): Body;
  isValid(body: Body): boolean;
}

/** An object in three parts: its own content, and the two places in which it carries that of other versions. */
interface Parts {
  body: Body;
  annotations: Annotations;
  overflow: Overflow;
}

type Warn = (message: string) => void;

const BLANK: Body = { spec: {} };
/** What etcd takes by default. An object must stay a little below, or not even its deletion could be noted. */
const MAX_OBJECT_BYTES = 1.5 * 2 ** 20;
const SPARE_BYTES = 16 * 1024;

const sizeOf = (object: object): number => Buffer.byteLength(formatJson(object));
const orNothing = <T extends object>(map: T): T | undefined => (Object.keys(map).length ? map : undefined);

function partsOf(object: KubeObject): Parts {
  const { spec, status } = object as Body;
  const { [OVERFLOW_FIELD]: overflow, ...fields } = status ?? {};
  return {
    body: parseJson(formatJson({ spec, status: overflow ? orNothing(fields) : status })),
    annotations: object.metadata.annotations ?? {},
    overflow: overflowOf(object),
  };
}

function assemble(object: KubeObject, version: string, { body, annotations, overflow }: Parts): KubeObject {
  const { spec: _, status: __, metadata, ...rest } = object as KubeObject & Body;
  const { annotations: ___, ...bare } = metadata;
  return {
    ...rest,
    apiVersion: object.apiVersion.replace(/[^/]*$/, version),
    metadata: orNothing(annotations) ? { ...bare, annotations } : bare,
    ...body,
    ...(orNothing(overflow) && { status: { ...body.status, [OVERFLOW_FIELD]: overflow } }),
  } as KubeObject;
}

function without(parts: Parts, ...versions: string[]): Parts {
  const annotations = Object.entries(parts.annotations).filter(([name, text]) =>
    versions.every((it) => !isKept(it, name) && !(name === UNCONVERTED_ANNOTATION && text.startsWith(`${it}:`))),
  );
  const overflow = Object.entries(parts.overflow).filter(([version]) => !versions.includes(version));
  return { ...parts, annotations: Object.fromEntries(annotations), overflow: Object.fromEntries(overflow) };
}

/** The API server lets an invalid spec through only while it is unchanged, and a write would add the defaults. */
function withDefaults(body: Body, { shape }: Side): Body {
  return { ...body, spec: defaulted(body.spec ?? {}, shape.properties?.spec) };
}

function isBlank(body: Body, side: Side): boolean {
  return isDeepStrictEqual(withDefaults(body, side).spec, withDefaults(BLANK, side).spec);
}

/** Anyone may write an annotation, and the API server refuses a reply in which the metadata has changed. */
function restoreBody(body: Body, losses: Loss[], { shape }: Side): Body {
  const inBody = losses.filter(({ path: [part] }) => part === 'spec' || part === 'status');
  return restore(body, inBody, shape) as Body;
}

class Crossing {
  private readonly parts: Parts;
  private readonly mark: string | undefined;
  private readonly maxBytes: number;

  constructor(
    private readonly object: KubeObject,
    private readonly from: Side,
    private readonly to: Side,
    private readonly warn: Warn,
  ) {
    const parts = partsOf(object);
    const size = sizeOf(object);
    this.mark = faultOf(object);
    this.maxBytes = size > MAX_OBJECT_BYTES ? Infinity : Math.max(size, MAX_OBJECT_BYTES - SPARE_BYTES);
    // A replica that knows only one annotation for each field passes the other forms on, in place of restoring them.
    const skipped = this.mark ? [] : this.bulkOf(parts, from);
    this.parts = { ...parts, body: restoreBody(parts.body, skipped, from) };
  }

  result(): KubeObject {
    const { parts, from, to, mark } = this;
    // The empty spec is converted only if someone has made a real one of it.
    if (mark && (isBlank(parts.body, from) || !from.isValid(parts.body))) {
      return this.assemble({ ...without(parts, to.version), body: withDefaults(this.restored(BLANK), to) });
    }
    try {
      return this.converted();
    } catch (error) {
      return this.blank(messageOf(error).slice(0, 200));
    }
  }

  private bulkOf({ annotations, overflow }: Parts, { version }: Side): Loss[] {
    return bulkLosses(version, annotations, overflow[version]?.kept, this.warn);
  }

  private restored(body: Body): Body {
    const { parts, to, warn } = this;
    const withFields = restoreBody(body, fieldLosses(to.version, parts.annotations, warn), to);
    return restoreBody(withFields, this.bulkOf(parts, to), to);
  }

  private assemble(parts: Parts): KubeObject {
    return assemble(this.object, this.to.version, parts);
  }

  /** The first way of keeping `losses` in annotations that fits. */
  private annotated(parts: Parts, losses: Loss[]): KubeObject | undefined {
    for (const kept of asAnnotations(this.from.version, losses, this.from.shape)) {
      const annotations = { ...parts.annotations, ...kept };
      const object = this.assemble({ ...parts, annotations });
      if (bytesOf(annotations) <= MAX_ANNOTATION_BYTES && sizeOf(object) <= this.maxBytes) return object;
    }
    return undefined;
  }

  private overflowing(parts: Parts, losses: Loss[], fault?: string): KubeObject {
    const entry = { ...(fault && { fault }), kept: asOverflow(losses) };
    return this.assemble({ ...parts, overflow: { ...parts.overflow, [this.from.version]: entry } });
  }

  /** What the API server will make of `body` when it is converted back. */
  private returned(body: Body): Body {
    try {
      return pruned(this.to.across(body), this.from.shape) as Body;
    } catch {
      return BLANK;
    }
  }

  private converted(): KubeObject {
    const { from, to } = this;
    const body = this.restored(pruned(from.across(this.parts.body), to.shape) as Body);
    const parts = { ...without(this.parts, from.version, to.version), body };
    const losses = lossesOf(this.parts.body, this.returned(body), from.shape);
    const annotated = this.annotated(parts, losses);
    if (annotated) return annotated;
    const object = this.overflowing(parts, losses);
    if (sizeOf(object) > this.maxBytes) throw new Error(`in ${to.version} it would be too large to store`);
    this.warn(
      `its fields that ${to.version} lacks do not fit in its annotations, so they are kept in its status; ` +
        `make it smaller in ${from.version}, or give ${to.version} those fields`,
    );
    return object;
  }

  /** It crosses with an empty spec and a mark that keeps controllers off it, and comes back whole. */
  private blank(fault: string): KubeObject {
    const { from, to } = this;
    const mark = `${from.version}: ${fault}`;
    if (from.isValid(this.parts.body)) this.warn(`it cannot be converted to ${to.version} from ${mark}`);
    const parts = { ...without(this.parts, from.version), body: withDefaults(BLANK, to) };
    const marked = { ...parts, annotations: { ...parts.annotations, [UNCONVERTED_ANNOTATION]: mark } };
    const losses = lossesOf(this.parts.body, BLANK, from.shape);
    const hasRoom = bytesOf(marked.annotations) <= MAX_ANNOTATION_BYTES;
    return this.annotated(marked, losses) ?? this.overflowing(hasRoom ? marked : parts, losses, mark);
  }
}

export function cross(object: KubeObject, from: Side, to: Side, warn: Warn): KubeObject {
  return new Crossing(object, from, to, warn).result();
}
