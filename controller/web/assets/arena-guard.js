// @ts-check
// Runs in a model's page before anything of the model's. The page's policy stops requests. This takes away
// what no policy covers: WebRTC, a link that opens a connection, and a new frame that would have both again.

(() => {
  // The page can replace any method later, so those that the checks rest on are taken now.
  const { apply } = Reflect;
  const { includes, startsWith, endsWith, toLowerCase } = String.prototype;
  const scope = /** @type {Record<string, any>} */ (window);
  /** @type {(method: Function, text: string, part?: string) => any} */
  const call = (method, text, part) => apply(method, text, [part]);
  const refuse = () => {
    throw new TypeError("The arena does not allow this.");
  };

  for (const name of Object.getOwnPropertyNames(window)) {
    if (/^(webkit)?RTC|^XSLTProcessor$/.test(name)) delete scope[name];
  }

  scope.trustedTypes?.createPolicy("default", {
    /** @type {(markup: string, type: string, sink: string) => string} */
    createHTML: (markup, _, sink) => {
      const text = call(toLowerCase, markup);
      if (call(includes, text, "srcdoc") || call(includes, text, "<link")) refuse();
      if (call(includes, text, "<iframe") || call(includes, text, "<frame")) refuse();
      if (call(includes, sink, "srcdoc") || call(startsWith, sink, "DOMParser")) refuse();
      // Two writes could spell a word between them.
      return call(startsWith, sink, "Document write") ? `${markup}\n` : markup;
    },
    createScript: (/** @type {string} */ script) => script,
    createScriptURL: refuse,
  });

  /** @type {(owner: any, method: string, place: number) => void} */
  const checkTagName = (owner, method, place) => {
    const original = owner[method];
    owner[method] = function (/** @type {unknown[]} */ ...given) {
      if (given.length > place) {
        const written = `${given[place] ?? ""}`;
        const name = `:${call(toLowerCase, written)}`;
        if (call(endsWith, name, ":link") || call(endsWith, name, "frame")) refuse();
        given[place] = written;
      }
      return apply(original, this, given);
    };
  };
  checkTagName(Document.prototype, "createElement", 0);
  checkTagName(Document.prototype, "createElementNS", 1);
  checkTagName(DOMImplementation.prototype, "createDocument", 1);
  const { define } = CustomElementRegistry.prototype;
  CustomElementRegistry.prototype.define = function (name, kind) {
    apply(define, this, [name, kind]);
  };
  // These parse markup without asking the policy.
  for (const owner of /** @type {any[]} */ ([Element.prototype, ShadowRoot.prototype, Document])) {
    delete owner.setHTML;
    delete owner.parseHTML;
  }

  // A page without an origin has no storage, and many would stop at the error.
  for (const name of ["localStorage", "sessionStorage"]) {
    const items = new Map();
    const value = {
      getItem: (/** @type {string} */ key) => items.get(key) ?? null,
      setItem: (/** @type {string} */ key, /** @type {unknown} */ item) => void items.set(key, `${item}`),
      removeItem: (/** @type {string} */ key) => void items.delete(key),
      clear: () => items.clear(),
    };
    Object.defineProperty(window, name, { value });
  }
})();
