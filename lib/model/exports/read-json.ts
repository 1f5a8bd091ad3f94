import { numberValue } from './scalars';

/** A string with the colon that makes it a key, a number, or a brace. */
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|(-?\d[\d.eE+-]*)|[{}]/g;

/** The values, and the top keys as often as they are written. `JSON.parse` alone forgets how a number was spelled. */
export function readJson(text: string): { content: unknown; sections: string[] } {
  // First as it is, so that an error has its true place.
  JSON.parse(text);
  const sections: string[] = [];
  let depth = 0;
  const respelled = text.replace(TOKEN, (token, quoted?: string, colon?: string, number?: string) => {
    if (quoted && colon && depth === 1) sections.push(JSON.parse(quoted) as string);
    depth += Number(token === '{') - Number(token === '}');
    return number ? JSON.stringify(numberValue(number, 'JSON')) : token;
  });
  return { content: JSON.parse(respelled), sections };
}
