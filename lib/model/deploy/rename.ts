/** Why a deploy must not go ahead, if it makes one cluster and deletes another. Each is named as in the stack. */
export function whyRenameRefused(deployed: readonly string[], wanted: readonly string[]): string | undefined {
  const deleted = deployed.filter((name) => !wanted.includes(name));
  const made = wanted.filter((name) => !deployed.includes(name));
  if (deleted.length === 0 || made.length === 0) return undefined;
  return (
    `This deploy would delete the cluster ${deleted.join(', ')} and make ${made.join(', ')}, which would not have its data. ` +
    'If the construct was renamed or moved, put its id and path back. ' +
    'To move the data, keep the old cluster while you add the new one with InitialData.fromCluster. ' +
    'To lose the data, take the old one out in a deploy of its own.'
  );
}
