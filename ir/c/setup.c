/* The user's own initialiser as a kernel's `setup`. Its parameters, fields and globals are the kernel's of the same
 * names. It may fill more of an array than the kernel uses; the rest has no memory, so it is not stored and reads as 0.
 */
#include "ir/c/kernel.h"
#include "ir/c/translate.h"
#include "ir/simplify.h"
#include "ir/text.h"

typedef struct {
  Import *kernel_import, *import;
  const Function *kernel;
  Function *setup;
  Rewriter renamer; /* from the kernel's parameters to the setup's */
  Diagnostic *diagnostic;
  bool failed;
} Mapper;

static const Symbol *parameter_named(const Function *function, const char *name) {
  FOR_EACH (parameter, function->parameters)
    if (strings_equal(parameter->name, name))
      return parameter;
  return NULL;
}

static const Object *indexed_object(const Mapper *mapper, const Expr *expr) {
  return expr->kind == EXPR_LOAD ? object_with_memory(&mapper->import->raiser, expr->symbol) : NULL;
}

/* The kernel's element at that offset in the object, and the condition for there being one. NULL if there never is. */
static const Expr *element_for(Mapper *mapper, const char *name, Type type, const Expr *offset, const Expr **exists) {
  Arena *arena = mapper->import->arena;
  FOR_EACH (view, mapper->kernel_import->views) {
    int64_t within = offset_in_record(arena, view->object, offset) - view->field_offset;
    if (view->symbol->kind != SYMBOL_REFERENCE || !strings_equal(view->object->base.name, name) ||
        !types_equal(view->symbol->type, type) ||
        (view->field_bytes > 0 && (within < 0 || within >= view->field_bytes)))
      continue;
    const Symbol *array = parameter_named(mapper->setup, view->symbol->name);
    const Expr *rest =
        index_floor_divide(arena, index_sum(arena, offset, -1, rewrite_expr(&mapper->renamer, view->offset), 0),
                           scalar_bytes(type.scalar));
    const Expr *count = index_product(arena, array->extents.items[0], row_length(arena, array));
    *exists = expr_binary(arena, OP_AND, expr_binary(arena, OP_LESS_EQUAL, expr_index(arena, 0), rest),
                          expr_binary(arena, OP_LESS, rest, count));
    ExprList subscripts = {NEW_ARRAY(arena, const Expr *, array->extents.count), array->extents.count, 0};
    for (int d = array->extents.count - 1; d > 0; d--) {
      subscripts.items[d] = expr_binary(arena, OP_REMAINDER, rest, array->extents.items[d]);
      rest = expr_binary(arena, OP_DIVIDE, rest, array->extents.items[d]);
    }
    subscripts.items[0] = rest;
    return expr_load(arena, array, subscripts);
  }
  const Symbol *scalar = parameter_named(mapper->setup, name);
  *exists = expr_binary(arena, OP_EQUAL, offset, expr_index(arena, 0));
  return scalar && scalar->kind == SYMBOL_REFERENCE && scalar->extents.count == 0 && types_equal(scalar->type, type)
             ? expr_read(arena, scalar)
             : NULL;
}

static const char *name_of(const Object *object) {
  return object->holder ? object->holder->base.name : object->base.name;
}

static const Expr *refuse_unknown(Mapper *mapper, const Expr *expr, const char *name) {
  if (!mapper->failed)
    fail(mapper->diagnostic, FAILURE_INPUT, expr->location.source ? expr->location : mapper->setup->location,
         "this reads `%s`, but the kernel has nothing of that name and type; give it the kernel's name, or make it "
         "local",
         name);
  mapper->failed = true;
  return expr;
}

static const Expr *map_expr(Rewriter *rewriter, const Expr *expr) {
  Mapper *mapper = rewriter->context;
  Arena *arena = rewriter->arena;
  const Object *object = indexed_object(mapper, expr);
  if (object) {
    const Expr *exists, *element = element_for(mapper, name_of(object), expr->type,
                                               rewrite_expr(rewriter, expr->operands.items[0]), &exists);
    return element ? expr_ternary(arena, OP_SELECT, exists, element, expr_number(arena, expr->type, 0))
                   : refuse_unknown(mapper, expr, name_of(object));
  }
  if (expr->kind != EXPR_NAME || !symbols_contain(mapper->import->raiser.solver.invariants, expr->symbol))
    return NULL;
  const Symbol *parameter = parameter_named(mapper->setup, expr->symbol->name);
  if (parameter && parameter->kind == SYMBOL_VALUE)
    return expr_cast(arena, expr->type.scalar, expr_read(arena, parameter));
  return expr->symbol->initial ? expr->symbol->initial : refuse_unknown(mapper, expr, expr->symbol->name);
}

