// The only script in the page's own world. It shows the others each shadow root as it is attached, which no
// observer reports, and which for a closed root is the one chance to get at it. It also shows them the elements
// that the page waits to see scrolled into view, as a list does that has more to load.

const { apply } = Reflect;
const { dispatchEvent } = EventTarget.prototype;
const { appendChild, removeChild } = Node.prototype;
// A node passes between worlds as an event's related target, where any other object would be copied.
const carrier = new Comment();
const handOver = new FocusEvent('rutter:carrier', { relatedTarget: carrier });
const PlainEvent = Event;
let handedOver = false;

Element.prototype.attachShadow = new Proxy(Element.prototype.attachShadow, {
  apply(attachShadow, host, options) {
    const root = apply(attachShadow, host, options);
    if (!handedOver) apply(dispatchEvent, window, [handOver]);
    handedOver = true;
    apply(appendChild, root, [carrier]);
    apply(dispatchEvent, window, [new PlainEvent('rutter:root')]);
    apply(removeChild, root, [carrier]);
    return root;
  },
});

IntersectionObserver.prototype.observe = new Proxy(IntersectionObserver.prototype.observe, {
  apply(observe, observer, [target]) {
    apply(observe, observer, [target]);
    apply(dispatchEvent, target, [new PlainEvent('rutter:sentinel', { composed: true })]);
  },
});
