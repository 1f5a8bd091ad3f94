import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { agentProgram } from '../../lib/agent/program';
import { cliProgram } from '../../lib/cli/program';
import { parseOnly } from '../support/commands';
import { blocksOf, DEV_PAGES, PAGES, ROOT, textOf, USER_PAGES } from './pages';

function anchorsOf(page: string): string[] {
  const slug = (heading: string) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  return [...textOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) => slug(heading!));
}

function linksOf(page: string): { target: string; anchor?: string }[] {
  return [...textOf(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));
}

test('every link leads to a file, and to a heading in it', () => {
  const isBroken = ({ target, anchor }: { target: string; anchor?: string }) =>
    !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
  expect(
    [...PAGES, 'CHANGELOG.md'].flatMap((page) =>
      linksOf(page)
        .filter(isBroken)
        .map((link) => ({ page, ...link })),
    ),
  ).toEqual([]);
});

test.each([
  ['README.md', USER_PAGES],
  ['docs/dev/contributing.md', DEV_PAGES],
])('%s links to every page of its kind', (index, pages) => {
  expect([index, ...linksOf(index).map(({ target }) => target)]).toEqual(expect.arrayContaining(pages));
});

test("users' pages link only to what the npm package holds", () => {
  const packed = [...USER_PAGES, 'API.md', 'CHANGELOG.md', 'LICENSE'];
  const targets = USER_PAGES.flatMap(linksOf).map(({ target }) => target);
  expect(targets.filter((target) => !packed.includes(target) && !target.startsWith('examples'))).toEqual([]);
});

/** Each call of one of the two commands, as its words. */
function callsIn(script: string): string[][] {
  const call = /(?:^\$? *|npx |[;&] |then |else |\$\()(cdk-etcd(?:-agent)? (?:'[^']*'|"[^"]*"|[^\n#|;&)])*)/gm;
  return [...script.replaceAll('\\\n', '').matchAll(call)].map(([, line]) =>
    line!.match(/'[^']*'|"[^"]*"|\S+/g)!.map((word) => word.replace(/^['"]|['"]$/g, '')),
  );
}

const CALLS = PAGES.flatMap((page) => blocksOf(page, 'sh', 'console').flatMap(callsIn));
/** What the shell would have put in. */
const EXPANDED: Record<string, string> = {
  '$(age-keygen -y key.txt)': 'age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p',
};

test.each(CALLS.map((words) => [words.join(' '), words] as const))('%s is accepted', async (_, [name, ...args]) => {
  const [program, needed] = name === 'cdk-etcd' ? [cliProgram(), []] : [agentProgram(), ['--wait', 's3://bucket/job/']];
  const [command, ...rest] = args.map((word) => EXPANDED[word] ?? word);
  expect(await parseOnly(program, [command!, ...needed, ...rest])).toBeDefined();
});
