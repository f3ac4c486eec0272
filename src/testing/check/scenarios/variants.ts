/** Valid objects that are one small edit away from a sample. */
import fc from 'fast-check';
import { defaulted, isMap, type Shape } from '../../../api/shapes/shape.js';
import type { Manifest } from '../../../api/types.js';
import { same } from '../../../kube/objects/compare.js';
import { formatJson } from '../../../kube/objects/json.js';
import { placed, titleOf } from '../../../kube/objects/paths.js';
import { type Crd, resourceOf } from '../../memory/resources.js';
import { causesIn } from '../../memory/validation.js';
import { otherLabelValues } from '../project/members.js';
import type { Sample } from '../project/samples.js';
import { arbitraryOf, boundsOf, choicesOf, membersOf, resolved, type Schema, schemaOf } from './arbitraries.js';
import { edited, leavesIn, otherData, pathText, textsOfBody, varied } from './edits.js';
import type { Edit, Path, Step } from './scenario.js';

export interface Variant {
  /** The first is the one that is meant. A second is there only if the first is not valid alone. */
  edits: Edit[];
  /** Makes what the edits refer to. */
  needs: Step[];
}

export const fieldOf = ({ edits }: Variant): string => pathText(edits[0]!.path);

/** Of a count. Beyond it, a controller that makes a child for each would take too long. */
const MAX_COUNT = 20;
const OWN_FIELDS = ['apiVersion', 'kind', 'metadata', 'status'];
/** Of a built-in kind, whose schema is not at hand, only these can safely be varied. */
const SAFE_FIELDS = /^(data|metadata\.(labels|annotations))\.|\.(replicas|image|value)$/;

function fits({ type, properties = {} }: Schema, value: unknown): boolean {
  const isItsType =
    type === (Array.isArray(value) ? 'array' : value === null ? 'null' : typeof value) ||
    (type === 'integer' && Number.isInteger(value));
  const isChosen = ([key, it]: [string, Schema]): boolean =>
    !isMap(value) || !(key in value) || (choicesOf(it)?.includes(value[key]) ?? true);
  return isItsType && Object.entries(properties).every(isChosen);
}

/** Finds the edits of one object. */
class EditFinder {
  readonly edits: Edit[] = [];
  private draws = 0;

  constructor(
    private readonly root: Schema,
    private readonly seed: number,
  ) {}

  visit(given: Schema | boolean | undefined, value: unknown, path: Path, isOptional: boolean): void {
    const schema = resolved(given, this.root);
    const [members, choices] = [membersOf(schema, this.root), choicesOf(schema)];
    if (value !== undefined && isOptional) this.edits.push({ path });
    if (schema.nullable) this.set(path, value, [null], false);
    if (choices) return this.set(path, value, choices.slice(0, 8), false);
    if (members) {
      const own = members.find((it) => fits(it, value));
      for (const member of members) this.visit(member, member === own ? value : undefined, path, false);
    } else if (value === undefined) this.add(schema, path);
    else if (Array.isArray(value)) this.visitList(schema, value, path);
    else if (isMap(value)) this.visitMap(schema, value, path);
    else this.set(path, value, [varied(value), ...this.others(schema, path, value)]);
  }

  private drawn(schema: Schema | boolean | undefined, path: Path, count: number, isFull = false): unknown[] {
    const name = String(path.findLast((key) => typeof key === 'string'));
    const values = fc.sample(arbitraryOf(schema, this.root, name, isFull), {
      seed: this.seed + this.draws++,
      numRuns: 6,
      unbiased: true,
    });
    return values.filter((value, at) => values.findIndex((it) => same(it, value)) === at).slice(0, count);
  }

  private set(path: Path, present: unknown, values: unknown[], isFree = true): void {
    for (const value of values)
      if (!same(value, present)) this.edits.push({ path, value, ...(isFree && { free: true }) });
  }

  /** The values at the edges of a scalar's range, and one from within it. */
  private others(schema: Schema, path: Path, present: unknown): unknown[] {
    if (typeof present === 'number' || /^(integer|number)$/.test(String(schema.type))) {
      const [least, most] = boundsOf(schema);
      const isCount = Number(present ?? schema.default ?? 0) <= MAX_COUNT && !/port$/i.test(String(path.at(-1)));
      return [
        Math.max(least, 0),
        ...(least < 0 ? [-1] : []),
        ...(most <= (isCount ? MAX_COUNT : 2 ** 16) ? [most] : []),
      ];
    }
    const isPlain = !schema.pattern && !schema.format;
    return [...(present === undefined ? [] : isPlain ? ['other'] : this.drawn(schema, path, 2)), ''];
  }

  private add(schema: Schema, path: Path): void {
    if (schema.type === 'array' || schema.type === 'object') {
      const [least, full] = [false, true].map((isFull) => this.drawn(schema, path, 1, isFull)[0]);
      this.set(path, undefined, [least, full, schema.type === 'array' ? [] : {}]);
    } else this.set(path, undefined, [...this.drawn(schema, path, 2), ...this.others(schema, path, undefined)]);
  }

