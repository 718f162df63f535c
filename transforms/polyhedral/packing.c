/* Realises pack steps. A read's buffer has a dimension for each inner loop that moves it, and its copy is one more
 * statement, whose points are the read's own without the other loops. Inside GPU threads the buffer is the block's. */
#include "ir/build.h"
#include "ir/linear.h"
#include "transforms/polyhedral/affine.h"
#include "transforms/polyhedral/draft.h"

/* A loop that moves the read. */
typedef struct {
  Node *loop;
  int depth, copy_depth; /* where it stands around the read, and around the copy */
  Span groups;
} Axis;

typedef struct {
  Generator *generator;
  Node *place;    /* the copies go at the start of its body */
  NodeList outer; /* the loops around them */
  Node *block;    /* the innermost loop over GPU blocks, if some outer loop is over threads */
  int copies;

  /* The read at hand. */
  Node *reader;
  const Expr *load;
  isl_set *points; /* that make it */
  LIST(Axis) axes; /* in the order of the reader's loops */
  isl_set *copied;
  ExprList values, buffered; /* what has a buffer so far, and the read of that buffer */
} Packer;

/* The reader's points that make the read, or NULL if that depends on data or the statement also writes there. */
static isl_set *points_reading(const Packer *packer, const Expr *load) {
  isl_set *points = NULL;
  AccessList accesses = draft_accesses(packer->generator, packer->reader);
  FOR_EACH (access, accesses)
    if (exprs_equal(access->load, load)) {
      if (access->write || !access->certain || !access->affine)
        return isl_set_free(points);
      points = set_join(points, isl_map_domain(COPY(access->relation)));
    }
  return KEEP(packer->generator->arena, set_coalesce(points));
}

/* Whether an element changes between the copy and a read of it. */
static bool is_overwritten(const Packer *packer, const Expr *load) {
  Generator *generator = packer->generator;
  NodeList statements = node_collect(generator->arena, packer->place, NODE_STATEMENT);
  AccessList reads = draft_accesses(generator, packer->reader);
  FOR_EACH (writer, statements) {
    if (!stmt_uses(writer->draft->code, load->symbol))
      continue;
    for (const Node *node = writer->parent; node != packer->place; node = node->parent)
      if (symbols_contain(node->draft->declared, load->symbol))
        return true;
    AccessList writes = draft_accesses(generator, writer);
    int shared = node_inner_depth(node_common_ancestor(writer, packer->reader));
    bool earlier =
        node_precedes(writer, packer->reader) || (writer == packer->reader && writer->draft->code->kind != STMT_ASSIGN);
    FOR_EACH (write, writes)
      FOR_EACH (read, reads)
        if (write->write && write->load->symbol == load->symbol && exprs_equal(read->load, load) &&
            map_has_points(
                map_ordered(pairs_in_one_strip(accesses_overlap(write, read), packer->outer), shared, earlier)))
          return true;
  }
  return false;
}

static int last_subscript_moved(const Expr *load, const Symbol *position) {
  int subscript = load->operands.count - 1;
  while (subscript >= 0 && !expr_uses(load->operands.items[subscript], position))
    subscript--;
  return subscript;
}

/* The points' positions in the outer loops, any value for those over threads, and then in the given loops. */
static isl_set *project(const Packer *packer, isl_set *points, const int *depths, int count) {
  Arena *arena = packer->generator->arena;
  AffineList dimensions = {0};
  for (int i = 0; i < packer->outer.count + count; i++) {
    bool outer = i < packer->outer.count,
         thread = outer && loop_head(packer->outer.items[i])->marks.kind == LOOP_THREAD;
    PUSH(arena, &dimensions,
         thread ? NULL : KEEP(arena, function_dimension(points, outer ? i : depths[i - packer->outer.count])));
  }
  return isl_map_range(map_of_functions(points, dimensions));
}

