/* The order of the passes, and the kernel's signature. */
#include "ir/c/kernel.h"
#include "ir/c/translate.h"
#include "ir/fma.h"
#include "ir/simplify.h"
#include "ir/text.h"
#include "ir/verify.h"

static const double DEFAULT_FLOAT = 1.5;

static SymbolList outputs_of(Import *import) {
  const Raiser *raiser = &import->raiser;
  SymbolList outputs = {0};
  FOR_EACH (object, raiser->objects) {
    if (object->cell && object->cell->symbol.kind == SYMBOL_REFERENCE)
      PUSH(import->arena, &outputs, &object->cell->symbol);
    if (object->slot)
      PUSH(import->arena, &outputs, object->slot);
  }
  PUSH(import->arena, &outputs, raiser->result);
  PUSH(import->arena, &outputs, raiser->calls);
  return outputs;
}

static const Expr *unmark(Rewriter *rewriter, const Expr *expr) {
  if (!expr_is_lossless(expr))
    return NULL;
  Expr *copy = CLONE(rewriter->arena, Expr, rewrite_operands(rewriter, expr));
  copy->inclusive = false;
  return copy;
}

static const Expr *finished(Arena *arena, const Expr *expr) {
  return simplify_expr(arena, rewrite_expr(&(Rewriter){.arena = arena, .expr = unmark}, expr));
}

static const Expr *finish_expr(Rewriter *rewriter, const Expr *expr) {
  if (expr->kind == EXPR_LOAD || expr->kind == EXPR_RANGE || expr->kind == EXPR_CALL || expr->operands.count == 0)
    return NULL;
  return finished(
      rewriter->arena,
      rewrite_operands(&(Rewriter){.arena = rewriter->arena, .replacements = rewriter->replacements}, expr));
}

bool import_body(Import *import, const RawFunction *raw, Diagnostic *diagnostic) {
  Arena *arena = import->raiser.arena = import->arena;
  import->raiser.function = raw;
  if (!raise_function(&import->raiser, &import->body, diagnostic))
    return false;
  SymbolList outputs = outputs_of(import);
  import->body = bind_single_assignments(arena, drop_dead_code(arena, import->body, outputs));
  if (!give_shapes(import, diagnostic))
    return false;
  FOR_EACH (view, import->views)
    for (int d = 0; view->symbol->kind == SYMBOL_REFERENCE && d < view->symbol->extents.count; d++)
      view->symbol->extents.items[d] = finished(arena, view->symbol->extents.items[d]);
  import->body =
      rewrite_block(&(Rewriter){.arena = arena, .expr = finish_expr}, drop_dead_code(arena, import->body, outputs));
  return true;
}

typedef struct {
  Import *import;
  Diagnostic *diagnostic;
  Location location;
  bool clean;
} AddressSearch;

static bool enter_statement(void *context, const Stmt *stmt) {
  AddressSearch *search = context;
  if (stmt->location.source)
    search->location = stmt->location;
  return search->clean;
}

static bool find_address(void *context, const Expr *expr) {
  AddressSearch *search = context;
  const Object *object = expr->symbol ? map_get(&search->import->raiser.by_symbol, expr->symbol) : NULL;
  if (!search->clean || !object || (expr->symbol != &object->base && expr->symbol != &object->memory))
    return search->clean;
  Location location = expr->location.source ? expr->location : search->location;
  if (object->kind == OBJECT_LOST)
    search->clean =
        fail(search->diagnostic, FAILURE_INPUT, location,
             "which array this pointer is in cannot be told; keep each pointer within one array, use subscripts, or "
             "give the source of the function that returns it with --link FILE.c");
  else
    search->clean =
        fail(search->diagnostic, FAILURE_INPUT, location,
             "the address of `%s` is used as a number, or compared with another array's; leave such tests to "
             "the caller, and use subscripts",
             object->base.name);
  return false;
}

bool check_no_addresses(Import *import, Block body, Diagnostic *diagnostic) {
  AddressSearch search = {import, diagnostic, import->raiser.function->location, true};
  visit_block(&(Visitor){find_address, enter_statement, &search}, body);
  return search.clean;
}

static bool is_used(const Import *import, const Function *kernel, const Symbol *symbol) {
  bool used = block_uses(kernel->body, symbol);
  FOR_EACH (assumption, kernel->assumptions)
    used |= expr_uses(assumption, symbol);
  FOR_EACH (view, import->views) {
    FOR_EACH (extent, view->symbol->extents)
      used |= expr_uses(extent, symbol);
    used |= expr_uses(view->offset, symbol) || expr_uses(view->first_row, symbol) ||
            expr_uses(view->last_row, symbol) || expr_uses(view->last_in_row, symbol);
  }
  return used;
}

