import { randomHex } from '../account';

export interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
}

export const OPERATOR = 'operator';
/** The sandbox's own calls, made for CloudFormation. They are neither logged nor failed on purpose. */
export const SANDBOX = 'sandbox';

/** Tells callers apart by their access key id. Signatures are not checked. */
export class Principals {
  private readonly names = new Map<string, string>();

  issue(principal: string): Required<Credentials> {
    const accessKeyId = `ASIA${randomHex(16).toUpperCase()}`;
    this.names.set(accessKeyId, principal);
    return { accessKeyId, secretAccessKey: 'sandbox', sessionToken: 'sandbox' };
  }

  revoke(accessKeyId: string): void {
    this.names.delete(accessKeyId);
  }

  find(accessKeyId: string): string | undefined {
    return this.names.get(accessKeyId);
  }
}
