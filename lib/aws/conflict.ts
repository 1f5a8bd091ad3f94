import type { PutObjectCommand } from '@aws-sdk/client-s3';
import { hasErrorName } from './client-config';

/** S3 answers 409 to a conditional write that races another, and asks for a retry. The SDK alone would give up. */
export function retriedOnConflict(command: PutObjectCommand): PutObjectCommand {
  command.middlewareStack.add(
    (next) => (args) =>
      next(args).catch((error: unknown) => {
        throw hasErrorName(error, 'ConditionalRequestConflict') ? Object.assign(error, { $retryable: {} }) : error;
      }),
    // Inside the SDK's retries.
    { step: 'finalizeRequest', priority: 'low' },
  );
  return command;
}
