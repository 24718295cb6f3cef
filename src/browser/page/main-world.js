// The only script in the page's own world. It shows the others each shadow root as it is attached, which no
// observer reports, and which for a closed root is the one chance to get at it.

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
