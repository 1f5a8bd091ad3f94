import { EXAMPLES } from '../../lib/cli/help';
import { cliProgram } from '../../lib/cli/program';
import { leavesOf, parseOnly } from '../support/commands';

test("every command's help has an example and the global options, and every example is accepted", async () => {
  const unshown = new Set(leavesOf(cliProgram()).map((command) => command.name()));
  for (const example of EXAMPLES) {
    const words = example.match(/'[^']*'|\S+/g)!.map((word) => word.replaceAll("'", ''));
    const command = (await parseOnly(cliProgram(), words))!;
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help).toContain(`  cdk-etcd ${example}\n`);
    expect(help).toContain('--profile <name>');
    unshown.delete(command.name());
  }
  expect([...unshown]).toEqual([]);
});
