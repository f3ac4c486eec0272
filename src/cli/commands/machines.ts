import { type Command, Option } from 'commander';
import { isController } from '../../api/controller.js';
import { UsageError } from '../../api/errors.js';
import { builtInCharts } from '../../inspector/built-in-charts.js';
import { chartOf, toMermaid } from '../../inspector/charts.js';
import { definitionOf } from '../../machines/definition.js';
import { loadControllers } from '../controllers.js';
import { list } from '../flags.js';
import { print, printJson } from '../terminal.js';

export default function machines(command: Command): void {
  command
    .argument('[chart]', `${Object.keys(builtInCharts).join(', ')}, or a controller with a chart; default: all`)
    .addOption(
      new Option('-o, --output <format>', 'json is for the Stately editor, and mermaid gives a diagram')
        .choices(['json', 'mermaid'])
        .default('json'),
    )
    .option('--controllers <list>', "also export these controllers' charts", list)
    .action(async (name: string | undefined, flags: { output: string; controllers?: string[] }) => {
      const charts = new Map(Object.entries(builtInCharts));
      for (const { name, spec } of (await loadControllers(flags.controllers ?? [])).filter(isController)) {
        if (spec.chart) charts.set(name, spec.chart);
      }
      const chosen = charts.get(name ?? '');
      if (name && !chosen)
        throw new UsageError(`there is no chart ${name}; there are: ${[...charts.keys()].join(', ')}`);

      if (chosen && flags.output === 'json') printJson(definitionOf(chosen));
      else if (chosen) print(toMermaid(chartOf(chosen)));
      else if (flags.output === 'json')
        printJson(Object.fromEntries([...charts].map(([key, it]) => [key, definitionOf(it)])));
      else
        print(
          [...charts].map(([key, it]) => `## ${key}\n\n\`\`\`mermaid\n${toMermaid(chartOf(it))}\n\`\`\``).join('\n\n'),
        );
    });
}