/* The copy runs through the array in the order of its subscripts, which is the order of memory. */
static bool find_axes(Packer *packer) {
  isl_set *points = packer->points;
  Generator *generator = packer->generator;
  Arena *arena = generator->arena;
  NodeList loops = node_loops(arena, packer->reader);
  packer->axes = (__typeof__(packer->axes)){0};
  for (int depth = 0; depth < loops.count; depth++) {
    Node *loop = loops.items[depth];
    if ((depth < packer->outer.count && loop_head(loop)->marks.kind != LOOP_THREAD) ||
        !expr_uses(packer->load, generator->positions.items[depth]))
      continue;
    Span span = draft_span(generator, KEEP(arena, isl_set_remove_divs(project(packer, points, &depth, 1))));
    if (packer->block && !expr_is_integer(span.count, NULL))
      return false;
    PUSH(arena, &packer->axes, (Axis){loop, depth, 0, span_in_groups(arena, span, draft_group_size(loop))});
  }
  int *depths = NEW_ARRAY(arena, int, packer->axes.count), count = 0;
  for (int subscript = 0; subscript < packer->load->operands.count; subscript++)
    for (Axis *axis = packer->axes.items; axis && axis < packer->axes.items + packer->axes.count; axis++)
      if (last_subscript_moved(packer->load, generator->positions.items[axis->depth]) == subscript) {
        axis->copy_depth = packer->outer.count + count;
        depths[count++] = axis->depth;
      }
  packer->copied = KEEP(arena, set_coalesce(project(packer, points, depths, count)));
  return true;
}

typedef struct {
  ExprList extents, read, written;
} Layout;

/* Lanes come last, so that one step of the reader takes consecutive elements. Threads come just before vector lanes,
 * so that neighbouring threads take neighbouring vectors. */
static Layout lay_out(const Packer *packer) {
  enum { SERIAL_GROUPS, JAM_LANES, THREAD_GROUPS, VECTOR_LANES };
  Arena *arena = packer->generator->arena;
  Layout layout = {0};
  for (int part = SERIAL_GROUPS; part <= VECTOR_LANES; part++)
    FOR_EACH (axis, packer->axes) {
      Marks marks = draft_group_size(axis.loop) > 1 ? axis.loop->marks : (Marks){0};
      int lanes = part == JAM_LANES ? marks.jam : part == VECTOR_LANES ? marks.vector : 0;
      if (!lanes && part != (axis.depth < packer->outer.count ? THREAD_GROUPS : SERIAL_GROUPS))
        continue;
      PUSH(arena, &layout.extents, lanes ? expr_index(arena, lanes) : axis.groups.count);
      for (int copy = 0; copy < 2; copy++) {
        Placeholders at = packer->generator->placeholders.items[copy ? axis.copy_depth : axis.depth];
        const Expr *lane = part == JAM_LANES ? at.jam_lane : at.vector_lane;
        PUSH(arena, copy ? &layout.written : &layout.read,
             lanes ? lane : expr_binary(arena, OP_SUBTRACT, at.group, axis.groups.first));
      }
    }
  return layout;
}

/* The copy runs on threads if its readers do and it is outside them. */
static LoopKind copy_kind(const Packer *packer, bool outermost) {
  if (packer->block)
    return LOOP_COOPERATIVE;
  for (const Node *node = packer->reader; outermost && node != packer->place; node = node->parent)
    if (marks_threaded(node->marks))
      return LOOP_PARALLEL;
  return LOOP_SERIAL;
}

/* Where vector lanes lie in different rows, a loop along the rows that is unrolled by their number makes square blocks,
 * which are transposed in registers. 0 for any other loop, and where that would make too much code. */
static int square_side(const Packer *packer, Axis along) {
  enum { MOST_COPIES = 128 };
  const Generator *generator = packer->generator;
  const Expr *column = LAST(packer->load->operands);
  bool innermost = along.copy_depth == packer->outer.count + packer->axes.count - 1;
  int64_t stride, side = 0, copies = 1;
  if (packer->block || !innermost ||
      !linear_split(generator->arena, column, generator->positions.items[along.depth], &stride, NULL) || stride != 1)
    return 0;
  FOR_EACH (axis, packer->axes) {
    copies *= draft_group_size(axis.loop);
    if (draft_group_size(axis.loop) > 1 && axis.loop->marks.vector &&
        linear_split(generator->arena, column, generator->positions.items[axis.depth], &stride, NULL) && stride != 1 &&
        stride != -1)
      side = axis.loop->marks.vector;
  }
  return copies <= MOST_COPIES ? (int)side : 0;
}

