steps:
  - vectorize: {loop: i, width: 8}
