function forward(planes) {
  let state = planes[0].flatMap((_, plane) => planes.map((cell) => cell[plane]));
  for (let layer = 0; layer < NET.depth; layer++) state = relu(dense(`hidden.${layer}`, state));
  return dense("head", state);
}
