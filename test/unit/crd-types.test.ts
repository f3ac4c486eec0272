import { existsSync, readFileSync } from 'node:fs';
import test from 'ava';
import { parseAllDocuments } from 'yaml';
import { crdsIn, moduleFor } from '../../src/cli/crd-types.js';

const yaml = readFileSync('test/fixtures/crds.yaml', 'utf8');
const generate = async (text, version?) => moduleFor(crdsIn(text, 'x.yaml'), version);

test('a CRD gives the same module however it was saved', async (t) => {
  const clean = await generate(yaml);
  t.regex(
    clean,
    /apiVersion: 'example.com\/v1',\n {2}kind: 'S3bucket',\n {2}plural: 's3buckets',\n {2}namespaced: false/,
  );
  const list = JSON.stringify({ kind: 'List', items: parseAllDocuments(yaml).map((it) => it.toJS()) });
  for (const text of [`\ufeff${yaml}`, yaml.replaceAll('\n', '\r\n'), `# note\n---\n---\n${yaml}---\n`, list]) {
    t.is(await generate(text), clean);
  }
});

test('another served version can be chosen', async (t) => {
  t.regex(await generate(yaml, 'v1beta1'), /'example.com\/v1beta1';[^]*\[k: string\]: unknown/);
});

test("a schema's references and generator keywords are not acted on", async (t) => {
  const marked = yaml.replace('nullable: true', "nullable: true, $ref: './absent.json', tsType: Pasted");
  // The kind carries its schema as one text, which is no code.
  const codeOf = async (text) => (await generate(text)).replace(/^ {2}schema: JSON\.parse\("(\\.|[^"\\])*"\)/m, '');
  t.is(await codeOf(marked), await codeOf(yaml));
});

test('what cannot be typed is refused, with the cause', async (t) => {
  for (const [text, message, version] of [
    ['', /x.yaml holds no CustomResourceDefinition/],
    ['a: [', /x.yaml is not valid YAML/],
    [yaml.replace('k8s.io/v1', 'k8s.io/v1beta1'), /the CRD s3buckets.example.com: apiVersion/],
    [yaml.replace('kind: S3bucket', 'kind: "a\'b"'), /spec.names.kind/],
    [`${yaml}---\n${yaml}`, /two CRDs have the kind S3bucket/],
    [yaml, /serves v1beta1, v1, and not v2/, 'v2'],
  ]) {
    await t.throwsAsync(generate(text, version), { message });
  }
});

const keda = '../shared/upstream/keda/crd-scaledobjects.yaml';
(existsSync(keda) ? test : test.skip)("KEDA's own CRD gives its fields", async (t) => {
  t.regex(await generate(readFileSync(keda, 'utf8')), /export interface ScaledObject \{[^]*\n {4}scaleTargetRef: \{/);
});
