// One notebook's link to a kernel that has Turnwise loaded. With any other kernel it sends nothing.

import { coreutils, services } from './lab.js';
import { hasStableIds, isPaired, isText } from './unsaved.js';

/** @import { Events, Panel } from './types.d.ts' */
/** @typedef {(args: any, begin: () => void) => unknown} Operation */

const PROTOCOL = 1;
/** @type {WeakSet<object>} Two views of one notebook hear the same call, and only one may act on it. */
const answered = new WeakSet();
/** @type {Set<Panel>} */
const panels = new Set();

export class Connection {
  /** @type {string | null} */
  #channel = null;
  /** @type {Map<string, ((data: any) => void)[]>} */
  #handlers = new Map();
  /** @type {Map<string, Operation>} */
  #operations = new Map();
  #writer = '';
  /** @type {string | null} That of a kernel that is restarting, whose last statuses still announce it. */
  #ended = null;

  /** @param {Panel} panel */
  constructor(panel) {
    this.panel = panel;
    const { sessionContext, context } = panel;
    sessionContext.iopubMessage.connect((_, message) => this.#hear(message), panel);
    sessionContext.kernelChanged.connect(() => this.#drop(), panel);
    sessionContext.statusChanged.connect((_, status) => {
      if (!/restarting|dead/.test(status)) return;
      this.#ended = this.#channel ?? this.#ended;
      this.#drop();
    }, panel);
    context.pathChanged.connect(() => this.send('renamed', this.#whereabouts()), panel);
    // A text notebook is saved without its outputs.
    context.saveState.connect((_, state) => state === 'completed' && !isText(context) && this.send('saved'), panel);
    const leave = () => this.send('leaving');
    window.addEventListener('pagehide', leave);
    panels.add(panel);
    panel.disposed.connect(() => {
      window.removeEventListener('pagehide', leave);
      panels.delete(panel);
      if (!this.views.length) leave();
    });
    this.on('status', ({ writer }) => {
      this.#writer = writer;
    });
    this.on('roll_call', () => this.send('here', this.#whereabouts()));
    this.on('closed', () => this.#drop());
    this.on('call', (call) => call.page === this.id && this.#answer(call));
  }

  /** The kernel knows this page by the session of its requests. */
  get id() {
    return this.panel.sessionContext.session?.kernel?.clientId;
  }

  get isOpen() {
    return this.#channel !== null;
  }

  /** This tab's views of the notebook. */
  get views() {
    return [...panels].filter((it) => it.context === this.panel.context);
  }

  /** All tabs write to one document, as with jupyter-collaboration. */
  get isShared() {
    return this.panel.context.model.collaborative === true;
  }

  /** Two tabs that make the same change to a shared document make it twice, so the kernel names one. */
  get isWriter() {
    return !this.isShared || this.#writer === this.id;
  }

  /**
   * @template {keyof Events} K
   * @param {K} kind
   * @param {(data: Events[K]) => unknown} handler
   */
  on(kind, handler) {
    this.#handlers.set(kind, [...(this.#handlers.get(kind) ?? []), handler]);
  }

  /**
   * Lets the kernel call this. What it returns or throws is the reply. Once it has called `begin`, the kernel waits for
   * that, though it may take long.
   * @param {string} name
   * @param {Operation} operation
   */
  serve(name, operation) {
    this.#operations.set(name, operation);
  }

  /**
   * On the control channel, which the kernel hears even while a cell blocks.
   * @param {string} kind
   * @param {object} fields
   */
  send(kind, fields = {}) {
    const kernel = this.panel.sessionContext.session?.kernel;
    if (!kernel || !this.#channel) return;
    const content = { comm_id: this.#channel, data: { kind, ...fields } };
    /** @type {any} Lab's types allow a comm message on the shell channel only. */
    const options = { msgType: 'comm_msg', channel: 'control', session: kernel.clientId, content };
    const message = /** @type {any} */ (services.KernelMessage.createMessage(options));
    kernel.sendControlMessage(message).dispose(); // no `idle` follows, so its future would never finish
  }

  /** @param {import('@jupyterlab/services').KernelMessage.IMessage} message */
  #hear(message) {
    const announced = message.header.msg_type === 'status' && message.metadata.turnwise;
    if (typeof announced === 'string' && announced !== this.#channel && announced !== this.#ended) {
      this.#drop();
      this.#channel = announced;
      // Until the document is loaded, there are no cells to repaint.
      void this.panel.context.ready.then(() => {
        this.send('hello', { protocol: PROTOCOL, ...this.#whereabouts() });
        this.#emit('greeted', {});
      });
      this.panel.addClass('turnwise-connected');
      this.#emit('connected', {});
    } else if (services.KernelMessage.isCommMsgMsg(message) && message.content.comm_id === this.#channel) {
      this.#emit(String(message.content.data.kind), message.content.data);
    }
  }

  #whereabouts() {
    const { context } = this.panel;
    const root = coreutils.PageConfig.getOption('serverRoot');
    const first = hasStableIds(context) ? context.model.sharedModel.cells[0] : null;
    return {
      root,
      path: context.localPath,
      first_cell: first?.id ?? '',
      is_shared: this.isShared,
      is_paired: isPaired(context),
    };
  }

  /** @param {Events['call']} call */
  #answer(call) {
    if (answered.has(call)) return;
    answered.add(call);
    try {
      const operation = this.#operations.get(call.op);
      if (!operation) throw new Error('This page is older than the kernel. Reload it.');
      const value = operation(call.arguments, () => this.send('begun', { id: call.id }));
      this.send('reply', { id: call.id, value: value ?? null });
    } catch (error) {
      this.send('reply', { id: call.id, error: error instanceof Error ? error.message : String(error) });
    }
  }

  #drop() {
    if (!this.isOpen) return;
    this.#channel = null;
    this.panel.removeClass('turnwise-connected');
    this.#emit('disconnected', {});
  }

  /**
   * @param {string} kind
   * @param {object} data
   */
  #emit(kind, data) {
    for (const handler of this.#handlers.get(kind) ?? []) handler(data);
  }
}
