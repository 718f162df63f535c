/* Keeps a host and a device version of each symbol that both sides access, and copies one to the other only when a
 * side is about to access a stale version. A loop gets what it needs before it starts, so a copy stays inside only if
 * the loop writes the symbol and accesses it on both sides. */
#include "ir/build.h"
#include "ir/rows/solver.h"
#include "ir/simplify.h"
#include "ir/walk.h"
#include "transforms/gpu/launch.h"
#include "transforms/gpu/leftovers.h"
#include "transforms/gpu/region.h"

/* A set of sides. */
typedef enum { NEITHER = 0, HOST = 1, DEVICE = 2, BOTH = HOST | DEVICE } Sides;

typedef struct {
  const Symbol *symbol;        /* as the function has it */
  const Symbol *host, *device; /* `host` is NULL if nothing needs it */
  const Symbol *parameter;     /* one of those two; NULL for a local variable */
  Region region;
  Sides fresh; /* which versions are up to date at this point */
} Mirror;

typedef struct {
  Arena *arena;
  const Function *function;
  LIST(Mirror) mirrors;
  Block entry; /* device variables that are allocated first, while the call can still decline */
} Placer;

typedef struct {
  Sides sides, first;
  bool written;
} Usage;

typedef struct {
  const Symbol *symbol;
  Sides side;
  Usage usage;
} UsageFinder;

static bool note_use(void *context, const Expr *expr) {
  UsageFinder *finder = context;
  if (expr->kind != EXPR_PRESENT && expr->kind != EXPR_NAME && expr->symbol == finder->symbol) {
    finder->usage.written |= expr_lends(expr);
    finder->usage.first = finder->usage.sides ? finder->usage.first : finder->side;
    finder->usage.sides |= finder->side;
  }
  return true;
}

static bool note_statement(void *context, const Stmt *stmt) {
  UsageFinder *finder = context;
  finder->usage.written |= stmt->target && stmt->target->symbol == finder->symbol;
  if (!is_launch(stmt) || finder->side == DEVICE)
    return true;
  Visitor visitor = {.expr = note_use, .stmt = note_statement, .context = finder};
  for (; is_launch(stmt); stmt = LAST(stmt->body))
    visit_expr(&visitor, stmt->value);
  finder->side = DEVICE;
  visit_stmt(&visitor, stmt);
  finder->side = HOST;
  return false;
}

static Usage usage_of(Block block, const Symbol *symbol) {
  UsageFinder finder = {.symbol = symbol, .side = HOST};
  visit_block(&(Visitor){.expr = note_use, .stmt = note_statement, .context = &finder}, block);
  return finder.usage;
}

static Mirror *mirror_of(const Placer *placer, const Symbol *symbol) {
  for (int i = 0; i < placer->mirrors.count; i++)
    if (placer->mirrors.items[i].symbol == symbol)
      return &placer->mirrors.items[i];
  return NULL;
}

/* Brings the versions on these sides up to date. */
static void refresh(Placer *placer, Mirror *mirror, Sides sides, Block *out) {
  Arena *arena = placer->arena;
  Sides stale = sides & ~mirror->fresh;
  if (!stale)
    return;
  const Symbol *to = stale == HOST ? mirror->host : mirror->device,
               *from = stale == HOST ? mirror->device : mirror->host;
  ExprList ranges = to == mirror->parameter ? mirror->region.written : mirror->region.accessed;
  Stmt *copy = stmt_new(arena, STMT_COPY, mirror->symbol->location);
  copy->target = expr_load(arena, to, ranges);
  copy->value = expr_load(arena, from, ranges);
  Expr *present = NULL;
  if (mirror->symbol->optional)
    *(present = NEW(arena, Expr)) = (Expr){.kind = EXPR_PRESENT, .type = TYPE_BOOL, .symbol = mirror->parameter};
  append_guarded(arena, out, present, block_of(arena, copy));
  mirror->fresh = BOTH;
}

/* Statements on one side. */

typedef struct {
  Placer *placer;
  Sides side;
  Block *before;  /* host code before the launch */
  ExprList asked; /* what the host has evaluated for the launch */
  ExprList names;
  SymbolList own; /* declared inside the launch */
} Translation;

