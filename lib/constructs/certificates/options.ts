import { Token, type Duration } from 'aws-cdk-lib';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import type { IDependable } from 'constructs';
import { DEFAULT_AUTHORITY } from '../../model/certificates/defaults';
import type { DeclaredClients } from '../../model/clients/config';
import { invalid } from '../common/validation';

/** Of the cluster that a CA belongs to. */
interface Sharing {
  readonly clients: () => DeclaredClients | undefined;
  /** What fills its secret. */
  readonly issuer: IDependable;
}

/** The CA of a cluster's servers and clients. Each comes with a generated CA for peers, so no client can pose as a member. */
export class CertificateAuthority {
  /**
   * A CA that is generated once, lasts 20 years, and is kept in a secret that outlives the stack.
   *
   * @param name Another name is another CA. Without one, it is the CA that a cluster has by default.
   */
  public static generated(name?: string): CertificateAuthority {
    return new CertificateAuthority(name ?? DEFAULT_AUTHORITY);
  }

  /**
   * Your own CA. The secret is read once, by the deploy that first has this name, and copied for the cluster.
   *
   * @param name What the cluster knows it by. To have a changed secret read again, rotate to a new name.
   * @param secret The certificate, its chain and its key, in PEM: one bundle, or JSON with entries such as `tls.crt` and
   * `tls.key`. Its `encryptionKey`, if it has one, encrypts the copy too.
   */
  public static fromSecret(name: string, secret: secretsmanager.ISecret): CertificateAuthority {
    return new CertificateAuthority(name, secret);
  }

  /** @internal */
  public static _shared(name: string, secret: secretsmanager.ISecret, sharing: Sharing): CertificateAuthority {
    return new CertificateAuthority(name, secret, sharing);
  }

  /** What the cluster knows it by. */
  public readonly name: string;

  /** @internal */
  public readonly _source?: secretsmanager.ISecret;

  /** @internal */
  public readonly _sharing?: Sharing;

  private constructor(name: string, source?: secretsmanager.ISecret, sharing?: Sharing) {
    if (Token.isUnresolved(name) || !/^[a-z0-9][a-z0-9-]{0,31}$/.test(name)) {
      throw invalid(
        'CertificateAuthority',
        'name',
        name,
        "Give up to 32 lower-case letters, digits and '-', such as 'corp-2027'.",
      );
    }
    this.name = name;
    this._source = source;
    this._sharing = sharing;
  }
}

/** Where the cluster's certificates come from. */
export interface CertificateOptions {
  /**
   * The CA that signs. It changes in three deploys: put the new one in `alsoTrust`, swap the two, and drop the old one.
   *
   * @default CertificateAuthority.generated()
   */
  readonly authority?: CertificateAuthority;

  /**
   * Up to three CAs that are trusted and do not sign. A change restarts the members in turn.
   *
   * @default - none
   */
  readonly alsoTrust?: CertificateAuthority[];

  /**
   * How long a member's certificates last, from 3 days to 10 years. They are renewed with a third of that left.
   *
   * @default Duration.days(365)
   */
  readonly memberLifetime?: Duration;

  /**
   * The same for the certificate in `clientSecret`. Clients must read the secret again within a third of it.
   *
   * @default Duration.days(1825)
   */
  readonly clientLifetime?: Duration;

  /**
   * Lets one deploy replace `authority`, for when it has expired or its key is stolen. All members restart at once,
   * and clients are locked out until they read `clientSecret` again.
   *
   * @default false
   */
  readonly skipStages?: boolean;
}
