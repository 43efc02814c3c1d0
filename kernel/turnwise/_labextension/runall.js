// Run All asks once before it sends messages that already have answers.
//
// JupyterLab has no public way to pass over a cell, so the two functions that its commands call are wrapped.

import { element } from './dom.js';
import { apputils, notebook, widgets } from './lab.js';

/** @import { Cell, ICodeCellModel } from '@jupyterlab/cells' */
/** @import { Notebook } from '@jupyterlab/notebook' */
/** @typedef {{format: number, text: string, variables: string[]}} Answered What is saved in a cell's metadata. */

const KEY = 'turnwise_answer';
const FORMAT = 1;
const KEPT = 'Kept from an earlier run. Claude remembers it only if the conversation still has it.';
const MAGIC = /^\s*(?:%%(?:ask|btw|fix)\b[\s\S]*|(?:%(?:ask|btw|fix)\b.*\s*)+)$/i;
const BINDS = /^\s*%%?ask\s+(?:--bg\s+)?--out\b/im;
const NOT_PROSE = /^\s*[%!]|^\s*\/[\w:-]+(?:\s|$)|^# Parameters\n/;

/** @type {WeakSet<object>} The notebooks whose kernel has `%replay` on. */
const replaying = new WeakSet();

/** @param {import('./connection.js').Connection} connection */
export function noteAnswers(connection) {
  const { model } = connection.panel.context;
  connection.on('replaying', ({ is_on }) => (is_on ? replaying.add(model) : replaying.delete(model)));
  connection.on('disconnected', () => replaying.delete(model));
  connection.on('answered', ({ cell: id, source, variables }) => {
    const cell = connection.isWriter && [...model.cells].find((it) => it.id === id);
    if (cell) cell.setMetadata(KEY, { format: FORMAT, text: fingerprint(source), variables });
  });
}

export function offerToKeepAnswers() {
  /** @type {any} */
  const actions = notebook.NotebookActions;
  const { runAll, runCells } = actions;

  /**
   * @param {Notebook} content
   * @param {any[]} rest
   * @param {() => Promise<boolean>} asUsual
   */
  function run(content, rest, asUsual) {
    const answered = keepable(content);
    if (!answered.length) return asUsual();
    return choose(answered).then((choice) => {
      if (choice !== 'keep') return choice === 'again' && asUsual();
      for (const cell of answered) mark(/** @type {ICodeCellModel} */ (cell.model));
      const others = content.widgets.filter((it) => !answered.includes(it));
      return others.length === 0 || runCells(content, others, ...rest);
    });
  }

  actions.runAll = (/** @type {Notebook} */ content, /** @type {any[]} */ ...rest) =>
    run(content, rest, () => runAll(content, ...rest));
  // Restart and Run All passes the notebook's own list.
  actions.runCells = (/** @type {Notebook} */ content, /** @type {Cell[]} */ cells, /** @type {any[]} */ ...rest) => {
    const asUsual = () => runCells(content, cells, ...rest);
    return cells === content.widgets ? run(content, rest, asUsual) : asUsual();
  };
}

/**
 * The cells that are nothing but a message, and show an answer to it as it now reads.
 * @param {Notebook} content
 */
function keepable({ model, widgets: cells }) {
  const code = cells.filter((it) => it.model.type === 'code');
  const sourceOf = (/** @type {Cell} */ cell) => cell.model.sharedModel.getSource();
  if (!model || replaying.has(model) || code.some((it) => /^\s*%replay\b/im.test(sourceOf(it)))) return [];
  const readsProse = model.getMetadata('kernelspec')?.name === 'turnwise';
  return code.filter((cell) => {
    const [source, { outputs, isDirty }] = [sourceOf(cell), /** @type {ICodeCellModel} */ (cell.model)];
    const isMessage = MAGIC.test(source) || (readsProse && source.trim() && !NOT_PROSE.test(source));
    if (!isMessage || BINDS.test(source)) return false;
    const shown = Array.from({ length: outputs.length }, (_, index) => outputs.get(index));
    const hasAnswer = shown.some((it) => 'text/markdown' in it.data) && !shown.some((it) => it.type === 'error');
    const noted = noteOf(cell);
    return hasAnswer && (noted ? noted.text === fingerprint(source) : !isDirty);
  });
}

/**
 * @param {Cell} cell
 * @returns {Answered | null}
 */
function noteOf(cell) {
  const noted = cell.model.getMetadata(KEY);
  return noted?.format === FORMAT && Array.isArray(noted.variables) ? noted : null;
}

/** @param {Cell[]} answered */
async function choose(answered) {
  const notes = answered.map(noteOf);
  const variables = [...new Set(notes.flatMap((it) => it?.variables ?? []))].join(', ');
  const lines = [
    answered.length === 1 ? '1 message already has an answer.' : `${answered.length} messages already have answers.`,
    "Keeping them calls no model, and does not run Claude's Python again.",
    variables && `That Python set ${variables}, which will be missing or different after a restart.`,
    notes.includes(null) && "For some of them, it is not known which variables Claude's Python set.",
  ];
  const node = element('div', {}, ...lines.map((line) => !!line && element('p', {}, line)));
  const { Dialog, showDialog } = apputils;
  const [again, keep] = [Dialog.createButton({ label: 'Ask again' }), Dialog.okButton({ label: 'Keep answers' })];
  const buttons = [Dialog.cancelButton(), again, keep];
  const { button } = await showDialog({ title: 'Run All', body: new widgets.Widget({ node }), buttons });
  return { [keep.label]: 'keep', [again.label]: 'again' }[button.label] ?? 'cancel';
}

/** @param {ICodeCellModel} model */
function mark(model) {
  const data = { 'text/markdown': `*${KEPT}*`, 'text/plain': KEPT };
  const outputs = model.outputs.toJSON().filter((/** @type {any} */ it) => !it.metadata?.turnwise);
  model.outputs.fromJSON([{ output_type: 'display_data', data, metadata: { turnwise: 'kept' } }, ...outputs]);
  model.executionCount = null;
}

/**
 * FNV-1a. It tells an edit, and the metadata does not hold the message a second time.
 * @param {string} text
 */
function fingerprint(text) {
  let hash = 0x811c9dc5;
  for (const byte of new TextEncoder().encode(text.trim())) hash = Math.imul(hash ^ byte, 0x01000193);
  return (hash >>> 0).toString(16);
}
