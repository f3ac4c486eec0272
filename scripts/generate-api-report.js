// Writes the report of everything that the package exports. With --check, it only tells whether that is stale.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';

const check = process.argv.includes('--check');
const scratch = resolve('.cache/api');
const entry = `${scratch}/index.d.ts`;

// api-extractor takes one entry point, so each subpath becomes a namespace in it.
const lines = Object.entries(JSON.parse(readFileSync('package.json', 'utf8')).exports).flatMap(([path, to]) => {
  if (!to.types) return [];
  const [from, name] = [JSON.stringify(`../.${to.default}`), `subpath${path.slice(1).replace(/\W/g, '_')}`];
  return path === '.' ? `export * from ${from};` : `import * as ${name} from ${from};\nexport { ${name} };`;
});
mkdirSync(scratch, { recursive: true });
writeFileSync(entry, lines.join('\n'));

const silent = { default: { logLevel: 'none', addToApiReportFile: false } };
const compilerOptions = { target: 'es2023', module: 'nodenext', types: ['node'], strict: true, skipLibCheck: true };
// The copy of client-node's models is not Troupe's API.
compilerOptions.paths = { '#models': [resolve('node_modules/@kubernetes/client-node/dist/index.d.ts')] };
const config = ExtractorConfig.prepare({
  packageJsonFullPath: resolve('package.json'),
  configObjectFullPath: undefined,
  configObject: {
    projectFolder: resolve('.'),
    mainEntryPointFilePath: entry,
    newlineKind: 'lf',
    compiler: { skipLibCheck: true, overrideTsconfig: { compilerOptions, files: [entry] } },
    apiReport: {
      enabled: true,
      reportFolder: resolve('reports'),
      reportTempFolder: scratch,
      includeForgottenExports: true,
    },
    messages: { extractorMessageReporting: silent, tsdocMessageReporting: silent },
  },
});
const { succeeded, apiReportChanged } = Extractor.invoke(config, { localBuild: !check });
if (check && apiReportChanged) console.error('the public API has changed; if that is meant, run "npm run generate"');
process.exitCode = succeeded ? 0 : 1;
