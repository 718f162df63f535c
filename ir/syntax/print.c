/* Statements, functions and files as text. No printed name hides another, so each reads back as the same symbol. */
#include "ir/syntax.h"
#include "ir/syntax/printer.h"
#include "ir/walk.h"

typedef struct Claim Claim;
struct Claim {
  const char *name;
  Claim *stem;  /* the claim on the name that this one would have liked */
  int variants; /* how many later claims have this one as their stem */
};

/* The names in use. */
typedef struct {
  Map taken; /* to claims */
  LIST(Claim *) claims;
} Namespace;

typedef struct {
  Printer printer;
  bool renames;
  Namespace symbols, labels;
  int indent;
  SymbolList combined; /* what declared reductions govern here */
} Writer;

#define APPEND(writer, ...) text_append(&(writer)->printer.text, __VA_ARGS__)

static Namespace namespace_new(Arena *arena) {
  return (Namespace){.taken = {.arena = arena, .by_text = true}};
}

static Writer writer_new(Arena *arena, bool renames) {
  return (Writer){
      {arena, {.arena = arena}, {.arena = arena}}, renames, namespace_new(arena), namespace_new(arena), 0, {0}};
}

/* The name, or else the first free one of name'2, name'3 and so on. */
static const char *claim(Namespace *space, const char *name) {
  Arena *arena = space->taken.arena;
  Claim *made = NEW(arena, Claim);
  *made = (Claim){.name = name, .stem = map_get(&space->taken, name)};
  if (made->stem)
    for (int suffix = ++made->stem->variants + 1; map_get(&space->taken, made->name); suffix++)
      made->name = arena_format(arena, "%s'%d", name, suffix);
  map_put(&space->taken, made->name, made);
  PUSH(arena, &space->claims, made);
  return made->name;
}

static void release(Namespace *space, int kept) {
  for (; space->claims.count > kept; space->claims.count--) {
    map_put(&space->taken, LAST(space->claims)->name, NULL);
    if (LAST(space->claims)->stem)
      LAST(space->claims)->stem->variants--;
  }
}

static void name_symbol(Writer *writer, const Symbol *symbol) {
  if (writer->renames)
    map_put(&writer->printer.names, symbol, claim(&writer->symbols, *symbol->name ? symbol->name : "t"));
}

static void write_after(Writer *writer, const char *before, const Expr *expr) {
  if (!expr)
    return;
  APPEND(writer, "%s", before);
  write_expr(&writer->printer, expr, true);
}

static void write_option(Writer *writer, bool present, const char *word) {
  if (present)
    APPEND(writer, " %s", word);
}

static void write_type(Writer *writer, const Symbol *symbol) {
  APPEND(writer, "%s", print_type(writer->printer.arena, symbol->type));
  FOR_EACH (extent, symbol->extents) {
    write_after(writer, "[", extent);
    APPEND(writer, "]");
  }
  write_option(writer, symbol->space != SPACE_DEFAULT, space_words[symbol->space]);
}

static void write_declared(Writer *writer, const char *before, const Symbol *symbol) {
  APPEND(writer, "%s", before);
  write_symbol(&writer->printer, symbol);
  APPEND(writer, ": ");
  write_type(writer, symbol);
}

static void write_stmt(Writer *writer, const Stmt *stmt);

static void write_block(Writer *writer, const char *before, Block block) {
  int kept = writer->symbols.claims.count;
  APPEND(writer, "%s{\n", before);
  writer->indent += 2;
  FOR_EACH (stmt, block) {
    APPEND(writer, "%*s", writer->indent, "");
    write_stmt(writer, stmt);
    APPEND(writer, "\n");
  }
  writer->indent -= 2;
  APPEND(writer, "%*s}", writer->indent, "");
  release(&writer->symbols, kept);
}

static void write_bare_block(Writer *writer, Block block) {
  SymbolList combined = writer->combined;
  writer->combined = (SymbolList){0};
  write_block(writer, "", block);
  writer->combined = combined;
}

