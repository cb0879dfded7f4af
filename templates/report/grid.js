// Sorting, filtering and paging. Only one page of rows is ever in the document, so large tables stay quick.
for (const grid of document.querySelectorAll(".grid")) {
  const all = JSON.parse(grid.querySelector("script").textContent);
  const heads = [...grid.querySelectorAll("th")];
  const size = Number(grid.dataset.page);
  const collator = new Intl.Collator("en", { numeric: true });
  const fractional = heads.map((_, i) => all.some(row => typeof row[i] === "number" && !Number.isInteger(row[i])));
  let rows = all, first = 0;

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
        const { length } = box.textContent;
        box.className = typeof cell === "number" ? "number" : length > 56 ? "long" : length > 18 ? "wide" : "";
      });
    }
    const count = grid.querySelector(".count");
    if (count) count.textContent = `Rows ${Math.min(first + 1, rows.length)} to ${Math.min(first + size, rows.length)} of ${rows.length}`;
  };

  heads.forEach((head, i) => {
    head.classList.toggle("number", all.some(row => typeof row[i] === "number"));
    head.addEventListener("click", () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of heads) other.removeAttribute("aria-sort");
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      const order = ({ [i]: a }, { [i]: b }) =>
        a === null || b === null
          ? (a === null) - (b === null)
          : sign * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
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
  grid.querySelector("input")?.addEventListener("input", event => {
    const wanted = event.target.value.toLowerCase();
    rows = all.filter(row => row.join("\t").toLowerCase().includes(wanted));
    first = 0;
    show();
  });
  show();
}
