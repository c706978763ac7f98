// Strokes on a canvas. A stroke is a list of [x, y, milliseconds], in canvas pixels.

// The strokes that a message's parts, or their pieces, leave on the canvas.
export function strokesLeft(parts) {
  const strokes = [];
  for (const { type, points, starts = true } of parts) {
    if (type === "undo") strokes.pop();
    else if (type === "ink" && starts) strokes.push([...points]);
    else if (type === "ink") strokes.at(-1)?.push(...points);
  }
  return strokes;
}

export function paint(canvas, strokes, side, penWidth, scale) {
  const pixels = Math.round(side * scale);
  if (canvas.width !== pixels || canvas.height !== pixels) canvas.width = canvas.height = pixels;
  const pen = canvas.getContext("2d");
  pen.setTransform(pixels / side, 0, 0, pixels / side, 0, 0);
  pen.clearRect(0, 0, side, side);
  pen.lineWidth = penWidth;
  pen.lineCap = pen.lineJoin = "round";
  for (const stroke of strokes) {
    const [x0, y0] = stroke[0];
    pen.beginPath();
    // A canvas drops lines of no length.
    if (stroke.every(([x, y]) => x === x0 && y === y0)) {
      pen.arc(x0, y0, penWidth / 2, 0, 2 * Math.PI);
      pen.fill();
    } else {
      for (const [x, y] of stroke) pen.lineTo(x, y);
      pen.stroke();
    }
  }
}
