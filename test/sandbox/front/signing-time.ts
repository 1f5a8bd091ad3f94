import type { IncomingMessage } from 'node:http';
import { AwsError } from '../errors';

/** S3's limit. Some services allow only five minutes. */
export const LARGEST_SKEW_SECONDS = 15 * 60;

const REFUSALS: Record<string, [code: string, status: number]> = {
  s3: ['RequestTimeTooSkewed', 403],
  ec2: ['RequestExpired', 400],
  cloudformation: ['SignatureDoesNotMatch', 403],
  sts: ['SignatureDoesNotMatch', 403],
};

/** How far ahead of the real time a request was signed. A presigned URL has no such header. */
export function skewOf({ headers }: Pick<IncomingMessage, 'headers'>, nowMs = Date.now()): number | undefined {
  const signed = /^(\d{4})(\d\d)(\d\dT\d\d)(\d\d)(\d\dZ)$/.exec(String(headers['x-amz-date']));
  if (!signed) return undefined;
  const [, year, month, dayAndHour, minute, second] = signed;
  return Math.round((Date.parse(`${year}-${month}-${dayAndHour}:${minute}:${second}`) - nowMs) / 1000);
}

export function requireTimelySignature({ service, skewSeconds = 0 }: { service: string; skewSeconds?: number }): void {
  if (Math.abs(skewSeconds) <= LARGEST_SKEW_SECONDS) return;
  const [code, status] = REFUSALS[service] ?? ['InvalidSignatureException', 400];
  throw new AwsError(code, `The request was signed ${skewSeconds} s from the current time`, status);
}
