import { PREFIX_BYTES } from './direct-call';

const BLOB_FIELD = 3;
const WIRE_TYPES = { varint: 0, fixed64: 1, bytes: 2, fixed32: 5 };

/** Picks the `blob` fields out of a gRPC stream of SnapshotResponse messages, without copying them. */
export class SnapshotMessages {
  private expecting: 'prefix' | 'tag' | 'varint' | 'length' | 'content' = 'prefix';
  private messageLeft = 0;
  private contentLeft = 0;
  private isBlob = false;
  /** The prefix or varint that is being read. */
  private value = 0;
  private valueBytes = 0;

  /** Takes the next bytes of the stream, cut anywhere, and adds views of them to `blobs`. False if they are invalid. */
  read(data: Buffer, blobs: Buffer[]): boolean {
    for (let at = 0; at < data.length;) {
      if (this.expecting === 'content') {
        const count = Math.min(this.contentLeft, data.length - at);
        if (this.isBlob) blobs.push(count === data.length ? data : data.subarray(at, at + count));
        at += count;
        this.messageLeft -= count;
        this.expectContent(this.contentLeft - count);
      } else if (this.expecting === 'prefix') {
        this.value = this.value * 256 + data[at++]!;
        if (++this.valueBytes < PREFIX_BYTES) continue;
        this.messageLeft = this.takeValue();
        if (this.messageLeft >= 2 ** 32) return false;
        this.expectContent(0);
      } else {
        const byte = data[at++]!;
        this.messageLeft--;
        this.value += (byte & 0x7f) * 128 ** this.valueBytes++;
        if (byte < 0x80 && !this.onVarint(this.takeValue())) return false;
      }
      if (this.contentLeft > this.messageLeft) return false;
    }
    return true;
  }

  private onVarint(value: number): boolean {
    if (this.expecting !== 'tag') {
      this.expectContent(this.expecting === 'length' ? value : 0);
      return true;
    }
    const type = value & 7;
    this.isBlob = value === BLOB_FIELD * 8 + WIRE_TYPES.bytes;
    if (type === WIRE_TYPES.varint) this.expecting = 'varint';
    else if (type === WIRE_TYPES.bytes) this.expecting = 'length';
    else if (type === WIRE_TYPES.fixed64) this.expectContent(8);
    else if (type === WIRE_TYPES.fixed32) this.expectContent(4);
    else return false;
    return true;
  }

  private expectContent(bytes: number): void {
    this.contentLeft = bytes;
    if (bytes > 0) this.expecting = 'content';
    else this.expecting = this.messageLeft > 0 ? 'tag' : 'prefix';
  }

  private takeValue(): number {
    const { value } = this;
    this.value = this.valueBytes = 0;
    return value;
  }
}
