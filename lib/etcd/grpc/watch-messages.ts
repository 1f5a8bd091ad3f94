import { status } from '@grpc/grpc-js';
import { Reader } from 'protobufjs';
import { EtcdError } from './connection';
import { DATA_METHODS, type DataMessages, type WatchEvent } from './data-protocol';
import { PREFIX_BYTES } from './direct-call';

export type WatchResponse = DataMessages['WatchResponse'];

const EVENTS_FIELD = 11;
/** A field's tag, and its length or number. */
const LONGEST_HEAD_BYTES = 15;

export interface Arrivals {
  readonly events: readonly WatchEvent[];
  /** The revision of the last event so far may have more. */
  readonly isUnfinished: boolean;
  /** The response that cancelled the watch. */
  readonly ending?: WatchResponse;
}

/** Decodes a gRPC stream of WatchResponse messages an event at a time, since one message can be gigabytes. */
export class WatchMessages {
  private held: Buffer[] = [];
  private bytes = 0;
  /** What must be held before the next prefix or field can be read. */
  private neededBytes = PREFIX_BYTES;
  private messageLeft = 0;
  /** Of the message that is being read. */
  private otherFields: Buffer[] = [];
  private hasEvents = false;
  private isUnfinished = false;

  get heldBytes(): number {
    return this.bytes;
  }

  /** Whether `take` would get any further. */
  get isReady(): boolean {
    return this.bytes >= this.neededBytes;
  }

  /** The next bytes of the stream, cut anywhere. */
  add(data: Buffer): void {
    this.held.push(data);
    this.bytes += data.length;
  }

  /** Decodes all that is whole. Keys and values are views into one buffer. */
  take(): Arrivals {
    const data = Buffer.concat(this.held);
    const reader = Reader.create(data);
    const events: WatchEvent[] = [];
    let ending: WatchResponse | undefined;
    while ((this.neededBytes = this.nextLength(reader)) <= reader.len - reader.pos) {
      const start = reader.pos;
      if (this.messageLeft === 0) {
        if (data[start] !== 0) throw garbled();
        this.messageLeft = data.readUInt32BE(start + 1);
      } else {
        const field = data.subarray(start, start + this.neededBytes);
        if (reader.uint32() >>> 3 === EVENTS_FIELD) {
          events.push(eventOf(field));
          this.hasEvents = this.isUnfinished = true;
        } else this.otherFields.push(field);
        this.messageLeft -= this.neededBytes;
      }
      reader.pos = start + this.neededBytes;
      if (this.messageLeft > 0) continue;
      const response = this.endMessage();
      if (response.canceled) ending ??= response;
    }
    [this.held, this.bytes] = [[data.subarray(reader.pos)], reader.len - reader.pos];
    return { events, isUnfinished: this.isUnfinished, ending };
  }

  /** Of the next prefix or field, or else of as much as will tell. It leaves `reader` where it is. */
  private nextLength(reader: Reader): number {
    if (this.messageLeft === 0) return PREFIX_BYTES;
    const [start, headBytes] = [reader.pos, Math.min(LONGEST_HEAD_BYTES, this.messageLeft)];
    if (reader.len - start < headBytes) return headBytes;
    const wireType = reader.uint32() & 7;
    const length = (wireType === 2 ? reader.uint32() + reader.pos : reader.skipType(wireType).pos) - start;
    reader.pos = start;
    if (length > this.messageLeft) throw garbled();
    return length;
  }

  private endMessage(): WatchResponse {
    const response = DATA_METHODS.watch.decode(Buffer.concat(this.otherFields));
    if (this.hasEvents) this.isUnfinished = response.fragment;
    [this.otherFields, this.hasEvents] = [[], false];
    return response;
  }
}

/** One field of a message is itself a message. */
function eventOf(field: Buffer): WatchEvent {
  const [event] = DATA_METHODS.watchEvents.decode(field).events;
  if (!event?.kv) throw new Error('an event has no key');
  return { isDelete: event.isDelete, kv: event.kv };
}

/** Such as a proxy's error page, so it is worth another try. */
function garbled(): EtcdError {
  return new EtcdError({ code: status.INTERNAL, details: 'the answer is not a stream of watch messages' });
}
