// Places the pages. Drawn by their links, real sites are hairballs, since menus join every page to every other.
// So each page that led to others is the centre of a disc with its childless pages around it, and each disc lies as
// near to its parent's as there is room.
"use strict";

function layOut({ pages, roots, children }) {
  const SPACING = 7;
  const GAP = 9;
  const CELL = 80;
  const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
  const nodes = pages.map(([url, title, links, images, characters], id) => (
    { id, url, name: title || url, links, images, characters, below: 0, x: 0, y: 0, disc: 0, parent: null }
  ));
  const cells = new Map();

  function cellsUnder(x, y, radius) {
    const found = [];
    for (let column = Math.floor((x - radius) / CELL); column * CELL <= x + radius; column++) {
      for (let row = Math.floor((y - radius) / CELL); row * CELL <= y + radius; row++) found.push(column * 65536 + row);
    }
    return found;
  }

  function isFree(x, y, radius) {
    const isClear = (other) => Math.hypot(other.x - x, other.y - y) >= other.disc + radius;
    return cellsUnder(x, y, radius).every((cell) => cells.get(cell)?.every(isClear) ?? true);
  }

  // Walks a spiral around the parent. A parent with many discs goes on near where the last one was put.
  function placeDisc(node, around) {
    for (let step = Math.max(0, (around.searched ?? 0) - 3000); ; step++) {
      const distance = SPACING * Math.sqrt(step) * (1 + step / 50000);
      node.x = around.x + distance * Math.cos(step * GOLDEN_ANGLE) * 1.15;
      node.y = around.y + distance * Math.sin(step * GOLDEN_ANGLE) / 1.15;
      if (isFree(node.x, node.y, node.disc + GAP)) {
        around.searched = step;
        break;
      }
    }
    for (const cell of cellsUnder(node.x, node.y, node.disc)) {
      if (!cells.has(cell)) cells.set(cell, []);
      cells.get(cell).push(node);
    }
  }

  const ordered = [...roots];
  for (const id of ordered) {
    for (const child of children[id]) {
      nodes[child].parent = nodes[id];
      ordered.push(child);
    }
  }
  for (const id of ordered.reverse()) if (nodes[id].parent) nodes[id].parent.below += nodes[id].below + 1;

  const origin = { x: 0, y: 0 };
  const largestLast = (ids) => ids.map((id) => nodes[id]).sort((a, b) => a.below - b.below || b.id - a.id);
  const waiting = largestLast(roots);
  let branches = 0;
  while (waiting.length) {
    const node = waiting.pop();
    const leaves = children[node.id].map((id) => nodes[id]).filter((child) => !child.below);
    const startsBranch = !node.parent?.parent || node.below > Math.max(50, nodes.length / 10);
    node.hue = startsBranch ? (215 + 137.5 * branches++) % 360 : node.parent.hue;
    node.disc = SPACING * (leaves.length ? Math.sqrt(leaves.length + 3) + 0.9 : 1.3);
    placeDisc(node, node.parent ?? origin);
    leaves.forEach((leaf, place) => {
      const distance = SPACING * Math.sqrt(place + 3.5);
      const angle = leaves.length < 9 ? (2 * Math.PI * place) / leaves.length : place * GOLDEN_ANGLE;
      const reach = leaves.length < 9 ? node.disc - SPACING * 0.95 : distance;
      Object.assign(leaf, { x: node.x + reach * Math.cos(angle), y: node.y + reach * Math.sin(angle), hue: node.hue });
    });
    for (const child of largestLast(children[node.id])) if (child.below) waiting.push(child);
  }
  return nodes;
}
