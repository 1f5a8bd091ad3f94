import { InvalidArgumentError, Option } from 'commander';
import { millisecondsIn } from '../model/duration';
import { parseWorkerAddress, type WorkerAddress } from '../model/heartbeat/wait-address';

const LONGEST_MS = 36 * 3_600_000;

export function parseMilliseconds(text: string): number {
  const ms = millisecondsIn(text);
  if (ms !== undefined && ms <= LONGEST_MS) return ms;
  throw new InvalidArgumentError('Give a time with its unit, such as 90s, 5m or 1h30m, above 0 and up to 36h.');
}

/** An option whose value is in milliseconds. */
export function timeOption(flag: string, description: string, byDefault: string): Option {
  return new Option(`${flag} <time>`, description)
    .argParser(parseMilliseconds)
    .default(parseMilliseconds(byDefault), byDefault);
}

export function waitOption(): Option {
  const parse = (text: string): WorkerAddress => {
    const address = parseWorkerAddress(text);
    if (!address) throw new InvalidArgumentError("Give the construct's workerAddress, such as s3://bucket/waits/job/.");
    return address;
  };
  return new Option('--wait <address>', "the HeartbeatWaitCondition's workerAddress")
    .env('CDK_ETCD_WAIT')
    .argParser(parse)
    .makeOptionMandatory();
}