static void add_parameter(Import *import, Function *kernel, Symbol *parameter) {
  Arena *arena = import->arena;
  if (!parameter)
    return;
  if (!parameter->name[0])
    parameter->name = "unnamed";
  if (parameter->kind == SYMBOL_VALUE && !parameter->initial && scalar_is_float(parameter->type.scalar))
    parameter->initial = expr_literal(arena, parameter->type.scalar, (Value){.real = DEFAULT_FLOAT});
  else if (parameter->kind == SYMBOL_VALUE && !parameter->initial && !is_used(import, kernel, parameter))
    parameter->initial = expr_number(arena, parameter->type, 0);
  PUSH(arena, &kernel->parameters, parameter);
}

/* Those of an object, and of all that is reached through it. */
static void add_parameters_of(Import *import, Function *kernel, const Object *object) {
  Arena *arena = import->arena;
  const Symbol *scalar = scalar_of_object(object);
  if (scalar && !object->indexed && !is_local(object) && is_used(import, kernel, scalar))
    add_parameter(import, kernel, (Symbol *)scalar);
  if (object->witness && is_used(import, kernel, object->witness)) {
    FOR_EACH (count, object->witness->extents)
      add_parameter(import, kernel, (Symbol *)count->symbol);
    add_parameter(import, kernel, object->witness);
  }
  FOR_EACH (view, import->views) {
    if (view->object != object || view->symbol->kind != SYMBOL_REFERENCE)
      continue;
    const Dimension *dimension = view->inner.items;
    for (const Object *level = object; level->kind == OBJECT_ROWS; level = level->parent, dimension++) {
      PUSH(arena, &import->interface->presets,
           (Preset){level->stride, expr_guard_divisors(arena, index_sum(arena, dimension->last, 0, NULL, 1))});
      add_parameter(import, kernel, level->stride);
    }
    if (view->size && view->bounded)
      PUSH(arena, &import->interface->presets,
           (Preset){view->size, expr_guard_divisors(arena, index_sum(arena, view->last_row, 0, NULL, 1))});
    add_parameter(import, kernel, view->size);
    add_parameter(import, kernel, view->symbol);
  }
  FOR_EACH (child, import->raiser.objects)
    if (child->parent == object)
      add_parameters_of(import, kernel, child);
}

static void add_parameters(Import *import, Function *kernel) {
  Raiser *raiser = &import->raiser;
  FOR_EACH (raw, raiser->function->parameters) {
    if (raw->type->kind == CTYPE_NUMBER)
      add_parameter(import, kernel, map_get(&raiser->parameters, raw));
    else
      add_parameters_of(import, kernel, root_object(raiser, raw));
  }
  FOR_EACH (global, raiser->function->globals)
    add_parameters_of(import, kernel, root_object(raiser, global));
  add_parameter(import, kernel, raiser->result);
  FOR_EACH (object, raiser->objects)
    if (object->kind == OBJECT_ROOT && is_allocated(object))
      add_parameters_of(import, kernel, object);
  if (block_uses(kernel->body, raiser->calls))
    add_parameter(import, kernel, raiser->calls);
  if (raiser->handover) {
    add_parameter(import, kernel, raiser->handover->integers);
    add_parameter(import, kernel, raiser->handover->reals);
  }
}

/* A product that the kernel has folded is rounded there, so no sum may take it in. */
static const Expr *shield_folded(Rewriter *rewriter, const Expr *expr) {
  return map_get(rewriter->context, expr) ? keep_from_fusing(rewriter->arena, rewrite_operands(rewriter, expr)) : NULL;
}

static void build_fallback(Import *import) {
  Arena *arena = import->arena;
  CInterface *interface = import->interface;
  const Symbol *result = interface->raw->result;
  Rewriter shield = {.arena = arena, .expr = shield_folded, .context = &import->raiser.folded};
  const Handover *handover = import->raiser.handover;
  Block source = handover ? resumable_source(arena, handover, interface->scratch) : interface->raw->body;
  block_append(arena, &interface->fallback, rewrite_block(&shield, source));
  if (result)
    PUSH(arena, &interface->fallback,
         stmt_assign(arena, raw_load(arena, raw_symbol(result)->type, expr_read(arena, interface->scratch), NOWHERE),
                     expr_read(arena, result)));
}

/* An integer that a call may change, and that the kernel reads afterwards; or NULL. */
static const Object *unsteady_integer(const Import *import) {
  FOR_EACH (object, import->raiser.objects)
    if (object->reread && object->changer && !object->idle && !object->indexed && !is_allocated(object) &&
        !object->cell->type->handle && scalar_is_integer(object->cell->type->scalar) &&
        !is_watched(&import->raiser, object))
      return object;
  return NULL;
}

static const char *steadying_advice(Arena *arena, const Object *integer) {
  return arena_format(arena,
                      "`%s` may change `%s`, so what that bounds cannot be analysed; read it once, into a local "
                      "variable, or give the file that defines `%s` with --link FILE.c",
                      integer->changer->callee, integer->base.name, integer->changer->callee);
}

