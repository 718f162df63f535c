steps:
  - vectorize: {loop: i, width: 4}
  - parallel: {loop: j}
