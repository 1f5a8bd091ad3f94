/** Where the cluster's certificates come from. */
export interface CertificateOptions {}