/* Passes a scalar that only the host writes, or whether an optional is present, by value. */
static const Expr *pass_by_value(Translation *translation, const Expr *expr, const Expr *value) {
  Arena *arena = translation->placer->arena;
  FOR_EACH (asked, translation->asked)
    if (exprs_equal(asked, expr))
      return translation->names.items[asked_index];
  const char *name = arena_format(arena, "%s_%s", expr->symbol->name, expr->kind == EXPR_PRESENT ? "present" : "value");
  PUSH(arena, &translation->asked, expr);
  PUSH(arena, &translation->names, block_bind(arena, translation->before, name, value));
  return LAST(translation->names);
}

static const Expr *translate_expr(Rewriter *rewriter, const Expr *expr) {
  Translation *translation = rewriter->context;
  Arena *arena = rewriter->arena;
  if (expr->kind != EXPR_LOAD && expr->kind != EXPR_PRESENT && expr->kind != EXPR_ADDRESS)
    return NULL;
  const Mirror *mirror = mirror_of(translation->placer, expr->symbol);
  Expr *copy = CLONE(arena, Expr, rewrite_operands(rewriter, expr));
  if (mirror && expr->kind == EXPR_PRESENT)
    copy->symbol = mirror->parameter;
  else if (mirror)
    copy->symbol = translation->side == HOST ? mirror->host : mirror->device;
  if (translation->side == HOST || (mirror && expr->kind == EXPR_LOAD) || expr->symbol->kind == SYMBOL_CONSTANT ||
      symbols_contain(translation->own, expr->symbol))
    return copy;
  if (expr->kind == EXPR_PRESENT || !expr->symbol->optional)
    return pass_by_value(translation, expr, copy);
  Expr *present = NEW(arena, Expr);
  *present = (Expr){.kind = EXPR_PRESENT, .type = TYPE_BOOL, .symbol = expr->symbol};
  return pass_by_value(translation, expr,
                       expr_ternary(arena, OP_SELECT, present, copy, expr_number(arena, expr->type, 0)));
}

static Stmt *on_host(Placer *placer, const Stmt *stmt) {
  Translation translation = {.placer = placer, .side = HOST};
  return rewrite_children(&(Rewriter){.arena = placer->arena, .expr = translate_expr, .context = &translation}, stmt);
}

static const Stmt *on_device(Placer *placer, const Stmt *stmt, Block *before) {
  Arena *arena = placer->arena;
  Launch launch = launch_of(arena, stmt);
  Translation translation = {.placer = placer, .side = DEVICE, .before = before};
  translation.own = block_effects(arena, block_of(arena, stmt)).declared;
  launch.body =
      rewrite_block(&(Rewriter){.arena = arena, .expr = translate_expr, .context = &translation}, launch.body);
  FOR_EACH (loop, launch.grid) {
    Stmt header = *loop;
    header.body = (Block){0};
    Stmt *placed = on_host(placer, &header);
    FOR_EACH (sum, placed->loop.reductions)
      placed->loop.reductions.items[sum_index].symbol = mirror_of(placer, sum.symbol)->device;
    launch.grid.items[loop_index] = placed;
  }
  return launch_stmt(arena, &launch);
}

/* Declarations. */

static bool sized_on_entry(const Placer *placer, const Symbol *symbol) {
  FOR_EACH (extent, symbol->extents)
    if (!known_on_entry(placer->arena, placer->function, extent))
      return false;
  return true;
}

static void declare(Placer *placer, Mirror *mirror, const Stmt *stmt, bool repeats, Block *out) {
  Arena *arena = placer->arena;
  Stmt *device = stmt_var(arena, mirror->device, NULL);
  device->undefined = stmt->undefined || stmt->value || mirror->region.overwritten;
  if (mirror->host)
    PUSH(arena, out, on_host(placer, stmt));
  mirror->fresh = stmt->value ? HOST : BOTH;
  FOR_EACH (earlier, placer->entry)
    if (earlier->symbol == mirror->device && device->undefined)
      return;
  bool early = (device->undefined || !repeats) && sized_on_entry(placer, mirror->symbol);
  PUSH(arena, early ? &placer->entry : out, device);
}

