import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';

/** How a command ended, kept on disk so that a reboot neither repeats the work nor loses its outcome. */
export interface Receipt {
  readonly format: number;
  /** The hash of the inputs. A disk that is reused, or copied into an image, must not answer for other ones. */
  readonly inputs?: string;
  readonly code: number;
  readonly reason?: string;
  /** Nothing is left to tell the wait. */
  readonly reported: boolean;
}

const RECEIPT_FORMAT = 1;

export class ReceiptFile {
  constructor(
    readonly path: string,
    private readonly inputs: string | undefined,
  ) {}

  async read(): Promise<Receipt | undefined> {
    // Now, so that a path that cannot be made is found before hours of work.
    await mkdir(dirname(this.path), { recursive: true });
    if (!existsSync(this.path)) return undefined;
    try {
      // Without a schema, because this is read before the command starts and zod is slow to load.
      const receipt = JSON.parse(await readFile(this.path, 'utf8')) as Receipt;
      if (!Number.isInteger(receipt.code) || typeof receipt.reported !== 'boolean') throw new TypeError();
      return receipt.inputs === this.inputs ? receipt : undefined;
    } catch {
      throw new Error(`${this.path} is not a file that --once wrote. Delete it to run the command, or name another.`);
    }
  }

  async write({ code, reason }: { code: number; reason?: string }, reported: boolean): Promise<void> {
    const receipt: Receipt = { format: RECEIPT_FORMAT, inputs: this.inputs, code, reason, reported };
    await writeFile(`${this.path}.new`, JSON.stringify(receipt), { flush: true });
    await rename(`${this.path}.new`, this.path);
  }
}