static void describe_calls(Import *import) {
  Arena *arena = import->arena;
  CInterface *interface = import->interface;
  if (interface->raw->callees.count > 0)
    PUSH(arena, &interface->notices,
         arena_format(arena, "only the built function calls %s; here such a call does nothing, and returns 1",
                      strings_join(arena, interface->raw->callees, ", ")));
  StringList watched = {0};
  FOR_EACH (object, import->raiser.objects)
    if (is_watched(&import->raiser, object))
      PUSH(arena, &watched, object->base.name);
  if (watched.count > 0)
    PUSH(arena, &interface->notices,
         arena_format(arena, "if such a call changes %s, the built function runs what remains in source order",
                      strings_join(arena, watched, " or ")));
  if (unsteady_integer(import))
    PUSH(arena, &interface->notices, steadying_advice(arena, unsteady_integer(import)));
}

static bool verify_import(const Function *function, Diagnostic *diagnostic) {
  if (verify_function(function, STAGE_SOURCE, diagnostic))
    return true;
  return fail(diagnostic, FAILURE_INTERNAL, function->location, "the import of `%s` is malformed: %s", function->name,
              diagnostic->message);
}

static const Function *import_raw(Arena *arena, const CFile *file, const RawFunction *raw, Handover *handover,
                                  SettingList settings, Diagnostic *diagnostic) {
  Import import = {.arena = arena,
                   .raiser = {.solver.settings = settings, .handover = handover},
                   .interface = NEW(arena, CInterface)};
  if (!import_body(&import, raw, diagnostic) || !check_no_addresses(&import, import.body, diagnostic)) {
    if (handover && import.raiser.defect.failure) /* the source as it stands shows better why it cannot leave */
      *diagnostic = (Diagnostic){0};
    return NULL;
  }
  *import.interface =
      (CInterface){.raw = raw, .source = c_source(file), .flags = c_options(file).flags, .notices = raw->notices};
  Function *kernel = NEW(arena, Function);
  *kernel =
      (Function){.name = raw->name, .location = raw->location, .body = import.body, .interface = import.interface};
  ExprList assumptions = assumed_conditions(&import.raiser.solver);
  FOR_EACH (assumption, assumptions)
    PUSH(arena, &kernel->assumptions, rewrite_expr(&(Rewriter){.arena = arena, .expr = unmark}, assumption));
  add_parameters(&import, kernel);
  settle_clauses(&import, kernel);
  settle_names(&import, kernel);
  describe_calls(&import);
  if (!verify_import(kernel, diagnostic))
    return NULL;
  if (!build_guard(&import, kernel, diagnostic)) {
    const Object *integer = unsteady_integer(&import);
    if (integer)
      fail(diagnostic, FAILURE_INPUT, integer->changer->function.location, "%s", steadying_advice(arena, integer));
    return NULL;
  }
  build_fallback(&import);
  if (c_options(file).init &&
      !((kernel->setup = import_setup(&import, file, kernel, diagnostic)) && verify_import(kernel->setup, diagnostic)))
    return NULL;
  return kernel;
}

/* A loop's test, and a case that another falls into, stand in the body twice. Each place must be a site of its own. */
static const Expr *copy_call(Rewriter *rewriter, const Expr *expr) {
  return expr->kind == EXPR_CALL ? CLONE(rewriter->arena, Expr, expr) : expr;
}

/* NULL if there is nothing to watch, or the kernel could not hand over. */
static const Function *import_watching(Arena *arena, const CFile *file, const RawFunction *source, SettingList settings,
                                       Diagnostic *diagnostic) {
  RawFunction *raw = CLONE(arena, RawFunction, source);
  raw->body = rewrite_block(&(Rewriter){.arena = arena, .expr = copy_call}, source->body);
  Handover handover = {.sites.arena = arena};
  Raiser trial = {.arena = arena, .solver.settings = settings, .function = raw, .handover = &handover};
  if (raw->callees.count == 0 || !raise_function(&trial, &(Block){0}, &(Diagnostic){0}))
    return NULL;
  bool watches = handover.sites.count > 0;
  FOR_EACH (object, trial.objects) /* a call that ends its loops needs no site */
    watches |= is_watched(&trial, object);
  const RawFunction *leaving = watches ? plan_handover(arena, &handover, raw) : NULL;
  return leaving ? import_raw(arena, file, leaving, &handover, settings, diagnostic) : NULL;
}

const Function *c_import(Arena *arena, const CFile *file, const char *name, SettingList settings,
                         Diagnostic *diagnostic) {
  name = name ? name : c_evident_kernel(arena, file, diagnostic);
  const RawFunction *raw = name ? c_translate(arena, file, name, false, diagnostic) : NULL;
  if (!raw)
    return NULL;
  Diagnostic watching = {0};
  const Function *kernel = import_watching(arena, file, raw, settings, &watching);
  kernel = kernel ? kernel : import_raw(arena, file, raw, NULL, settings, diagnostic);
  if (!kernel && watching.failure == FAILURE_INPUT) /* the calls are not what stands in the way */
    *diagnostic = watching;
  return kernel;
}
