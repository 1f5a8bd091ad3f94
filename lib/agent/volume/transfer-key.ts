import { readFile } from 'node:fs/promises';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import { ifExists, writeWholeFile } from '../../os/files';

/** An age key that never leaves the volume. With it an operator can hand this member the key to one snapshot. */
export class TransferKey {
  private loaded?: Promise<{ identity: string; recipient: string }>;

  constructor(private readonly path: string) {}

  async identity(): Promise<string> {
    return (await this.load()).identity;
  }

  async recipient(): Promise<string> {
    return (await this.load()).recipient;
  }

  private load(): Promise<{ identity: string; recipient: string }> {
    return (this.loaded ??= this.readOrCreate().catch((error: unknown) => {
      this.loaded = undefined;
      throw error;
    }));
  }

  private async readOrCreate(): Promise<{ identity: string; recipient: string }> {
    let identity = await ifExists(readFile(this.path, 'utf8'));
    if (identity === undefined) await writeWholeFile(this.path, (identity = await generateX25519Identity()));
    return { identity, recipient: await identityToRecipient(identity) };
  }
}
