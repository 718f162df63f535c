/* The scopes, types and shapes of expressions. */
#include "ir/build.h"
#include "ir/shape.h"
#include "ir/syntax.h"
#include "ir/verifier/verifier.h"
#include "ir/walk.h"

void check_type(Verifier *verifier, const Expr *expr, Type type, const char *role) {
  REQUIRE(verifier, types_equal(expr->type, type), expr->location, "`%s` is %s, but %s must be %s",
          verifier_show(verifier, expr), print_type(verifier->arena, expr->type), role,
          print_type(verifier->arena, type));
}

void check_scalar(Verifier *verifier, const Expr *expr, Type type, const char *role) {
  REQUIRE(verifier, expr, NOWHERE, "%s is missing", role);
  check_expr(verifier, expr);
  REQUIRE(verifier, expr->rank == 0, expr->location, "`%s` is an array, but %s must be a single value; add subscripts",
          verifier_show(verifier, expr), role);
  check_type(verifier, expr, type, role);
}

/* The extent as a literal, where the sizes decide it. */
static const Expr *at_sizes(Verifier *verifier, const Expr *extent) {
  const Expr *known = verifier_evaluate(verifier, extent);
  return known ? expr_index(verifier->arena, known->value.integer > 0 ? known->value.integer : 0) : extent;
}

static bool extents_differ(Verifier *verifier, const Expr *a, const Expr *b) {
  return !exprs_equal(a, b) && shape_extents_differ(verifier->arena, at_sizes(verifier, a), at_sizes(verifier, b));
}

static void check_extent(Verifier *verifier, const Expr *value, int dimension, const Expr *extent, const char *owner,
                         Location location) {
  const Expr *actual = shape_extent(verifier->arena, value, dimension);
  REQUIRE(verifier, !extents_differ(verifier, actual, extent), location,
          "mismatched shapes: in dimension %d, `%s` has %s elements but `%s` has %s; make them equal", dimension + 1,
          owner, verifier_show(verifier, at_sizes(verifier, extent)), verifier_show(verifier, value),
          verifier_show(verifier, at_sizes(verifier, actual)));
}

static void check_rank(Verifier *verifier, const Expr *value, int rank, const char *owner, Location location) {
  REQUIRE(verifier, value->rank == rank, location,
          "mismatched shapes: `%s` has %d dimension%s but `%s` has %d; add or remove subscripts", owner, rank,
          rank == 1 ? "" : "s", verifier_show(verifier, value), value->rank);
}

void check_same_shape(Verifier *verifier, const Expr *a, const Expr *b, Location location) {
  bool same = a->rank == b->rank;
  for (int i = 0; same && i < a->rank; i++)
    same = !extents_differ(verifier, shape_extent(verifier->arena, a, i), shape_extent(verifier->arena, b, i));
  if (same)
    return;
  const char *owner = verifier_show(verifier, a);
  check_rank(verifier, b, a->rank, owner, location);
  for (int i = 0; i < a->rank; i++)
    check_extent(verifier, b, i, shape_extent(verifier->arena, a, i), owner, location);
}

void check_fills(Verifier *verifier, const Expr *value, const Symbol *symbol) {
  check_expr(verifier, value);
  check_type(verifier, value, symbol->type, "the value");
  if (value->rank == 0)
    return;
  check_rank(verifier, value, symbol->extents.count, symbol->name, value->location);
  FOR_EACH (extent, symbol->extents)
    check_extent(verifier, value, extent_index, extent, symbol->name, value->location);
}

void check_range(Verifier *verifier, const Expr *range) {
  REQUIRE(verifier, range && range->kind == EXPR_RANGE && range->operands.count == 3, NOWHERE, "expected a range");
  FOR_EACH (part, range->operands)
    check_scalar(verifier, part, TYPE_INDEX, "a part of a range");
}

