import test from 'ava';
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
