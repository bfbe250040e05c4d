const { figures, axes } = JSON.parse(document.getElementById("data").textContent);
const plots = [...document.querySelectorAll(".plot")];

for (const plot of plots) {
  const { data, layout } = figures[plot.id];
  plot.style.height = `${layout.height}px`;
  Plotly.newPlot(plot, data, layout, { displayModeBar: false, scrollZoom: false });
}

function fitPlots() {
  for (const plot of plots) {
    const width = plot.clientWidth;
    if (width && width !== plot.layout.width) Plotly.relayout(plot, { width });
  }
}
addEventListener("resize", fitPlots);

// Plots are drawn in pixels, so lay the page out at the paper's width before it prints.
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    document.body.classList.toggle("paper", event === "beforeprint");
    fitPlots();
  });
}

document.querySelector(".pickers")?.addEventListener("change", ({ target }) => {
  const key = target.name;
  const { values, layout } = axes[target.value];
  const changes = { [`${key}axis.autorange`]: true };
  for (const [name, value] of Object.entries(layout)) changes[`${key}axis.${name}`] = value;
  Plotly.update("map", { [key]: values }, changes);
});