void check_access(Verifier *verifier, const Expr *load) {
  const Symbol *symbol = load->symbol;
  REQUIRE(verifier, load->kind == EXPR_LOAD && symbol->kind != SYMBOL_VALUE, load->location, "`%s` is not in memory",
          verifier_show(verifier, load));
  if (symbol->kind != SYMBOL_CONSTANT)
    verifier_find(verifier, symbol, load->location);
  else
    REQUIRE(verifier, symbol->contents || verifier->stage == STAGE_SOURCE, load->location, "`%s` has no contents",
            symbol->name);
  REQUIRE(verifier, load->operands.count == symbol->extents.count, load->location, "`%s` needs %d subscripts",
          verifier_show(verifier, load), symbol->extents.count);
  Type type = symbol->type;
  int rank = 0;
  FOR_EACH (subscript, load->operands) {
    if (subscript->kind == EXPR_RANGE)
      check_range(verifier, subscript);
    else
      check_expr(verifier, subscript);
    REQUIRE(verifier, subscript->rank <= 1, subscript->location,
            "`%s` has %d dimensions, but a vector subscript has one; use `forall`", verifier_show(verifier, subscript),
            subscript->rank);
    if (type.lanes == 1)
      type.lanes = subscript->type.lanes;
    check_type(verifier, subscript, (Type){SCALAR_I64, subscript->type.lanes == 1 ? 1 : type.lanes}, "a subscript");
    rank += subscript->rank;
  }
  check_type(verifier, load, type, "this access");
  REQUIRE(verifier, load->rank == rank, load->location, "`%s` has the wrong rank", verifier_show(verifier, load));
  if (!load->mask)
    return;
  REQUIRE(verifier, type.lanes > 1 && load->operands.count > 0, load->location,
          "only an access to an array with a vector subscript takes a mask, and `%s` is none",
          verifier_show(verifier, load));
  check_scalar(verifier, load->mask, (Type){SCALAR_BOOL, type.lanes}, "the mask");
}

void check_reachable(Verifier *verifier, const Expr *load) {
  REQUIRE(verifier,
          load->symbol->space == SPACE_DEFAULT || verifier->loops[LOOP_BLOCK] || verifier->stage != STAGE_SOURCE,
          load->location, "`%s` is on the device; access it inside a launch, or with `copy`", load->symbol->name);
}

void refuse_reduced(Verifier *verifier, const Reduction *reduction, Location location) {
  const char *name = reduction->symbol->name;
  const char *op = reduction->combiner ? reduction->combiner->name : op_info(reduction->op)->spelling;
  const char *update = reduction->combiner || op_info(reduction->op)->precedence == 0
                           ? arena_format(verifier->arena, "%s = %s(%s, ...)", name, op, name)
                           : arena_format(verifier->arena, "%s %s= ...", name, op);
  verifier_fail(
      verifier, location,
      "inside a loop with reduce(%s: %s), `%s` may appear only in updates of the form `%s`; move this use out "
      "of the loop, or drop the clause",
      op, name, name, update);
}

static void check_load(Verifier *verifier, const Expr *load) {
  check_access(verifier, load);
  check_reachable(verifier, load);
  const Declared *declared = verifier->stage == STAGE_SOURCE ? map_get(&verifier->scope, load->symbol) : NULL;
  if (!declared || !declared->reduction || (declared->reduction->combiner && verifier->in_block))
    return;
  if (load != verifier->update)
    refuse_reduced(verifier, declared->reduction, load->location);
  verifier->update = NULL;
}

static void check_class(Verifier *verifier, const Expr *expr, const Expr *operand) {
  const OpInfo *info = op_info(expr->op);
  Scalar scalar = operand->type.scalar;
  bool real = scalar_is_float(scalar), integer = scalar_is_integer(scalar);
  const struct {
    bool fits;
    const char *name, *cast;
  } classes[] = {[OPERANDS_ANY] = {true, "", ""},
                 [OPERANDS_NUMBER] = {real || integer, "numbers", "i64"},
                 [OPERANDS_INTEGER] = {integer, "integers", "i64"},
                 [OPERANDS_FLOAT] = {real, "floats", "f64"},
                 [OPERANDS_BOOL] = {scalar == SCALAR_BOOL, "bools", "bool"}};
  if (classes[info->operands].fits)
    return;
  const char *text = verifier_show(verifier, operand), *other = "";
  if (expr->op == OP_REMAINDER && real)
    other = ", or use fmod";
  else if (expr->op >= OP_BIT_AND && expr->op <= OP_BIT_XOR && !real)
    other = ", or use `&&`, `||` or `!=`";
  verifier_fail(verifier, expr->location, "`%s` takes %s, but `%s` is %s; write %s(%s)%s", info->spelling,
                classes[info->operands].name, text, scalar_name(scalar), classes[info->operands].cast, text, other);
}

