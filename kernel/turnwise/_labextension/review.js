// The changes that a request asks for, each as a diff with a box to leave it out: in the form, and in its own cell.

import { element } from './dom.js';

/** @import { Connection } from './connection.js' */
/** @import { Change, Request } from './types.d.ts' */

/** @type {Map<string, Set<string>>} By request: the keys of the changes that the user has left out. */
const leftOut = new Map();

/** @param {Request} request */
export function leftOutOf(request) {
  return [...(leftOut.get(request.id) ?? [])];
}

/** @param {string} text */
export function diff(text) {
  /** @type {Record<string, string>} */
  const classes = { '+': 'turnwise-added', '-': 'turnwise-removed', '@': 'turnwise-heading' };
  const lines = text.split('\n').map((line) => element('span', { className: classes[line[0]] ?? '' }, `${line}\n`));
  return element('pre', {}, ...lines);
}

/**
 * @param {Request} request
 * @param {Change} change
 */
export function changeView({ id, changes }, { key, title, diff: text }) {
  const name = `${id} ${key}`;
  const box = element('input', { type: 'checkbox', name, checked: !leftOut.get(id)?.has(key) });
  box.dataset.lmSuppressShortcuts = 'true';
  box.oninput = () => {
    const keys = leftOut.get(id) ?? new Set();
    if (box.checked) keys.delete(key);
    else keys.add(key);
    leftOut.set(id, keys);
    for (const copy of document.getElementsByName(name)) Object.assign(copy, { checked: box.checked });
  };
  const label = element('label', { className: 'turnwise-heading' }, changes.length > 1 && box, ` ${title}`);
  return element('div', { className: 'turnwise-change' }, label, text !== '' && diff(text));
}

/** @param {Connection} connection */
export function reviewInCells(connection) {
  const { content } = connection.panel;
  /** @type {Map<string, HTMLElement[]>} By request. */
  const shown = new Map();

  /** @param {Request[]} requests */
  function update(requests) {
    for (const [id, views] of shown) {
      if (requests.some((it) => it.id === id)) continue;
      for (const view of views) view.remove();
      shown.delete(id);
      leftOut.delete(id);
    }
    for (const request of requests.filter((it) => !shown.has(it.id))) {
      const views = request.changes.map((change) => inItsCell(request, change));
      shown.set(request.id, views);
    }
  }

  /**
   * @param {Request} request
   * @param {Change} change
   */
  function inItsCell(request, change) {
    const view = element('div', { className: 'turnwise-review', role: 'group' }, changeView(request, change));
    view.addEventListener('mousedown', (event) => event.preventDefault()); // the user's keys go on where they went
    view.ariaLabel = "Claude's change to this cell";
    for (const type of ['mousedown', 'dblclick', 'focusin', 'keydown']) {
      view.addEventListener(type, (event) => event.stopPropagation()); // or the notebook would take it as its own
    }
    content.widgets.find((cell) => cell.model.id === change.cell)?.node.append(view);
    return view;
  }

  // A cell that is far out of view is not in the document, so its box is not found there.
  connection.panel.node.addEventListener('input', ({ target }) => {
    const { name, checked } = /** @type {HTMLInputElement} */ (target);
    if (!name) return;
    const boxes = [...shown.values()].flat().flatMap((view) => [...view.querySelectorAll('input')]);
    for (const box of boxes.filter((it) => it.name === name)) box.checked = checked;
  });
  connection.on('status', ({ requests }) => update(requests));
  connection.on('disconnected', () => update([]));
}
