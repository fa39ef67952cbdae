import { render } from 'preact';

render(<h1>pilotlight</h1>, document.body);
