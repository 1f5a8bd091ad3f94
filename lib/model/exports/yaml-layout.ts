// Where YAML 1.1's readers are more lenient than the `yaml` package, the text is changed to say the same in a way it takes.
import { CST, Lexer } from 'yaml';

const BOM = '\ufeff';
/** What the lexer gives besides text. */
const MARKS: readonly string[] = [CST.DOCUMENT, CST.FLOW_END, CST.SCALAR];

/** Without a byte order mark, and with no carriage return that ends a line alone. */
export function withPlainLines(text: string): string {
  return text.slice(text.startsWith(BOM) ? 1 : 0).replace(/\r(?!\n)/g, '\n');
}

/** Gives `text` the byte order mark and the line ends that `withPlainLines` took from `original`. */
export function withLinesOf(original: string, text: string): string {
  const hasOnlyReturns = original.includes('\r') && !original.includes('\n');
  return (original.startsWith(BOM) ? BOM : '') + (hasOnlyReturns ? text.replaceAll('\n', '\r') : text);
}

/** Indents the later lines of what is in brackets or quotes, such as a closing `]]`. Indentation means nothing there. */
export function withBracketsIndented(text: string): string {
  let indented = '';
  let done = 0;
  for (let span; (span = nextSpanOfLines(text, done));) {
    const [start, end] = span;
    const column = start - text.lastIndexOf('\n', start) - 1;
    // A value on a line of its own is already right of its key.
    const lead = /^[ -]*/.exec(text.slice(start - column, start))?.[0].length ?? 0;
    indented += text.slice(done, start) + text.slice(start, end).replace(/\n( *)(?=\t*\S)/g, widenedTo(lead + 1));
    done = end;
  }
  return indented + text.slice(done);
}

function widenedTo(width: number): (whole: string, spaces: string) => string {
  return (_, spaces) => `\n${spaces.padEnd(width)}`;
}

function nextSpanOfLines(text: string, from: number): [start: number, end: number] | undefined {
  let seen = from;
  for (const { type, start } of tokensOf(text, from)) {
    if (start < seen || !/^flow-.*-start$|quoted-scalar$/.test(type)) continue;
    const end = endOfValue(text, start);
    if (end === undefined) return undefined;
    if (text.slice(start, end).includes('\n')) return [start, end];
    seen = end;
  }
  return undefined;
}

/** Read as a document of its own, a value need not be indented. */
function endOfValue(text: string, start: number): number | undefined {
  let depth = 0;
  for (const { type, end } of tokensOf(text, start)) {
    if (/^flow-.*-start$/.test(type)) depth++;
    if (/^flow-.*-end$/.test(type)) depth--;
    if (depth === 0) return end;
  }
  return undefined;
}

function* tokensOf(text: string, from: number): Generator<{ type: string; start: number; end: number }> {
  let start = from;
  let isText = false;
  for (const token of new Lexer().lex(text.slice(from))) {
    if (isText || !MARKS.includes(token)) {
      yield { type: (!isText && CST.tokenType(token)) || 'text', start, end: start + token.length };
      start += token.length;
    }
    isText = !isText && token === CST.SCALAR;
  }
}
