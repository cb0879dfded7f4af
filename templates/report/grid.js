// Sorting, filtering and paging. Only one page of rows is ever in the document, so large tables stay quick.

// So that "pt 4o" finds Pt_4O and Pt-4O, "CO2" finds CO₂, and either minus sign finds the other.
const searchable = text => text.normalize("NFKC").toLowerCase().replace(/[−–]/g, "-").replace(/_|(?<=\w)-/g, " ");

// A number may come as text, with its error: "-1.42 ± 0.10".
const numeric = cell => typeof cell === "number" || /^-?\d+\.\d+( ±|$)/.test(cell);

for (const grid of document.querySelectorAll(".grid")) {
  const all = JSON.parse(grid.querySelector("script").textContent);
  const heads = [...grid.querySelectorAll("th")];
  const size = Number(grid.dataset.page);
  const collator = new Intl.Collator("en", { numeric: true });
  const fractional = heads.map((_, i) => all.some(row => typeof row[i] === "number" && !Number.isInteger(row[i])));
  const input = grid.querySelector("input");
  let rows = all, first = 0, texts;

  const text = (cell, i) =>
    cell === null ? "" : typeof cell === "number" && fractional[i] ? cell.toFixed(grid.dataset.digits) : String(cell);

  const show = () => {
    const body = grid.querySelector("tbody");
    body.replaceChildren();
    for (const row of rows.slice(first, first + size)) {
      const line = body.insertRow();
      row.forEach((cell, i) => {
        const box = line.insertCell();
        box.textContent = text(cell, i);
        box.dataset.column = heads[i].textContent;
        const { length } = box.textContent, words = box.textContent.includes(" ");
        box.className = numeric(cell) ? "number" : length > (words ? 30 : 56) ? "long" : length > 18 ? "wide" : "";
      });
    }
    const count = grid.querySelector(".count");
    const part = rows.length > size ? `${first + 1} to ${Math.min(first + size, rows.length)} of ` : "";
    if (count) count.textContent = `${part}${rows.length} ${rows === all ? "rows" : `of ${all.length} rows match`}`;
  };

  heads.forEach((head, i) => {
    head.classList.toggle("number", all.some(row => numeric(row[i])));
    head.addEventListener("click", () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of heads) other.removeAttribute("aria-sort");
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      const order = ({ [i]: a }, { [i]: b }) =>
        a === null || b === null
          ? (a === null) - (b === null)
          : sign * (numeric(a) && numeric(b) ? parseFloat(a) - parseFloat(b) : collator.compare(a, b));
      for (const list of new Set([all, rows])) list.sort(order);
      first = 0;
      show();
    });
  });

  const turn = step => () => {
    if (first + step >= 0 && first + step < rows.length) first += step;
    show();
  };
  grid.querySelector(".back")?.addEventListener("click", turn(-size));
  grid.querySelector(".on")?.addEventListener("click", turn(size));

  // Rows that hold the text as it is shown; if there are none, those that hold each of its words.
  const filter = () => {
    const wanted = searchable(input.value).trim();
    const holding = parts => all.filter(row => parts.every(part => texts.get(row).includes(part)));
    if (wanted) texts ??= new Map(all.map(row => [row, searchable(row.map(text).join("\t"))]));
    rows = wanted ? holding([wanted]) : all;
    if (!rows.length) rows = holding(wanted.split(/\s+/));
    first = 0;
    show();
  };
  input?.addEventListener("input", filter);
  // After Back the browser restores the text only once the scripts have run.
  if (input) addEventListener("pageshow", event => event.persisted || filter());
  show();
}
