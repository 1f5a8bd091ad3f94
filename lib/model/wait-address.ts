/** Where a heartbeat wait keeps its objects. */
export interface WaitAddress {
  readonly bucket: string;
  readonly prefix: string;
}

export function formatWaitAddress({ bucket, prefix }: WaitAddress): string {
  return `s3://${bucket}/${prefix}`;
}

/** The attempt resource's physical id. It lets the CLI find a stack's waits while the stack is still being created. */
export function attemptPhysicalId(address: WaitAddress, attemptId: string): string {
  return `${formatWaitAddress(address)}#${attemptId}`;
}

export function parseAttemptPhysicalId(physicalId: string): (WaitAddress & { attemptId: string }) | undefined {
  const [, bucket, prefix, attemptId] = /^s3:\/\/([^/]+)\/(.*)#([^#]+)$/.exec(physicalId) ?? [];
  return bucket && prefix && attemptId ? { bucket, prefix, attemptId } : undefined;
}
