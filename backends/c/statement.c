/* Statements in C. A parallel loop becomes a function of its own, since OpenMP's outlining would lose `restrict`. */
#include "backends/c/writer.h"
#include "ir/build.h"
#include "ir/walk.h"

#include <inttypes.h>
#include <math.h>

/* Below this, a counter can step past its bound without overflow. */
static const double safe_magnitude = 0x1p61;

const char *c_threads(Writer *writer) {
  FOR_EACH (name, writer->names)
    if (name.symbol == &threads_symbol)
      return name.code.text;
  return FORMAT(writer, "(long)%s()", runtime_openmp(writer->section->file, "omp_get_max_threads", 1));
}

const char *c_bytes(Writer *writer, Scalar scalar, ExprList extents) {
  const char *bytes = FORMAT(writer, "sizeof(%s)", c_type(writer, SCALAR_TYPE(scalar)));
  FOR_EACH (extent, extents)
    bytes = FORMAT(writer, "%s(%s, %s)", runtime_size(writer->section->file), bytes, c_expr(writer, extent).text);
  return bytes;
}

static void write_array(Writer *writer, const Stmt *stmt) {
  const Symbol *symbol = stmt->symbol;
  const LocalArray *array = storage_find(writer->section->storage, symbol);
  const char *type = c_type(writer, symbol->type);
  if (array->home == HOME_STACK) {
    c_line(writer, "%s %s[%" PRId64 "] __attribute__((aligned(%d)))%s;", type, writer_declare(writer, symbol)->own_name,
           array->elements ? array->elements : 1, SCRATCH_ALIGNMENT, stmt->undefined ? "" : " = {0}");
    return;
  }
  const char *bytes = c_bytes(writer, symbol->type.scalar, symbol->extents);
  if (array->home == HOME_HEAP) {
    Name *name = writer_declare(writer, symbol);
    name->on_heap = true;
    c_line(writer, "%s *restrict %s = %s(%s);", type, name->own_name, runtime_allocate(writer->section->file), bytes);
  } else {
    PUSH(writer->arena, &writer->names, (Name){.symbol = symbol, .code = writer_find(writer, array->owner).code});
  }
  if (!stmt->undefined)
    c_line(writer, "__builtin_memset(%s, 0, %s);", LAST(writer->names).code.text, bytes);
}

static void write_scalar(Writer *writer, const Stmt *stmt) {
  const Symbol *symbol = stmt->symbol;
  Code value =
      stmt->value ? c_expr(writer, stmt->value) : code_primary(symbol->type.lanes > 1 ? "{0}" : "0", symbol->type);
  Name *name = writer_declare(writer, symbol);
  if (stmt->kind == STMT_LET) {
    name->definition = stmt->value;
    name->code.magnitude = value.magnitude;
    if (is_array_load(stmt->value) && symbol->type.lanes > 1)
      value.text = held_in_register(writer, value.text, symbol->type, FOR_GCC);
  }
  c_line(writer, "%s%s %s = %s;", stmt->kind == STMT_LET ? "const " : "", c_type(writer, symbol->type), name->own_name,
         value.text);
  if (stmt->kind == STMT_LET)
    c_name_mask_register(writer, name);
}

static void write_nested(Writer *writer, Block block) {
  writer->depth++;
  c_block(writer, block);
  writer->depth--;
}

/* Steps put the full tile or the special size first. gcc would guess otherwise, and give the edges the registers. */
static void write_if(Writer *writer, const Stmt *stmt) {
  const char *condition = c_expr(writer, stmt->condition).text;
  if (writer->section->scheduling != SCHEDULED_NOWHERE && stmt->otherwise.count && expr_is_pure(stmt->condition))
    condition =
        FORMAT(writer, "%s(%s)", writer_macro(writer, "nestune_mostly", "(c) __builtin_expect(c, 1)"), condition);
  c_line(writer, "if (%s) {", condition);
  int outer = writer->names.count;
  KnownValueList fixed = {0};
  condition_fixes(writer->arena, stmt->condition, &fixed);
  FOR_EACH (known, fixed)
    PUSH(writer->arena, &writer->names,
         (Name){.symbol = known.symbol, .code = c_expr(writer, known.value), .is_literal = true});
  write_nested(writer, stmt->body);
  writer_forget(writer, outer);
  if (stmt->otherwise.count) {
    c_line(writer, "} else {");
    write_nested(writer, stmt->otherwise);
  }
  c_line(writer, "}");
}

