// Ties a report's timeline, diagrams and screenshots together. The page can be read without it.

/** @param {string} selector */
const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

const rows = all('.row');
const frames = all('.row[data-picture]');
const pictures = all('script[type="image/png"]');

/**
 * Scrolls one pane, and not the page around it.
 * @param {Element | null} element
 * @param {HTMLElement} pane
 */
function reveal(element, pane) {
  const [box, view] = [element?.getBoundingClientRect(), pane.getBoundingClientRect()];
  if (box?.height && (box.top < view.top || box.bottom > view.bottom)) {
    pane.scrollTop += box.top - view.top - Math.max(0, view.height - box.height) / 2;
  }
}

/** @param {number} index */
function showFrame(index) {
  const picture = pictures[Number(frames[index]?.dataset.picture)];
  if (!picture) return;
  byId('picture').src = `data:image/png;base64,${picture.textContent}`;
  byId('frame').value = String(index);
  byId('position').value = `${index + 1} of ${frames.length}`;
}

/**
 * Marks a row and its state, and shows the page as it last looked by then.
 * @param {HTMLElement | undefined} row
 */
function select(row) {
  if (!row) return;
  for (const marked of all('.current')) marked.classList.remove('current');
  const [diagram, node] = row.dataset.state?.split('-') ?? [];
  const state = document.querySelector(`[data-diagram="${diagram}"] .state-${node}`);
  for (const element of [row, state]) element?.classList.add('current');
  reveal(state, byId('diagrams'));
  reveal(row, byId('rows'));
  // The rows around it get their real heights only once they are near the view.
  requestAnimationFrame(() => requestAnimationFrame(() => reveal(row, byId('rows'))));
  showFrame(frames.indexOf(rows.slice(0, rows.indexOf(row) + 1).findLast((it) => it.dataset.picture) ?? row));
}

/** @param {number} by */
const stepFrame = (by) => select(frames[Number(byId('frame').value) + by]);

function filter() {
  const topics = new Set(all('#timeline :checked').map((box) => box.getAttribute('value')));
  const words = byId('search').value.toLowerCase();
  for (const row of rows) {
    row.hidden = !topics.has(row.classList[1]) || !row.textContent?.toLowerCase().includes(words);
  }
  for (const chunk of all('.chunk')) {
    const shown = chunk.querySelectorAll('.row:not([hidden])').length;
    chunk.style.setProperty('--rows', String(shown));
    chunk.hidden = shown === 0;
  }
}

/**
 * Goes to the next time that the run was in a state of a diagram.
 * @param {Element} target
 */
function visit(target) {
  const shape = target.closest('[class*="state-"]');
  const node = shape?.getAttribute('class')?.match(/state-(\d+)/)?.[1];
  const anchor = `${shape?.closest('figure')?.dataset.diagram}-${node}`;
  const entries = all(`.row.state[data-state="${anchor}"]`);
  select(entries[(entries.indexOf(all('.row.current')[0]) + 1) % entries.length]);
}

byId('rows').onclick = ({ target }) => {
  select(/** @type {HTMLElement} */ (/** @type {Element} */ (target).closest('.row')));
};
byId('diagrams').onclick = ({ target }) => visit(/** @type {Element} */ (target));
byId('timeline').oninput = filter;
byId('previous').onclick = () => stepFrame(-1);
byId('next').onclick = () => stepFrame(1);
byId('frame').oninput = () => stepFrame(0);
byId('picture').onclick = () => byId('picture').classList.toggle('large');
document.onkeydown = ({ key, target }) => {
  if (key === 'Escape') byId('picture').classList.remove('large');
  if (target instanceof HTMLInputElement) return;
  if (key === 'ArrowLeft') stepFrame(-1);
  if (key === 'ArrowRight') stepFrame(1);
};

// A failure's own screenshot is at the top already.
byId('film').hidden = frames.length <= all('#outcome img').length;
byId('frame').max = String(frames.length - 1);
showFrame(0);
if (!document.body.classList.contains('done')) select(rows.at(-1));