static void write_assignment(Writer *writer, const Stmt *stmt) {
  const Expr *value = stmt->value;
  /* Only a block tells the verifier that this is a declared reduction, inlined. */
  if (value->kind != EXPR_CALL && symbols_contain(writer->combined, stmt->target->symbol)) {
    write_bare_block(writer, (Block){&stmt, 1, 0});
    return;
  }
  write_expr(&writer->printer, stmt->target, true);
  if (value->kind == EXPR_OP && op_has_assignment(value->op) && !stmt->assign &&
      exprs_equal(stmt->target, value->operands.items[0]) && !expr_has_random(stmt->target)) {
    APPEND(writer, " %s=", op_info(value->op)->spelling);
    write_after(writer, " ", value->operands.items[1]);
  } else {
    write_after(writer, " = ", value);
  }
  if (stmt->assign) {
    APPEND(writer, " using ");
    write_callee(&writer->printer, stmt->assign);
  }
  write_option(writer, stmt->streamed, "streamed");
}

static bool is_only(Block block, StmtKind kind) {
  return block.count == 1 && block.items[0]->kind == kind;
}

static void write_branch(Writer *writer, const Stmt *stmt, const char *before) {
  write_after(writer, before, stmt->condition);
  write_block(writer, " ", stmt->body);
  if (is_only(stmt->otherwise, stmt->kind))
    write_branch(writer, stmt->otherwise.items[0], stmt->kind == STMT_IF ? " else if " : " elsewhere ");
  else if (stmt->otherwise.count > 0)
    write_block(writer, stmt->kind == STMT_IF ? " else " : " elsewhere ", stmt->otherwise);
}

static void write_counter(Writer *writer, const char *before, const Stmt *stmt) {
  name_symbol(writer, stmt->symbol);
  APPEND(writer, "%s", before);
  write_symbol(&writer->printer, stmt->symbol);
  write_after(writer, " in ", stmt->value);
}

static void write_reductions(Writer *writer, ReductionList reductions) {
  FOR_EACH (reduction, reductions) {
    APPEND(writer, reduction_index ? ", " : " reduce(");
    if (reduction.combiner)
      write_callee(&writer->printer, reduction.combiner);
    else
      APPEND(writer, "%s", op_info(reduction.op)->spelling);
    APPEND(writer, ": ");
    write_symbol(&writer->printer, reduction.symbol);
  }
  if (reductions.count > 0)
    APPEND(writer, ")");
}

static void write_for(Writer *writer, const Stmt *stmt) {
  const Loop *loop = &stmt->loop;
  if (loop->handle)
    write_word(&writer->printer, writer->renames ? claim(&writer->labels, loop->handle) : loop->handle);
  write_counter(writer, loop->handle ? ": for " : "for ", stmt);
  write_option(writer, loop->at_least_once, "at_least_once");
  write_after(writer, " while ", stmt->condition);
  write_after(writer, " final ", stmt->target);
  write_reductions(writer, loop->reductions);
  write_option(writer, loop->kind != LOOP_SERIAL, loop_words[loop->kind]);
  write_option(writer, loop->scheduled, "scheduled");
  int combined = writer->combined.count;
  FOR_EACH (reduction, loop->reductions)
    if (reduction.combiner)
      PUSH(writer->printer.arena, &writer->combined, reduction.symbol);
  write_block(writer, " ", stmt->body);
  writer->combined.count = combined;
}

static void write_forall(Writer *writer, const Stmt *stmt) {
  write_counter(writer, "forall ", stmt);
  while (!stmt->condition && is_only(stmt->body, STMT_FORALL)) {
    stmt = stmt->body.items[0];
    write_counter(writer, ", ", stmt);
  }
  write_after(writer, " if ", stmt->condition);
  write_block(writer, " ", stmt->body);
}

