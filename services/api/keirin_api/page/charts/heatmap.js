import { figure } from "../core/format.js";
import { colour } from "../core/theme.js";
import { surface } from "./surface.js";

const FULL = 127;

export function heatmap(label, { limit, cells }) {
  function draw(context, width, height) {
    const [wide, high] = [width / cells[0].length, height / cells.length];
    const edge = (index, size) => Math.round(index * size);
    cells.forEach((row, i) =>
      row.forEach((cell, j) => {
        context.fillStyle = colour(cell < 0 ? "bad" : "accent");
        context.globalAlpha = Math.abs(cell) / FULL;
        const [x, y] = [edge(j, wide), edge(i, high)];
        context.fillRect(x, y, edge(j + 1, wide) - x, edge(i + 1, high) - y);
      }),
    );
    return (x, y) => {
      const cell = cells[Math.floor(y / high)]?.[Math.floor(x / wide)];
      return cell === undefined ? null : { title: figure((cell / FULL) * limit), lines: [] };
    };
  }

  return surface({ label, draw }).element;
}
