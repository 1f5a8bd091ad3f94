import { Command, InvalidArgumentError } from 'commander';
import { checksumsIn, OFFICIAL_DOWNLOADS } from '../../model/upgrades/releases';
import { supportedVersion } from '../../model/upgrades/version';
import { print } from '../output/print';

const DEADLINE_MS = 30_000;

export function releaseCommand(): Command {
  return new Command('release')
    .summary('print the EtcdVersion.of(...) for a release of etcd')
    .description(
      "Print the EtcdVersion.of(...) for any release of etcd, with the checksums from the release's SHA256SUMS.",
    )
    .argument('<version>', 'such as 3.6.15')
    .option('--mirror <url>', 'a site laid out like the official one', parseMirror)
    .action(async (text: string, { mirror }: { mirror?: string }, command: Command) => {
      const version = supportedVersion(text);
      const url = `${mirror ?? OFFICIAL_DOWNLOADS}/v${version}/SHA256SUMS`;
      const { amd64, arm64 } = checksumsIn(await textAt(url), version);
      if (!(amd64 ?? arm64)) throw new Error(`${url} names no Linux archive of etcd ${version}.`);
      const options = { sha256: amd64, sha256Arm64: arm64, mirror };
      const lines = Object.entries(options).flatMap(([name, value]) => (value ? `  ${name}: '${value}',` : []));
      print(command, { version, ...options }, () => [`EtcdVersion.of('${version}', {`, ...lines, '})'].join('\n'));
    });
}

function parseMirror(text: string): string {
  const address = text.includes('://') ? text.trim() : `https://${text.trim()}`;
  if (!URL.canParse(address)) throw new InvalidArgumentError('Give a web address.');
  const { origin, pathname } = new URL(address);
  return (origin + pathname).replace(/\/+$/, '').replaceAll("'", '%27');
}

async function textAt(url: string): Promise<string> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(DEADLINE_MS) });
    if (!response.ok) throw new Error(`it answered ${response.status}. Check that the release exists`);
    return await response.text();
  } catch (cause) {
    throw new Error(`Cannot read ${url}`, { cause });
  }
}
