import { execFileSync } from 'node:child_process';
import test from 'ava';

const { withSharedShapes } = await import(new URL('../../scripts/shapes.js', import.meta.url).href);

test('the build changes only object literals that begin with a spread', (t) => {
  const others = "const { ...rest } = { a, ...b }; /* { ...c } */ f('{ ...d }', `{ ...e }`, [...g]);";
  t.is(withSharedShapes(others), others);
  t.is(
    withSharedShapes('f({ ...a, b: { ...c } }, { ...d });'),
    'f({...null, ...a, b: {...null, ...c } }, {...null, ...d });',
  );
});

test('what such a literal makes has one hidden class, frozen or not', (t) => {
  const maker = withSharedShapes('const make = (it) => Object.freeze({ ...it, b: 2 });');
  const program = `${maker} const all = Array.from({ length: 100 }, (_, a) => make({ a })); [all[99], %HaveSameMap(all[98], all[99])]`;
  const output = execFileSync(process.execPath, ['--allow-natives-syntax', '-p', program], { encoding: 'utf8' });
  t.is(output.trim(), '[ { a: 99, b: 2 }, true ]');
});
