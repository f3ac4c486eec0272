/**
 * Finds the reasons that some modules give. A text is one if it goes into a property, a variable or a parameter called
 * `reason`: directly, as one of several choices, or through a constant or a table of its module.
 */
import ts from 'typescript';

export interface Given {
  file: string;
  /** For a template, its source, which no entry can match. */
  reason: string;
  /** The class of the error that it is given to, if there is one. */
  error: string | undefined;
}

function nodesOf(root: ts.Node): ts.Node[] {
  const nodes: ts.Node[] = [];
  const visit = (node: ts.Node): void => {
    nodes.push(node);
    ts.forEachChild(node, visit);
  };
  visit(root);
  return nodes;
}

/** `b` for both `b` and `a.b`. */
const lastNameOf = (node: ts.Node | undefined): string | undefined =>
  node && (ts.isPropertyAccessExpression(node) ? node.name.text : ts.isIdentifier(node) ? node.text : undefined);

/** Such as `wait 0`, for a function or a class `wait` whose first parameter is a reason. */
function takerOf(node: ts.Node): string[] {
  if (!ts.isParameter(node) || lastNameOf(node.name) !== 'reason') return [];
  const { parent } = node;
  const named = (parent.name ? parent : parent.parent) as ts.NamedDeclaration;
  const name = lastNameOf(named.name);
  const isText = node.type && !node.type.getText().includes('Error');
  return name && isText ? [`${name} ${parent.parameters.indexOf(node)}`] : [];
}

/** The expressions that this node uses as a reason. */
function usedIn(node: ts.Node, takers: ReadonlySet<string>): ts.Node[] {
  if (ts.isCallExpression(node) || ts.isNewExpression(node))
    return [...(node.arguments ?? [])].filter((_, index) => takers.has(`${lastNameOf(node.expression)} ${index}`));
  if (ts.isBinaryExpression(node) && node.operatorToken.kind === ts.SyntaxKind.EqualsToken)
    return lastNameOf(node.left) === 'reason' ? [node.right] : [];
  const { name, initializer } = node as ts.VariableDeclaration;
  return initializer && lastNameOf(name) === 'reason' ? [initializer] : [];
}

const CHOICES = [ts.SyntaxKind.BarBarToken, ts.SyntaxKind.QuestionQuestionToken];

/** The texts that an expression can be. One with a space is a sentence, and no reason of an object. */
function textsOf(node: ts.Node | undefined, constants: ReadonlyMap<string, ts.Node | undefined>): string[] {
  const among = (...nodes: (ts.Node | undefined)[]): string[] => nodes.flatMap((it) => textsOf(it, constants));
  if (!node) return [];
  if (ts.isStringLiteralLike(node)) return /^\S+$/.test(node.text) ? [node.text] : [];
  if (ts.isTemplateExpression(node)) {
    const fixed = [node.head, ...node.templateSpans.map(({ literal }) => literal)];
    return fixed.some(({ text }) => text.includes(' ')) ? [] : [node.getText()];
  }
  if (ts.isIdentifier(node)) return among(constants.get(node.text));
  if (ts.isConditionalExpression(node)) return among(node.whenTrue, node.whenFalse);
  if (ts.isBinaryExpression(node))
    return among(CHOICES.includes(node.operatorToken.kind) ? node.left : undefined, node.right);
  if (ts.isCallExpression(node)) return lastNameOf(node.expression) === 'String' ? among(...node.arguments) : [];
  if (ts.isArrayLiteralExpression(node)) return among(...node.elements);
  if (ts.isObjectLiteralExpression(node))
    return among(...node.properties.filter(ts.isPropertyAssignment).map(({ initializer }) => initializer));
  // Brackets, `as`, `!` and a look-up in a table.
  return among((node as ts.ParenthesizedExpression).expression);
}

/** `modules` has each file's text. */
export function givenReasons(modules: Record<string, string>): Given[] {
  const sources = Object.entries(modules).map(([file, text]) =>
    ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true),
  );
  const takers = new Set(sources.flatMap(nodesOf).flatMap(takerOf));
  return sources.flatMap((source) => {
    const declarations = source.statements
      .filter(ts.isVariableStatement)
      .flatMap((it) => it.declarationList.declarations);
    const constants = new Map(declarations.map(({ name, initializer }) => [name.getText(), initializer]));
    return nodesOf(source).flatMap((node) => {
      const error = lastNameOf(ts.findAncestor(node, ts.isNewExpression)?.expression);
      const reasons = usedIn(node, takers).flatMap((it) => textsOf(it, constants));
      return reasons.map((reason) => ({ file: source.fileName, reason, error }));
    });
  });
}
