// Jest starts with the largest files, but a short file can tell a long story. Left to the end, one would run alone.
import Sequencer from '@jest/test-sequencer';

const isScenario = ({ path }) => Number(path.includes('/test/scenarios/'));

export default class extends Sequencer {
  async sort(tests) {
    return [...(await super.sort(tests))].sort((a, b) => isScenario(b) - isScenario(a));
  }
}
