/** The reference is made from doc comments, and an editor shows them from `dist`. So they are judged there. */
import { readFileSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import test from 'ava';
import ts from 'typescript';
import { blocksIn, filesLike } from './blocks.js';
import { compile } from './compile.js';

/** Each method of these is one of a `ctx`. */
const CONTEXTS = ['Reader', 'ReadContext', 'Context', 'ThingContext', 'ClusterContext', 'AdmissionContext'];

/** The bundler keeps the comment of a class's field, so the comments of these classes speak for them. */
const UNDESCRIBED = ['TerminalError.name', 'TerminalError.reason', 'ApiError.name', 'CheckFailed.name'];

const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
const entries = Object.values<{ types?: string }>(exports).flatMap(({ types }) => (types ? resolve(types) : []));
// Without other packages' declarations, which would be most of the time.
const host = ts.createCompilerHost({}, true);
const isOwn = (file: string): boolean => /^dist\/(?!models\.)/.test(relative('.', file));
const program = ts.createProgram(
  entries,
  { module: ts.ModuleKind.NodeNext, noLib: true, types: [] },
  { ...host, getSourceFile: (file, ...rest) => (isOwn(file) ? host.getSourceFile(file, ...rest) : undefined) },
);
const checker = program.getTypeChecker();

function declarationsOf(symbol: ts.Symbol | undefined): ts.Declaration[] {
  const isAlias = symbol && symbol.flags & ts.SymbolFlags.Alias;
  return (isAlias ? checker.getAliasedSymbol(symbol) : symbol)?.declarations ?? [];
}

const exported = entries
  .flatMap((file) => checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file))))
  .filter(({ name }) => name !== 'z');

/** The exports, and the types that those name or extend, which users meet although they cannot import them. */
function publicDeclarations(): ts.Declaration[] {
  const found = new Set(exported.flatMap(declarationsOf));
  const visit = (node: ts.Node): void => {
    const name = ts.isTypeReferenceNode(node)
      ? node.typeName
      : ts.isExpressionWithTypeArguments(node) && node.expression;
    if (name) for (const declaration of declarationsOf(checker.getSymbolAtLocation(name))) found.add(declaration);
    ts.forEachChild(node, visit);
  };
  found.forEach(visit);
  return [...found];
}

const nameOf = (node: ts.Declaration): string => ts.getNameOfDeclaration(node)?.getText() ?? '';
const commentOf = (node: ts.Node): ts.JSDoc | undefined => ts.getJSDocCommentsAndTags(node).findLast(ts.isJSDoc);
const isDescribed = (node: ts.Node): boolean => Boolean(commentOf(node)?.comment);

function tagOf(node: ts.Node, name: string): string {
  return ts.getTextOfJSDocComment(commentOf(node)?.tags?.find(({ tagName }) => tagName.text === name)?.comment) ?? '';
}

const hasExample = (node: ts.Node): boolean => /^```ts\b/.test(tagOf(node, 'example'));

/** Without constructors and private fields. */
const members = publicDeclarations()
  .filter((it) => ts.isInterfaceDeclaration(it) || ts.isClassDeclaration(it))
  .flatMap((owner) => [...owner.members].map((node) => ({ node, owner: nameOf(owner), name: nameOf(node) })))
  .filter(({ name }) => name && !name.startsWith('#'))
  .map((it) => ({ ...it, title: `${it.owner}.${it.name}` }))
  .filter(({ title }) => !UNDESCRIBED.includes(title));

test('every export has a description, an example and a category', (t) => {
  const faults = exported.flatMap((symbol) => {
    const declarations = declarationsOf(symbol);
    const parts = {
      declaration: declarations.length > 0,
      description: declarations.every(isDescribed),
      example: declarations.every(hasExample),
      category: declarations.every((it) => tagOf(it, 'category')),
    };
    return Object.entries(parts).flatMap(([part, has]) => (has ? [] : `${symbol.name} has no ${part}`));
  });
  t.deepEqual(faults, []);
  t.true(['Deployment', 'runOnce', 'default'].every((name) => exported.some((it) => it.name === name)));
});

test('every member of a public interface or class has a description', (t) => {
  t.deepEqual(
    members.filter(({ node }) => !isDescribed(node)).map(({ title }) => title),
    [],
  );
  t.true(['WebhookSpec.mutate', 'Objects.apply'].every((title) => members.some((it) => it.title === title)));
});

test('every method of a ctx has an example', (t) => {
  const methods = members.filter(({ node, owner }) => CONTEXTS.includes(owner) && ts.isMethodSignature(node));
  t.deepEqual(
    methods.filter(({ node }) => !hasExample(node)).map(({ title }) => title),
    [],
  );
  t.true(CONTEXTS.every((name) => methods.some(({ owner }) => owner === name)));
});

test('every example in a comment compiles', (t) => {
  const blocks = filesLike('src/*.ts').flatMap(blocksIn);
  t.deepEqual(
    blocks.filter(({ language }) => language !== 'ts').map(({ file, line }) => `${file}:${line}`),
    [],
  );
  t.deepEqual(compile(blocks, 'comments'), []);
  t.true(blocks.length > exported.length);
});
