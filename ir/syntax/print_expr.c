/* Expressions as text, with only the brackets and the literals' types that reading them back needs. */
#include "ir/syntax.h"
#include "ir/syntax/printer.h"
#include "ir/walk.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BRIEF_LENGTH = 80 };

static void write_text(Printer *printer, const char *text) {
  text_append(&printer->text, "%s", text);
}

void write_word(Printer *printer, const char *name) {
  bool plain = *name && !name[word_length(name)] && !word_is_reserved(name) && !word_is_number(name);
  text_append(&printer->text, plain ? "%s" : "`%s`", name);
}

void write_symbol(Printer *printer, const Symbol *symbol) {
  const char *name = map_get(&printer->names, symbol);
  write_word(printer, name ? name : symbol->name);
}

void write_callee(Printer *printer, const Function *function) {
  const char *name = map_get(&printer->names, function);
  write_word(printer, name ? name : function->name);
}

static void write_real(Printer *printer, bool single, double real) {
  char digits[40];
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), before = uselocale(plain);
  for (int precision = single ? 6 : 15; precision <= 17; precision++) {
    (void)snprintf(digits, sizeof(digits), "%.*g", precision, real);
    if (isnan(real) || (single ? strtof(digits, NULL) : strtod(digits, NULL)) == real)
      break;
  }
  uselocale(before);
  freelocale(plain);
  text_append(&printer->text, "%s%s", digits, strpbrk(digits, ".en") ? "" : ".0");
}

void write_value(Printer *printer, Scalar scalar, Value value) {
  if (scalar == SCALAR_BOOL)
    write_text(printer, value.integer ? "true" : "false");
  else if (scalar_is_float(scalar))
    write_real(printer, scalar == SCALAR_F32, value.real);
  else if (scalar_is_signed(scalar))
    text_append(&printer->text, "%" PRId64, value.integer);
  else
    text_append(&printer->text, "%" PRIu64, (uint64_t)value.integer);
}

/* Passes may leave casts that change nothing. The parser drops them, so they are not written. */
static const Expr *uncast(const Expr *expr) {
  while (expr_is_op(expr, OP_CAST) && expr->operands.items[0]->type.scalar == expr->type.scalar)
    expr = expr->operands.items[0];
  return expr;
}

static bool is_numeral(const Expr *expr) {
  return (expr->kind == EXPR_LITERAL && expr->type.scalar != SCALAR_BOOL) || expr_is_op(expr, OP_RANDOM);
}

/* Whether its text has a type even where its literals are written bare. */
static bool shows_type(const Expr *expr) {
  expr = uncast(expr);
  bool open = is_numeral(expr) || expr->kind == EXPR_ARRAY;
  for (int i = expr->operands.count - 1; i >= 0; i--) {
    if (expr->kind != EXPR_ARRAY && !(expr->kind == EXPR_OP && operand_shares_type(expr->op, i)))
      continue;
    if (shows_type(expr->operands.items[i]))
      return true;
    open = true;
  }
  return !open;
}

static void write_numeral(Printer *printer, const Expr *expr, bool bare) {
  if (!bare)
    text_append(&printer->text, "%s(", scalar_name(expr->type.scalar));
  if (expr->kind == EXPR_LITERAL)
    write_value(printer, expr->type.scalar, expr->value);
  else
    write_text(printer, "random()");
  write_text(printer, bare ? "" : ")");
}

static void write_list(Printer *printer, const char *opener, ExprList list, bool typed, const char *closer) {
  write_text(printer, opener);
  FOR_EACH (item, list) {
    write_text(printer, item_index ? ", " : "");
    write_expr(printer, item, typed);
  }
  write_text(printer, closer);
}

static int precedence_of(const Expr *expr) {
  expr = uncast(expr);
  int precedence = expr->kind == EXPR_OP ? op_info(expr->op)->precedence : 0;
  return precedence ? precedence : op_info(OP_NEGATE)->precedence + 1;
}

static void write_operand(Printer *printer, const Expr *operand, bool typed, bool bracket) {
  write_text(printer, bracket ? "(" : "");
  write_expr(printer, operand, typed);
  write_text(printer, bracket ? ")" : "");
}

static void write_cast(Printer *printer, const Expr *cast) {
  const Expr *operand = uncast(cast->operands.items[0]);
  text_append(&printer->text, "%s(", scalar_name(cast->type.scalar));
  if (is_numeral(operand))
    write_numeral(printer, operand, false);
  else
    write_expr(printer, operand, false);
  write_text(printer, ")");
}

static void write_operator(Printer *printer, const Expr *expr, bool typed) {
  const OpInfo *info = op_info(expr->op);
  const Expr *first = expr->operands.items[0], *last = LAST(expr->operands);
  if (info->arity == 1) {
    write_text(printer, info->spelling);
    bool literal = expr->op == OP_NEGATE && uncast(first)->kind == EXPR_LITERAL;
    write_operand(printer, first, typed, literal || precedence_of(first) <= info->precedence);
    return;
  }
  bool select = expr->op == OP_SELECT, shift = expr->op == OP_SHIFT_LEFT || expr->op == OP_SHIFT_RIGHT;
  write_operand(printer, first, typed, precedence_of(first) < info->precedence + select);
  text_append(&printer->text, " %s ", info->spelling);
  if (select) {
    write_operand(printer, expr->operands.items[1], typed, precedence_of(expr->operands.items[1]) <= info->precedence);
    write_text(printer, " : ");
  }
  write_operand(printer, last, typed || shift, precedence_of(last) <= info->precedence - select);
}

