// What etcd's clients wrote is anybody's text, and a terminal would obey some of it.
import { isUtf8 } from 'node:buffer';

/** Controls, and what reorders or hides text. */
const UNSAFE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/u;
const SHORT_ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t', "'": "\\'", '\\': '\\\\' };

/** Plain text as it is, and anything else quoted as bash reads it: `$'a\x00b'`. */
export function printable(bytes: Buffer, { allowsLines = false } = {}): string {
  const isText = isUtf8(bytes);
  const text = bytes.toString(isText ? 'utf8' : 'latin1');
  if (isText && !UNSAFE.test(allowsLines ? text.replace(/[\n\t]/g, '') : text) && !text.startsWith("$'")) return text;
  const escaped = text.replace(/[^ -~]|['\\]/gu, (character) => {
    if (isText && !UNSAFE.test(character) && !(character in SHORT_ESCAPES)) return character;
    const hex = Buffer.from(character, isText ? 'utf8' : 'latin1').toString('hex');
    return SHORT_ESCAPES[character] ?? hex.replace(/../g, '\\x$&');
  });
  return `$'${escaped}'`;
}

export function printableText(text: string): string {
  return printable(Buffer.from(text));
}

/** The same JSON. `JSON.stringify` escapes only the controls of ASCII. */
export function printableJson(json: string): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return json.replace(/[^\n -~]/gu, (character) =>
    UNSAFE.test(character) ? character.split('').map(escaped).join('') : character,
  );
}
