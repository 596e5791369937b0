for (const title of document.querySelectorAll("th")) {
  title.addEventListener("click", () => {
    const numeric = title.classList.contains("number");
    const order = title.getAttribute("aria-sort");
    const descending = order ? order === "ascending" : numeric;
    const body = title.closest("table").tBodies[0];
    const cell = row => row.cells[title.cellIndex].textContent;
    const compare = numeric
      ? (a, b) => (parseFloat(cell(a)) || 0) - (parseFloat(cell(b)) || 0)
      : (a, b) => cell(a).localeCompare(cell(b));
    for (const other of title.parentNode.cells) other.removeAttribute("aria-sort");
    title.setAttribute("aria-sort", descending ? "descending" : "ascending");
    for (const row of [...body.rows].sort((a, b) => (descending ? compare(b, a) : compare(a, b)))) body.append(row);
  });
}
