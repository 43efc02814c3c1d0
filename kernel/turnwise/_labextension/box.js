// The box: messages that have no cell, and their answers, beside the notebook.
//
// With the kernel idle, a message is run as a cell that is not in the notebook. While a cell runs it goes on the
// control channel. Either way the kernel can send its outputs again after a reload, and this tab's storage has the rest.

import { button, element } from './dom.js';
import { Entry, readEntries, writeEntries } from './entry.js';
import { lumino, widgets } from './lab.js';
import { describe, LOAD, loadBeside, loadInTurn } from './loading.js';
import { answerMetadata } from './runall.js';

/** @import { Kernel, KernelMessage } from '@jupyterlab/services' */
/** @import { Connection } from './connection.js' */
/** @typedef {{cell?: string, source?: string, selection?: string, traceback?: string}} Context */

const MAX_REQUEST_CHARACTERS = 3_000_000; // a message of 10 MiB closes the websocket, and a character can take 3 bytes
const QUEUED_MS = 1000; // a request that has not begun by then is behind another
const GREETING_MS = 10_000;
const KERNEL_ENDED = 'The kernel ended before the answer did.';
const WAITS = 'Waiting for the running cell to end.';

/** @type {Set<Box>} */
const boxes = new Set();

/** One view of a notebook's. It sends nothing until the user asks. */
export class Box extends widgets.Panel {
  #list = new widgets.Panel();
  #field = element('textarea', { ariaLabel: 'Ask Claude', placeholder: 'Ask Claude. Enter sends.', rows: 3 });
  #stop = button('Stop', () => this.#connection.send('stop'));
  #about = element('div', { className: 'turnwise-aside' });
  #selection = { cell: '', text: '' };
  /** @type {boolean | null} Null until the kernel has said. Its own status also follows completions and widgets. */
  #isExecuting = null;
  /** @type {Promise<unknown> | null} */
  #loading = null;
  /** @type {WeakSet<object>} The output areas to which JupyterLab itself brings outputs. */
  #linked = new WeakSet();
  #onGreeted = () => {};
  #path;
  #connection;

