---
format: 1
kernel: gemm
fingerprint: "65391e1ac399d2ad"
target: &here {cpu: znver3, threads: 2}
fp: fma
set: {m: 45, alpha: 1.5}
least_work: {m: 20, n: 30}
least_sizes: {n: 4}
loops: {i: C, j: C}
steps:
  - tile: {loops: [i, j], sizes: [&size 96, *size], grid: [io, jo]}
  - split: {loop: io, at: m / 2}
  - licm
  - stream: {array: C, above: 1048576}
  - prefetch: {array: A, loop: jo, distance: 8}
  - carry: {loop: jo}
  - unroll:
      <<: {loop: 'j.intra'}
      factor: full
measured: {seconds: 2.9e-07, trials: 4}
---
steps: [{parallel: {loop: i}}]
