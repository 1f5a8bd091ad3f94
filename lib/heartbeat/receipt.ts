import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import * as z from 'zod';
import { HEARTBEAT_FORMAT } from '../model/heartbeat';

/** How a command ended, kept on disk so that a reboot neither repeats the work nor loses its outcome. */
const Receipt = z.looseObject({
  format: z.number(),
  /** The hash of the inputs. A disk that is reused, or copied into an image, must not answer for other ones. */
  inputs: z.string().optional(),
  code: z.number(),
  reason: z.string().optional(),
  /** Nothing is left to tell the wait. */
  reported: z.boolean(),
});
export type Receipt = z.infer<typeof Receipt>;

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
      const receipt = Receipt.parse(JSON.parse(await readFile(this.path, 'utf8')));
      return receipt.inputs === this.inputs ? receipt : undefined;
    } catch {
      throw new Error(`${this.path} is not a file that --once wrote. Delete it to run the command, or name another.`);
    }
  }

  async write({ code, reason }: { code: number; reason?: string }, reported: boolean): Promise<void> {
    const receipt: Receipt = { format: HEARTBEAT_FORMAT, inputs: this.inputs, code, reason, reported };
    await writeFile(`${this.path}.new`, JSON.stringify(receipt), { flush: true });
    await rename(`${this.path}.new`, this.path);
  }
}