static void write_operation(Printer *printer, const Expr *expr, bool typed) {
  const OpInfo *info = op_info(expr->op);
  if (expr->op == OP_CAST) {
    write_cast(printer, expr);
    return;
  }
  if (info->compares || expr->op >= OP_RANDOM)
    typed = expr->op == OP_EXTRACT || op_shuffles(expr->op) ||
            (info->arity == 2 && (shows_type(expr->operands.items[0]) || shows_type(LAST(expr->operands))));
  else
    typed = typed || shows_type(expr);
  if (info->precedence > 0) {
    write_operator(printer, expr, typed);
    return;
  }
  write_text(printer, info->spelling);
  write_list(printer, "(", expr->operands, typed, "");
  if (expr->op == OP_SPLAT || expr->op == OP_RAMP)
    text_append(&printer->text, ", %d", expr->type.lanes);
  write_text(printer, ")");
}

/* The parser casts any integer to i64 here. */
static void write_index(Printer *printer, const Expr *index) {
  const Expr *narrow = expr_is_op(uncast(index), OP_CAST) ? uncast(uncast(index)->operands.items[0]) : NULL;
  write_expr(printer, narrow && scalar_is_integer(narrow->type.scalar) && shows_type(narrow) ? narrow : index, true);
}

static bool is_literal(const Expr *expr, int64_t value) {
  int64_t actual;
  return expr_is_integer(expr, &actual) && actual == value;
}

static void write_range(Printer *printer, const Expr *range) {
  const Expr *const *parts = range->operands.items;
  write_index(printer, parts[RANGE_LO]);
  write_text(printer, range->inclusive ? " ..= " : " .. ");
  write_index(printer, parts[RANGE_HI]);
  if (!is_literal(parts[RANGE_STEP], 1)) {
    write_text(printer, " step ");
    write_index(printer, parts[RANGE_STEP]);
  }
}

static bool is_whole(const Expr *subscript, const Expr *extent) {
  const Expr *const *parts = subscript->operands.items;
  return subscript->kind == EXPR_RANGE && !subscript->inclusive && is_literal(parts[RANGE_LO], 0) &&
         is_literal(parts[RANGE_STEP], 1) && exprs_equal(parts[RANGE_HI], extent);
}

static void write_load(Printer *printer, const Expr *load) {
  ExprList extents = load->symbol->extents;
  write_symbol(printer, load->symbol);
  FOR_EACH (subscript, load->operands) {
    write_text(printer, "[");
    if (subscript_index < extents.count && is_whole(subscript, extents.items[subscript_index]))
      write_text(printer, "..");
    else
      write_index(printer, subscript);
    write_text(printer, "]");
  }
  if (load->mask) {
    write_text(printer, " when");
    write_operand(printer, load->mask, true, true);
  }
}

void write_expr(Printer *printer, const Expr *expr, bool typed) {
  expr = uncast(expr);
  if (is_numeral(expr)) {
    write_numeral(printer, expr, typed || expr->type.scalar == SCALAR_I64 || expr->type.scalar == SCALAR_F64);
    return;
  }
  switch (expr->kind) {
  case EXPR_LITERAL: write_value(printer, expr->type.scalar, expr->value); break;
  case EXPR_NAME:
  case EXPR_LOAD: write_load(printer, expr); break;
  case EXPR_OP: write_operation(printer, expr, typed); break;
  case EXPR_RANGE: write_range(printer, expr); break;
  case EXPR_ARRAY: write_list(printer, "[", expr->operands, typed || shows_type(expr), "]"); break;
  case EXPR_PRESENT:
  case EXPR_ADDRESS:
    write_text(printer, expr->kind == EXPR_PRESENT ? "present(" : "address(");
    write_symbol(printer, expr->symbol);
    write_text(printer, ")");
    break;
  case EXPR_CALL:
    write_callee(printer, expr->callee);
    write_list(printer, "(", expr->operands, true, ")");
    break;
  }
}

const char *print_expr(Arena *arena, const Expr *expr) {
  Printer printer = {arena, .text = {.arena = arena}};
  write_expr(&printer, expr, false);
  return text_string(&printer.text);
}

const char *print_brief(Arena *arena, const Expr *expr) {
  const char *text = print_expr(arena, expr);
  return strlen(text) > BRIEF_LENGTH ? arena_format(arena, "%.*s ...", BRIEF_LENGTH, text) : text;
}

const char *print_type(Arena *arena, Type type) {
  const char *name = scalar_name(type.scalar);
  return type.lanes == 1 ? name : arena_format(arena, "%sx%d", name, type.lanes);
}
