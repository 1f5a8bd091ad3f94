/** One word of a shell command, taken literally. The CDK's tokens pass through, and stand for ids that AWS makes. */
export function shellWord(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}
