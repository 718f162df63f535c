// Measures a report as the browser has laid it out, and replaces it by the result, as JSON.
const faults = [];
const page = document.documentElement;
const charts = [...document.querySelectorAll("svg")];
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const within = (a, b) => a.left >= b.left - 1 && a.right <= b.right + 1 && a.top >= b.top - 1 && a.bottom <= b.bottom + 1;

if (page.scrollWidth > page.clientWidth) faults.push("the page scrolls sideways");
for (const element of document.querySelectorAll("[src], [href], script"))
  if (element !== document.currentScript) faults.push(`the page loads or runs a ${element.tagName}`);
for (const chart of charts) {
  const name = chart.getAttribute("aria-label");
  const labels = [...chart.querySelectorAll("text")].map((label) => [label.textContent, label.getBoundingClientRect()]);
  for (const [i, [text, box]] of labels.entries()) {
    if (!within(box, chart.getBoundingClientRect())) faults.push(`${name}: "${text}" is cut off`);
    if (labels.slice(0, i).some(([, other]) => overlap(box, other))) faults.push(`${name}: "${text}" covers a label`);
  }
  if (![...chart.querySelectorAll(".ok, .best")].some((path) => path.getBBox().x > 0)) faults.push(`${name}: no data`);
}

const result = {
  faults,
  title: document.title,
  listing: document.querySelector("pre").textContent,
  charts: charts.length,
  elements: document.querySelectorAll("*").length,
  height: page.scrollHeight,
};
document.body.textContent = JSON.stringify(result).replace(/[<>&]/g, (sign) => `\\u00${sign.charCodeAt(0).toString(16)}`);