/* A bound is evaluated once, so anything but a name or a literal is given one. */
static const Expr *settled(Writer *writer, const Expr *bound, const Symbol *counter, const char *role) {
  if (bound->kind == EXPR_NAME || bound->kind == EXPR_LITERAL)
    return bound;
  Symbol *symbol = symbol_new(writer->arena, SYMBOL_VALUE, FORMAT(writer, "%s_%s", counter->name, role), TYPE_INDEX);
  write_scalar(writer, stmt_let(writer->arena, symbol, bound));
  return expr_read(writer->arena, symbol);
}

/* The same loop as `for k in 0 .. trip_count { let counter = first + k * step; ... }`, where nothing can overflow. */
static const Stmt *counted(Writer *writer, const Stmt *loop, Expr *range) {
  Arena *arena = writer->arena;
  const Expr *first = settled(writer, range->operands.items[RANGE_LO], loop->symbol, "first");
  range->operands.items[RANGE_LO] = first;
  Symbol *k = symbol_new(arena, SYMBOL_VALUE, FORMAT(writer, "%s_turn", loop->symbol->name), TYPE_INDEX);
  const Expr *distance = expr_binary(arena, OP_MULTIPLY, expr_read(arena, k), range->operands.items[RANGE_STEP]);
  const Expr *counter = expr_binary(arena, OP_ADD, first, distance);
  Stmt *plain = stmt_for(arena, k, expr_index(arena, 0), expr_trip_count(arena, range),
                         block_of(arena, stmt_let(arena, loop->symbol, counter)));
  block_append(arena, &plain->body, loop->body);
  plain->condition = loop->condition ? expr_substitute(arena, loop->condition, loop->symbol, counter) : NULL;
  plain->loop = loop->loop;
  return plain;
}

static const char *share_start(Writer *writer, Code first, Code end, bool of_next_thread) {
  return FORMAT(writer, "%s(%s, %s, %d)", runtime_share(writer->section->file), first.text, end.text, of_next_thread);
}

static SymbolList overfull_vectors(Writer *writer, Block body) {
  SymbolList vectors = {0};
  int *deaths = NEW_ARRAY(writer->arena, int, body.count), live = 0, most = 0;
  FOR_EACH (stmt, body) {
    if ((stmt->kind == STMT_LET || stmt->kind == STMT_VAR) && stmt->symbol->type.lanes > 1) {
      int last = body.count - 1;
      while (last > stmt_index && !block_uses((Block){body.items + last, 1, 0}, stmt->symbol))
        last--;
      PUSH(writer->arena, &vectors, stmt->symbol);
      deaths[last]++;
      live++;
    }
    live -= deaths[stmt_index];
    most = live > most ? live : most;
  }
  return most > writer->section->cpu.vector_registers ? vectors : (SymbolList){0};
}