/* The walk. */

static Block place_block(Placer *placer, Block block, bool repeats);

static Sides *save_freshness(const Placer *placer) {
  Sides *saved = NEW_ARRAY(placer->arena, Sides, placer->mirrors.count);
  FOR_EACH (mirror, placer->mirrors)
    saved[mirror_index] = mirror.fresh;
  return saved;
}

/* A loop's body or a branch's arm ends as fresh as it began, so it may run any number of times. */
static Block place_arm(Placer *placer, Block arm, bool repeats) {
  const Sides *began = save_freshness(placer);
  Block out = place_block(placer, arm, repeats);
  for (int i = 0; i < placer->mirrors.count; i++) {
    refresh(placer, &placer->mirrors.items[i], began[i], &out);
    placer->mirrors.items[i].fresh = began[i];
  }
  return out;
}

/* Makes fresh what the statement will access, and stale what it will overwrite. Symbols out of scope are NEITHER. */
static void prepare(Placer *placer, const Stmt *stmt, Block *out) {
  bool launch = is_launch(stmt);
  for (int i = 0; i < placer->mirrors.count; i++) {
    Mirror *mirror = &placer->mirrors.items[i];
    Usage usage = mirror->fresh ? usage_of(block_of(placer->arena, stmt), mirror->symbol) : (Usage){0};
    refresh(placer, mirror, usage.written && !launch ? usage.first : usage.sides, out);
    if (usage.written)
      mirror->fresh = launch ? DEVICE : usage.first;
  }
}

static Block place_block(Placer *placer, Block block, bool repeats) {
  Arena *arena = placer->arena;
  Block out = {0};
  FOR_EACH (stmt, block) {
    prepare(placer, stmt, &out);
    Mirror *declared = stmt->kind == STMT_VAR ? mirror_of(placer, stmt->symbol) : NULL;
    if (declared) {
      declare(placer, declared, stmt, repeats, &out);
    } else if (is_launch(stmt)) {
      const Stmt *launch = on_device(placer, stmt, &out);
      PUSH(arena, &out, launch);
    } else if (!find_loop(stmt, LOOP_BLOCK)) {
      PUSH(arena, &out, on_host(placer, stmt));
    } else {
      Stmt header = *stmt;
      header.body = header.otherwise = (Block){0};
      Stmt *control = on_host(placer, &header);
      control->body = place_arm(placer, stmt->body, true);
      control->otherwise = place_arm(placer, stmt->otherwise, true);
      PUSH(arena, &out, control);
    }
  }
  FOR_EACH (stmt, block)
    if (stmt->kind == STMT_VAR && mirror_of(placer, stmt->symbol))
      mirror_of(placer, stmt->symbol)->fresh = NEITHER;
  return out;
}

typedef struct {
  const Symbol *symbol;
  bool found;
} ValueFinder;

static bool find_initial_value(void *context, const Stmt *stmt) {
  ValueFinder *finder = context;
  finder->found |= stmt->kind == STMT_VAR && stmt->symbol == finder->symbol && stmt->value;
  return true;
}

static const Symbol *variable_like(Arena *arena, const Symbol *symbol, const char *suffix, Space space) {
  Symbol *variable =
      symbol_new(arena, SYMBOL_VARIABLE, arena_format(arena, "%s_%s", symbol->name, suffix), symbol->type);
  variable->location = symbol->location;
  variable->extents = symbol->extents;
  variable->space = space;
  return variable;
}

