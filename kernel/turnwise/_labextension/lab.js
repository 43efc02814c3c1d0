// JupyterLab's own modules. `load` fills these in before any other module of ours is imported.

/** @type {typeof import('@jupyterlab/apputils')} */
export let apputils;
/** @type {typeof import('@jupyterlab/codemirror')} */
export let codemirror;
/** @type {typeof import('@jupyterlab/coreutils')} */
export let coreutils;
/** @type {typeof import('@jupyterlab/notebook')} */
export let notebook;
/** @type {typeof import('@jupyterlab/outputarea')} */
export let outputarea;
/** @type {typeof import('@jupyterlab/ui-components')} */
export let components;
/** @type {typeof import('@jupyterlab/services')} */
export let services;
/** @type {typeof import('@lumino/coreutils')} */
export let lumino;
/** @type {typeof import('@lumino/widgets')} */
export let widgets;
/** @type {typeof import('@codemirror/state')} */
export let editorState;
/** @type {typeof import('@codemirror/view')} */
export let editorView;

/** @param {(name: string) => Promise<any>} borrow */
export async function load(borrow) {
  const from = (/** @type {string} */ scope, /** @type {string[]} */ ...names) =>
    Promise.all(names.map((name) => borrow(`${scope}/${name}`)));
  [
    [apputils, codemirror, coreutils, notebook, outputarea, components, services],
    [lumino, widgets],
    [editorState, editorView],
  ] = await Promise.all([
    from('@jupyterlab', 'apputils', 'codemirror', 'coreutils', 'notebook', 'outputarea', 'ui-components', 'services'),
    from('@lumino', 'coreutils', 'widgets'),
    from('@codemirror', 'state', 'view'),
  ]);
}
