import { tellSuccession } from '../support/succession';

tellSuccession('age');
