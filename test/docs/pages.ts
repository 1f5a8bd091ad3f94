import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const ROOT = join(__dirname, '../..');

const pagesIn = (folder: string): string[] =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `${folder}/${name}`);

/** These are in the npm package. */
export const USER_PAGES = ['README.md', ...pagesIn('docs')];
export const DEV_PAGES = pagesIn('docs/dev');
export const PAGES = [...USER_PAGES, ...DEV_PAGES];

export const textOf = (page: string): string => readFileSync(join(ROOT, page), 'utf8');

/** A page's fenced blocks in those languages. One inside a list loses the list's indent. */
export function blocksOf(page: string, ...languages: string[]): string[] {
  return [...textOf(page).matchAll(/^( *)```(\w+)\n(.*?)^ *```/gms)]
    .filter(([, , language]) => languages.includes(language!))
    .map(([, indent, , code]) => code!.replaceAll(new RegExp(`^${indent}`, 'gm'), ''));
}
