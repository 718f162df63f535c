/* What the parts of the printer share. */
#pragma once

#include "ir/map.h"
#include "ir/syntax/words.h"
#include "ir/text.h"

typedef struct {
  Arena *arena;
  Text text;
  Map names; /* from symbols and functions to their names here. Any other appears under its own */
} Printer;

void write_word(Printer *printer, const char *name);
void write_symbol(Printer *printer, const Symbol *symbol);
void write_callee(Printer *printer, const Function *function);
/* `typed`: the place gives literals their type, as the right side of an assignment does. */
void write_expr(Printer *printer, const Expr *expr, bool typed);
void write_value(Printer *printer, Scalar scalar, Value value);
