# A chain of your own, with choices in place of values:
#   tune experiments/kernels/gemm.ir --config configs/chain.yaml --strategy exhaustive
# The guided strategy starts from the first choice of each. Combinations that a step refuses are skipped.
chain:
  # In a list of numbers, each place may hold a list of choices.
  - tile: {loops: [i, j, p], sizes: [[96, 48], 2048, [256, 128]]}
  # A list of lists of loops offers each list whole.
  - interchange:
      loops:
        - [j.grid, p.grid, i.grid, j.intra, i.intra, p.intra]
        - [j.grid, p.grid, i.grid, i.intra, j.intra, p.intra]
  - parallel: {loop: i.grid}
  - vectorize: {loop: j.intra}
  - unroll_and_jam: {loop: j.intra, factor: 2}
  # Where a step takes one value, a list offers choices.
  - unroll_and_jam: {loop: i.intra, factor: [6, 4]}
  - promote: {loop: p.intra}
  - pack: {array: B, loop: p.grid}
  # one_of chooses between whole steps; `none` is no step.
  - one_of:
      - pack: {array: A, loop: i.grid}
      - none
