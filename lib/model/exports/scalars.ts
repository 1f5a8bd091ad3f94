// CloudFormation reads YAML 1.1, without its timestamps. What it makes of some scalars is not documented, and reports of
// it differ: `1.10` may lose its zero, and `08` may become `8.0`. Those are kept by their spelling, and never guessed.
import { UNQUOTED, UNQUOTED_KEY } from './types';

/** The specification also has `y` and `n`, but CloudFormation takes DynamoDB's `AttributeType: N` as text. */
const TRUE = /^([Yy]es|YES|[Tt]rue|TRUE|[Oo]n|ON)$/;
const FALSE = /^([Nn]o|NO|[Ff]alse|FALSE|[Oo]ff|OFF)$/;
const NULL = /^(|~|[Nn]ull|NULL)$/;
const OCTAL = /^0[0-7]+$/;
/** All else that some reader of YAML 1.1 takes for a number. */
const NUMBER_LIKE = [
  /^[-+]?(\d[\d_]*(\.[\d_]*)?|\.[\d_]+)(e[-+]?\d+)?$/i,
  /^[-+]?0(x[\da-f_]+|b[01_]+)$/i,
  /^[-+]?\d[\d_]*(:[0-5]?\d)+(\.[\d_]*)?$/,
  /^[-+]?\.(inf|nan)$/i,
];
/** Outside this, languages print a fraction with an exponent, each in its own way. */
const PLAIN_FRACTIONS = { least: 1e-3, below: 1e7 };

type Format = 'JSON' | 'YAML';

/** The value of a YAML scalar with no quotes and no tag. */
export function plainValue(text: string): unknown {
  if (NULL.test(text)) return null;
  if (TRUE.test(text) || FALSE.test(text)) return TRUE.test(text);
  if (OCTAL.test(text) && Number.isSafeInteger(parseInt(text, 8))) return parseInt(text, 8);
  return NUMBER_LIKE.some((form) => form.test(text)) ? numberValue(text, 'YAML') : text;
}

/** A number if it is printed as it was written, whatever reads it. */
export function numberValue(text: string, format: Format): unknown {
  const [number, size] = [Number(text), Math.abs(Number(text))];
  const isPlain = Number.isSafeInteger(number) || (size >= PLAIN_FRACTIONS.least && size < PLAIN_FRACTIONS.below);
  return isPlain && String(number) === text ? number : inDoubt(text, format);
}

export function inDoubt(text: string, format: Format): unknown {
  return { [UNQUOTED]: [text, format] };
}

/** A key such as `on` or `012` may be read as a value is, or as text. It gets a name that no look-up finds. */
export function plainKey(text: string): string {
  const value = plainValue(text);
  return value === text || (value !== null && JSON.stringify(value) === text) ? text : text + UNQUOTED_KEY;
}
