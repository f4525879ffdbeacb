// Draws each figure for the view that its section's picker shows.
// `runexp update` replaces its own sections alone, so their charts have a block of JSON to themselves.
for (const content of document.querySelectorAll("script[type='application/json']")) {
  const { slots, arrays } = JSON.parse(content.textContent);
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#5b6573" };
  const axis = {
    automargin: true, gridcolor: "#eceff3", linecolor: "#c9cfd8", zeroline: false, zerolinecolor: "#c9cfd8",
    title: { standoff: 10, font: { size: 12 } }, exponentformat: "B", minexponent: 5, separatethousands: true, ticklabelstandoff: 4,
  };
  const template = {
    layout: {
      font, xaxis: axis, yaxis: axis, showlegend: false, hovermode: "x unified", bargap: 0.35,
      margin: { l: 10, r: 14, t: 8, b: 10 }, hoverlabel: { namelength: -1 },
      legend: { traceorder: "reversed" },
      modebar: { orientation: "v", bgcolor: "rgba(255,255,255,0.8)", color: "#7b8494", activecolor: "#1c2430" },
    },
  };
  const touch = matchMedia("(pointer: coarse)").matches;
  const config = {
    responsive: true, displaylogo: false, doubleClick: "autosize", showTips: false,
    modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "toImage"]],
  };

  const decode = (index) => new Float64Array(Uint8Array.from(atob(arrays[index]), (c) => c.charCodeAt(0)).buffer);
  // Dates go in as text: Plotly would shift a number into the reader's own time zone.
  const date = (milliseconds) => new Date(milliseconds).toISOString().slice(0, -1).replace("T", " ");
  const unpack = (key, value) =>
    value?.numbers >= 0 ? Array.from(decode(value.numbers))
    : value?.dates >= 0 ? Array.from(decode(value.dates), date)
    : value;

  // What the reader switched on or off stays so from one view to the next.
  const switched = slots.map(() => new Map());

  const legendKey = (key, shown, toggle) => {
    const item = document.createElement(key.style === "span" ? "span" : "button");
    const swatch = document.createElement("i");
    swatch.className = key.style;
    swatch.style.color = key.color;
    item.append(swatch, key.name);
    if (key.style === "span") return item;
    item.ariaPressed = shown;
    item.onclick = () => toggle((item.ariaPressed = shown = !shown));
    return item;
  };

  // The y axis follows the stretch of time in view, which Plotly does not do by itself.
  const fitHeight = (plot) => {
    const { range: [start, stop], autorange } = plot.layout.xaxis;
    let [low, high] = [Infinity, -Infinity];
    for (const { x, y } of autorange ? [] : plot.data.filter((trace) => trace.visible)) {
      y.forEach((value, index) => {
        if (start > x[index] || x[index] > stop || Number.isNaN(value)) return;
        [low, high] = [Math.min(low, value), Math.max(high, value)];
      });
    }
    const margin = (high - low) / 20;
    Plotly.relayout(plot, margin > 0 ? { "yaxis.range": [low - margin, high + margin] } : { "yaxis.autorange": true });
  };

  const draw = (figure, view) => {
    const chart = slots[figure.dataset.slot].find((each) => !each.view || each.view === view);
    figure.hidden = !chart;
    if (!chart) return;
    const { data, layout, keys } = JSON.parse(JSON.stringify(chart), unpack);
    const plot = figure.querySelector(".plot");
    const choices = switched[figure.dataset.slot];
    const shown = (name) => choices.get(name) ?? !keys.find((key) => key.name === name)?.hidden;
    const toggle = (name) => (on) => {
      choices.set(name, on);
      Plotly.restyle(plot, { visible: data.map((trace) => shown(trace.key)) });
      if (plot.layout.yaxis.autorange === false) fitHeight(plot);
    };
    for (const trace of data) trace.visible = shown(trace.key);
    figure.querySelector("figcaption").textContent = chart.caption;
    figure.querySelector(".legend").replaceChildren(...keys.map((key) => legendKey(key, shown(key.name), toggle(key.name))));
    plot.style.height = `${layout.height}px`;
    // Short names, such as hours, are thinned to fit; Plotly would turn them on their side.
    const names = layout.xaxis.categoryarray;
    if (names?.every((name) => name.length <= 5)) {
      const room = 12 + 8 * Math.max(...names.map((name) => name.length));
      layout.xaxis.dtick = Math.ceil((names.length * room) / (plot.clientWidth - 90));
    }
    // On a touch screen a drag must scroll the page, until the reader picks the zoom tool.
    Plotly.react(plot, data, { ...layout, template, dragmode: touch ? false : "zoom" }, config);
    plot.removeAllListeners("plotly_relayout");
    if (layout.xaxis.type === "date" || layout.xaxis.rangeslider) {
      plot.on("plotly_relayout", (change) => Object.keys(change).some((key) => key.startsWith("xaxis")) && fitHeight(plot));
    }
    if (layout.xaxis.rangeslider) fitHeight(plot);
  };

  for (const section of document.querySelectorAll("section")) {
    if ((section.dataset.content ?? "content") !== content.id) continue;
    const picker = section.querySelector("select");
    const drawAll = () => section.querySelectorAll("figure").forEach((figure) => draw(figure, picker?.value));
    picker?.addEventListener("change", drawAll);
    drawAll();
  }
}
