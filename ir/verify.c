/* The verifier's entry points, and the signatures of functions and constants. The rest is under ir/verifier/. */
#include "ir/verify.h"

#include "ir/build.h"
#include "ir/syntax.h"
#include "ir/verifier/verifier.h"
#include "ir/walk.h"

/* Of statements and expressions together. Every pass recurses this deep. */
enum { MAX_SOURCE_DEPTH = 2000 };

void verifier_fail(Verifier *verifier, Location location, const char *format, ...) {
  static const char *const stages[] = {"", "canonical", "scheduled", "realised"};
  va_list arguments;
  va_start(arguments, format);
  const char *message = arena_vformat(verifier->arena, format, arguments);
  va_end(arguments);
  if (!location.source)
    location = verifier->location;
  if (verifier->stage == STAGE_SOURCE)
    fail(verifier->diagnostic, FAILURE_INPUT, location, "%s", message);
  else
    fail(verifier->diagnostic, FAILURE_INTERNAL, location, "malformed %s IR: %s", stages[verifier->stage], message);
  longjmp(verifier->escape, 1);
}

const char *verifier_show(Verifier *verifier, const Expr *expr) {
  return print_brief(verifier->arena, expr);
}

void verifier_descend(Verifier *verifier) {
  REQUIRE(verifier, ++verifier->depth <= MAX_SOURCE_DEPTH || verifier->stage != STAGE_SOURCE, NOWHERE,
          "nested over %d deep; name the inner parts with variables", MAX_SOURCE_DEPTH);
}

Declared *verifier_find(Verifier *verifier, const Symbol *symbol, Location location) {
  Declared *declared = map_get(&verifier->scope, symbol);
  REQUIRE(verifier, declared, location, "`%s` is not in scope here", symbol->name);
  return declared;
}

Declared *verifier_declare(Verifier *verifier, const Symbol *symbol) {
  REQUIRE(verifier, !map_get(&verifier->scope, symbol), NOWHERE, "`%s` is declared inside its own scope", symbol->name);
  Declared *declared = NEW(verifier->arena, Declared);
  map_put(&verifier->scope, symbol, declared);
  return declared;
}

void check_declaration(Verifier *verifier, const Symbol *symbol) {
  int rank = symbol->extents.count;
  REQUIRE(verifier, rank <= (symbol->kind == SYMBOL_VALUE ? 0 : MAX_RANK), symbol->location,
          "`%s` has too many dimensions", symbol->name);
  bool local = symbol->kind == SYMBOL_VALUE || symbol->kind == SYMBOL_VARIABLE;
  REQUIRE(verifier, symbol->type.lanes == 1 || (local && rank == 0), symbol->location,
          "only a local scalar can be a vector; give `%s` another dimension instead", symbol->name);
  FOR_EACH (extent, symbol->extents) {
    REQUIRE(verifier, expr_is_pure(extent), extent->location,
            "the extent `%s` reads memory or calls a function; use only integer constants and parameters without a "
            "direction",
            verifier_show(verifier, extent));
    check_scalar(verifier, extent, TYPE_INDEX, "an extent");
  }
}

static void check_parameter(Verifier *verifier, const Symbol *parameter) {
  bool kernel = verifier->function->kind == FUNCTION_KERNEL, by_value = parameter->kind == SYMBOL_VALUE;
  Location location = parameter->location;
  REQUIRE(verifier,
          by_value ? !parameter->direction && !parameter->optional
                   : parameter->kind == SYMBOL_REFERENCE && parameter->direction,
          location, "`%s` is not a parameter", parameter->name);
  REQUIRE(verifier, parameter->type.lanes == 1 && parameter->space != SPACE_SHARED && !(by_value && parameter->space),
          location, "the parameter `%s` cannot be a vector, `shared`, or a value on the device", parameter->name);
  REQUIRE(verifier, kernel || !(parameter->optional || parameter->initial), location,
          "only a kernel's parameters can be optional or have defaults; always pass `%s`", parameter->name);
  REQUIRE(verifier, by_value || !parameter->initial, location,
          "only a parameter without a direction has a default; fill `%s` in a `setup` block", parameter->name);
  check_declaration(verifier, parameter);
}

static void check_read_only(Verifier *verifier, const Symbol *parameter) {
  REQUIRE(verifier, parameter->direction <= DIRECTION_IN, parameter->location,
          "`%s` cannot change its parameter `%s`; return the new value, or write an `assign`", verifier->function->name,
          parameter->name);
}

static bool has_extent(const Symbol *symbol, const Symbol *size) {
  FOR_EACH (extent, symbol->extents)
    if (extent->kind == EXPR_NAME && extent->symbol == size)
      return true;
  return false;
}

static bool same_form(const Symbol *a, const Symbol *b) {
  bool same = types_equal(a->type, b->type) && a->extents.count == b->extents.count;
  FOR_EACH (extent, a->extents)
    same = same && exprs_equal(extent, b->extents.items[extent_index]);
  return same;
}