  /** @param {Connection} connection */
  constructor(connection) {
    super();
    const { panel } = connection;
    this.#connection = connection;
    this.#path = panel.context.path;
    this.addClass('turnwise-box');
    this.#list.addClass('turnwise-entries');
    this.addWidget(this.#list);
    const row = element('div', { className: 'turnwise-row' }, this.#stop, this.#about);
    this.addWidget(new widgets.Widget({ node: element('div', { className: 'turnwise-composer' }, this.#field, row) }));
    this.#stop.disabled = true;
    this.#field.addEventListener('keydown', (event) => this.#onKey(event));
    this.#field.addEventListener('focus', () => this.#describe());
    this.#field.addEventListener('pointerdown', () => this.noteSelection());
    panel.content.activeCellChanged.connect(() => this.isVisible && this.#describe(), this);
    followTheEnd(this.#list.node);

    if (!this.#views.length) for (const stored of readEntries(this.#path)) this.#add(stored);
    boxes.add(this);
    const store = () => this.#store();
    window.addEventListener('pagehide', store);
    panel.context.pathChanged.connect(store, this);
    panel.disposed.connect(() => {
      window.removeEventListener('pagehide', store);
      boxes.delete(this);
      store();
      this.dispose();
    });
    this.#followKernel();
  }

  get isEmpty() {
    return this.#entries.length === 0;
  }

  /** Before the box takes the focus, which ends a selection in an output. */
  noteSelection() {
    if (document.activeElement === this.#field) return;
    const selection = document.getSelection();
    const holds = (/** @type {Node | undefined} */ node) =>
      selection && node?.contains(selection.anchorNode) && node.contains(selection.focusNode);
    // One that runs on into another cell could take along what that cell withholds.
    const cell = this.#connection.panel.content.widgets.find((it) => holds(it.node));
    this.#selection = { cell: cell?.model.id ?? '', text: holds(cell?.editor?.host) ? '' : String(selection) };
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
    if (this.#entries.some((it) => it.isRunning && it.fixes === cell.id)) return; // as after a double click
    const context = { cell: cell.id, source: cell.sharedModel.getSource(), traceback };
    const [line] = context.source
      .replace(/^\s*%%py\w*/, '')
      .trim()
      .split('\n');
    void this.#send(`Fix “${line.slice(0, 60)}”`, '%fix', context, { magic: 'fix', text: '' });
  }

  /** @returns {Entry[]} */
  get #entries() {
    return /** @type {Entry[]} */ ([...this.#list.widgets]);
  }

  /** The boxes of this tab's views of the notebook, which share its storage. */
  get #views() {
    return [...boxes].filter((it) => it.#connection.panel.context === this.#connection.panel.context);
  }

  get #kernel() {
    return this.#connection.panel.sessionContext.session?.kernel;
  }

  /** A page that is opened during a cell may hear no status until that ends. */
  get #isBusy() {
    return this.#isExecuting ?? /^(busy|unknown)$/.test(this.#kernel?.status ?? '');
  }

  #followKernel() {
    const connection = this.#connection;
    const { sessionContext } = connection.panel;
    sessionContext.iopubMessage.connect((_, message) => this.#hear(message), this);
    const hearSent = () => sessionContext.session?.kernel?.anyMessage.connect(this.#onAnyMessage, this);
    sessionContext.kernelChanged.connect(hearSent, this);
    hearSent();
    const forget = () => {
      this.#isExecuting = null;
    };
    sessionContext.kernelChanged.connect(forget, this);
    sessionContext.connectionStatusChanged.connect(forget, this);
    sessionContext.statusChanged.connect((_, status) => /restarting|dead/.test(status) && forget(), this);
    connection.on('connected', () => this.addClass('turnwise-connected')); // for the key that goes to a request
    connection.on('greeted', () => this.#onGreeted());
    connection.on('status', ({ can_stop }) => {
      this.#stop.disabled = !can_stop;
      this.#servePython();
    });
    connection.on('disconnected', () => {
      this.removeClass('turnwise-connected');
      this.#stop.disabled = true;
      for (const it of this.#entries) if (it.isRunning && !this.#linked.has(it.area)) it.end(KERNEL_ENDED);
    });
    connection.on('box', ({ cell, outputs, running }) => {
      const entry = this.#entries.find((it) => it.cellId === cell);
      if (entry && running && !entry.isRunning) entry.isBeside = true; // the page was reloaded
      if (entry) this.#repaint(entry, outputs, running);
    });
    connection.on('repaint', ({ cell, outputs, running }) => {
      for (const entry of this.#entries) {
        if (cell === entry.cellId && !this.#linked.has(entry.area)) this.#repaint(entry, outputs, running);
        if (cell === entry.laterId && !this.#linked.has(entry.laterArea)) entry.paint(outputs, entry.laterArea);
      }
    });
    connection.on('answered', ({ cell, variables }) => {
      for (const entry of this.#entries) if (entry.cellId === cell) entry.variables = variables;
    });
  }

  /**
   * A cell counts as running from when it is sent, since a busy server may be slow to say so.
   * @param {unknown} _
   * @param {Kernel.IAnyMessageArgs} sent
   */
  #onAnyMessage(_, { direction, msg: { channel, header } }) {
    const isInTurn = channel === 'shell' && !header.subshell_id;
    if (direction === 'send' && header.msg_type === 'execute_request' && isInTurn) this.#isExecuting = true;
  }

  /** @param {KernelMessage.IMessage} message */
  #hear({ header, parent_header, content }) {
    const request = /** @type {{msg_type?: string, subshell_id?: string}} */ (parent_header);
    if (header.msg_type !== 'status' || request.msg_type !== 'execute_request' || request.subshell_id) return;
    this.#isExecuting = /** @type {{execution_state?: string}} */ (content).execution_state === 'busy';
    this.#servePython();
  }

  /**
   * @param {Entry} entry
   * @param {import('./types.d.ts').Repaint['outputs']} outputs
   * @param {boolean} isRunning
   */
  #repaint(entry, outputs, isRunning) {
    entry.paint(outputs);
    if (isRunning) entry.run();
    else entry.end();
    this.#servePython();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.isComposing) return;
    if (event.key === 'Escape') this.#connection.panel.content.activate();
    if (event.key !== 'Enter' || event.shiftKey) return;
    event.preventDefault();
    const text = this.#field.value.trim();
    if (!text) return;
    this.#field.value = '';
    const side = /^(?:%%?|\/)btw\b\s*(.*)/is.exec(text);
    const isCommand = /^(?:%[a-z]{2}.*|\/[a-z][\w:-]+)$/i.test(text); // but "/tmp is full" is a message
    if (side) void this.#send(text, `%%btw\n${side[1]}`, {}, { magic: 'btw', text: side[1] });
    else if (isCommand) void this.#send(text, `%${text.slice(1)}`, {}, null);
    else void this.#send(text, `%%ask\n${text}`, this.#context(), { magic: 'ask', text });
    this.#selection = { cell: '', text: '' };
    this.#describe();
  }

  /** @returns {Context} */
  #context() {
    const cell = this.#connection.panel.content.activeCell;
    if (!cell) return {};
    const [{ editor, model }, source] = [cell, cell.model.sharedModel.getSource()];
    const range = editor?.getSelection();
    const [from, to] = editor && range ? [editor.getOffsetAt(range.start), editor.getOffsetAt(range.end)] : [0, 0];
    const inOutput = this.#selection.cell === model.id ? this.#selection.text : '';
    const selection = inOutput || source.slice(Math.min(from, to), Math.max(from, to));
    return selection ? { cell: model.id, source, selection } : { cell: model.id };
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
    entry.fixes = (context.traceback && context.cell) || '';
    const metadata = { cellId: entry.cellId, turnwise: { box: context, fix: entry.fixes } };
    entry.run();
    entry.node.scrollIntoView();
    this.#store();
    try {
      if (JSON.stringify([code, context]).length > MAX_REQUEST_CHARACTERS)
        throw new Error('With its selection or cell, this is over 3 million characters. Nothing was sent.');
      const kernel = await this.#loadedKernel(entry);
      entry.run();
      if (beside && this.#isBusy) {
        entry.isBeside = true;
        this.#connection.send('ask', { ...beside, metadata });
      } else {
        await this.#execute(kernel, entry, code, metadata);
      }
    } catch (error) {
      const { message } = /** @type {Error} */ (error);
      entry.end(/^Canceled future|^Kernel is dead/.test(message) ? KERNEL_ENDED : message); // JupyterLab's words
      if (!entry.fixes && !entry.area.model.length) this.#field.value ||= text;
    }
    this.#store();
  }

  /** @param {Entry} entry */
  async #loadedKernel(entry) {
    await this.#connection.panel.sessionContext.ready;
    const kernel = this.#kernel;
    if (!kernel) throw new Error('This notebook has no kernel. Choose one, and ask again.');
    if (this.#connection.isOpen && !this.#loading) return kernel;
    const { isPython, canLoadBeside } = await describe(kernel);
    if (!isPython) throw new Error('Turnwise needs a Python kernel.');
    const mustWait = this.#isBusy && !canLoadBeside;
    entry.run(mustWait ? `${WAITS} This kernel cannot load Turnwise during one.` : 'Loading Turnwise…');
    this.#loading ??= this.#load(kernel, canLoadBeside).finally(() => {
      this.#loading = null;
    });
    await this.#loading;
    return kernel;
  }

  /**
   * @param {Kernel.IKernelConnection} kernel
   * @param {boolean} canLoadBeside
   */
  async #load(kernel, canLoadBeside) {
    if (this.#connection.isOpen) return;
    const greeted = new Promise((resolve) => {
      this.#onGreeted = () => resolve(null);
    });
    if (!this.#isBusy)
      await loadInTurn(kernel).then(() => pause(0)); // for its `idle` to be heard
    else if (canLoadBeside) await loadBeside(kernel);
    else await Promise.race([loadInTurn(kernel), greeted]); // it may be loaded, and not yet have said so to a new page
    await Promise.race([greeted, pause(GREETING_MS)]);
    if (!this.#connection.isOpen) throw new Error('Turnwise has loaded, but does not answer this page. Ask again.');
  }

  /**
   * @param {Kernel.IKernelConnection} kernel
   * @param {Entry} entry
   * @param {string} code
   * @param {any} metadata
   */
  async #execute(kernel, entry, code, metadata) {
    const future = kernel.requestExecute({ code, stop_on_error: false }, false, metadata);
    this.#linked.add(entry.area);
    entry.area.future = future;
    const queued = setTimeout(() => entry.run(WAITS), this.#isBusy ? 0 : QUEUED_MS);
    const begin = () => {
      clearTimeout(queued);
      future.removeMessageHook(begin);
      entry.run();
      return true;
    };
    future.registerMessageHook(begin);
    const { content } = await future.done.finally(() => clearTimeout(queued));
    if (content.status !== 'ok' && content.status !== 'error')
      throw new Error('A cell before this failed, so it was not sent. Ask again.');
    entry.end();
  }

  /** The long cell has ended while its neighbour's turn goes on, which may now have Python after all. */
  #servePython() {
    const waiting = this.#entries.filter((it) => it.isBeside && !it.code.startsWith('%%btw'));
    const kernel = this.#kernel;
    if (!waiting.length || !kernel || this.#stop.disabled || this.#isBusy) return;
    for (const entry of waiting) entry.isBeside = false;
    const [{ laterId, laterArea }] = waiting;
    const metadata = { cellId: laterId, turnwise: { box: { lends_python: true } } };
    this.#linked.add(laterArea);
    laterArea.future = kernel.requestExecute({ code: '%wait', stop_on_error: false }, false, metadata);
  }

  /** @param {import('./entry.js').Stored} stored */
  #add(stored) {
    const entry = new Entry(stored, this.#connection.panel.content.rendermime, (it) => this.#keep(it));
    this.#list.addWidget(entry);
    return entry;
  }

  /**
   * With the id that the kernel knows the turn by, so that an export and a replay find it.
   * @param {Entry} entry
   */
  #keep(entry) {
    const { content, context } = this.#connection.panel;
    const [doc, { id, code, outputs, later = [], variables }] = [context.model.sharedModel, entry.stored];
    if (doc.cells.some((it) => it.id === id)) return;
    const index = content.activeCellIndex + 1;
    const isLoaded =
      this.#kernel?.name === 'turnwise' ||
      doc.cells.slice(0, index).some((it) => /^\s*%(re)?load_ext turnwise/m.test(it.getSource()));
    const metadata = { trusted: true, ...answerMetadata(code, variables) };
    const kept = { id, cell_type: 'code', source: code, outputs: [...outputs, ...later], metadata };
    doc.insertCells(index, isLoaded ? [kept] : [{ cell_type: 'code', source: LOAD }, kept]);
    entry.dispose();
    this.#store();
  }

  /** Nothing stays under an old name, which another notebook may take. */
  #store() {
    const { path } = this.#connection.panel.context;
    if (path !== this.#path) writeEntries(this.#path, []);
    this.#path = path;
    const entries = this.#views.flatMap((it) => it.#entries);
    writeEntries(path, entries);
  }
}

/** @param {number} milliseconds */
function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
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
