// Reads a typed number, so that the form can show what it sends.

const PLAIN = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i;
const READS_TWO_WAYS = /^[-+]?[1-9]\d{0,2}[.,]\d{3}$/;

// `format` is that of the training file, if it is still known. Null leaves the text for the model to read as it did
// that file, as it must with $1,200 or 45%.
export function readNumber(typed, name, format) {
  const text = typed.trim();
  const number = PLAIN.test(text) ? Number(text.replace(",", ".")) : NaN;
  if (!Number.isFinite(number)) return null;
  if (!READS_TWO_WAYS.test(text)) return number;
  if (!format) return text.includes(".") ? number : null;
  const hadCommas = (format.decimal === ",") !== Boolean(format.decimal_exceptions?.includes(name));
  const isGrouped = text.includes(",") ? !hadCommas : hadCommas && format.in_thousands?.includes(name);
  return isGrouped ? Number(text.replace(/[.,]/, "")) : number;
}

export const isInDoubt = (typed) => typed.includes(",") || READS_TWO_WAYS.test(typed.trim());