static bool map_store(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Mapper *mapper = rewriter->context;
  Arena *arena = rewriter->arena;
  const Object *object = stmt->kind == STMT_ASSIGN ? indexed_object(mapper, stmt->target) : NULL;
  if (!object)
    return false;
  if (object->holder && object->holder->indexed)
    refuse_unknown(mapper, stmt->target, object->base.name);
  const Expr *exists, *offset = rewrite_expr(rewriter, stmt->target->operands.items[0]);
  const Expr *element = element_for(mapper, name_of(object), stmt->target->type, offset, &exists);
  if (element)
    PUSH(arena, out,
         stmt_if(arena, exists, block_of(arena, stmt_assign(arena, element, rewrite_expr(rewriter, stmt->value))),
                 (Block){0}));
  return true;
}

/* A scalar that the initialiser sets becomes a variable. What it ends as goes to the kernel's memory, or is a preset.
 */
static void map_cell(Mapper *mapper, Rewriter *rewriter, const Object *object, Block *before, Block *after) {
  Arena *arena = rewriter->arena;
  const Symbol *cell = &object->cell->symbol, *by_value = parameter_named(mapper->kernel, cell->name);
  const Symbol *variable = symbol_new(arena, SYMBOL_VARIABLE, cell->name, cell->type);
  const Expr *exists, *element = element_for(mapper, cell->name, cell->type, expr_index(arena, 0), &exists);
  const Expr *start =
      expr_literal(arena, cell->type.scalar,
                   initial_contents(object) ? value_load(cell->type.scalar, initial_contents(object), 0) : (Value){0});
  rewriter_rename(rewriter, cell, variable);
  if (element) {
    start = expr_ternary(arena, OP_SELECT, exists, element, start);
    PUSH(arena, after,
         stmt_if(arena, exists, block_of(arena, stmt_assign(arena, element, expr_read(arena, variable))), (Block){0}));
  } else if (by_value && by_value->kind == SYMBOL_VALUE) {
    start = expr_cast(arena, cell->type.scalar, expr_read(arena, parameter_named(mapper->setup, cell->name)));
    const Expr *end = known_value(&mapper->import->raiser, cell);
    if (end && end->kind == EXPR_LITERAL)
      PUSH(arena, &mapper->kernel_import->interface->presets,
           (Preset){by_value, simplify_expr(arena, expr_cast(arena, by_value->type.scalar, end))});
    else if (object->written)
      PUSH(arena, &mapper->kernel_import->interface->notices,
           arena_format(arena, "`%s` takes its value from --set, not from %s, which does not set it to a constant",
                        cell->name, mapper->import->raiser.function->name));
  }
  PUSH(arena, before, stmt_var(arena, variable, start));
}

static bool run_serially(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  if (map_store(rewriter, stmt, out))
    return true;
  Stmt *copy = rewrite_children(rewriter, stmt);
  copy->loop = (Loop){0};
  copy->kind = stmt->kind == STMT_OFFLOAD ? STMT_BLOCK : stmt->kind;
  PUSH(rewriter->arena, out, copy);
  return true;
}

const Function *import_setup(Import *import, const CFile *file, const Function *kernel, Diagnostic *diagnostic) {
  Arena *arena = import->arena;
  Import own = {.arena = arena, .raiser = {.for_setup = true, .solver.settings = import->raiser.solver.settings}};
  const RawFunction *raw = c_translate(arena, file, c_options(file).init, true, diagnostic);
  if (!raw || !import_body(&own, raw, diagnostic))
    return NULL;
  Function *setup = NEW(arena, Function);
  *setup = (Function){.name = kernel->name, .location = own.raiser.function->location};
  Mapper mapper = {import, &own, kernel, setup, {.arena = arena}, diagnostic, false};
  FOR_EACH (parameter, kernel->parameters) {
    Symbol *copy = CLONE(arena, Symbol, parameter);
    copy->direction = parameter->direction ? DIRECTION_INOUT : DIRECTION_NONE;
    rewriter_rename(&mapper.renamer, parameter, copy);
    PUSH(arena, &setup->parameters, copy);
  }
  FOR_EACH (parameter, kernel->parameters) {
    Symbol *copy = (Symbol *)setup->parameters.items[parameter_index];
    copy->extents = (ExprList){0};
    FOR_EACH (extent, parameter->extents)
      PUSH(arena, &copy->extents, rewrite_expr(&mapper.renamer, extent));
  }
  Rewriter rewriter = {.arena = arena, .expr = map_expr, .stmt = run_serially, .context = &mapper};
  Block after = {0};
  FOR_EACH (object, own.raiser.objects)
    if (object->cell && !object->indexed && object->cell->symbol.kind == SYMBOL_REFERENCE)
      map_cell(&mapper, &rewriter, object, &setup->body, &after);
  block_append(arena, &setup->body, rewrite_block(&rewriter, own.body));
  block_append(arena, &setup->body, after);
  return !mapper.failed && check_no_addresses(&own, setup->body, diagnostic) ? setup : NULL;
}
