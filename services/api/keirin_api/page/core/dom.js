// Builds elements. A string always becomes a text node or an attribute's value, and is never parsed as markup.

// h("a.button", { href }, "Text"). The attributes are optional, and children that are null or false are left out.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return furnished(document.createElement(tag), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return furnished(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Returns a function that fills the element only when its state has changed, so that focus and selection survive.
export function refilling(element, render) {
  let last;
  return (...state) => {
    const next = JSON.stringify(state);
    if (next !== last) fill(element, render(...state));
    last = next;
  };
}

// Like fill, but the child that holds the focus stays in place while the others move around it.
export function arrange(parent, children) {
  if (children.length === parent.children.length && children.every((child, i) => child === parent.children[i])) return;
  const focused = children.findIndex((child) => child.contains(document.activeElement));
  if (focused < 0) return parent.replaceChildren(...children);
  for (const child of [...parent.children]) if (child !== children[focused]) child.remove();
  parent.prepend(...children.slice(0, focused));
  parent.append(...children.slice(focused + 1));
}

function furnished(element, classes, rest) {
  const hasAttributes = rest[0] != null && Object.getPrototypeOf(rest[0]) === Object.prototype;
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(hasAttributes ? rest.shift() : {})) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--"))
      element.style.setProperty(name, value); // the CSP forbids a style attribute
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}
