import type { EncryptionConfig } from './config';

/** Whether those who write snapshots this way can also read them. It is apart from the schemas, for the constructs' sake. */
export function canDecrypt(config: EncryptionConfig): boolean {
  return config.type !== 'age';
}
