// Every string reaches the page through here or through textContent, so none is ever parsed as markup.

export const byId = (id) => document.getElementById(id);

/** `children` are elements and strings; any other value is left out. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child instanceof Node || typeof child === "string"));
  return made;
}

export function button(properties, words, act) {
  const made = element("button", { type: "button", ...properties }, words);
  made.addEventListener("click", act);
  return made;
}

export const onClick = (id, act) => byId(id).addEventListener("click", act);
