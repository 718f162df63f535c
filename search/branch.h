/* Top-level nests cannot affect each other's steps. Each is therefore built from the same starting nest, and one whose
 * answers have not changed is not built again, so that a proposal costs about as much for fifty nests as for one. */
#pragma once

#include "search/builder.h"

BranchCache *branch_cache_create(Arena *arena);
/* Call it between chains: it bounds the cache's memory. */
void branch_cache_trim(BranchCache *cache);

/* Where the statements at or under a node stood in the kernel's first nest. */
Part node_part(const Prepared *prepared, const Node *node);

/* Runs `build` for each child of the root. It may depend only on the nest and on its own decisions. Afterwards the
 * builder's steps are ahead of its nest, so no step may follow. Of the steps so far, only the first `shared` bear on
 * nests that they did not touch. */
void build_branches(Builder *builder, int shared, void (*build)(Builder *builder, const Node *node));
