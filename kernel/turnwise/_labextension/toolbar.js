// The state, what is held, and Stop. It is added only once a kernel with Turnwise has spoken.

import { button, element } from './dom.js';
import { widgets } from './lab.js';

/** @param {import('./connection.js').Connection} connection */
export function addToolbar(connection) {
  const dot = element('span', { ariaHidden: 'true' }, '●');
  const text = element('span', { className: 'turnwise-state', role: 'status' });
  const warning = element('span', { className: 'turnwise-mode' });
  const stop = button('Stop', () => connection.send('stop'));
  stop.title = 'Interrupt the turn, withdraw what is held, and end background tasks';
  const item = new widgets.Widget({
    node: element('div', { className: 'turnwise-toolbar' }, dot, text, warning, stop),
  });

  connection.on('status', (status) => {
    dot.style.color = status.colour;
    const facts = status.facts.map((fact) => ` · ${fact}`).join('');
    const held = /^ · \d+ held/.exec(facts)?.[0] ?? '';
    const rest = element('span', { className: 'turnwise-facts' }, facts.slice(held.length));
    text.replaceChildren(element('b', {}, status.state), element('span', {}, held), rest);
    warning.textContent = status.warning;
    text.title = warning.title = status.line;
    stop.disabled = !status.can_stop;
    // First, because a narrow toolbar hides its last items.
    if (!item.parent) connection.panel.toolbar.insertItem(0, 'turnwise', item);
    item.show();
  });
  connection.on('disconnected', () => item.hide());
}
