// Files that the page hands to the browser to save.

const NUMBER = /^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?%?$/;
const FORMULA = /^[=+\-@]+[^=+\-@]/;

export function saveAs(name, blob) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// The byte-order mark tells Excel that it is UTF-8.
export function saveCsv(name, rows) {
  saveAs(name, new Blob(["\ufeff", ...rows.map((row) => `${row.map(csvCell).join(",")}\n`)], { type: "text/csv" }));
}

// What a spreadsheet would run as a formula gets a quote in front, as in the files that the commands write.
function csvCell(value) {
  const cell = String(value ?? "");
  const text = FORMULA.test(cell.trim()) && !NUMBER.test(cell.trim()) ? `'${cell}` : cell;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
