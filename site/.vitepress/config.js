import { resolve } from 'node:path';
import { defineConfig } from 'vitepress';
import { PAGES, sidebar } from '../pages.js';

/** A diagram's text goes to the page as it is, where the theme draws it. */
function diagrams(markdown) {
  const { fence } = markdown.renderer.rules;
  markdown.renderer.rules.fence = (tokens, index, ...rest) => {
    const { info, content } = tokens[index];
    return info === 'mermaid' ? `<Diagram code="${encodeURIComponent(content)}" />` : fence(tokens, index, ...rest);
  };
}

/** As GitHub makes them, so that one link works in both places. */
const slugify = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N} _-]/gu, '')
    .replaceAll(' ', '-');

export default defineConfig({
  title: 'Troupe',
  description: 'A Kubernetes controller runtime for TypeScript',
  srcDir: resolve(PAGES),
  outDir: resolve('.cache/site'),
  cacheDir: resolve('site/.cache/vite'),
  markdown: { config: diagrams, anchor: { slugify }, languageAlias: { promql: 'sh' } },
  themeConfig: {
    search: { provider: 'local' },
    outline: [2, 3],
    nav: [
      { text: 'Tutorial', link: '/tutorial' },
      { text: 'API', link: '/reference/api' },
      { text: 'Commands', link: '/reference/cli' },
      { text: 'Reasons', link: '/reference/reasons' },
    ],
    sidebar: sidebar(),
  },
});