static Node *copy_nest(Packer *packer, const Stmt *copy, const char *name) {
  Arena *arena = packer->generator->arena;
  Node *nest = draft_statement(packer->generator, copy, packer->copied);
  for (int depth = packer->outer.count + packer->axes.count - 1; depth >= packer->outer.count; depth--)
    FOR_EACH (axis, packer->axes) {
      if (axis.copy_depth != depth)
        continue;
      Node *loop = node_new(arena, NODE_LOOP, copy->location);
      loop->handle = arena_format(arena, "%s.%d", name, depth - packer->outer.count + 1);
      loop->marks.kind = copy_kind(packer, depth == packer->outer.count);
      loop->draft = NEW(arena, Draft);
      if (draft_group_size(axis.loop) > 1) {
        loop->marks.jam = axis.loop->marks.jam;
        loop->marks.vector = axis.loop->marks.vector;
        loop->draft->aligned = axis.loop->draft->aligned = true;
      } else {
        loop->marks.unroll = square_side(packer, axis);
      }
      node_insert(arena, loop, 0, nest);
      nest = loop;
    }
  return nest;
}

static const Expr *add_buffer(Packer *packer, const Expr *value) {
  Generator *generator = packer->generator;
  Arena *arena = generator->arena;
  Layout layout = lay_out(packer);
  Symbol *buffer =
      symbol_new(arena, SYMBOL_VARIABLE, arena_format(arena, "%s_packed", packer->load->symbol->name), value->type);
  buffer->extents = layout.extents;
  buffer->space = packer->block ? SPACE_SHARED : SPACE_DEFAULT;
  PUSH(arena, &(packer->block ? packer->block : packer->place)->draft->declared, buffer);

  Rewriter moved = {.arena = arena};
  FOR_EACH (axis, packer->axes)
    rewriter_bind(&moved, generator->positions.items[axis.depth],
                  generator->placeholders.items[axis.copy_depth].position);
  Stmt *copy = stmt_assign(arena, expr_load(arena, buffer, layout.written), rewrite_expr(&moved, value));
  node_insert(arena, packer->place, (packer->place->pinned != NULL) + packer->copies++,
              copy_nest(packer, copy, buffer->name));
  return expr_load(arena, buffer, layout.read);
}

static bool any_names(const Generator *generator, StepList steps, const Symbol *array) {
  FOR_EACH (step, steps)
    if (draft_is_array(generator, array, step_text(step, "array", NULL)))
      return true;
  return false;
}

/* A step that names the array must still find its reads. */
static bool has_own_step(const Generator *generator, const Node *node, const Symbol *array) {
  FOR_EACH (child, node->children)
    if (has_own_step(generator, child, array))
      return true;
  return any_names(generator, node->marks.packs, array) || any_names(generator, node->marks.promotes, array);
}

/* Whether the copy can make this other read too, as it can the mean in `X[s][a] - mean[a]`. */
static bool rides_along(const Packer *packer, const Expr *load) {
  Generator *generator = packer->generator;
  if (packer->block || has_own_step(generator, generator->root, load->symbol))
    return false;
  FOR_EACH (position, generator->positions)
    if (position_index >= packer->outer.count && expr_uses(load, position) && !expr_uses(packer->load, position))
      return false;
  isl_set *points = points_reading(packer, load);
  return points && isl_set_is_equal(points, packer->points) == isl_bool_true && !is_overwritten(packer, load);
}

/* Whether the expression can be computed as well at the copy. */
static bool follows_from_read(const Packer *packer, const Expr *expr) {
  if (exprs_equal(expr, packer->load))
    return true;
  if (expr->kind != EXPR_OP)
    return expr_is_invariant(packer->generator->nest->model, expr) ||
           (expr->kind == EXPR_LOAD && expr->operands.count > 0 && rides_along(packer, expr));
  /* The copy runs only where the read does, so it cannot stand for the other side of a choice. */
  if (expr_is_conditional(expr) && expr_uses(expr, packer->load->symbol))
    return false;
  FOR_EACH (operand, expr->operands)
    if (!follows_from_read(packer, operand))
      return false;
  return !expr_is_op(expr, OP_RANDOM) && (!op_divides(expr->op) || scalar_is_float(expr->type.scalar));
}

