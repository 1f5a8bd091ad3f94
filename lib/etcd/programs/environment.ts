/** etcd's programs take their flags from variables too, and an operator's shell may hold some. */
export function programEnvironment(own: Readonly<Record<string, string>> = {}): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !/^ETCD(CTL|UTL)?_/.test(name));
  return { ...Object.fromEntries(inherited), ...own };
}
