/** The scenarios that are tried for every sample: each edit, read, child and request, one at a time. */
import fc from 'fast-check';
import { kindsOf } from '../../../actors/definition/blueprint.js';
import { kindId } from '../../../kube/cache/cache.js';
import { same } from '../../../kube/objects/compare.js';
import { titleOf } from '../../../kube/objects/paths.js';
import { relabellingsOf } from '../project/members.js';
import { memberKindsOf, type Project, type Subject } from '../project/project.js';
import type { Sample } from '../project/samples.js';
import type { Policy } from '../search/state-graph.js';
import { valueAt } from './edits.js';
import { type Edit, held, type Scenario, type Step } from './scenario.js';
import { fieldOf, referencesIn, siblingOf, type Variant, variantsOf } from './variants.js';

const MAX_VARIANTS = 80;
const MAX_READS = 8;
const MAX_READ_EDITS = 10;
const MAX_RELABELLED = 3;
const MAX_PAIRS = 48;

const needsOf = (variant?: Variant): Step[] => variant?.needs.map(held) ?? [];

export function firstOfEachField(variants: readonly Variant[]): Variant[] {
  return variants.filter((variant) => variants.find((it) => fieldOf(it) === fieldOf(variant)) === variant);
}

/** The first of each field come first, so that a limit costs no field all its values. */
function spread(variants: readonly Variant[], limit: number, seed: number): Variant[] {
  const rankOf = (variant: Variant): number => {
    const alike = variants.filter((it) => fieldOf(it) === fieldOf(variant));
    const place = alike.indexOf(variant);
    return place && 1 + ((place + seed) % alike.length);
  };
  const kept = variants.toSorted((a, b) => rankOf(a) - rankOf(b)).slice(0, limit);
  return variants.filter((it) => kept.includes(it));
}

export class Plans {
  readonly variants: Variant[];
  /** The fields for which no valid value was found. */
  readonly missed: string[];
  /** Set once a chart has been explored. */
  policy: Policy = {};
  private readonly sample: Sample;
  private readonly title: string;

  constructor(
    readonly subject: Subject,
    private readonly project: Pick<Project, 'samples' | 'crds'>,
    private readonly seed: number,
  ) {
    const { sample } = subject;
    const { variants, missed } = variantsOf(sample, project.samples, project.crds, seed);
    this.sample = sample;
    this.title = sample.title;
    this.variants = spread(variants, MAX_VARIANTS, seed);
    this.missed = missed;
  }

  /** After each wish, a chart is let go on until it is ready. */
  scenario(steps: readonly Step[], more: Partial<Scenario> = {}): Scenario {
    const { name: controller, chart } = this.subject.blueprint;
    const finish: Step = { do: 'finish', events: this.policy };
    const finished = (step: Step, at: number): Step[] =>
      step.hold || steps[at + 1]?.down ? [held(step)] : [held(step), finish];
    return {
      controller,
      subject: this.title,
      withheld: [this.title],
      ...more,
      steps: chart ? steps.flatMap(finished) : [...steps],
    };
  }

  create(variant?: Variant): Step[] {
    return [
      ...needsOf(variant),
      { do: 'create', object: this.title, ...(variant?.edits.length && { edits: variant.edits }) },
    ];
  }

  edit(variant?: Variant): Step[] {
    return [...needsOf(variant), { do: 'edit', object: this.title, edits: variant?.edits ?? [] }];
  }

  get plain(): Scenario {
    return this.scenario(this.create());
  }

  get deletion(): Step {
    return { do: 'delete', object: this.title };
  }

  /** As long as a label may be, longer than that, and with a dot. */
  get names(): Scenario[] {
    const { name } = this.sample.object.metadata;
    return [this.longName(63), this.longName(100), `${name.slice(0, 40)}.v2`].map((it) => {
      const step = this.copyNamed(it);
      return this.scenario([step], { subject: step.object });
    });
  }

  quiet(from: Scenario): Scenario {
    return { ...from, steps: [...from.steps, { do: 'poke' }, { do: 'later' }, { do: 'restart' }] };
  }

  /** After each of the controller's own alarms, it must have asked for the next that it needs. */
  get alarms(): Scenario[] {
    return [1, 2].map((count) =>
      this.quiet(this.scenario([...this.create(), ...Array<Step>(count).fill({ do: 'timer' })])),
    );
  }