static const Expr *replace_read(Rewriter *rewriter, const Expr *expr) {
  Packer *packer = rewriter->context;
  if (!expr_uses(expr, packer->load->symbol) || expr_is_invariant(packer->generator->nest->model, expr) ||
      !follows_from_read(packer, expr))
    return NULL;
  for (int i = 0; i < packer->values.count; i++)
    if (exprs_equal(packer->values.items[i], expr))
      return packer->buffered.items[i];
  PUSH(rewriter->arena, &packer->values, expr);
  PUSH(rewriter->arena, &packer->buffered, add_buffer(packer, expr));
  return LAST(packer->buffered);
}

/* NULL if it is packed, else why not. */
static const char *pack_read(Packer *packer) {
  bool is_header = packer->place->pinned && packer->reader == packer->place->children.items[0];
  bool reached = !is_header && draft_is_reached(packer->reader, packer->place);
  if (!(packer->points = reached ? points_reading(packer, packer->load) : NULL))
    return "where or whether it is read depends on data, or the same statement writes it";
  if (is_overwritten(packer, packer->load))
    return "an element would be written between the copy and the read";
  if (!find_axes(packer))
    return "its part in shared memory has no constant size; tile the loops first";
  packer->values = packer->buffered = (ExprList){0};
  Rewriter rewriter = {.arena = packer->generator->arena, .expr = replace_read, .context = packer};
  packer->reader->draft->code = rewrite_children(&rewriter, packer->reader->draft->code);
  return NULL;
}

static bool apply(Packer *packer, const Step *step, Diagnostic *diagnostic) {
  Arena *arena = packer->generator->arena;
  const char *array = step_text(step, "array", NULL), *reason = "the loops there have no such read of it";
  int64_t wanted = step_number(step, "read", 0), number = 0;
  bool packed = false;
  NodeList statements = node_collect(arena, packer->place, NODE_STATEMENT);
  FOR_EACH (statement, statements) {
    AccessList accesses = statement->statement ? draft_accesses(packer->generator, statement) : (AccessList){0};
    for (int i = 0; i < accesses.count; i++) {
      const Expr *load = accesses.items[i]->load;
      bool first = !accesses.items[i]->write && load->operands.count > 0;
      for (int earlier = 0; earlier < i; earlier++)
        first &= !exprs_equal(accesses.items[earlier]->load, load);
      if (!first || !draft_is_array(packer->generator, load->symbol, array) || (++number != wanted && wanted))
        continue;
      packer->reader = statement;
      packer->load = load;
      const char *obstacle = pack_read(packer);
      packed |= !obstacle;
      reason = obstacle ? obstacle : reason;
    }
  }
  return packed || step_refuse(step, diagnostic, "'%.100s' cannot be packed: %s%s", array, reason,
                               draft_suggest_array(packer->generator, array));
}

static bool pack_at(Generator *generator, Node *node, Diagnostic *diagnostic) {
  Arena *arena = generator->arena;
  NodeList members = loop_members(arena, node);
  Packer packer = {.generator = generator, .place = LAST(members), .outer = node_loops(arena, LAST(members))};
  if (node->kind == NODE_LOOP)
    PUSH(arena, &packer.outer, packer.place);
  Node *block = NULL;
  FOR_EACH (loop, packer.outer) {
    block = loop_head(loop)->marks.kind == LOOP_BLOCK ? loop : block;
    packer.block = loop->marks.kind == LOOP_THREAD ? block : packer.block;
  }
  FOR_EACH (step, node->marks.packs)
    if (!apply(&packer, step, diagnostic))
      return false;
  return true;
}

bool generator_pack(Generator *generator, Diagnostic *diagnostic) {
  NodeList loops = node_collect(generator->arena, generator->root, NODE_LOOP);
  if (generator->root->marks.packs.count && !pack_at(generator, generator->root, diagnostic))
    return false;
  FOR_EACH (loop, loops)
    if (loop->marks.packs.count && !pack_at(generator, loop, diagnostic))
      return false;
  return true;
}
