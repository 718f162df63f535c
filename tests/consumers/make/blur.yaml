kernel: blur
steps:
  - vectorize: {loop: i, width: 8}
  - parallel: {loop: i}
