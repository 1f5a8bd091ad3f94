/** Where the cluster's certificates come from. */
export interface CertificateOptions {
  /**
   * Lets one deploy replace the CA, with an outage.
   *
   * @default false
   */
  readonly skipStages?: boolean;
}
