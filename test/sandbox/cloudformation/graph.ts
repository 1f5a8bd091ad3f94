/** For each logical id, those that must be done before it. */
export type Graph = ReadonlyMap<string, ReadonlySet<string>>;

/** Visits each node after its prerequisites, in parallel where it can. A visit that gives false holds back its dependents. */
export async function walk(graph: Graph, visit: (id: string) => Promise<boolean>): Promise<boolean> {
  const visits = new Map<string, Promise<boolean>>();
  const all = async (ids: Iterable<string>) => (await Promise.all([...ids].map(one))).every(Boolean);
  function one(id: string): Promise<boolean> {
    const started = visits.get(id) ?? all(graph.get(id) ?? []).then((ready) => ready && visit(id));
    visits.set(id, started);
    return started;
  }
  return all(graph.keys());
}

export function reversed(graph: Graph): Graph {
  const ids = [...graph.keys()];
  return new Map(ids.map((id) => [id, new Set(ids.filter((other) => graph.get(other)?.has(id)))]));
}

/** Whether `from` waits for `to`, directly or not. */
export function waitsFor(graph: Graph, from: string, to: string): boolean {
  const reached = new Set(graph.get(from));
  for (const id of reached) graph.get(id)?.forEach((next) => reached.add(next));
  return reached.has(to);
}

/** `graph` turned round, except where that would contradict `kept`. */
export function reversedAround(graph: Graph, kept: Graph): Graph {
  const result = new Map([...kept].map(([id, prerequisites]) => [id, new Set(prerequisites)]));
  for (const [id, prerequisites] of graph) {
    for (const prerequisite of prerequisites) {
      if (!waitsFor(result, id, prerequisite)) result.get(prerequisite)?.add(id);
    }
  }
  return result;
}
