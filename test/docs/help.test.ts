/** The reference of the commands is made from their help. */
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import test from 'ava';
import { Command } from 'commander';
import { closingHelp, commandHelp } from '../../src/cli/help.js';

const names = readdirSync('src/cli/commands').map((file) => file.replace(/\.ts$/, ''));

/** It parses as the real one does, and then does nothing. */
async function commandOf(name: string): Promise<Command> {
  const command = new Command(name);
  await (await import(`../../src/cli/commands/${name}.js`)).default(command, ['--help']);
  return command
    .allowUnknownOption(false)
    .exitOverride()
    .action(() => {});
}

test('every argument and flag has a description', async (t) => {
  for (const name of names) {
    const { registeredArguments, options } = await commandOf(name);
    const bare = [...registeredArguments, ...options].filter(({ description }) => !description);
    t.deepEqual(
      bare.map((it) => it.name()),
      [],
      name,
    );
  }
});

test('every command has examples, and accepts them', async (t) => {
  t.deepEqual(Object.keys(commandHelp).sort(), names.toSorted());
  for (const [name, { examples }] of Object.entries(commandHelp)) {
    t.not(examples.length, 0, name);
    for (const example of examples) {
      const line = example.split(' | ').find((it) => it.startsWith(`troupe ${name}`));
      const words = line.match(/'[^']*'|\S+/g).map((word) => word.replaceAll("'", ''));
      const command = await commandOf(name);
      t.notThrows(() => command.parse(words.slice(2), { from: 'user' }), example);
    }
  }
});

test("a command's help ends with its examples and exit codes", (t) => {
  const { stdout } = spawnSync(process.execPath, ['dist/cli/main.js', 'poke', '--help'], { encoding: 'utf8' });
  t.true(stdout.endsWith(`${closingHelp('poke')}\n`), stdout);
  t.regex(stdout, /Examples:\n {2}troupe poke [^]*Exit codes:\n {2}0 .*\n {2}1 /);
});
