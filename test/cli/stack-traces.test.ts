import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BUNDLES, run } from '../support/run';

/** The agent prints only an error's message, so this prints the stack where it parses its configuration. */
const PROBE = `
  const parse = JSON.parse;
  JSON.parse = (text, ...rest) => {
    if (text === 'trace me') console.error(new Error().stack);
    return parse(text, ...rest);
  };`;

let directory: string;
beforeAll(() => {
  directory = mkdtempSync(join(tmpdir(), 'traces-'));
  writeFileSync(join(directory, 'probe.js'), PROBE);
  writeFileSync(join(directory, 'input.json'), 'trace me');
});
afterAll(() => rmSync(directory, { recursive: true }));

async function stderrOf(...args: string[]): Promise<string> {
  return (await run(process.execPath, ['--require', './probe.js', ...args], {}, directory)).stderr;
}

test("a stack trace from the member's part of the agent names its functions, and the file", async () => {
  const stderr = await stderrOf(join(BUNDLES, 'cdk-etcd-agent.js'), 'member', '--config', 'input.json');
  expect(stderr).toMatch(/at memberMain \(.*cdk-etcd-agent\.js:\d+/);
  expect(stderr).toMatch(/at async runProgram \(.*cdk-etcd-agent\.js:\d+/);
});

test('so does one from the CLI', async () => {
  const script = `process.stdout.on = () => { throw new Error(); }; require(process.argv[1]);`;
  expect(await stderrOf('--eval', script, join(BUNDLES, 'cdk-etcd.js'))).toMatch(/at runProgram \(.*cdk-etcd\.js:\d+/);
});

test('so does one from the handlers', async () => {
  const script = `require(process.argv[1]).handler({ prune: 'no job' });`;
  expect(await stderrOf('--eval', script, join(BUNDLES, 'handlers/index.js'))).toMatch(
    /at runPruner \(.*index\.js:\d+/,
  );
});
