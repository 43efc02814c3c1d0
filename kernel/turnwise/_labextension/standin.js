// A line of text in place of the status widget, in a page that cannot load it yet. A new page asks for its widgets on
// the shell channel, which a running cell can block, and shows "Loading widget..." until then.

import { element } from './dom.js';
import { statuses, WIDGET } from './statuses.js';

/** @import { IMimeBundle } from '@jupyterlab/nbformat' */
/** @import { Status } from './types.d.ts' */

const ON_THE_SHELL_CHANNEL = /^(comm_open|comm_msg|execute_request)$/;

/** @param {import('./connection.js').Connection} connection */
export function standInForWidgets(connection) {
  const { panel } = connection;
  /** @type {WeakMap<object, IMimeBundle>} By the output that stands in for it. */
  const widgets = new WeakMap();
  /** @type {Status | null} */
  let status = null;
  // A second view shares those of the first. In a shared document, a stand-in would replace the other tabs' widget.
  let canLoadWidgets = panel.context.isReady || connection.isShared;

  function standIn() {
    if (canLoadWidgets || !status) return;
    const line = datedLine(status);
    for (const { output, data, replace } of statuses(panel)) {
      const widget = WIDGET in data ? data : widgets.get(output);
      if (widget && (widget === data || data['text/plain'] !== line['text/plain'])) widgets.set(replace(line), widget);
    }
  }

  function giveBack() {
    for (const { output, replace } of statuses(panel)) {
      const widget = widgets.get(output);
      if (widget) replace(widget);
    }
  }

  connection.on('status', (newest) => {
    status = newest;
    standIn();
  });
  connection.on('repaint', standIn);
  connection.on('disconnected', giveBack);
  panel.sessionContext.iopubMessage.connect((_, { parent_header: request }) => {
    if (canLoadWidgets || !('session' in request) || request.session !== connection.id) return;
    canLoadWidgets = ON_THE_SHELL_CHANNEL.test(request.msg_type);
    if (canLoadWidgets) giveBack();
  }, panel);
}

/**
 * Dated like the kernel's own, since it may be saved.
 * @param {Status} status
 */
function datedLine({ line, colour }) {
  const now = new Date();
  const time = now.toLocaleTimeString('en-GB', { timeStyle: 'short' });
  const day = now.toLocaleDateString('en-GB', { day: '2-digit', month: 'short' });
  const [word, ...facts] = line.split(' · ');
  const [state, rest] = [`${word} at ${time} on ${day}`, facts.map((fact) => ` · ${fact}`).join('')];
  const dot = element('span', {}, '● ');
  dot.style.color = colour;
  const html = element('div', { className: 'turnwise-stand-in' }, dot, element('b', {}, state), rest).outerHTML;
  return { 'text/html': html, 'text/plain': state + rest };
}