  /** Two fields at once, in each of the ways that code tends to branch on: a choice, present or absent, and empty. */
  get pairs(): Scenario[] {
    const first = firstOfEachField(this.variants);
    const branching = this.variants.filter((variant) => {
      const { path, free, value } = variant.edits[0]!;
      const isAdded = valueAt(this.sample.object, path) === undefined && first.includes(variant);
      return !variant.needs.length && path[0] !== 'metadata' && (!free || isAdded || value === 0 || same(value, []));
    });
    const isApart = (a: Variant, b: Variant): boolean =>
      !fieldOf(b).startsWith(fieldOf(a)) && !fieldOf(a).startsWith(fieldOf(b));
    const all = branching.flatMap((a, at) =>
      branching.slice(at + 1).flatMap((b) => (isApart(a, b) ? [[...a.edits, ...b.edits]] : [])),
    );
    // Choices and removals come first. The seed decides among equals.
    const rankOf = (edits: Edit[]): number => edits.filter(({ free }) => free).length;
    return fc
      .sample(fc.shuffledSubarray(all, { minLength: all.length }), { seed: this.seed, numRuns: 1 })[0]!
      .sort((a, b) => rankOf(a) - rankOf(b))
      .slice(0, MAX_PAIRS)
      .map((edits) => this.scenario(this.create({ edits, needs: [] })));
  }

  /** To each variant, back from it, and between the first two of one field. */
  get edits(): Scenario[] {
    const first = firstOfEachField(this.variants);
    return this.variants.flatMap((variant, at) => {
      const next = this.variants[at + 1];
      const onward = next && fieldOf(next) === fieldOf(variant) && first.includes(variant);
      return [
        [...this.create(), ...this.edit(variant)],
        [...this.create(variant), ...this.edit()],
        ...(onward
          ? [
              [...this.create(variant), ...this.edit(next)],
              [...this.create(next), ...this.edit(variant)],
            ]
          : []),
      ].map((steps) => this.scenario(steps));
    });
  }

  /** A rollout fails, and an edit mends that. */
  get failures(): Scenario[] {
    const failing: Step[] = [{ do: 'create', object: this.title, hold: true }, { do: 'fail' }];
    const mending = this.variants.filter((it) => /image|version|tag/i.test(fieldOf(it))).slice(0, 2);
    const later = [[], ...mending.map((it) => this.edit(it)), [this.deletion]];
    return later.map((steps) => this.scenario([...failing, ...steps]));
  }

  /** The other samples of the kinds that the controller reads. */
  get reads(): Sample[] {
    const { blueprint } = this.subject;
    const isRead = ({ kind, cluster }: Sample): boolean =>
      Boolean((cluster ? blueprint.clusters : blueprint)?.rules.length) ||
      (cluster ? memberKindsOf : kindsOf)(blueprint).some((it) => kindId(it) === kindId(kind));
    return this.project.samples.filter((it) => it !== this.sample && !it.registers && isRead(it)).slice(0, MAX_READS);
  }

  /** The Secrets of member clusters. */
  get registrations(): Sample[] {
    const all = this.subject.blueprint.clusters ? this.project.samples.filter(({ registers }) => registers) : [];
    return all.slice(0, MAX_RELABELLED);
  }

  /** What may happen to a member cluster's labels, each in one step. */
  relabellingsOf(secret: Sample): Step[] {
    return relabellingsOf(secret, this.project.samples)
      .slice(0, MAX_READ_EDITS)
      .map((edit): Step => ({ do: 'edit', object: secret.title, edits: [{ ...edit, free: true }] }));
  }

  /** What may happen to a sample that is read, each in one step. */
  changesOf(read: Sample): Step[] {
    if (read.registers) return this.relabellingsOf(read);
    const { variants } = variantsOf(read, [], this.project.crds, this.seed);
    const edits = spread(variants, MAX_READ_EDITS, this.seed).map(({ edits }): Step => ({
      do: 'edit',
      object: read.title,
      edits: edits.map((edit) => ({ ...edit, free: true })),
    }));
    return [
      ...edits,
      siblingOf(read).step,
      ...(this.mayGo(read) ? [{ do: 'delete' as const, object: read.title }] : []),
    ];
  }

  get follows(): Scenario[] {
    const isCharted = Boolean(this.subject.blueprint.chart);
    return [...this.reads, ...this.registrations].flatMap((read) => {
      const changes = this.changesOf(read);
      const [first] = changes as [Step];
      const sibling = siblingOf(read).step as Step & { object: string };
      const again: Step[] = [
        { do: 'delete', object: read.title, down: true },
        { do: 'create', object: read.title, down: true, ...('edits' in first && { edits: first.edits }) },
      ];
      const later = [
        ...changes.map((step) => [step]),
        ...changes.flatMap((step) => (step.do === 'edit' ? [[step, { ...step, edits: [] }]] : [])),
        ...(read.registers
          ? [[{ ...first, down: true as const }]]
          : [[sibling, { do: 'delete' as const, object: sibling.object }]]),
        [{ ...first, stale: true as const }],
        ...(this.mayGo(read) ? [again, again.map(({ down, ...step }) => step)] : []),
      ];
      const late = this.scenario([...this.create(), { do: 'create', object: read.title }], {
        withheld: [this.title, read.title],
      });
      // What a chart has read into its context stays there on purpose, so its end is compared with no other.
      const asked = (steps: Step[]): Step[] => (isCharted ? steps.map(held) : steps);
      return [
        ...(read.registers || this.mayGo(read) ? [late] : []),
        ...later.map((steps) => this.scenario([...this.create(), ...asked(steps)])),
      ];
    });
  }

