// JupyterLab's own modules. `load` fills these in before any other module of ours is imported.

/** @type {typeof import('@jupyterlab/apputils')} */
export let apputils;
/** @type {typeof import('@jupyterlab/coreutils')} */
export let coreutils;
/** @type {typeof import('@jupyterlab/notebook')} */
export let notebook;
/** @type {typeof import('@jupyterlab/services')} */
export let services;
/** @type {typeof import('@lumino/widgets')} */
export let widgets;

/** @param {(name: string) => Promise<any>} borrow */
export async function load(borrow) {
  const ofLab = ['apputils', 'coreutils', 'notebook', 'services'].map((name) => `@jupyterlab/${name}`);
  [apputils, coreutils, notebook, services, widgets] = await Promise.all([...ofLab, '@lumino/widgets'].map(borrow));
}
