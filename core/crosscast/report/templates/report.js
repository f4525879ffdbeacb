// Draws each figure for the view that its section's picker shows.
{
  const { slots, arrays } = JSON.parse(document.getElementById("content").textContent);
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#5b6573" };
  const axis = {
    automargin: true, gridcolor: "#eceff3", linecolor: "#c9cfd8", zeroline: false, zerolinecolor: "#c9cfd8",
    title: { standoff: 10 }, exponentformat: "B", minexponent: 5, separatethousands: true, ticklabelstandoff: 4,
  };
  const template = {
    layout: {
      font, xaxis: axis, yaxis: axis, showlegend: true, hovermode: "x unified", bargap: 0.35,
      margin: { l: 10, r: 14, t: 16, b: 10 }, hoverlabel: { namelength: -1 },
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal", maxheight: 0.4 },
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
  const date = (milliseconds) => new Date(milliseconds).toISOString().slice(0, -1);
  const unpack = (key, value) =>
    value?.numbers >= 0 ? Array.from(decode(value.numbers))
    : value?.dates >= 0 ? Array.from(decode(value.dates), date)
    : value;

  const draw = (figure, view) => {
    const chart = slots[figure.dataset.slot].find((each) => !each.view || each.view === view);
    figure.hidden = !chart;
    if (!chart) return;
    const { data, layout } = JSON.parse(JSON.stringify(chart), unpack);
    const plot = figure.querySelector(".plot");
    // What the reader switched on or off stays so for the next view.
    for (const trace of data) trace.visible = plot.data?.find((old) => old.name === trace.name)?.visible ?? trace.visible;
    figure.querySelector("figcaption").textContent = chart.caption;
    plot.style.height = `${layout.height}px`;
    // On a touch screen a drag must scroll the page, until the reader picks the zoom tool.
    Plotly.react(plot, data, { ...layout, template, dragmode: touch ? false : "zoom" }, config);
  };

  for (const section of document.querySelectorAll("section")) {
    const picker = section.querySelector("select");
    const drawAll = () => section.querySelectorAll("figure").forEach((figure) => draw(figure, picker?.value));
    picker?.addEventListener("change", drawAll);
    drawAll();
  }
}
