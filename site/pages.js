/** The site's pages are a copy of docs/, with a page for each other file of the repository that they link to. */
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, extname, join, relative } from 'node:path';

export const PAGES = 'site/.cache/pages';

const LINK = /(?<!!)\[([^\]]*)\]\((?!\w+:|#)([^)#]+)(#[^)]*)?\)/g;

const isPage = (file) => file.startsWith('docs/') && file.endsWith('.md');
const pageOf = (file) =>
  isPage(file) ? relative('docs', file) : `files/${file.replace(/\.md$/, '').replaceAll('.', '-')}.md`;

/** Throws for a link to nothing. */
export function takeInLinkedFiles() {
  const files = new Set(
    readdirSync('docs', { recursive: true })
      .map((path) => `docs/${path}`)
      .filter(isPage),
  );
  for (const file of files) {
    const relink = (_, label, path, anchor = '') => {
      const target = join(dirname(file), path);
      if (statSync(target).isDirectory()) return label;
      files.add(target);
      return `[${label}](/${pageOf(target)}${anchor})`;
    };
    const text = readFileSync(file, 'utf8');
    const page = join(PAGES, pageOf(file));
    const listing = `---\nsearch: false\n---\n\n# ${file}\n\n\`\`\`\`${extname(file).slice(1)}\n${text}\`\`\`\`\n`;
    mkdirSync(dirname(page), { recursive: true });
    writeFileSync(page, file.endsWith('.md') ? text.replace(LINK, relink) : listing);
  }
}

/** The sections of the first page, so that the contents are written once. */
export function sidebar() {
  const sections = readFileSync(join(PAGES, 'index.md'), 'utf8').split(/^## /m).slice(1);
  return sections.map((section) => ({
    text: section.split('\n')[0],
    collapsed: section.startsWith('Tutorial') ? undefined : true,
    items: [...section.matchAll(/^- \[(.*?)\]\((.*?)\)/gm)].map(([, text, link]) => ({ text, link })),
  }));
}