static Type shuffle_type(Verifier *verifier, const Expr *expr) {
  Type type = expr->operands.items[0]->type;
  const Expr *block = expr->operands.items[2];
  check_type(verifier, expr->operands.items[1], type, "this operand, like the one before it,");
  check_type(verifier, block, TYPE_INDEX, "a number of lanes");
  if (expr->op == OP_SLIDE) {
    REQUIRE(verifier,
            block->kind == EXPR_LITERAL && block->value.integer > 0 && block->value.integer < type.lanes &&
                expr->rank == 0,
            expr->location, "`slide` takes two vectors and a literal from 1 to one less than their lanes");
    return type;
  }
  bool fits = false;
  for (int size = 1; type.lanes % (2 * size) == 0; size *= 2)
    fits |= block->kind == EXPR_LITERAL && (block->value.integer == size || block->value.integer == -size);
  REQUIRE(verifier, fits && expr->rank == 0, expr->location,
          "`weave` takes two vectors and a literal such as 1, -1, 2 or -2 that divides half their lanes");
  return type;
}

/* Checks the operands' types against each other, and returns the result's. */
static Type operation_type(Verifier *verifier, const Expr *expr) {
  const Expr *const *operands = expr->operands.items;
  Op op = expr->op;
  if (expr->operands.count == 0)
    return op == OP_RANDOM && scalar_is_float(expr->type.scalar) ? SCALAR_TYPE(expr->type.scalar) : TYPE_INDEX;
  Type type = operands[op == OP_SELECT]->type;
  check_class(verifier, expr, operands[op == OP_SELECT]);
  if (op == OP_CAST)
    return (Type){expr->type.scalar, type.lanes};
  if (op_shuffles(op))
    return shuffle_type(verifier, expr);
  if (op == OP_EXTRACT)
    check_type(verifier, operands[1], TYPE_INDEX, "a lane");
  else if (expr->operands.count > 1)
    for (int i = 1; i < expr->operands.count; i++)
      check_type(verifier, operands[i], type, "this operand, like the one before it,");
  if (op == OP_SELECT)
    check_type(verifier, operands[0], (Type){SCALAR_BOOL, operands[0]->type.lanes == 1 ? 1 : type.lanes},
               "the condition");
  if (op < OP_SPLAT)
    return (Type){op_info(op)->compares ? SCALAR_BOOL : type.scalar, type.lanes};
  bool widens = op == OP_SPLAT || op == OP_RAMP;
  REQUIRE(verifier, widens == (type.lanes == 1) && widens == (expr->type.lanes > 1) && expr->rank == 0, expr->location,
          "`%s` makes a %s", op_info(op)->spelling,
          widens ? "vector of a scalar" : "scalar of a vector, such as an f64x4");
  return (Type){type.scalar, expr->type.lanes};
}

/* The operands that are arrays have one shape, which is the result's. */
static void check_elementwise(Verifier *verifier, const Expr *expr) {
  const Expr *first = NULL;
  FOR_EACH (operand, expr->operands) {
    if (first && operand->rank > 0)
      check_same_shape(verifier, first, operand, expr->location);
    else if (operand->rank > 0)
      first = operand;
  }
  REQUIRE(verifier, expr->rank == (first ? first->rank : 0), expr->location, "`%s` has the wrong rank",
          verifier_show(verifier, expr));
}

static void check_operation(Verifier *verifier, const Expr *expr) {
  REQUIRE(verifier, expr->op < OP_COUNT && expr->operands.count == op_info(expr->op)->arity, expr->location,
          "an operation has %d operands", expr->operands.count);
  bool lazy = expr_is_conditional(expr) && expr->operands.items[0]->rank == 0;
  Reached reached = verifier->reached;
  FOR_EACH (operand, expr->operands) {
    if (lazy && operand_index > 0)
      verifier_assume(verifier, expr->operands.items[0], operand_index == 1 && expr->op != OP_OR);
    check_expr(verifier, operand);
    verifier->reached = reached;
  }
  check_type(verifier, expr, operation_type(verifier, expr), "this operation");
  verifier->reached = lazy ? REACHED_NEVER : reached; /* only one side is evaluated, so their extents may differ */
  check_elementwise(verifier, expr);
  verifier->reached = reached;
}

void check_arguments(Verifier *verifier, const Function *callee, ExprList arguments, bool elemental,
                     Location location) {
  FOR_EACH (parameter, callee->parameters) {
    const Expr *argument = arguments.items[parameter_index];
    const char *role = arena_format(verifier->arena, "the parameter `%s` of `%s`", parameter->name, callee->name);
    check_type(verifier, argument, parameter->type, role);
    if (!elemental)
      check_rank(verifier, argument, parameter->extents.count, parameter->name, location);
  }
  FOR_EACH (parameter, callee->parameters)
    FOR_EACH (extent, parameter->extents)
      check_extent(verifier, arguments.items[parameter_index], extent_index,
                   shape_substitute(verifier->arena, callee, arguments, extent), parameter->name, location);
  if (verifier_knows_sizes(verifier))
    check_callee(verifier, callee, arguments);
}