static void write_loop(Writer *writer, const Stmt *loop, bool shared) {
  Expr *range = CLONE(writer->arena, Expr, loop->value);
  range->operands.items = arena_copy(writer->arena, range->operands.items, 3 * sizeof(const Expr *));
  range->operands.items[RANGE_HI] = settled(writer, range->operands.items[RANGE_HI], loop->symbol, "end");
  Code first = c_expr(writer, range->operands.items[RANGE_LO]), end = c_expr(writer, range->operands.items[RANGE_HI]);
  int64_t step = 0;
  expr_is_integer(range->operands.items[RANGE_STEP], &step);
  double magnitude = fmax(first.magnitude, end.magnitude), pace = fabs((double)step);
  bool on_demand = shared && loop->loop.kind == LOOP_DYNAMIC, plain = pace == 1 && !range->inclusive;
  if (shared ? !plain || step < 0 || (on_demand && first.magnitude > 0)
             : !plain && !(step && magnitude + pace < safe_magnitude)) {
    write_loop(writer, counted(writer, loop, range), shared);
    return;
  }
  int outer = writer->names.count;
  Name *counter = writer_declare(writer, loop->symbol);
  counter->code.magnitude = magnitude;
  const char *name = counter->own_name, *test = "";
  if (loop->condition)
    test = FORMAT(writer, " && %s", code_operand(writer, c_expr(writer, loop->condition), op_info(OP_AND)->precedence));
  writer->as_written = !shared && loop->loop.scheduled && !block_contains(loop->body, STMT_FOR);
  writer->overfull = writer->as_written ? overfull_vectors(writer, loop->body) : (SymbolList){0};
  const char *advance = pace == 1 ? (step > 0 ? "++" : "--") : FORMAT(writer, " += %" PRId64, step);
  if (writer->as_written)
    c_line(writer, "NESTUNE_AS_WRITTEN");
  /* Threads divide a loop themselves: with clang, `omp for` costs short loops several percent, and more if dynamic. */
  if (on_demand)
    c_line(writer, "for (long %s; (%s = __atomic_fetch_add(nestune_next, 1, __ATOMIC_RELAXED)) < %s;) {", name, name,
           end.text);
  else if (shared)
    c_line(writer, "for (long %s = %s, nestune_stop = %s; %s < nestune_stop; %s++) {", name,
           share_start(writer, first, end, false), share_start(writer, first, end, true), name, name);
  else
    c_line(writer, "for (long %s = %s; %s %c%s %s%s; %s%s) {", name, first.text, name, step > 0 ? '<' : '>',
           range->inclusive ? "=" : "", end.text, test, name, advance);
  write_nested(writer, loop->body);
  writer->as_written = false;
  writer->overfull = (SymbolList){0};
  c_line(writer, "}");
  writer_forget(writer, outer);
}

typedef struct {
  Writer *caller, *callee;
  StringList parameters, arguments;
  StringList copied; /* arguments that are scalars or pointers by name */
  SymbolList passed;
} Outline;

/* Such a vector is made again inside, where the writer can then see what its lanes hold. */
static bool is_made_of_scalars(const Expr *definition) {
  return definition && (expr_is_op(definition, OP_SPLAT) || expr_is_op(definition, OP_RAMP)) &&
         expr_is_pure(definition);
}

static bool can_be_copied(const Writer *writer, const Symbol *symbol, const char *argument) {
  const LocalArray *array = storage_find(writer->section->storage, symbol);
  return !writer->hook && symbol->type.lanes == 1 && !(array && array->home == HOME_STACK) &&
         strings_equal(argument, identifier_from(writer->arena, argument));
}

/* Each thread gets its own slice of a `sliced` array. */
static void pass(Outline *outline, const Symbol *symbol, bool sliced) {
  Writer *caller = outline->caller, *callee = outline->callee;
  if (symbol->kind == SYMBOL_CONSTANT || symbols_contain(outline->passed, symbol))
    return;
  PUSH(caller->arena, &outline->passed, symbol);
  Name outer = writer_find(caller, symbol);
  if (outer.is_literal) {
    PUSH(caller->arena, &callee->names, outer);
    return;
  }
  if (is_made_of_scalars(outer.definition)) {
    Stmt *let = stmt_let(caller->arena, symbol, outer.definition);
    Effects effects = block_effects(caller->arena, block_of(caller->arena, let));
    FOR_EACH (part, effects.read)
      pass(outline, part, false);
    write_scalar(callee, let);
    return;
  }
  const char *argument = writer_argument(caller, symbol);
  if (sliced)
    argument =
        FORMAT(caller, "(void *)((char *)%s + %s * %s())", argument, writer_find(caller, &slice_symbol).code.text,
               runtime_openmp(caller->section->file, "omp_get_thread_num", 0));
  PUSH(caller->arena, &outline->arguments, argument);
  if (can_be_copied(caller, symbol, argument) && strings_find(outline->copied, argument) < 0)
    PUSH(caller->arena, &outline->copied, argument);
  PUSH(caller->arena, &outline->parameters, writer_parameter(callee, symbol, true));
  LAST(callee->names).code.magnitude = outer.code.magnitude;
}

