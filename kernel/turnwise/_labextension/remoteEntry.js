// A module-federation container, written by hand so that there is no build step. It shares nothing, and borrows the
// application's own modules.
(() => {
  const here = /** @type {HTMLScriptElement} */ (document.currentScript).src;
  /** @type {Record<string, Record<string, {loaded?: boolean, get(): Promise<() => unknown>}>>} */
  let scope;

  /** @param {string} name */
  async function borrow(name) {
    const versions = Object.values(scope[name]);
    return (await (versions.find((version) => version.loaded) ?? versions[0]).get())();
  }

  const host = /** @type {{_JUPYTERLAB?: Record<string, unknown>}} */ (window);
  host._JUPYTERLAB ??= {};
  host._JUPYTERLAB.turnwise = {
    /** @param {typeof scope} given */
    init(given) {
      scope = given;
    },
    async get() {
      await (await import(new URL('lab.js', here).href)).load(borrow);
      const { plugin } = await import(new URL('index.js', here).href);
      return () => ({ __esModule: true, default: [plugin] }); // not the module itself, since Lab writes to it
    },
  };
})();
