// Line icons on a grid of 24.

const SVG = "http://www.w3.org/2000/svg";
const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const SHAPES = {
  overview: "M3 12h4l3-8 4 16 3-8h4",
  nodes: "M4 4h16v7H4zM4 13h16v7H4zM8 7.5h.01M8 16.5h.01",
  folder: "M3 7a2 2 0 0 1 2-2h4l2 2.5h8a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2z",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  snapshots: "M4 8h3l2-3h6l2 3h3v11H4zM12 10a3 3 0 1 0 0 6 3 3 0 0 0 0-6z",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  eye: "M2 12s4-7 10-7 10 7 10 7-4 7-10 7S2 12 2 12zM12 9a3 3 0 1 0 0 6 3 3 0 0 0 0-6z",
  jobs: "M3 6h9M7 12h11M12 18h9",
  queues: "M5 4v14h6M5 9h6M14 9h6M14 18h6M9 4h11",
  upload: "M12 16V4M7 9l5-5 5 5M4 20h16",
  download: "M12 4v12M7 11l5 5 5-5M4 20h16",
  plus: "M12 5v14M5 12h14",
  rename: "M4 20l1-5L16 4l4 4L9 19zM13 7l4 4",
  restore: "M9 14L4 9l5-5M4 9h10a5.5 5.5 0 0 1 0 11h-3",
  stop: "M6 6h12v12H6z",
  close: "M6 6l12 12M18 6L6 18",
  theme: `${RING}M12 3v18M12 9l5-4M12 14l8-6M12 19l9-7`,
  keys: "M3 6h18v12H3zM7 10h.01M12 10h.01M17 10h.01M8 14h8",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  good: `${RING}M8 12.5l3 3 5-6`,
  note: `${RING}M12 11v5M12 8h.01`,
  warning: "M12 4l9.5 16h-19zM12 10v4M12 17h.01",
  critical: `${RING}M12 7v6M12 16.5h.01`,
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS(SVG, tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", `icon icon-${name}`);
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", SHAPES[name]);
  svg.append(path);
  return svg;
}
