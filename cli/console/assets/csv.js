// Delimited text as rows, with RFC 4180's quoting.

/** Stops after `maxRows`. A quote that is never closed runs to the end of the text. */
export function parse(text, delimiter, maxRows) {
  const rows = [];
  let [row, field, isQuoted] = [[], "", false];
  for (let place = 0; place < text.length && rows.length < maxRows; place++) {
    const letter = text[place];
    if (isQuoted) {
      if (letter !== '"') field += letter;
      else if (text[place + 1] === '"') field += text[++place];
      else isQuoted = false;
    } else if (letter === '"' && field === "") {
      isQuoted = true;
    } else if (letter === delimiter || letter === "\n") {
      row.push(field);
      field = "";
      if (letter === "\n") rows.push(row.splice(0));
    } else if (letter !== "\r") {
      field += letter;
    }
  }
  if (rows.length < maxRows && (field || row.length)) rows.push([...row, field]);
  return rows;
}

/** Whichever cuts the first row into the most fields. */
export function guessDelimiter(text) {
  const width = (delimiter) => parse(text, delimiter, 1)[0]?.length ?? 0;
  return [",", ";", "\t", "|"].reduce((best, other) => (width(other) > width(best) ? other : best));
}
