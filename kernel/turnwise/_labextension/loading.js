// Loading Turnwise into a Python kernel at the box's first use, even while a cell runs.
//
// ipykernel runs a request that comes on the control channel at once, on that channel's thread. A subshell would too,
// but only from ipykernel 7, and it takes over where the running cell's threads print.

import { lumino, services } from './lab.js';

/** @import { Kernel } from '@jupyterlab/services' */

export const LOAD = '%load_ext turnwise';
const NOT_INSTALLED =
  "This kernel's Python does not have Turnwise. Install it there with %pip install, as you did for JupyterLab, and ask again.";

// The end of our request must not pass for the end of the user's cell. At `post_execute` matplotlib would show and close
// a half-drawn figure, and at `idle` the server would count the kernel as unused, and might cull it.
const END_UNSEEN = `
import threading

def skip_once(owner, method, skipped, thread=threading.current_thread()):
    original = getattr(owner, method)

    def instead(what, *arguments, **options):
        if what != skipped or threading.current_thread() is not thread:
            return original(what, *arguments, **options)
        setattr(owner, method, original)

    setattr(owner, method, instead)

skip_once(get_ipython().events, "trigger", "post_execute")
skip_once(get_ipython().kernel, "_publish_status", "idle")
`;

/**
 * By its spec, since a busy kernel does not say what it is.
 * @param {Kernel.IKernelConnection} kernel
 */
export async function describe(kernel) {
  const spec = await kernel.spec;
  const language = spec?.language ?? (await kernel.info).language_info.name;
  return { isPython: /^python/i.test(language), canLoadBeside: !!spec?.argv.some((it) => /^ipykernel/.test(it)) };
}

/**
 * As a cell that is not in the notebook, so it waits its turn.
 * @param {Kernel.IKernelConnection} kernel
 */
export async function loadInTurn(kernel) {
  const request = { code: LOAD, stop_on_error: false };
  check((await kernel.requestExecute(request, true, { cellId: `box-${lumino.UUID.uuid4()}` }).done).content);
}

/**
 * The loading itself is an expression, which IPython evaluates with none of a cell's hooks in place.
 * @param {Kernel.IKernelConnection} kernel
 */
export async function loadBeside(kernel) {
  const content = {
    code: `exec(${JSON.stringify(END_UNSEEN)}, {})`,
    user_expressions: { loaded: 'get_ipython().extension_manager.load_extension("turnwise")' },
    silent: true,
    store_history: false,
    allow_stdin: true, // the kernel has one such flag, and the running cell may yet call `input`
    stop_on_error: false,
  };
  /** @type {any} Lab's types allow this request on the shell channel only. */
  const options = { msgType: 'execute_request', channel: 'control', session: kernel.clientId, content };
  const future = kernel.sendControlMessage(/** @type {any} */ (services.KernelMessage.createMessage(options)), true);
  /** @type {any} */
  const reply = await new Promise((resolve, reject) => {
    future.onReply = resolve;
    future.done.catch(reject);
  });
  future.dispose();
  // In place of the `idle` that was skipped, for a cell that has ended meanwhile.
  kernel.requestExecute({ code: '', silent: true, stop_on_error: false });
  check(reply.content.user_expressions?.loaded ?? reply.content);
}

/** @param {{status: string, ename?: string, evalue?: string}} outcome */
function check({ status, ename, evalue }) {
  if (status === 'ok') return;
  if (status !== 'error') throw new Error('A cell before this failed, so it was not sent. Ask again.');
  const isMissing = evalue === "No module named 'turnwise'";
  throw new Error(isMissing ? NOT_INSTALLED : `Turnwise did not load. ${ename}: ${evalue}`);
}
