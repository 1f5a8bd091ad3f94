import { printableText } from './printable';

/** One word of a shell command, taken literally. The CDK's tokens pass through, and stand for ids that AWS makes. */
export function shellWord(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

/** A command for a person to paste, quoted only where it must be. */
export function commandLine(words: readonly string[]): string {
  const quoted = (word: string): string => (printableText(word) === word ? shellWord(word) : printableText(word));
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : quoted(word))).join(' ');
}
