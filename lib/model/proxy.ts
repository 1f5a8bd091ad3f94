/** The proxy that the AWS CLI would use for a URL. The lower-case name of a variable comes first. */
export function proxyFor(url: URL, env: Readonly<Record<string, string | undefined>>): string | undefined {
  const variable = (name: string): string => (env[name] ?? env[name.toUpperCase()] ?? '').trim();
  const proxy = variable(`${url.protocol.slice(0, -1)}_proxy`);
  const isExempt = (entry: string): boolean => {
    const name = entry.replace(/^\./, '');
    return entry === '*' || [url.hostname, url.host].some((host) => host === name || host.endsWith(`.${name}`));
  };
  const exemptions = variable('no_proxy')
    .toLowerCase()
    .split(/[,\s]+/);
  if (proxy === '' || exemptions.some(isExempt)) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}
