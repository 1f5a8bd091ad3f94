// What the spec says of clients. Its choices are words, since CloudFormation hands a boolean over as a string.
import * as z from 'zod';

export const DeclaredClient = z.looseObject({
  name: z.string(),
  secretArn: z.string(),
  /** Of its credentials. */
  revision: z.coerce.number(),
  rights: z.enum(['admin', 'limited']),
  read: z.array(z.string()),
  readWrite: z.array(z.string()),
  login: z.enum(['certificate', 'password']),
});
export type DeclaredClient = z.infer<typeof DeclaredClient>;

export const DeclaredClients = z.looseObject({
  named: z.array(DeclaredClient),
  /** Set if it shares another cluster's CA: the clients of that one, which keeps their secrets. */
  guests: z.array(DeclaredClient).optional(),
  /** Whether the cluster's own client secret lets anybody in. */
  shared: z.enum(['on', 'off']),
});
export type DeclaredClients = z.infer<typeof DeclaredClients>;

export const Revocation = z.looseObject({
  serial: z.string(),
  /** Only a rollback withdrew it, so the same deploy may be tried again. */
  mayReturn: z.boolean().optional(),
  /** The name of the client whose it was. */
  client: z.string().optional(),
});
export type Revocation = z.infer<typeof Revocation>;

/** What a client's secret holds. A new one has no certificate until its rights are in force. */
export const ClientSecret = z.looseObject({
  ca: z.string().optional(),
  cert: z.string().optional(),
  key: z.string().optional(),
  username: z.string().optional(),
  password: z.string().optional(),
});
export type ClientSecret = z.infer<typeof ClientSecret>;

export const IssuedSecret = ClientSecret.required({ ca: true, cert: true, key: true });