static void write_stmt(Writer *writer, const Stmt *stmt) {
  int kept = writer->symbols.claims.count;
  switch (stmt->kind) {
  case STMT_LET:
    name_symbol(writer, stmt->symbol);
    APPEND(writer, "let ");
    write_symbol(&writer->printer, stmt->symbol);
    APPEND(writer, " = ");
    write_expr(&writer->printer, stmt->value, false);
    return;
  case STMT_VAR:
    name_symbol(writer, stmt->symbol);
    write_declared(writer, "var ", stmt->symbol);
    write_after(writer, " = ", stmt->value);
    write_option(writer, stmt->undefined && !stmt->value, "undefined");
    return;
  case STMT_ASSIGN: write_assignment(writer, stmt); break;
  case STMT_IF: write_branch(writer, stmt, "if "); break;
  case STMT_WHERE: write_branch(writer, stmt, "where "); break;
  case STMT_FOR: write_for(writer, stmt); break;
  case STMT_FORALL: write_forall(writer, stmt); break;
  case STMT_BLOCK: write_bare_block(writer, stmt->body); break;
  case STMT_OFFLOAD: write_block(writer, "offload ", stmt->body); break;
  case STMT_BARRIER: APPEND(writer, "barrier"); break;
  case STMT_RETURN:
    APPEND(writer, "return");
    write_after(writer, " ", stmt->value);
    break;
  case STMT_PREFETCH: write_after(writer, "prefetch ", stmt->value); break;
  case STMT_COPY:
    write_after(writer, "copy ", stmt->target);
    write_after(writer, " = ", stmt->value);
    break;
  }
  release(&writer->symbols, kept);
}

static void write_signature(Writer *writer, const Function *function) {
  APPEND(writer, "(");
  FOR_EACH (parameter, function->parameters) {
    APPEND(writer, "%s%s%s", parameter_index ? ", " : "", parameter->optional ? "optional " : "",
           direction_words[parameter->direction]);
    write_declared(writer, parameter->direction ? " " : "", parameter);
    write_option(writer, parameter->inferred, "inferred");
    write_after(writer, " = ", parameter->initial);
  }
  APPEND(writer, ")");
  if (function->result && function->kind != FUNCTION_REDUCTION) {
    APPEND(writer, " -> ");
    write_type(writer, function->result);
  }
  write_after(writer, " init ", function->identity);
}

/* Writes `function`, or its setup, under the function's name. */
static void write_function(Writer *writer, const Function *function, bool setup) {
  const Function *written = setup ? function->setup : function;
  int kept = writer->symbols.claims.count;
  release(&writer->labels, 0);
  APPEND(writer, "%s%s ", writer->printer.text.length ? "\n" : "", setup ? "setup" : function_words[function->kind]);
  write_callee(&writer->printer, function);
  FOR_EACH (parameter, written->parameters)
    name_symbol(writer, parameter);
  if (!setup)
    write_signature(writer, written);
  write_option(writer, written->fp != FP_STRICT, "fp");
  write_option(writer, written->fp != FP_STRICT, fp_words[written->fp]);
  write_option(writer, written->hoisted, "hoisted");
  write_option(writer, written->external, "external");
  FOR_EACH (assumption, written->assumptions)
    write_after(writer, "\n    assume ", assumption);
  write_block(writer, " ", written->body);
  APPEND(writer, "\n");
  release(&writer->symbols, kept);
}

/* The number of elements, or 0 if it is not plain. */
static int64_t literal_count(const Symbol *constant) {
  int64_t count = 1, length;
  FOR_EACH (extent, constant->extents)
    count = expr_is_integer(extent, &length) && length > 0 ? count * length : 0;
  return count;
}

static bool prints_contents(const Symbol *constant) {
  return constant->contents && (literal_count(constant) > 0 || !constant->initial);
}

static void write_contents(Writer *writer, const Symbol *constant, int dimension, int64_t *next) {
  Scalar scalar = constant->type.scalar;
  if (dimension == constant->extents.count) {
    write_value(&writer->printer, scalar, value_load(scalar, constant->contents, (*next)++));
    return;
  }
  APPEND(writer, "[");
  for (int64_t i = 0; i < constant->extents.items[dimension]->value.integer; i++) {
    APPEND(writer, "%s", i ? ", " : "");
    write_contents(writer, constant, dimension + 1, next);
  }
  APPEND(writer, "]");
}

static void write_constant(Writer *writer, const Symbol *constant) {
  write_declared(writer, "const ", constant);
  APPEND(writer, " = ");
  if (!prints_contents(constant))
    write_expr(&writer->printer, constant->initial, true);
  else if (literal_count(constant) > 0)
    write_contents(writer, constant, 0, &(int64_t){0});
  else
    write_value(&writer->printer, constant->type.scalar, (Value){0});
  APPEND(writer, "\n");
}

/* The constants and functions that something uses, each after those that it uses in turn. */
typedef struct {
  Map seen;
  Module module;
  bool builtins[OP_COUNT];
} Uses;

