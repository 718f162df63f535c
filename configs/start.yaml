# Go on from a schedule:  tune experiments/kernels/gemm.ir --config configs/start.yaml
# It is the first candidate. The search then tries other sizes and factors in it, beside its own structures.
# `start` may also name a schedule file, relative to this one:  start: gemm.yaml
start:
  - tile: {loops: [i, j], sizes: [64, 256]}
  - interchange: {loops: [p, j.intra]}
  - parallel: {loop: i.grid}
  - unroll_and_jam: {loop: i.intra, factor: 4}
  - vectorize: {loop: j.intra}
