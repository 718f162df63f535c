/* isl, with two habits. Whatever is stored belongs to an arena, through KEEP. A function of ours borrows its isl
 * arguments and returns a new object, unless its comment says otherwise.
 *
 * Spaces are unnamed. When isl fails or runs past its quota it returns NULL from then on, so code here only needs to
 * survive NULL: the caller asks model_failed at the end. */
#pragma once

#include "ir/arena.h"

#include <isl/aff.h>
#include <isl/constraint.h>
#include <isl/id.h>
#include <isl/ilp.h>
#include <isl/local_space.h>
#include <isl/map.h>
#include <isl/set.h>
#include <isl/space.h>
#include <isl/val.h>

/* clang-format off */
#define COPY(object) _Generic((object), isl_set *: isl_set_copy, isl_map *: isl_map_copy, isl_aff *: isl_aff_copy, \
                              isl_pw_aff *: isl_pw_aff_copy, isl_basic_set *: isl_basic_set_copy)(object)
/* Takes the object, and returns it borrowed. */
#define KEEP(arena, object) _Generic((object), isl_set *: keep_set, isl_map *: keep_map, isl_pw_aff *: keep_function, \
                                     isl_basic_set *: keep_basic_set)(arena, object)
/* clang-format on */

isl_set *keep_set(Arena *arena, isl_set *set);
isl_map *keep_map(Arena *arena, isl_map *map);
isl_pw_aff *keep_function(Arena *arena, isl_pw_aff *function);
isl_basic_set *keep_basic_set(Arena *arena, isl_basic_set *set);

typedef LIST(isl_pw_aff *) AffineList;
typedef LIST(isl_basic_set *) PieceList;

/* These take their argument, and answer true if isl fails. */
bool set_has_points(isl_set *set);
bool map_has_points(isl_map *map);

/* These take their argument, and merge its pieces where they can. */
isl_set *set_coalesce(isl_set *set);
isl_map *map_coalesce(isl_map *map);

int set_rank(isl_set *set);
/* One piece, without strides or parities. */
bool set_is_convex(isl_set *set);
PieceList set_pieces(Arena *arena, isl_set *set);
/* Takes the set. The exact projection on the first `rank` dimensions. */
isl_set *set_prefix(isl_set *set, int rank);
/* Takes the set. Cheaper, without strides, and perhaps with more points. */
isl_set *set_shadow(isl_set *set, int rank);
/* Takes both, of which the first may be NULL for nothing yet. */
isl_set *set_join(isl_set *so_far, isl_set *more);

/* Functions on the set's space. */
isl_pw_aff *function_constant(isl_set *set, int64_t value);
isl_pw_aff *function_dimension(isl_set *set, int dimension);
/* These take the function. */
isl_pw_aff *function_scale(isl_pw_aff *function, int64_t factor);
isl_pw_aff *function_floor_divide(isl_pw_aff *function, int64_t divisor);
isl_pw_aff *function_offset(isl_pw_aff *function, int64_t amount);
/* The function of the arguments, which are functions on the set's space. It must not use any further dimension. */
isl_pw_aff *function_compose(isl_pw_aff *function, isl_set *set, AffineList arguments);
/* The greatest value over the set for any parameters. False if there is none that fits. */
bool function_maximum(isl_pw_aff *function, isl_set *set, int64_t *maximum);

/* From each point of the set to the functions' values; a NULL function may take any value. */
isl_map *map_of_functions(isl_set *set, AffineList functions);
/* Takes the map. The pairs that agree on their first `count` dimensions. */
isl_map *map_equate(isl_map *map, int count);
/* Takes the map. The pairs whose source comes first by the first `count` dimensions; those that agree on them are kept
 * if `ties`. */
isl_map *map_ordered(isl_map *map, int count, bool ties);
/* Takes the map. Only the first `count` dimensions of its range. */
isl_map *map_range_prefix(isl_map *map, int count);
/* Takes the map. Subtracts an offset from each dimension of its range. */
isl_map *map_less_offsets(isl_map *map, const int64_t *offsets);