static void check_call(Verifier *verifier, const Expr *call) {
  const Function *callee = call->callee;
  REQUIRE(verifier, callee->result && call->operands.count == callee->parameters.count, call->location,
          "a malformed call of `%s`", callee->name);
  bool elemental = callee->result->extents.count == 0;
  FOR_EACH (operand, call->operands) {
    verifier->ignored = callee->external && operand_index == call->operands.count - 1;
    check_expr(verifier, operand);
    verifier->ignored = false;
    elemental &= callee->parameters.items[operand_index]->extents.count == 0;
  }
  check_arguments(verifier, callee, call->operands, elemental, call->location);
  check_type(verifier, call, callee->result->type, "this call");
  if (elemental)
    check_elementwise(verifier, call);
  else
    check_rank(verifier, call, callee->result->extents.count, callee->name, call->location);
}

static void check_array(Verifier *verifier, const Expr *array) {
  FOR_EACH (element, array->operands) {
    check_expr(verifier, element);
    check_type(verifier, element, array->type, "an element");
    REQUIRE(verifier, element->rank == 0 || element->kind == EXPR_ARRAY, element->location,
            "an array literal holds single values or literals; assign `%s` to a section instead",
            verifier_show(verifier, element));
    check_same_shape(verifier, array->operands.items[0], element, element->location);
  }
  REQUIRE(verifier, array->rank == 1 + (array->operands.count ? array->operands.items[0]->rank : 0), array->location,
          "an array literal has the wrong rank");
}

void check_expr(Verifier *verifier, const Expr *expr) {
  REQUIRE(verifier, expr, NOWHERE, "an expression is missing");
  verifier_descend(verifier);
  Type type = expr->type;
  REQUIRE(verifier,
          type.scalar > SCALAR_VOID && type.scalar < SCALAR_COUNT && type.lanes >= 1 && type.lanes <= MAX_LANES,
          expr->location, "an expression has no valid type");
  REQUIRE(verifier,
          verifier->stage == STAGE_SOURCE || (expr->rank == 0 && (expr->kind != EXPR_CALL || expr->callee->external)),
          expr->location, "`%s` was not lowered", verifier_show(verifier, expr));
  REQUIRE(verifier, expr->rank <= MAX_RANK, expr->location, "over %d dimensions; merge some of them", MAX_RANK);
  REQUIRE(verifier, expr->rank == 0 || type.lanes == 1, expr->location, "an array value cannot hold vectors");
  switch (expr->kind) {
  case EXPR_LITERAL: check_type(verifier, expr, SCALAR_TYPE(type.scalar), "a literal"); break;
  case EXPR_NAME:
    verifier_find(verifier, expr->symbol, expr->location);
    REQUIRE(verifier, expr->symbol->kind == SYMBOL_VALUE, expr->location, "`%s` needs a load", expr->symbol->name);
    check_type(verifier, expr, expr->symbol->type, "this name");
    break;
  case EXPR_ADDRESS:
    verifier_find(verifier, expr->symbol, expr->location);
    REQUIRE(verifier, (verifier->ignored || verifier->stage > STAGE_SOURCE) && expr->symbol->kind == SYMBOL_REFERENCE,
            expr->location, "address() only shows what a call in a C function may reach; use `%s` itself",
            expr->symbol->name);
    break;
  case EXPR_PRESENT:
    REQUIRE(verifier, expr->symbol->optional, expr->location,
            "`%s` is always present; declare it as an `optional` parameter", expr->symbol->name);
    verifier_find(verifier, expr->symbol, expr->location);
    check_type(verifier, expr, TYPE_BOOL, "this test");
    break;
  case EXPR_LOAD: check_load(verifier, expr); break;
  case EXPR_OP: check_operation(verifier, expr); break;
  case EXPR_CALL: check_call(verifier, expr); break;
  case EXPR_ARRAY: check_array(verifier, expr); break;
  case EXPR_RANGE: verifier_fail(verifier, expr->location, "a range belongs in a loop or a subscript");
  }
  verifier->depth--;
}
