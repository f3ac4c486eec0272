/** Which package holds each program, and which version of it the kit installs. */

export interface Source {
  /** conda-forge's package, and the version that Troupe is tested with. */
  conda?: [name: string, version: string];
  /** Debian's package, which is preferred where there is `apt-get`. It is unpacked without its dependencies. */
  debian?: string;
  /** A package of the system's that needs too many libraries to unpack without root. */
  system?: string;
  /** What to give `brew install`. */
  brew?: string;
}

/** The releases that `npm run test:matrix` runs, by their minor version. */
const TESTED: Record<string, string> = { '1.30': '1.30.3', '1.34': '1.34.3' };
const KUBERNETES = '1.34.3';

const sources = {
  etcd: { conda: ['etcd', '3.4.16'], brew: 'etcd' },
  'kube-apiserver': { conda: ['kubernetes-server', KUBERNETES] },
  'kube-controller-manager': { conda: ['kubernetes-server', KUBERNETES] },
  'nats-server': { debian: 'nats-server', conda: ['nats-server', '2'], brew: 'nats-server' },
  kubectl: { conda: ['kubernetes-client', KUBERNETES], brew: 'kubernetes-cli' },
  helm: { conda: ['kubernetes-helm', '4.2.0'], brew: 'helm' },
  kustomize: { conda: ['kustomize', '5.8.1'], brew: 'kustomize' },
  vault: { conda: ['vault', '2.0.1'], brew: 'hashicorp/tap/vault' },
  postgres: { conda: ['postgresql', '18.6'], brew: 'postgresql' },
  weed: { conda: ['seaweedfs', '4.18'], brew: 'seaweedfs' },
  'jaeger-all-in-one': { conda: ['jaeger-all-in-one', '1.31.0'] },
  prometheus: { debian: 'prometheus', conda: ['prometheus', '2.34.0'], brew: 'prometheus' },
  promtool: { debian: 'prometheus', brew: 'prometheus' },
  openssl: { conda: ['openssl', '3.6.5'], brew: 'openssl' },
  chromium: { system: 'chromium', brew: '--cask chromium' },
} satisfies Record<string, Source>;

/**
 * The name of a program that `findProgram` knows, such as `kubectl`, `helm` or `postgres`. `weed` is the S3 server of
 * SeaweedFS. `chromium` is only looked for, and never installed.
 *
 * @example
 * ```ts
 * const needed: Program[] = ['kubectl', 'helm'];
 * const paths = await Promise.all(needed.map((program) => findProgram(program)));
 * ```
 * @category Test clusters
 */
export type Program = keyof typeof sources;

/** @internal One way to install a program. */
export interface Route {
  manager: 'conda' | 'debian';
  /** What the manager is asked for. */
  request: string;
  /** The name of its folder in the cache. */
  folder: string;
}

/** @internal */
export interface Plan {
  /** A version was asked for, so whatever is on PATH will not do. */
  chosen: boolean;
  routes: Route[];
  /** What a user can do if every route fails. */
  remedy: string;
}

/** @internal */
export interface Machine {
  platform: string;
  arch: string;
  hasApt: boolean;
}

function remedyFor({ conda, debian, system, brew }: Source, { platform, hasApt }: Machine): string {
  if (platform === 'win32') return 'The test kit does not run on Windows itself; use WSL';
  const apt = debian ?? system;
  if (platform === 'darwin' && brew) return `Put it on PATH: brew install ${brew}`;
  if (hasApt && apt) return `Put it on PATH: apt-get install ${apt}`;
  if (!conda) return `Put it on PATH: install your system's package ${apt}`;
  return `Put it on PATH: micromamba install -c conda-forge ${conda[0]}`;
}

/** @internal `kubernetes` chooses the version of the programs that are a part of it. */
export function planFor(program: Program, machine: Machine, kubernetes?: string): Plan {
  const source: Source = sources[program];
  const choice = program.startsWith('kube') && kubernetes ? kubernetes.replace(/^v/, '') : undefined;
  if (choice && !/^1\.\d+(\.\d+)?$/.test(choice)) {
    throw new Error(`the version of Kubernetes must be written as 1.30 or 1.30.3, not ${kubernetes}`);
  }
  const routes: Route[] = [];
  if (source.debian && machine.hasApt) {
    routes.push({ manager: 'debian', request: source.debian, folder: source.debian });
  }
  if (source.conda && machine.platform !== 'win32') {
    const [name, pin] = source.conda;
    // The pins are builds for Linux on x64. Other platforms have fewer builds, so they take the pin's series.
    const exact = machine.platform === 'linux' && machine.arch === 'x64';
    const series = pin.split('.', program.startsWith('kube') ? 2 : 1).join('.');
    const version = exact ? (TESTED[choice ?? ''] ?? choice ?? pin) : (choice ?? series);
    routes.push({ manager: 'conda', request: `${name}=${version}`, folder: `${name}-${version}` });
  }
  const remedy = choice
    ? `Choose a version that conda-forge has, or choose none and put ${program} on PATH`
    : remedyFor(source, machine);
  return { chosen: Boolean(choice), routes, remedy };
}
