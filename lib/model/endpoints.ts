import { PORTS } from './layout';

const EXAMPLE = 'such as https://10.0.0.5:2379';

/** Turns a list of endpoints, as people type it, into `scheme://host:port` URLs. `secure` is the scheme to assume. */
export function parseEndpoints(text: string, secure: boolean): string[] {
  const words = text.split(/[\s,]+/).map((word) => word.replace(/^["']+|["']+$/g, ''));
  const urls = words.filter(Boolean).map((word) => parseEndpoint(word, secure));
  if (urls.length === 0) throw new Error(`Give at least one endpoint, ${EXAMPLE}.`);
  return [...new Set(urls)];
}

function parseEndpoint(word: string, secure: boolean): string {
  if (word.includes('@')) throw new Error('Leave the login out of the endpoint, and give it separately.');
  const [, scheme = secure ? 'https' : 'http', rest = ''] = /^(?:([a-z]+):\/\/)?(.*?)\/*$/i.exec(word) ?? [];
  const isBareIpv6 = /^[0-9a-f.]*(:[0-9a-f.]*){2,}$/i.test(rest);
  if (isBareIpv6 && /:\d{4,5}$/.test(rest)) {
    throw new Error(`'${word}' may or may not end in a port. Put the address in brackets: [2001:db8::5]:2379.`);
  }
  const authority = isBareIpv6 ? `[${rest}]` : rest;
  const address = `${scheme}://${authority}`;
  if (!/^https?$/i.test(scheme) || /[/?#]/.test(authority) || !URL.canParse(address)) {
    throw new Error(`'${word}' is not an endpoint. Give a host and port, ${EXAMPLE}.`);
  }
  const { protocol, hostname } = new URL(address);
  // From the text, because URL drops a port that is the scheme's default.
  return `${protocol}//${hostname}:${/:(\d+)$/.exec(authority)?.[1] ?? PORTS.client}`;
}

export function hostOf(url: string): string {
  return new URL(url).hostname.replace(/^\[|\]$/g, '');
}
