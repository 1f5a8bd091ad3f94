import { tellReshapes } from '../support/reshapes';
import { Story } from '../support/story';

tellReshapes(new Story(), 'reverse');