  private visitList(schema: Schema, list: unknown[], path: Path): void {
    const longer =
      list.length && !isMap(list.at(-1))
        ? [varied(list.at(-1))]
        : schema.items
          ? this.drawn(schema.items, path, 1, true)
          : [];
    this.set(path, list, [[], list.slice(1), list.toReversed(), ...longer.map((item) => [...list, item])]);
    if (list.length) this.visit(schema.prefixItems?.[0] ?? schema.items, list[0], [...path, 0], false);
  }

  private visitMap(schema: Schema, map: Record<string, unknown>, path: Path): void {
    const { properties = {}, required = [], additionalProperties: other } = schema;
    for (const [key, field] of Object.entries(properties))
      if (path.length || !OWN_FIELDS.includes(key))
        this.visit(field, map[key], [...path, key], !required.includes(key));
    if (!path.length || Object.keys(properties).length || !isMap(other as unknown) || !Object.keys(other!).length)
      return;
    this.set(path, map, [{}, { ...(this.drawn(schema, path, 1)[0] as object), ...map }]);
    for (const key of Object.keys(map).slice(0, 2)) {
      this.edits.push({ path: [...path, key], free: true });
      this.visit(other, map[key], [...path, key], false);
    }
  }
}

function safeEdits(object: Manifest): Edit[] {
  return leavesIn(object)
    .filter((path) => SAFE_FIELDS.test(pathText(path)))
    .flatMap((path): Edit[] => [
      { path, vary: true, free: true },
      ...(path[0] === 'spec' ? [] : [{ path, free: true as const }]),
    ]);
}

/** A copy of a sample under another name, with other data. */
export function siblingOf(sample: Sample): { name: string; step: Step } {
  const { name: first, namespace } = sample.object.metadata;
  const name = `${first.slice(0, 56)}-other`;
  const edits = sample.kind.custom ? [] : otherData(sample.object);
  return {
    name,
    step: {
      do: 'create',
      object: placed(titleOf(sample.kind, { name, namespace }), sample.cluster),
      sample: sample.title,
      ...(edits.length > 0 && { edits }),
    },
  };
}

/** Where the object chooses member clusters by a name or a label, it may as well choose others. */
function otherClustersIn(sample: Sample, others: readonly Sample[]): Edit[] {
  return textsOfBody(sample.object).flatMap(([path, text]) =>
    otherLabelValues(text, others)
      .slice(0, 2)
      .map((value): Edit => ({ path, value, free: true })),
  );
}

/** Where the object names another sample, it may as well name a copy of that. */
export function referencesIn(sample: Sample, others: readonly Sample[]): Variant[] {
  return textsOfBody(sample.object).flatMap(([path, text]) => {
    const named = others
      .filter((it) => it !== sample && !it.registers && it.object.metadata.name === text)
      .map(siblingOf);
    return named[0]
      ? [{ edits: [{ path, value: named[0].name, free: true as const }], needs: named.map(({ step }) => step) }]
      : [];
  });
}

function isValid({ kind }: Sample, object: Manifest, shape: Shape): boolean {
  try {
    return (
      !causesIn(defaulted(object, shape), undefined, shape).length &&
      (kind.custom?.schema.safeParse(object).success ?? true)
    );
  } catch {
    return false;
  }
}

/** Also gives the fields for which no valid value was found. */
export function variantsOf(
  sample: Sample,
  others: readonly Sample[],
  crds: readonly Crd[],
  seed: number,
): { variants: Variant[]; missed: string[] } {
  const { kind, object } = sample;
  const { shape, isBuiltIn } = resourceOf(kind, crds);
  const root = kind.custom ? schemaOf(kind.custom.schema) : isBuiltIn ? {} : (shape as Schema);
  const finder = new EditFinder(root, seed);
  finder.visit(root, object, [], false);
  const label: Edit = { path: ['metadata', 'labels', 'example.com/team'], value: 'blue' };
  const all = [
    ...otherClustersIn(sample, others),
    ...finder.edits,
    ...safeEdits(isBuiltIn ? object : ({ metadata: object.metadata } as Manifest)),
    label,
  ];
  const seen = new Set([formatJson(object)]);
  const distinct = all.filter((edit) => seen.size < seen.add(formatJson(edited(object, [edit]))).size);
  const works = (...edits: Edit[]): boolean => isValid(sample, edited(object, edits), shape);
  const valid = distinct.filter((edit) => works(edit));
  const isReached = ({ path }: Edit): boolean => valid.some((it) => pathText(it.path) === pathText(path));
  // A rule between two fields may refuse each edit alone.
  const stubborn = distinct.filter((edit) => !isReached(edit) || (!edit.free && !valid.includes(edit))).slice(0, 40);
  const pairs = stubborn.flatMap((edit) => {
    const isApart = ({ path }: Edit): boolean => !path.every((key, at) => key === edit.path[at]);
    const partner = distinct.slice(0, 200).find((other) => isApart(other) && works(edit, other));
    return partner ? [[edit, partner]] : [];
  });
  const missed = stubborn.filter(
    (edit) => 'value' in edit && !isReached(edit) && !pairs.some(([it]) => it!.path === edit.path),
  );
  const variants = [...valid.map((edit) => [edit]), ...pairs].map((edits): Variant => ({ edits, needs: [] }));
  return {
    variants: [...referencesIn(sample, others).filter(({ edits }) => works(...edits)), ...variants],
    missed: [...new Set(missed.map(({ path }) => pathText(path)))],
  };
}
