const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^ms$/, 1],
  [/^s(ec(ond)?s?)?$/, 1_000],
  [/^m(in(ute)?s?)?$/, 60_000],
  [/^h((ou)?rs?)?$/, 3_600_000],
  [/^d(ays?)?$/, 86_400_000],
];

/** Reads `90s`, `5 min` or `1h30m`. Undefined for a bare number too, since its unit would be a guess. */
export function millisecondsIn(text: string): number | undefined {
  let ms = 0;
  const rest = text.toLowerCase().replace(/(\d+(?:\.\d+)?)\s*([a-z]+)/g, (_, amount: string, unit: string) => {
    ms += Number(amount) * (UNITS.find(([spelling]) => spelling.test(unit))?.[1] ?? NaN);
    return '';
  });
  return rest.trim() === '' && ms >= 1 ? ms : undefined;
}
