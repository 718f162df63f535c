# The built-in space, with limits:  tune kernel.ir --config configs/limited.yaml
# Every key is optional. One that is absent leaves the choice to the search.

# The steps that candidates may use. Here they copy nothing to buffers, and fix no parameter's value.
steps: [tile, interchange, fission, fuse, parallel, vectorize, unroll_and_jam, unroll, promote, licm]

# In iterations. 0 leaves a loop uncut.
tile_sizes: [0, 48, 96, 192, 384]

# 1 means no unrolling or jamming.
unroll_factors: [1, 4]
jam_factors: [1, 2, 4, 6]

# In lanes.
vector_widths: [4, 8]

# How neighbouring loops over the same array may be joined: none, aligned (iteration by iteration) or shifted (the later
# loop runs some iterations behind).
fusion: [none, aligned]

# The scopes of loop-invariant code motion to try. `none` leaves it to LLVM.
licm:
  - none
  - {nested: cheap}
  - {only_inside: for, nested: aggressive}

# Where a GPU search may put each nest.
placements: [host, device]
