import { parse } from 'protobufjs';

export interface Method<Request, Response> {
  readonly path: string;
  readonly encode: (request: Request) => Buffer;
  readonly decode: (bytes: Buffer) => Response;
}

export type MethodMaker<Messages> = <Request extends keyof Messages & string, Response extends keyof Messages & string>(
  name: string,
  request: Request,
  response: Response,
) => Method<Messages[Request], Messages[Response]>;

/**
 * Describes a part of etcd's gRPC API, given its messages in protobuf's language and as types. 64-bit numbers travel as
 * decimal strings: an id does not fit in a JavaScript number.
 */
export function methodsOf<Messages>(definitions: string): MethodMaker<Messages> {
  const { root } = parse(`syntax = "proto3"; ${definitions}`);
  return (name, request, response) => {
    const [input, output] = [root.lookupType(request), root.lookupType(response)];
    return {
      path: `/etcdserverpb.${name}`,
      encode: (message) => input.encode(input.fromObject(message as object)).finish() as Buffer,
      decode: (bytes) =>
        output.toObject(output.decode(bytes), { longs: String, defaults: true }) as Messages[typeof response],
    };
  };
}