static void use_function(Uses *uses, const Function *function);
static bool use_in_expr(void *context, const Expr *expr);

static void use_constant(Uses *uses, const Symbol *constant) {
  if (map_get(&uses->seen, constant))
    return;
  map_put(&uses->seen, constant, constant);
  if (!prints_contents(constant))
    visit_expr(&(Visitor){.expr = use_in_expr, .context = uses}, constant->initial);
  PUSH(uses->seen.arena, &uses->module.constants, constant);
}

static bool use_in_expr(void *context, const Expr *expr) {
  Uses *uses = context;
  if (expr->kind == EXPR_OP)
    uses->builtins[expr->op] = true;
  if (expr->kind == EXPR_LOAD && expr->symbol->kind == SYMBOL_CONSTANT)
    use_constant(uses, expr->symbol);
  use_function(uses, expr->kind == EXPR_CALL ? expr->callee : NULL);
  return true;
}

static bool use_in_stmt(void *context, const Stmt *stmt) {
  Uses *uses = context;
  use_function(uses, stmt->assign);
  FOR_EACH (reduction, stmt->loop.reductions) {
    use_function(uses, reduction.combiner);
    uses->builtins[reduction.combiner ? OP_ADD : reduction.op] = true;
  }
  return true;
}

static void use_function(Uses *uses, const Function *function) {
  if (!function || map_get(&uses->seen, function))
    return;
  map_put(&uses->seen, function, function);
  Visitor visitor = {use_in_expr, use_in_stmt, uses};
  FOR_EACH (parameter, function->parameters) {
    FOR_EACH (extent, parameter->extents)
      visit_expr(&visitor, extent);
    visit_expr(&visitor, parameter->initial);
  }
  FOR_EACH (assumption, function->assumptions)
    visit_expr(&visitor, assumption);
  if (function->result)
    FOR_EACH (extent, function->result->extents)
      visit_expr(&visitor, extent);
  visit_expr(&visitor, function->identity);
  visit_block(&visitor, function->body);
  if (function->setup)
    visit_block(&visitor, function->setup->body);
  PUSH(uses->seen.arena, &uses->module.functions, function);
}

/* Kernels and their parameters keep their names, which users pass to the command. Everything else gives way. */
static void name_items(Writer *writer, const Uses *uses) {
  Namespace items = namespace_new(writer->printer.arena);
  FOR_EACH (function, uses->module.functions)
    if (function->kind == FUNCTION_KERNEL)
      map_put(&writer->printer.names, function, claim(&items, function->name));
  FOR_EACH (function, uses->module.functions) {
    Type type;
    Op hidden = word_builtin(function->name);
    if (function->kind == FUNCTION_KERNEL)
      continue;
    if ((hidden != OP_COUNT && uses->builtins[hidden]) || word_type(function->name, &type) ||
        strings_equal(function->name, "present"))
      claim(&items, function->name);
    map_put(&writer->printer.names, function, claim(&items, function->name));
  }
  FOR_EACH (function, uses->module.functions)
    FOR_EACH (parameter, function->parameters)
      if (function->kind == FUNCTION_KERNEL && !map_get(&items.taken, parameter->name))
        claim(&items, parameter->name);
  FOR_EACH (constant, uses->module.constants)
    map_put(&writer->printer.names, constant, claim(&writer->symbols, claim(&items, constant->name)));
}

const char *print_module(Arena *arena, const Module *module) {
  Uses uses = {.seen = {.arena = arena}};
  FOR_EACH (constant, module->constants)
    use_constant(&uses, constant);
  FOR_EACH (function, module->functions)
    use_function(&uses, function);
  Writer writer = writer_new(arena, true);
  name_items(&writer, &uses);
  FOR_EACH (constant, uses.module.constants)
    write_constant(&writer, constant);
  FOR_EACH (function, uses.module.functions) {
    write_function(&writer, function, false);
    if (function->setup)
      write_function(&writer, function, true);
  }
  return text_string(&writer.printer.text);
}

const char *print_function(Arena *arena, const Function *function) {
  return print_module(arena, &(Module){.functions = {&function, 1, 0}});
}

const char *print_stmt(Arena *arena, const Stmt *stmt) {
  Writer writer = writer_new(arena, false);
  write_stmt(&writer, stmt);
  return text_string(&writer.printer.text);
}
