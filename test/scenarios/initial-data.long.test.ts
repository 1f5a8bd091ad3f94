import { tellSuccession } from '../support/succession';

tellSuccession('secret', 'provider', 'none');
