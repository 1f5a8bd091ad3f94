export interface PemBlock {
  /** Such as `CERTIFICATE`. */
  readonly label: string;
  readonly isEncrypted: boolean;
  /** The block as parsers want it. */
  readonly text: string;
}

/** Every whole block, though its line ends have become CRLF, spaces or a literal `\n`. */
export function pemBlocks(text: string): PemBlock[] {
  const blocks = text
    .replace(/\\+[rn]/g, '\n')
    .matchAll(/-----BEGIN ([A-Z0-9 ]+)-----((?:(?!-----).)*)-----END \1-----/gs);
  return [...blocks].map(([, label = '', body = '']) => ({
    label,
    isEncrypted: label.includes('ENCRYPTED') || body.includes('Proc-Type:'),
    text: [
      `-----BEGIN ${label}-----`,
      ...(body.replace(/\s/g, '').match(/.{1,64}/g) ?? []),
      `-----END ${label}-----\n`,
    ].join('\n'),
  }));
}

/** One file of these, with no block twice. */
export function pemBundle(texts: readonly string[]): string {
  return [...new Set(texts.flatMap((text) => pemBlocks(text).map((block) => block.text)))].join('');
}
