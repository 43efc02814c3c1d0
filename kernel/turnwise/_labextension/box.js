// The box: messages that have no cell, and their answers, beside the notebook.
//
// With the kernel idle, a message is run as a cell that is not in the notebook. While a cell runs it goes on the
// control channel. Either way the kernel can send its outputs again after a reload, and this tab's storage has the rest.

import { button, element } from './dom.js';
import { lumino, outputarea, widgets } from './lab.js';

/** @import { IOutput } from '@jupyterlab/nbformat' */
/** @import { OutputArea } from '@jupyterlab/outputarea' */
/** @import { Connection } from './connection.js' */
/** @typedef {{id: string, text: string, code: string, outputs: IOutput[]}} Stored */
/** @typedef {{cell?: string, source?: string, selection?: string, traceback?: string}} Context */

const MAX_STORED = 20;
const LOAD = '%load_ext turnwise';
const NOT_INSTALLED =
  "This kernel's Python does not have Turnwise. Install it there with %pip install, as you did for JupyterLab, and ask again.";

/** One message and its answer. */
class Entry extends widgets.Panel {
  /** It went on the control channel, and nothing is yet waiting to run its Python. */
  isBeside = false;
  /** JupyterLab itself brings it its outputs. */
  isLinked = false;
  note = element('div', { className: 'turnwise-aside', role: 'status' });

  /**
   * @param {Stored} stored
   * @param {Connection} connection
   */
  constructor({ id, text, code, outputs }, connection) {
    super();
    this.cellId = id;
    this.text = text;
    this.code = code;
    this.connection = connection;
    this.addClass('turnwise-entry');
    this.addWidget(new widgets.Widget({ node: element('div', { className: 'turnwise-question' }, text) }));
    this.area = this.addArea();
    this.area.model.fromJSON(outputs);
    this.footer = element('div', { className: 'turnwise-row' }, this.note);
    this.addWidget(new widgets.Widget({ node: this.footer }));
  }

  addArea() {
    const model = new outputarea.OutputAreaModel({ trusted: true });
    const area = new outputarea.OutputArea({ model, rendermime: this.connection.panel.content.rendermime });
    this.insertWidget(Math.max(this.widgets.length - 1, 1), area);
    return area;
  }

  /** @param {Record<string, IOutput>} changed By index. */
  paint(changed) {
    const { model } = this.area;
    for (const [index, output] of Object.entries(changed)) {
      if (Number(index) < model.length) model.set(Number(index), output);
      else model.add(output);
    }
  }

  /** @returns {Stored} */
  get stored() {
    return { id: this.cellId, text: this.text, code: this.code, outputs: this.area.model.toJSON() };
  }
}

/** One notebook's. It sends nothing until the user asks. */
export class Box extends widgets.Panel {
  #list = new widgets.Panel();
  #field = element('textarea', { ariaLabel: 'Ask Claude', placeholder: 'Ask Claude. Enter sends.', rows: 3 });
  #stop = button('Stop', () => this.#connection.send('stop'));
  #about = element('div', { className: 'turnwise-aside' });
  #selection = { cell: '', text: '' };
  #key;
  #connection;