static void write_parallel(Writer *writer, const Stmt *loop) {
  Section *section = writer->section;
  /* Every thread must see the same bounds, even if the loop changes what they read. */
  Stmt *inner = CLONE(writer->arena, Stmt, loop);
  Expr *range = CLONE(writer->arena, Expr, loop->value);
  range->operands = (ExprList){0};
  FOR_EACH (bound, loop->value->operands)
    PUSH(writer->arena, &range->operands,
         settled(writer, bound, loop->symbol, bound_index == RANGE_LO ? "first" : "end"));
  inner->value = range;

  Outline outline = {.caller = writer,
                     .callee =
                         writer_begin(section, FORMAT(writer, "%s_parallel_%d", writer->name, ++section->outlined))};
  outline.callee->in_parallel = true;
  outline.callee->hook = writer->hook;
  outline.callee->context = writer->context;
  Effects effects = block_effects(writer->arena, block_of(writer->arena, inner));
  FOR_EACH (symbol, effects.read)
    pass(&outline, symbol, false);
  FOR_EACH (symbol, effects.written)
    pass(&outline, symbol, false);
  if (section->storage->uses_threads)
    pass(&outline, &threads_symbol, false);
  FOR_EACH (symbol, effects.declared) {
    const LocalArray *array = storage_find(section->storage, symbol);
    if (array && array->home == HOME_SCRATCH)
      pass(&outline, array->owner, true);
  }
  if (loop->loop.kind == LOOP_DYNAMIC) {
    PUSH(writer->arena, &outline.parameters, "long *nestune_next");
    PUSH(writer->arena, &outline.arguments, FORMAT(writer, "&%s_next", outline.callee->name));
    c_line(writer, "long %s_next = 0;", outline.callee->name);
  }
  write_loop(outline.callee, inner, true);
  c_store_fence(outline.callee, loop->body);
  writer_end(outline.callee, FORMAT(writer, "static %s__attribute__((noinline)) void", section_target(section)),
             outline.parameters);
  c_store_fence(writer, section->source->body);
  /* No more threads than have a slice of scratch memory. */
  const char *team = section->storage->uses_threads ? FORMAT(writer, " num_threads(%s)", c_threads(writer)) : "";
  /* clang keeps a shared variable in memory, and then forgets its `restrict` in the serial loops too. */
  const char *copies = outline.copied.count
                           ? FORMAT(writer, " firstprivate(%s)", strings_join(writer->arena, outline.copied, ", "))
                           : "";
  c_line(writer, "#ifdef _OPENMP\n#pragma omp parallel%s%s\n#endif", team, copies);
  c_line(writer, "%s(%s);", outline.callee->name, strings_join(writer->arena, outline.arguments, ", "));
}

static void write_stmt(Writer *writer, const Stmt *stmt) {
  if (writer->statement_hook && writer->statement_hook(writer, stmt))
    return;
  switch (stmt->kind) {
  case STMT_LET:
  case STMT_VAR: (stmt->symbol->extents.count ? write_array : write_scalar)(writer, stmt); break;
  case STMT_ASSIGN: c_store(writer, stmt); break;
  case STMT_PREFETCH: c_prefetch(writer, stmt->value); break;
  case STMT_IF: write_if(writer, stmt); break;
  case STMT_FOR:
    if (loop_is_threaded(stmt) && !writer->in_parallel && stmt->loop.runs != RUNS_ONCE)
      write_parallel(writer, stmt);
    else
      write_loop(writer, stmt, false);
    break;
  default:
    c_line(writer, "{");
    write_nested(writer, stmt->body);
    c_line(writer, "}");
  }
}

void c_block(Writer *writer, Block block) {
  int outer = writer->names.count;
  FOR_EACH (stmt, block) {
    write_stmt(writer, stmt);
    for (int i = outer; i < writer->names.count; i++) {
      Name *name = &writer->names.items[i];
      if (name->on_heap && is_dead_after(block, stmt_index, name->symbol)) {
        c_line(writer, "%s(%s);", runtime_free(writer->section->file), name->own_name);
        name->on_heap = false;
      }
    }
  }
  writer_forget(writer, outer);
}
