/* Follows values through local arrays, to learn which iterations could have a copy of their own. */
#include "transforms/polyhedral/model.h"

/* Of the read's instances and elements, those that `write` is sure to have written before. */
static isl_map *supplied_by(const Statement *writer, const Access *write, const Statement *reader, const Access *read,
                            int depth) {
  const Node *guard = statement_guard(writer);
  if (!write->affine || !write->certain || (guard && !node_within(reader->node, guard)))
    return isl_map_empty(isl_map_get_space(read->relation));
  if (guard && node_inner_depth(guard) > depth)
    depth = node_inner_depth(guard);
  isl_map *pairs = isl_map_from_domain_and_range(COPY(writer->domain), COPY(reader->domain));
  isl_map *earlier = isl_map_reverse(statements_in_order(writer, reader, map_equate(pairs, depth)));
  return isl_map_apply_range(earlier, COPY(write->relation));
}

static bool read_is_covered(const Local *local, NodeList statements, const Statement *reader, const Access *read,
                            int depth) {
  isl_map *exposed = COPY(read->relation);
  FOR_EACH (node, statements)
    FOR_EACH (write, node->statement->accesses)
      if (write->write && write->local == local)
        exposed = isl_map_subtract(exposed, supplied_by(node->statement, write, reader, read, depth));
  return !map_has_points(exposed);
}

bool local_is_covered(const Local *local, NodeList statements, int depth) {
  FOR_EACH (node, statements)
    FOR_EACH (read, node->statement->accesses)
      if (!read->write && read->local == local && !read_is_covered(local, statements, node->statement, read, depth))
        return false;
  return true;
}

typedef LIST(NodeList) Groups;

/* The statements that use the local, by their loop at its depth. False if one has no such loop. */
static bool group_by_loop(Model *model, const Local *local, Groups *groups) {
  const Node *current = NULL;
  FOR_EACH (statement, model->statements) {
    bool uses = false;
    FOR_EACH (access, statement->accesses)
      uses |= access->local == local;
    if (!uses)
      continue;
    NodeList loops = node_loops(model->arena, statement->node);
    if (loops.count <= local->depth)
      return false;
    if (groups->count == 0 || loops.items[local->depth] != current)
      PUSH(model->arena, groups, (NodeList){0});
    current = loops.items[local->depth];
    PUSH(model->arena, &LAST(*groups), (Node *)statement->node);
  }
  return true;
}

void local_privatise(Model *model, Local *local) {
  Groups groups = {0};
  if (!group_by_loop(model, local, &groups))
    return;
  FOR_EACH (group, groups)
    if (!local_is_covered(local, group, local->depth + 1))
      return;
  FOR_EACH (group, groups) {
    Local *private = CLONE(model->arena, Local, (&(Local){local->symbol, local->depth + 1}));
    PUSH(model->arena, &model->locals, private);
    FOR_EACH (node, group)
      FOR_EACH (access, node->statement->accesses)
        if (access->local == local)
          access->local = private;
    local_privatise(model, private);
  }
}
