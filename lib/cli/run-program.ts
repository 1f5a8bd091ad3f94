import { CommanderError, InvalidArgumentError, type Command } from 'commander';
import { version } from '../../package.json';
import { messageOf } from '../model/errors';
import { printError } from './output/print';

const EXIT = { failure: 1, usage: 2 } as const;
const TIDYING_MS = 1_000;

/** What to do about the errors of the SDK and the network, which do not say. */
const ADVICE: readonly (readonly [RegExp, string])[] = [
  [/Region is missing/, 'Give --region, or set AWS_REGION.'],
  [/(load|resolve) credentials/, 'Give --profile, or set AWS_PROFILE, to a profile that you are logged in to.'],
  [/security token .* (expired|invalid)|Token is expired/, 'Log in to AWS again.'],
  [
    /: (aborted|socket hang up)$/m,
    'The connection was cut. Run the command again, and check the network if that lasts.',
  ],
  [
    /Request aborted: .*timeout|did not establish a connection/,
    'AWS did not answer in time. Check the network and the Region, and set HTTPS_PROXY if you need a proxy.',
  ],
];

function throwInsteadOfExiting(command: Command): void {
  command.exitOverride().commands.forEach(throwInsteadOfExiting);
}

/** commander would keep the last value, and drop the others without a word. An option that collects gives a list. */
function refuseRepeats(command: Command): void {
  for (const option of command.options.filter(({ required, optional }) => required || optional)) {
    let earlier: string | undefined;
    command.on(`option:${option.name()}`, (text: string) => {
      const collects = Array.isArray(command.getOptionValue(option.attributeName()));
      if (!collects && earlier !== undefined && earlier !== text)
        command.error(`error: ${option.long} takes one value, and is given more than once`);
      earlier = text;
    });
  }
  command.commands.forEach(refuseRepeats);
}

/** Exits with 0 for success, 1 for a failure or a finding and 2 for wrong usage, and never prints a stack trace. */
export async function runProgram(program: Command): Promise<void> {
  // The SDK is bundled, so its warning about later releases on Node 20 does not apply.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  // A reader such as head may leave before the output ends.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
  throwInsteadOfExiting(program.version(version));
  refuseRepeats(program);
  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) {
      // commander has printed the others. This one is from inside an action.
      if (error instanceof InvalidArgumentError) console.error(`error: ${error.message}`);
      // For a missing command it prints the help, and has only a placeholder for a message.
      const message = error.code === 'commander.help' ? 'a command is missing. --help lists them' : error.message;
      if (error.exitCode !== 0) printError(program, message.replace(/^error: /, ''));
      process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
    } else {
      const message = messageOf(error);
      const advice = ADVICE.filter(([sign]) => sign.test(message)).map(([, text]) => text);
      console.error([`${program.name()}: ${message}`, ...advice].join('\n'));
      printError(program, [message, ...advice].join('\n'));
      process.exitCode = EXIT.failure;
    }
  }
}

/** gRPC cannot give up a try to connect, so a machine that is gone would hold a finished command for two minutes. */
export async function exitSoon(): Promise<void> {
  const outputs = [process.stdout, process.stderr];
  await Promise.all(outputs.map((output) => new Promise((flushed) => output.write('', flushed))));
  setTimeout(() => process.exit(), TIDYING_MS).unref();
}
