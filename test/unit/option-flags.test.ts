import test from 'ava';
import { Command } from 'commander';
import { z } from 'zod';
import { addOptionFlags } from '../../src/runtime/option-flags.js';
import { startTroupe } from '../support/troupe-command.js';

const controllers = ['--controllers', 'test/fixtures/notifier.js'];

test("an option that has the name of one of Troupe's flags is refused, with the way out", async (t) => {
  const { stderr } = await startTroupe(['run', ...controllers], { NAME: 'webhook' }).done;
  t.regex(stderr, /option --webhook-url clashes with Troupe's flag; give it another with \.meta/);
});

test('manifests ask for a required option that decides what they hold', async (t) => {
  const { stderr } = await startTroupe(['manifests', ...controllers]).done;
  t.regex(stderr, /the option url of notifier decides what is installed/);
});

function flagsOf(url) {
  const command = new Command();
  addOptionFlags(command, [{ name: 'notifier', spec: { options: z.object({ url }) } }]);
  return command.options;
}

test("a near miss in an option's .meta() is refused, with the key that was meant", (t) => {
  const slips = { flags: 'flag', falg: 'flag', ENV: 'env', evn: 'env', descripton: 'description' };
  for (const [key, meant] of Object.entries(slips)) {
    const message = `the option url of notifier: unknown key "${key}" in .meta(); did you mean "${meant}"?`;
    const url = z.string().meta({ [key]: 'x' });
    for (const schema of [url, url.optional(), url.default('a')]) t.throws(() => flagsOf(schema), { message });
  }
});

test("other libraries' keys may stand beside an option's own", (t) => {
  const url = z.enum(['a']).meta({ flag: 'to', env: 'TO', description: 'where', title: 'URL', tag: 'x', examples: [] });
  t.like(flagsOf(url), [{ long: '--to', envVar: 'TO', description: 'where (one of: a)' }]);
});