  /** Deletion while no replica runs, and after each read or child has gone. */
  deletions(tamperings: readonly Step[]): Scenario[] {
    const { deletion } = this;
    const gone = [
      ...this.reads.filter((it) => this.mayGo(it)).map((it): Step => ({ do: 'delete', object: it.title })),
      ...tamperings.filter((step) => step.do === 'tamper' && !step.path),
    ];
    const never = this.reads
      .filter((it) => this.mayGo(it))
      .map(({ title }) => this.scenario([...this.create(), deletion], { withheld: [this.title, title] }));
    const later: Step[][] = [
      [deletion],
      [{ ...deletion, down: true }],
      [deletion, ...this.create()],
      ...gone.map((step): Step[] => [
        { ...step, down: true },
        { ...deletion, down: true },
      ]),
    ];
    const early = this.scenario([{ do: 'create', object: this.title, hold: true }, deletion]);
    return [...later.map((steps) => this.scenario([...this.create(), ...steps])), early, ...never];
  }

  /** `differing` give the second object other values, so that what leaks from one to the other shows. */
  twins(differing: readonly Variant[]): Scenario[] {
    const { blueprint } = this.subject;
    const { name, namespace } = this.sample.object.metadata;
    const references = referencesIn(this.sample, this.project.samples);
    const needs = [
      ...new Map(
        references.flatMap((it) => it.needs).map((step) => [(step as { object: string }).object, step]),
      ).values(),
    ];
    const edits = differing[0]?.edits ?? [];
    const ownTargets = references.flatMap((it) => it.edits);
    const beside = {
      ...this.copyNamed(`${name.slice(0, 56)}-second`),
      edits: [...edits, ...ownTargets],
    };
    const [long, longer] = ['a', 'b'].map((end) => ({ ...beside, ...this.copyNamed(this.longName(99) + end) }));
    const sharesTargets = blueprint.patches.length + blueprint.subresources.length > 0;
    const pairs: [Step[], Step & { object: string }, Partial<Scenario>?][] = [
      [[...needs, ...this.create()], beside],
      [[...needs, this.copyNamed(long!.object.split(/[ /]/).at(-1)!)], longer!, { subject: long!.object }],
    ];
    if (!sharesTargets) pairs.unshift([this.create(), this.copyNamed(`${name.slice(0, 56)}-second`)]);
    if (namespace) {
      const elsewhere = `${namespace.slice(0, 56)}-other`;
      pairs.splice(1, 0, [
        [{ do: 'copy', namespace: elsewhere }, ...this.create()],
        { ...this.copyNamed(name, elsewhere), edits },
      ]);
    }
    const changes = [
      [],
      ...differing
        .slice(0, 2)
        .map((it) => it.edits)
        .reverse(),
    ].map((it): Step => ({ do: 'edit', object: beside.object, edits: [...it, ...ownTargets] }));
    const edited = this.scenario([...needs, ...this.create(), beside, ...changes], { second: beside.object });
    const made = pairs.flatMap(([first, second, more]) =>
      [[], [{ do: 'delete' as const, object: second.object }]].map((last) =>
        this.scenario([...first, second, ...last], { ...more, second: second.object }),
      ),
    );
    return [...made, edited];
  }

  /** A namespace takes the samples in it along. A cluster whose Secret has gone keeps its children, on purpose. */
  private mayGo({ kind, object, registers }: Sample): boolean {
    if (registers) return false;
    const { name } = object.metadata;
    return (
      kindId(kind) !== ' Namespace' ||
      !(name === 'default' || this.project.samples.some((it) => it.object.metadata.namespace === name))
    );
  }

  private longName(length: number): string {
    return `${this.sample.object.metadata.name.slice(0, 20).replaceAll('.', '-')}-with-a-long-name-`.padEnd(
      length,
      'x',
    );
  }

  private copyNamed(name: string, namespace = this.sample.object.metadata.namespace): Step & { do: 'create' } {
    return { do: 'create', object: titleOf(this.sample.kind, { name, namespace }), sample: this.title };
  }
}