/* A reduction or an assign has two operands, after their sizes. */
static void check_operands(Verifier *verifier, const Function *function) {
  int sizes = function->parameters.count - 2;
  REQUIRE(verifier, sizes >= 0, NOWHERE, "`%s` needs two parameters, as in (inout to: f64, from: f64)", function->name);
  const Symbol *first = function->parameters.items[sizes], *second = LAST(function->parameters);
  for (int i = 0; i < sizes; i++) {
    const Symbol *size = function->parameters.items[i];
    REQUIRE(verifier, has_extent(first, size) || has_extent(second, size), size->location,
            "`%s` takes two operands, and before them only i64 parameters that are their extents", function->name);
  }
  check_read_only(verifier, second);
  if (function->kind == FUNCTION_ASSIGN) {
    REQUIRE(verifier, first->direction > DIRECTION_IN, first->location, "`%s` receives the value; declare it `inout`",
            first->name);
    REQUIRE(verifier, first->extents.count > 0 || second->extents.count == 0, second->location,
            "`%s` is a scalar, so `%s` must be one too", first->name, second->name);
    return;
  }
  REQUIRE(verifier, same_form(first, second) && same_form(first, function->result), second->location,
          "a reduction's two operands and its result must have the same type and extents");
  if (verifier->stage == STAGE_SOURCE)
    check_fills(verifier, function->identity, function->result);
}

static void check_signature(Verifier *verifier, const Function *function) {
  FOR_EACH (parameter, function->parameters) {
    if (!parameter->initial || verifier->stage != STAGE_SOURCE)
      continue;
    FOR_EACH (other, function->parameters)
      REQUIRE(verifier, !expr_uses(parameter->initial, other), parameter->initial->location,
              "a default cannot name the parameter `%s`; use a `const` for both", other->name);
    check_scalar(verifier, parameter->initial, parameter->type, "a default");
  }
  FOR_EACH (parameter, function->parameters)
    verifier_declare(verifier, parameter)->value = verifier->sizes ? verifier->sizes[parameter_index] : NULL;
  bool has_result = function->kind == FUNCTION_FUNC || function->kind == FUNCTION_REDUCTION;
  FOR_EACH (parameter, function->parameters) {
    check_parameter(verifier, parameter);
    if (has_result)
      check_read_only(verifier, parameter);
  }
  REQUIRE(verifier, has_result == (function->result != NULL), NOWHERE,
          "only a func or a reduction has a result; give `%s` an `out` parameter", function->name);
  if (has_result)
    check_declaration(verifier, function->result);
  if (function->kind == FUNCTION_REDUCTION || function->kind == FUNCTION_ASSIGN)
    check_operands(verifier, function);
}

static void check_function(Verifier *verifier, const void *subject) {
  const Function *function = verifier->function = subject;
  verifier->location = function->location;
  check_signature(verifier, function);
  FOR_EACH (assumption, function->assumptions)
    check_scalar(verifier, assumption, TYPE_BOOL, "an assumption");
  check_block(verifier, function->body);
  REQUIRE(verifier, !function->result || block_always_returns(function->body), NOWHERE,
          "`%s` can reach its end without a value; add a `return`", function->name);
}

static void check_constant(Verifier *verifier, const void *subject) {
  const Symbol *constant = subject;
  verifier->location = constant->location;
  REQUIRE(verifier, constant->space == SPACE_DEFAULT, NOWHERE, "a constant cannot be `device` or `shared`");
  check_declaration(verifier, constant);
  check_fills(verifier, constant->initial, constant);
}

static bool attempt(Verifier *verifier, void (*check)(Verifier *, const void *), const void *subject) {
  if (setjmp(verifier->escape))
    return false;
  check(verifier, subject);
  return true;
}

static bool verify(void (*check)(Verifier *, const void *), const void *subject, Verifier verifier) {
  Arena *arena = verifier.arena = arena_create();
  verifier.scope = (Map){.arena = arena};
  verifier.handles = (Map){.arena = arena, .by_text = true};
  verifier.reached = REACHED_SURELY;
  bool sound = attempt(&verifier, check, subject);
  arena_destroy(arena);
  return sound;
}

bool verify_function(const Function *function, Stage stage, Diagnostic *diagnostic) {
  return verify(check_function, function, (Verifier){.diagnostic = diagnostic, .stage = stage});
}

bool verify_shapes(const Function *function, const Argument *arguments, Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  const Expr **sizes = NEW_ARRAY(arena, const Expr *, function->parameters.count);
  FOR_EACH (parameter, function->parameters)
    if (parameter->kind == SYMBOL_VALUE)
      sizes[parameter_index] = expr_literal(arena, parameter->type.scalar, arguments[parameter_index].value);
  bool sound = verify(check_function, function, (Verifier){.diagnostic = diagnostic, .sizes = sizes});
  arena_destroy(arena);
  return sound;
}

void check_callee(Verifier *verifier, const Function *callee, ExprList arguments) {
  const Expr **sizes = NEW_ARRAY(verifier->arena, const Expr *, arguments.count);
  FOR_EACH (argument, arguments) {
    const Expr *known = verifier_evaluate(verifier, argument);
    /* A negative size may reach the callee as 0. */
    if (known && (scalar_is_float(known->type.scalar) || known->value.integer >= 0))
      sizes[argument_index] = known;
  }
  if (!verify(check_function, callee,
              (Verifier){.diagnostic = verifier->diagnostic, .sizes = sizes, .depth = verifier->depth}))
    longjmp(verifier->escape, 1);
}

bool verify_constant(const Symbol *constant, Diagnostic *diagnostic) {
  return verify(check_constant, constant, (Verifier){.diagnostic = diagnostic});
}
