/** Runs `work` with this process's time of day ten minutes ahead, which AWS still accepts, then sets it back. */
export async function withClockAhead(work: () => Promise<unknown>): Promise<void> {
  const realNow = Date.now;
  const clock = jest.spyOn(Date, 'now').mockImplementation(() => realNow() + 10 * 60_000);
  await work().finally(() => clock.mockRestore());
}
