import { bech32 } from 'bech32';

const X25519_WORDS = 52;

/** An age public key as people paste it. If it is none, `problem` says what to do and `shown` is safe to print. */
export function parseRecipient(text: string): { recipient: string } | { shown: string; problem: string } {
  if (/AGE-SECRET-KEY-/i.test(text)) {
    return { shown: 'a private key', problem: 'Keep that secret, and give its public key: age-keygen -y FILE.' };
  }
  const recipient = text.trim().replace(/^(# )?public key: /i, '');
  const decoded = bech32.decodeUnsafe(recipient);
  if (decoded?.prefix !== 'age' || decoded.words.length !== X25519_WORDS) {
    return { shown: text, problem: 'Give an X25519 age public key, whole: age1 and 58 more characters.' };
  }
  return { recipient: recipient.toLowerCase() };
}

/** The private keys in a text, in order: age-keygen's output, or a secret's JSON. Its messages never quote the text. */
export function parseIdentities(text: string, where: string): [string, ...string[]] {
  const [first, ...rest] = text.split('\n').flatMap((line, index) =>
    (line.trim().startsWith('#') ? [] : (line.match(/AGE-SECRET-KEY-[A-Z0-9-]*/gi) ?? [])).map((identity) => {
      if (bech32.decodeUnsafe(identity, 200)?.words.length === X25519_WORDS) return identity.toUpperCase();
      throw new Error(`The key on line ${index + 1} of ${where} is cut short or mistyped.`);
    }),
  );
  if (first) return [first, ...rest];
  const hint = /\bage1[a-z0-9]{58}/.test(text) ? ' It has a public key, which opens nothing.' : '';
  throw new Error(`There is no age private key (AGE-SECRET-KEY-1...) in ${where}.${hint}`);
}