static void add_mirror(Placer *placer, const Function *canonical, Block body, const Symbol *symbol, bool resident) {
  Arena *arena = placer->arena;
  ValueFinder initial = {.symbol = symbol};
  visit_block(&(Visitor){.stmt = find_initial_value, .context = &initial}, body);
  bool on_host = initial.found || (usage_of(body, symbol).sides & HOST);
  Mirror mirror = {.symbol = symbol, .device = variable_like(arena, symbol, "device", SPACE_DEVICE)};
  mirror.region = region_of(arena, canonical, symbol);
  if (symbol->kind != SYMBOL_REFERENCE) {
    bool overwritten = mirror.region.overwritten;
    mirror.region = region_whole(arena, symbol);
    mirror.region.overwritten = overwritten;
    mirror.host = on_host ? symbol : NULL;
  } else if (resident) {
    Symbol *parameter = CLONE(arena, Symbol, symbol);
    parameter->space = SPACE_DEVICE;
    mirror.parameter = mirror.device = parameter;
    mirror.host = on_host ? variable_like(arena, symbol, "host", SPACE_DEFAULT) : NULL;
    mirror.fresh = mirror.region.overwritten ? BOTH : DEVICE;
  } else {
    mirror.parameter = mirror.host = symbol;
    mirror.fresh = mirror.region.overwritten ? BOTH : HOST;
  }
  const Symbol *other = resident ? mirror.host : mirror.device;
  if (mirror.parameter && other)
    PUSH(arena, &placer->entry, stmt_var(arena, other, NULL));
  PUSH(arena, &placer->mirrors, mirror);
}

/* Whether the types of its operands alone make the condition true. */
static bool holds_by_types(Arena *arena, const Expr *condition) {
  if (expr_is_op(condition, OP_AND))
    return holds_by_types(arena, condition->operands.items[0]) && holds_by_types(arena, LAST(condition->operands));
  Solver solver = {.arena = arena, .wraps = true};
  const Expr *margin = margin_of(arena, condition);
  const Expr *least = margin ? bound_of(&solver, NULL, margin, BOUND_LOWER, true) : NULL;
  int64_t value;
  return least && solver.margins.count == 0 && expr_is_integer(simplify_expr(arena, least), &value) && value >= 0;
}

/* The entry of a resident function cannot read what its references point to. */
static bool restate_assumptions(Placer *placer, Function *result, Diagnostic *diagnostic) {
  result->assumptions = (ExprList){0};
  FOR_EACH (assumption, placer->function->assumptions)
    if (expr_is_pure(assumption))
      PUSH(placer->arena, &result->assumptions,
           on_host(placer, &(Stmt){.kind = STMT_RETURN, .value = assumption})->value);
    else if (!holds_by_types(placer->arena, assumption))
      return refuse_launch(diagnostic, assumption->location,
                           "with --resident this size or offset would live on the GPU, where the entry cannot test it; "
                           "pass it by value");
  return true;
}

const Function *gpu_place_data(Arena *arena, const Function *function, const Function *canonical, bool resident,
                               Diagnostic *diagnostic) {
  if (is_placed(function) || (!resident && !find_loop_in(function->body, LOOP_BLOCK)))
    return function;
  SymbolList references = {0};
  FOR_EACH (parameter, function->parameters)
    if (resident && parameter->kind == SYMBOL_REFERENCE)
      PUSH(arena, &references, parameter);
  Block body = move_leftovers(arena, function->body, references);
  Placer placer = {.arena = arena, .function = function};
  SymbolList mirrored = device_symbols(arena, body);
  FOR_EACH (symbol, references)
    symbols_add(arena, &mirrored, symbol);
  FOR_EACH (symbol, mirrored)
    add_mirror(&placer, canonical, body, symbol, resident);

  FOR_EACH (mirror, placer.mirrors)
    if (mirror.region.overreaches && mirror.host) {
      refuse_launch(
          diagnostic, mirror.symbol->location,
          "how much of the last row of `%s` exists depends on data, so it cannot be copied; declare the array's "
          "extents",
          mirror.symbol->name);
      return NULL;
    }

  body = place_block(&placer, body, false);
  Function *result = function_with_body(arena, function, placer.entry);
  result->parameters = (SymbolList){0};
  FOR_EACH (parameter, function->parameters) {
    Mirror *mirror = mirror_of(&placer, parameter);
    if (mirror)
      refresh(&placer, mirror, resident ? DEVICE : HOST, &body);
    PUSH(arena, &result->parameters, mirror ? mirror->parameter : parameter);
  }
  block_append(arena, &result->body, body);
  return !resident || restate_assumptions(&placer, result, diagnostic) ? result : NULL;
}
