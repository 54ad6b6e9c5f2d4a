import { render } from 'preact';
import { Connection } from './connection.js';
import { App } from './views/app.js';

render(<App connection={new Connection(location.href)} />, document.body);