  /** @param {Connection} connection */
  constructor(connection) {
    super();
    const { panel } = connection;
    this.#connection = connection;
    this.#key = () => `turnwise-box:${panel.context.path}`;
    this.addClass('turnwise-box');
    this.#list.addClass('turnwise-entries');
    this.addWidget(this.#list);
    const row = element('div', { className: 'turnwise-row' }, this.#stop, this.#about);
    this.addWidget(new widgets.Widget({ node: element('div', { className: 'turnwise-composer' }, this.#field, row) }));
    this.#stop.disabled = true;
    this.#field.addEventListener('keydown', (event) => this.#onKey(event));
    this.#field.addEventListener('focus', () => this.#describe());
    for (const stored of JSON.parse(sessionStorage.getItem(this.#key()) ?? '[]')) this.#add(stored);

    followTheEnd(this.#list.node);

    const store = () => this.#store();
    window.addEventListener('pagehide', store);
    panel.disposed.connect(() => {
      window.removeEventListener('pagehide', store);
      sessionStorage.removeItem(this.#key());
      this.dispose();
    });
    connection.on('status', ({ can_stop }) => {
      this.#stop.disabled = !can_stop;
      this.#servePython();
    });
    connection.on('disconnected', () => {
      this.#stop.disabled = true;
      for (const entry of this.#entries) entry.isBeside = false;
    });
    connection.on('box', ({ cell, outputs, running }) => {
      const entry = this.#entries.find((it) => it.cellId === cell);
      if (entry && !running) entry.isBeside = false;
      entry?.paint(outputs);
    });
    connection.on('repaint', ({ cell, outputs }) => {
      this.#entries.find((it) => it.cellId === cell && !it.isLinked)?.paint(outputs);
    });
    panel.sessionContext.statusChanged.connect(() => this.#servePython(), this);
  }

  get isEmpty() {
    return this.#entries.length === 0;
  }

  /** Before the box takes the focus, which ends a selection in an output. */
  noteSelection() {
    const { content } = this.#connection.panel;
    const selection = document.getSelection();
    const cell = content.widgets.find((it) => it.node.contains(selection?.anchorNode ?? null));
    const isInEditor = cell?.editor?.host.contains(selection?.anchorNode ?? null);
    this.#selection = { cell: cell?.model.id ?? '', text: isInEditor ? '' : String(selection) };
  }

  /** Twice, since after a click on a cell's toolbar the notebook takes the focus back in the next frame. */
  focus() {
    this.#field.focus();
    requestAnimationFrame(() => setTimeout(() => this.#field.focus()));
  }

  /**
   * @param {import('@jupyterlab/cells').ICellModel} cell
   * @param {string} traceback
   */
  fix(cell, traceback) {
    const context = { cell: cell.id, source: cell.sharedModel.getSource(), traceback };
    const title = `Fix “${context.source
      .replace(/^\s*%%py\w*/, '')
      .trim()
      .split('\n')[0]
      .slice(0, 60)}”`;
    return this.#send(title, '%fix', context, { magic: 'fix', text: '' });
  }

  get #entries() {
    return /** @type {Entry[]} */ ([...this.#list.widgets]);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.key === 'Escape') this.#connection.panel.content.activate();
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    const text = this.#field.value.trim();
    if (!text) return;
    this.#field.value = '';
    const side = /^[%/]btw\b\s*(.*)/is.exec(text);
    if (side) void this.#send(text, `%%btw\n${side[1]}`, {}, { magic: 'btw', text: side[1] });
    else if (/^%[a-z]{2}.*$/i.test(text)) void this.#send(text, text, {}, null);
    else void this.#send(text, `%%ask\n${text}`, this.#context(), { magic: 'ask', text });
    this.#selection = { cell: '', text: '' };
  }

  /** @returns {Context} */
  #context() {
    const cell = this.#connection.panel.content.activeCell;
    if (!cell) return {};
    const [{ editor, model }, source] = [cell, cell.model.sharedModel.getSource()];
    const range = editor?.getSelection();
    const [from, to] = editor && range ? [editor.getOffsetAt(range.start), editor.getOffsetAt(range.end)] : [0, 0];
    const inOutput = this.#selection.cell === model.id ? this.#selection.text : '';
    return { cell: model.id, source, selection: inOutput || source.slice(Math.min(from, to), Math.max(from, to)) };
  }

  #describe() {
    const place = `About cell ${this.#connection.panel.content.activeCellIndex + 1}`;
    this.#about.textContent = this.#context().selection ? `${place}, with the selected text` : place;
  }

  /**
   * @param {string} text As it is shown.
   * @param {string} code For an idle kernel.
   * @param {Context} context
   * @param {{magic: string, text: string} | null} beside For a busy one. Without it, the code waits its turn.
   */
  async #send(text, code, context, beside) {
    const entry = this.#add({ id: `box-${lumino.UUID.uuid4()}`, text, code, outputs: [] });
    const metadata = { cellId: entry.cellId, turnwise: { box: context, fix: context.traceback ? context.cell : '' } };
    entry.node.scrollIntoView();
    this.#store();
    try {
      const wasLoaded = this.#connection.isOpen; // or else it is only the loading that it is still busy with
      const kernel = await this.#loadedKernel(entry);
      entry.note.textContent = '';
      if (beside && wasLoaded && kernel.status === 'busy') {
        entry.isBeside = true;
        this.#connection.send('ask', { ...beside, metadata });
      } else {
        entry.isLinked = true;
        await this.#execute(entry.area, code, metadata);
      }
    } catch (error) {
      entry.note.textContent = error instanceof Error ? error.message : String(error);
      this.#field.value ||= beside?.magic === 'fix' ? '' : text;
    }
    this.#store();
  }

  /** @param {Entry} entry */
  async #loadedKernel(entry) {
    const { sessionContext } = this.#connection.panel;
    await sessionContext.ready;
    const kernel = sessionContext.session?.kernel;
    if (!kernel) throw new Error('This notebook has no kernel. Choose one, and ask again.');
    if (this.#connection.isOpen) return kernel;
    entry.note.textContent = 'Loading Turnwise, once the kernel is free…';
    if ((await kernel.info).language_info.name !== 'python') throw new Error('Turnwise needs a Python kernel.');
    const request = { code: LOAD, stop_on_error: false };
    const { content } = await kernel.requestExecute(request, true, { cellId: `box-${lumino.UUID.uuid4()}` }).done;
    if (content.status === 'ok') return kernel;
    if (content.status !== 'error') throw new Error('A cell before this failed, so it was not sent. Ask again.');
    const isMissing = content.evalue === "No module named 'turnwise'";
    throw new Error(isMissing ? NOT_INSTALLED : `Turnwise did not load. ${content.ename}: ${content.evalue}`);
  }

  /**
   * @param {OutputArea} area
   * @param {string} code
   * @param {any} metadata
   */
  async #execute(area, code, metadata) {
    const kernel = this.#connection.panel.sessionContext.session?.kernel;
    if (!kernel) return;
    area.future = kernel.requestExecute({ code, stop_on_error: false }, false, metadata);
    const { content } = await area.future.done.catch(() => {
      throw new Error('The kernel ended before the answer did.');
    });
    if (content.status !== 'ok' && content.status !== 'error') throw new Error('A cell before this failed. Ask again.');
  }

  /** The long cell has ended while its neighbour's turn goes on, which may now have Python after all. */
  #servePython() {
    if (this.#stop.disabled || this.#connection.panel.sessionContext.session?.kernel?.status !== 'idle') return;
    const waiting = this.#entries.filter((it) => it.isBeside && !it.code.startsWith('%%btw'));
    for (const entry of waiting) entry.isBeside = false;
    const metadata = { cellId: `box-${lumino.UUID.uuid4()}`, turnwise: { box: {} } };
    if (waiting.length) this.#execute(waiting[0].addArea(), '%wait', metadata).catch(() => {});
  }

  /** @param {Stored} stored */
  #add(stored) {
    const entry = new Entry(stored, this.#connection);
    if (stored.code.startsWith('%%ask')) entry.footer.prepend(button('Keep as a cell', () => this.#keep(entry)));
    this.#list.addWidget(entry);
    return entry;
  }

  /**
   * With the id that the kernel knows the turn by, so that an export and a replay find it.
   * @param {Entry} entry
   */
  #keep(entry) {
    const { content, context, sessionContext } = this.#connection.panel;
    const [doc, { id, code, outputs }] = [context.model.sharedModel, entry.stored];
    if (doc.cells.some((it) => it.id === id)) return;
    const index = content.activeCellIndex + 1;
    const isLoaded =
      sessionContext.session?.kernel?.name === 'turnwise' ||
      doc.cells.slice(0, index).some((it) => /^\s*%(re)?load_ext turnwise/m.test(it.getSource()));
    const kept = { id, cell_type: 'code', source: code, outputs, metadata: { trusted: true } };
    doc.insertCells(index, isLoaded ? [kept] : [{ cell_type: 'code', source: LOAD }, kept]);
    entry.dispose();
    this.#store();
  }

  /** The storage is small, so the oldest answers give way. */
  #store() {
    const stored = this.#entries.slice(-MAX_STORED).map((it) => it.stored);
    sessionStorage.removeItem(this.#key());
    for (; stored.length; stored.shift()) {
      try {
        return sessionStorage.setItem(this.#key(), JSON.stringify(stored));
      } catch {}
    }
  }
}

/**
 * Keeps a growing answer in view, unless the user has scrolled up from it.
 * @param {HTMLElement} list
 */
function followTheEnd(list) {
  let [isFollowing, top] = [true, 0];
  list.addEventListener('scroll', () => {
    const isAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 4;
    isFollowing = isAtEnd || (isFollowing && list.scrollTop >= top);
    top = list.scrollTop;
  });
  const follow = () => requestAnimationFrame(() => isFollowing && list.scrollTo(0, list.scrollHeight));
  new MutationObserver(follow).observe(list, { childList: true, subtree: true });
}
