// The faults that happen in the page. Each needs markup that the server sends only when it springs that fault.

const modal = document.querySelector('dialog');
const decoy = document.getElementById('decoy');

document.addEventListener('input', () => modal?.showModal(), { once: true });

// The decoy stands just before the submit button, so it appears under the pointer and pushes that button down.
decoy?.nextElementSibling?.addEventListener('pointerover', () => decoy.removeAttribute('hidden'), { once: true });

for (const button of document.querySelectorAll('.subscribe')) {
  button.addEventListener('click', () => fetch('/subscribe', { method: 'POST', keepalive: true }));
}
